// A signal handler calls exit(7) while its thread is inside the recorder's heap.
#include "harness.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static Bench b;
static _Thread_local int is_armed;

// The recorder's heap grows through this, with its lock held.
void *mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset) {
    Dl_info caller;
    if (is_armed && flags & MAP_ANONYMOUS && dladdr(__builtin_return_address(0), &caller) &&
        strstr(caller.dli_fname, "libclscope-"))
        is_armed = 0, raise(SIGUSR1);
    return (void *)syscall(SYS_mmap, address, bytes, protection, flags, file, offset);
}

// The alarm ends a hang.
static void exit_now(int signal) { alarm(60), exit(7); }

static void finish_ten(void) {
    signal(SIGUSR1, exit_now);
    b = open_bench();
    launch(&b, 10);
    OK(clFinish(b.queue));
}

static void *grow_the_heap(void *unused) {
    is_armed = 1;
    for (int count = 0; count < 100000; count++) new_buffer(&b, 4);
    REQUIRE(!"the signal came");
}

static void *work(void *unused) {
    OK(clReleaseMemObject(new_buffer(&b, BYTES)));
    launch(&b, 1);
    OK(clFinish(b.queue));
    return NULL;
}

static void run_on_a_thread(void *(*function)(void *)) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, function, NULL) | pthread_join(thread, NULL));
}

static void clean_up(void) { work(NULL); }
static void join_a_worker(void) { run_on_a_thread(work); }

static void alone(void) { finish_ten(), grow_the_heap(NULL); }
static void on_a_worker(void) { finish_ten(), run_on_a_thread(grow_the_heap); }
static void with_cleanup(void) { finish_ten(), atexit(clean_up), grow_the_heap(NULL); }
static void joins_a_worker(void) { finish_ten(), atexit(join_a_worker), grow_the_heap(NULL); }

SCENARIOS(SCENARIO(alone), SCENARIO(on_a_worker), SCENARIO(with_cleanup), SCENARIO(joins_a_worker))
