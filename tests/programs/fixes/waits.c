// The host waits after each short kernel.
#include "fix.h"

enum { STEPS = 400, CELLS = 2048 };

// Trap: the wait keeps the host from changing an array that a write has yet to send.
static void feed(cl_command_queue queue, cl_mem data, cl_uint step) {
    static cl_uint host[CELLS];
    if (is("reused_source")) put(queue, data, CL_FALSE, 0, CELLS / 2, renew(host, CELLS, step));
}

static cl_uint result[CELLS];

// Trap: the host uses what a read brings, once it has waited for something behind it.
static void read_ahead(cl_mem data) {
    if (is("pending_read")) get(queues[0], data, CL_FALSE, 0, CELLS, result);
}

static void drop_waits(void) {
    start();
    cl_mem data = zeroed(CELLS), input = zeroed(CELLS);
    cl_kernel absorb = kernel_named("absorb"), stir = kernel_named("stir");
    if (is("prints"))
        stir = kernel_from("kernel void work(global uint *data, uint step, long sim_ns) {"
                           "  if (I == 0 && step == 0) printf(\"started\\n\"); }");
    if (fixed) stall(queues[0]);
    for (cl_uint step = 0; step < STEPS; step++) {
        feed(queues[0], input, step);
        read_ahead(data);
        run(queues[0], step % 2 ? WITH(absorb, input, data) : WITH(stir, data, step), CELLS);
        if (!fixed) OK(clFinish(queues[0]));
        add_to_checksum(result, 1);
    }
    collect(queues[0], data, CELLS);
}

static void in_order_queue(void) {
    start();
    cl_mem data = zeroed(CELLS);
    cl_kernel stir = kernel_named("stir");
    cl_command_queue queue = new_queue(&bench, 0, fixed ? 0 : CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    // Trap: a launch that was enqueued first is let go last.
    cl_event gate = is("user_event") ? MADE(clCreateUserEvent(bench.context, NULL)) : NULL;
    if (gate) {
        cl_event held = gate;
        OK(clRetainEvent(gate));
        run_after(queue, WITH(stir, data, 77u), CELLS, &held);
    }
    for (cl_uint step = 0; step < STEPS; step++) {
        cl_event done = NULL;
        run_after(queue, WITH(stir, data, step), CELLS, &done);
        if (!fixed) OK(clWaitForEvents(1, &done));
        OK(clReleaseEvent(done));
    }
    if (gate) OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFinish(queue));
    collect(queue, data, CELLS);
}

static void order_by_events(void) {
    start();
    cl_mem data = zeroed(CELLS), input = zeroed(CELLS);
    cl_kernel absorb = kernel_named("absorb"), stir = kernel_named("stir");
    cl_event last = NULL;
    if (fixed) stall(queues[0]);
    for (cl_uint step = 0; step < STEPS; step++) {
        cl_command_queue queue = queues[step % 2];
        if (step % 2) feed(queue, input, step);
        cl_kernel kernel = step % 2 ? WITH(absorb, input, data) : WITH(stir, data, step);
        if (fixed) {
            run_after(queue, kernel, CELLS, &last);
        } else {
            run(queue, kernel, CELLS);
            OK(clFinish(queue));
        }
    }
    collect(queues[1], data, CELLS);
}

static void read_less_often(void) {
    enum { GOAL = 1000 };
    start();
    cl_mem data = filled_buffer(queues[0], CELLS, GOAL + STEPS + 20);
    cl_kernel settle = kernel_from(
        "kernel void work(global uint *data, uint least, long sim_ns) { data[I] = max(data[I] - 1, least); }");
    // Trap: iterations past the goal go on changing the result.
    cl_uint least = is("overshoots") ? 0 : GOAL;
    for (cl_uint step = 1, residual = ~0; residual > GOAL; step++) {
        run(queues[0], WITH(settle, data, least), CELLS);
        if (!fixed || step % 50 == 0) get(queues[0], data, CL_TRUE, 0, 1, &residual);
    }
    collect(queues[0], data, CELLS);
}

// The host makes the next launch's argument from the value that it reads.
static void feed_back(void) {
    start();
    cl_mem data = filled_buffer(queues[0], CELLS, 1000), level = zeroed(1);
    cl_kernel by_value = kernel_from("kernel void work(global uint *data, float gain, long sim_ns) { data[I] += (uint)gain; }");
    cl_kernel measure = kernel_from(
        "kernel void work(global uint *level, global const uint *data, long sim_ns) { *level = *data / 3 % 997 + 1; }");
    cl_kernel by_buffer =
        kernel_from("kernel void work(global uint *data, global const uint *level, long sim_ns) { data[I] += *level; }");
    for (cl_uint step = 0, first; step < STEPS; step++) {
        if (fixed) {
            run_part(queues[0], WITH(measure, level, data), 0, 1, 1);
            run(queues[0], WITH(by_buffer, data, level), CELLS);
            continue;
        }
        get(queues[0], data, CL_TRUE, 0, 1, &first);
        // Trap: the value also decides when to stop.
        if (is("also_stops") && first > 50000) break;
        float gain = first / 3 % 997 + 1;
        run(queues[0], WITH(by_value, data, gain), CELLS);
    }
    collect(queues[0], data, CELLS);
}

// Adds to a counter, which `spread` then reads.
static cl_kernel counting_kernel(void) {
    return kernel_from("kernel void work(global uint *counter, global const uint *data, long sim_ns) {"
                       "  if (data[I] % 5 == 0) atomic_inc(counter); }");
}

static void pass_as_argument(void) {
    start();
    cl_mem data = zeroed(CELLS), value = zeroed(1);
    cl_kernel spread = kernel_named("spread"), stir = kernel_named("stir");
    cl_kernel count = is("counter") ? counting_kernel() : NULL;
    if (fixed) stall(queues[0]);
    for (cl_uint step = 0; step < STEPS; step++) {
        if (!fixed) put(queues[0], value, CL_TRUE, 0, 1, &step);
        add_to_checksum(result, 1);
        read_ahead(data);
        // Trap: a kernel changes the value before the next one reads it.
        if (count) run(queues[0], WITH(count, value, data), CELLS);
        run(queues[0], fixed ? WITH(stir, data, step) : WITH(spread, value, data), CELLS);
    }
    collect(queues[0], data, CELLS);
}

static void fill_buffer(void) {
    start();
    // Trap: three values, which are no pattern of a fill.
    size_t cells = is("no_pattern") ? 3 : 1;
    cl_uint initial[] = {0, 1, 2};
    cl_mem data = zeroed(CELLS), counter = zeroed(cells);
    cl_kernel count = counting_kernel(), spread = kernel_named("spread");
    if (fixed) stall(queues[0]);
    for (int step = 0; step < STEPS; step++) {
        if (fixed) OK(clEnqueueFillBuffer(queues[0], counter, initial, 4, 0, 4 * cells, 0, NULL, NULL));
        else put(queues[0], counter, CL_TRUE, 0, cells, initial);
        add_to_checksum(result, 1);
        read_ahead(data);
        run(queues[0], WITH(count, counter, data), CELLS);
        run(queues[0], WITH(spread, counter, data), CELLS);
    }
    collect(queues[0], data, CELLS);
    collect(queues[0], counter, cells);
}

static void non_blocking_write(void) {
    start();
    cl_mem data = zeroed(CELLS), input = zeroed(CELLS);
    cl_kernel absorb = kernel_named("absorb");
    static cl_uint values[STEPS][3];
    if (fixed) stall(queues[0]);
    for (cl_uint step = 0; step < STEPS; step++) {
        // Trap: all values pass through one array.
        cl_uint *value = values[is("reused_source") ? 0 : step];
        *value = step + 1;
        put(queues[0], input, !fixed, 3 * step, 3, value);
        run(queues[0], WITH(absorb, input, data), CELLS);
    }
    collect(queues[0], data, CELLS);
}

SCENARIOS(SCENARIO(drop_waits), SCENARIO(in_order_queue), SCENARIO(order_by_events),
          SCENARIO(read_less_often), SCENARIO(feed_back), SCENARIO(pass_as_argument),
          SCENARIO(fill_buffer), SCENARIO(non_blocking_write))
