// Devices, or a device and the host, take turns where they could work at once.
#include "fix.h"

#include <pthread.h>
#include <semaphore.h>

enum { STEPS = 12, CELLS = 2 * KIB };

// A buffer on each queue's device.
static cl_mem data[2];

static void start_with_data(void) {
    start();
    kernel_ns = 30000000;
    for (int at = 0; at < 2; at++) data[at] = filled_buffer(queues[at], CELLS, at);
}

static void collect_data(void) {
    for (int at = 0; at < 2; at++) collect(queues[at], data[at], CELLS);
}

static void enqueue_before_waiting(void) {
    start_with_data();
    cl_kernel stir = kernel_named("stir");
    static cl_uint results[2][CELLS];
    for (cl_uint step = 0; step < STEPS; step++) {
        if (fixed) stall(queues[0]);
        for (int at = 0; at < 2; at++) {
            // Trap: the host hands the first device's result to the second.
            run(queues[at], WITH(stir, data[at], step + (is("handed_on") ? results[0][0] : 0)), CELLS);
            get(queues[at], data[at], !fixed, 0, CELLS, results[at]);
            OK(clFlush(queues[at]));
        }
        resume();
        for (int at = 0; fixed && at < 2; at++) OK(clFinish(queues[at]));
    }
    collect_data();
}

static void compute_on_host(void) {
    for (volatile int turn = 0; turn < 20000000; turn++) {}
}

static void work_before_waiting(void) {
    start_with_data();
    cl_kernel absorb = kernel_named("absorb"), stir = kernel_named("stir");
    cl_mem input = zeroed(CELLS);
    static cl_uint host[CELLS];
    // Trap: the host's work changes an array that a write has yet to send.
    bool is_sent = is("reused_source");
    for (cl_uint step = 0; step < STEPS; step++) {
        if (fixed) stall(queues[0]);
        if (is_sent) put(queues[0], input, CL_FALSE, 0, CELLS, host);
        run(queues[0], is_sent ? WITH(absorb, input, data[0]) : WITH(stir, data[0], step), CELLS);
        OK(fixed ? clFlush(queues[0]) : clFinish(queues[0]));
        compute_on_host();
        renew(host, CELLS, step);
        resume();
        if (fixed) OK(clFinish(queues[0]));
    }
    collect(queues[0], data[0], CELLS);
}

static void drop_event(void) {
    start_with_data();
    cl_kernel stir = kernel_named("stir");
    // Trap: both kernels change one buffer.
    if (is("shared_buffer")) data[1] = data[0];
    for (cl_uint step = 0; step < STEPS; step++) {
        if (fixed) stall(queues[0]);
        cl_event events[2] = {NULL};
        for (int at = 0; at < 2; at++)
            run_after(queues[at], WITH(stir, data[at], 2 * step + at), CELLS, &events[fixed ? at : 0]);
        OK(clFinish(queues[1]));
        resume();
        OK(clFinish(queues[0]));
    }
    collect_data();
}

// A fair lock, which two threads pass to each other.
static sem_t turn[2];

static void *feed_device(void *argument) {
    static cl_uint launches;
    size_t at = (size_t)argument;
    cl_kernel stir = kernel_named("stir");
    for (cl_uint step = 0; step < STEPS; step++) {
        while (!fixed && sem_wait(&turn[at])) {}
        // Trap: the lock also guards a number that both threads use.
        run(queues[at], WITH(stir, data[at], is("shared_number") ? launches++ : step), CELLS);
        OK(clFinish(queues[at]));
        if (!fixed) sem_post(&turn[!at]);
    }
    return NULL;
}

static void drop_lock(void) {
    start_with_data();
    pthread_t threads[2];
    // Without the lock, one thread may do all its work before the other starts.
    bool is_serial = fixed && is("stalled");
    for (size_t at = 0; at < 2; at++) REQUIRE(!sem_init(&turn[at], 0, at == 0));
    for (size_t at = 0; at < 2; at++) {
        REQUIRE(!pthread_create(&threads[at], NULL, feed_device, (void *)at));
        if (is_serial) REQUIRE(!pthread_join(threads[at], NULL));
    }
    for (size_t at = 0; !is_serial && at < 2; at++) REQUIRE(!pthread_join(threads[at], NULL));
    collect_data();
}

static void wait_for_event(void) {
    start_with_data();
    cl_kernel stir = kernel_named("stir");
    cl_uint value = 0;
    for (int step = 0; step < STEPS; step++) {
        cl_event done = NULL;
        run_after(queues[0], WITH(stir, data[0], value), CELLS, &done);
        if (fixed) OK(clWaitForEvents(1, &done));
        for (cl_int status = CL_QUEUED; !fixed && status != CL_COMPLETE;) {
            OK(clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
            if (status != CL_COMPLETE) usleep(100000);
            // Trap: the host also takes in new input while it polls.
            if (is("polls_input")) value = step + 1;
        }
        OK(clReleaseEvent(done));
    }
    collect(queues[0], data[0], CELLS);
}

SCENARIOS(SCENARIO(enqueue_before_waiting), SCENARIO(work_before_waiting), SCENARIO(drop_event),
          SCENARIO(drop_lock), SCENARIO(wait_for_event))
