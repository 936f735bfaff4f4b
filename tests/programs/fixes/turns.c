// Devices, or a device and the host, take turns where they could work at once.
#include "fix.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>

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

// Two processes pass a token, as the ranks of a job pass messages. No lock could be dropped.
static void processes_in_turn(void) {
    int pipes[2][2];
    char token = 0;
    REQUIRE(!pipe(pipes[0]) && !pipe(pipes[1]) && write(pipes[0][1], &token, 1) == 1);
    int at = fork() == 0;
    start_with_data();
    cl_kernel stir = kernel_named("stir");
    for (cl_uint step = 0; step < STEPS; step++) {
        REQUIRE(read(pipes[at][0], &token, 1) == 1);
        run(queues[at], WITH(stir, data[at], step), CELLS);
        OK(clFinish(queues[at]));
        REQUIRE(write(pipes[!at][1], &token, 1) == 1);
    }
    if (!at) wait(NULL);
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

static void fixed_sleep(void) {
    start_with_data();
    cl_kernel stir = kernel_named("stir");
    static cl_uint result[CELLS];
    cl_uint value = 0;
    for (int step = 0; step < STEPS; step++) {
        run(queues[0], WITH(stir, data[0], value), CELLS);
        OK(fixed ? clFinish(queues[0]) : clFlush(queues[0]));
        if (!fixed) usleep(100000);
        // Trap: new input arrives during the sleep.
        if (!fixed && is("awaits_input")) value = step + 1;
        get(queues[0], data[0], CL_TRUE, 0, CELLS, result);
    }
    add_to_checksum(result, CELLS);
}

// One array takes each device's input in turn, and then its result.
static void array_per_queue(void) {
    start_with_data();
    cl_kernel stir = kernel_named("stir");
    static cl_uint storage[2][CELLS];
    cl_uint *arrays[] = {storage[0], storage[fixed]};
    for (cl_uint step = 0; step < STEPS; step++) {
        for (int at = 0; at < 2; at++) {
            // Trap: the second device's input is the first one's result.
            if (at == 0 || !is("passed_on"))
                for (int cell = 0; cell < CELLS; cell++) arrays[at][cell] = cell * (2 * step + at + 1);
            put(queues[at], data[at], !fixed, 0, CELLS, arrays[at]);
            run(queues[at], WITH(stir, data[at], step), CELLS);
            get(queues[at], data[at], !fixed, 0, CELLS, arrays[at]);
            OK(clFlush(queues[at]));
            if (!fixed) add_to_checksum(arrays[at], CELLS);
        }
        for (int at = 0; fixed && at < 2; at++) {
            OK(clFinish(queues[at]));
            add_to_checksum(arrays[at], CELLS);
        }
    }
}

// The first device prepares each item, and the second takes it in.
static void pipeline_devices(void) {
    start_with_data();
    cl_kernel derive = kernel_named("derive"), absorb = kernel_named("absorb");
    cl_mem prepared[STEPS];
    for (int item = 0; item < STEPS; item++) prepared[item] = fixed || !item ? zeroed(CELLS) : prepared[0];
    if (fixed) stall(queues[1]);
    for (int item = 0; item < STEPS; item++) {
        cl_event event = NULL;
        // Trap: each item is made from the second device's result so far.
        run_after(queues[0], WITH(derive, data[is("feedback")], prepared[item]), CELLS, &event);
        run_after(queues[1], WITH(absorb, prepared[item], data[1]), CELLS, &event);
        if (!fixed) OK(clFinish(queues[1]));
        OK(clReleaseEvent(event));
    }
    OK(clFinish(queues[0]));
    collect(queues[1], data[1], CELLS);
}

SCENARIOS(SCENARIO(enqueue_before_waiting), SCENARIO(work_before_waiting), SCENARIO(drop_event),
          SCENARIO(drop_lock), SCENARIO(wait_for_event), SCENARIO(fixed_sleep), SCENARIO(array_per_queue),
          SCENARIO(pipeline_devices), SCENARIO(processes_in_turn))
