// A library that uses OpenCL under a lock of its own, for engine.py.
#include "../harness.h"

#include <pthread.h>

static Bench b;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int is_locked, is_wanted;

void start(void) { b = open_bench(); }
cl_command_queue queue(void) { return b.queue; }
void finish(void) { OK(clFinish(b.queue)); }

// It calls OpenCL only once another thread is on its way to the lock. The alarm ends a deadlock.
void finish_under_lock(void) {
    alarm(60);
    pthread_mutex_lock(&lock);
    is_locked = 1;
    while (!is_wanted) usleep(100);
    finish();
    pthread_mutex_unlock(&lock);
}

void await_locked(void) {
    while (!is_locked) usleep(100);
}

void take_lock(void) {
    is_wanted = 1;
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
}
