// One thread is held inside a call on a queue, while another enqueues there.
#include "harness.h"

#include <pthread.h>

static Bench b;
static cl_event gate;

static void *launch_and_open(void *pause_ms) {
    usleep((size_t)pause_ms * 1000);
    launch(&b, 1);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    return NULL;
}

static void *launch_alone(void *unused) { return launch(&b, 1), NULL; }
static void *finish(void *unused) { return clFinish(b.queue), NULL; }

static pthread_t start(void *(*work)(void *), size_t argument) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, work, (void *)argument));
    return thread;
}

static void open_gated(void) {
    b = open_bench();
    gate = MADE(clCreateUserEvent(b.context, NULL));
}

// The queue's first thread is in a read when the second comes. A third then has the queue to itself.
static void first_thread_blocks(void) {
    int host[ITEMS];
    open_gated();
    launch(&b, 1);
    pthread_t second = start(launch_and_open, 200);
    OK(clEnqueueReadBuffer(b.queue, b.out, CL_TRUE, 0, BYTES, host, 1, &gate, NULL));
    OK(pthread_join(second, NULL) | pthread_join(start(launch_alone, 0), NULL));
}

// A thread that only waits is in clFinish when the first enqueues again, a second later.
static void second_thread_blocks(void) {
    open_gated();
    launch_after(b.queue, b.add, gate, NULL);
    pthread_t second = start(finish, 0);
    launch_and_open((void *)1000);
    OK(pthread_join(second, NULL));
    launch(&b, 1);
    OK(clFinish(b.queue));
}

SCENARIOS(SCENARIO(first_thread_blocks), SCENARIO(second_thread_blocks))
