// Data and work that lie badly on the devices.
#include "fix.h"

enum { STEPS = 12, CELLS = 8 * KIB, LARGE = MIB };

static void upload_early(void) {
    enum { TABLE = 16 * MIB };
    start();
    kernel_ns = 5000000;
    cl_mem data = zeroed(CELLS);
    cl_kernel stir = kernel_named("stir"), absorb = kernel_named("absorb");
    cl_uint *host = renew(pageable(TABLE), TABLE, 1);
    // Trap: the buffer lies over an array that the host finishes only just before the kernel.
    bool is_late = is("filled_late");
    cl_mem table = buffer_with(is_late && !fixed ? CL_MEM_USE_HOST_PTR : CL_MEM_COPY_HOST_PTR, TABLE, host);
    for (cl_uint step = 0; step < STEPS; step++) run(queues[0], WITH(stir, data, step), CELLS);
    OK(clFlush(queues[0]));
    cl_event uploaded = NULL;
    if (fixed) OK(clEnqueueMigrateMemObjects(queues[1], 1, &table, 0, 0, NULL, &uploaded));
    OK(clFlush(queues[1]));
    collect(queues[0], data, CELLS);
    if (is_late) host[0] += 1;
    run_after(queues[0], WITH(absorb, table, data), CELLS, &uploaded);
    collect(queues[0], data, CELLS);
}

static void copy_per_device(void) {
    start();
    kernel_ns = 1000000;
    cl_mem data[] = {filled_buffer(queues[0], CELLS, 1), filled_buffer(queues[1], CELLS, 2)}, tables[2];
    tables[0] = new_buffer(&bench, 4 * LARGE);
    tables[1] = fixed ? new_buffer(&bench, 4 * LARGE) : tables[0];
    cl_kernel absorb = kernel_named("absorb"), stir = kernel_named("stir");
    cl_uint *host = pinned(LARGE);
    for (cl_uint step = 0; step < STEPS; step++) {
        renew(host, LARGE, step);
        for (int at = 0; at <= fixed; at++) put(queues[at], tables[at], CL_TRUE, 0, LARGE, host);
        // Traps: a command on the first device changes what the second reads.
        if (is("changed_by_kernel")) run(queues[0], WITH(stir, tables[0], step), CELLS);
        if (is("changed_by_copy"))
            OK(clEnqueueCopyBuffer(queues[0], data[0], tables[0], 0, 0, 4 * CELLS, 0, NULL, NULL));
        if (is("changed_by")) OK(clFinish(queues[0]));
        for (int at = 0; at < 2; at++) run(queues[at], WITH(absorb, tables[at], data[at]), CELLS);
        for (int at = 0; at < 2; at++) OK(clFlush(queues[at]));
        for (int at = 0; at < 2; at++) OK(clFinish(queues[at]));
    }
    for (int at = 0; at < 2; at++) collect(queues[at], data[at], CELLS);
}

static void keep_on_one_device(void) {
    start();
    kernel_ns = 500000;
    cl_mem data = zeroed(LARGE);
    cl_kernel stir = kernel_named("stir");
    cl_event last = NULL;
    for (cl_uint step = 0; step < 2 * STEPS; step++) {
        cl_uint device = fixed ? 0 : step % 2;
        // Trap: what a kernel does follows from the number of its device.
        run_after(queues[device], WITH(stir, data, is("ranked") ? device : step), CELLS, &last);
    }
    OK(clWaitForEvents(1, &last));
    collect(queues[0], data, CELLS);
}

static cl_mem half_of(cl_mem whole, int half) {
    cl_buffer_region region = {half * 2 * CELLS, 2 * CELLS};
    return MADE(clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL));
}

static void split_range(void) {
    start();
    kernel_ns = fixed ? 20000000 : 40000000;
    cl_mem in = zeroed(CELLS), out = zeroed(CELLS), ins[] = {in, in}, outs[] = {out, out};
    for (int at = 0; fixed && at < 2; at++) ins[at] = half_of(in, at), outs[at] = half_of(out, at);
    // Trap: the kernel is meant to be applied once on each device.
    cl_kernel kernel = !is("accumulates") ? kernel_named("derive") : kernel_from(
        "kernel void work(global const uint *in, global uint *out, long sim_ns) { atomic_add(out + I, in[I]); }");
    cl_uint *host = pageable(CELLS);
    for (cl_uint step = 0; step < STEPS; step++) {
        put(queues[0], in, CL_TRUE, 0, CELLS, renew(host, CELLS, step));
        for (int at = 0; at < 2; at++) {
            run(queues[at], WITH(kernel, ins[at], outs[at]), fixed ? CELLS / 2 : CELLS);
            OK(clFlush(queues[at]));
        }
        for (int at = 0; at < 2; at++) OK(clFinish(queues[at]));
    }
    collect(queues[0], out, CELLS);
}

// The first device computes `share` cells, and the second the rest.
static void compute_in_shares(size_t share) {
    // Trap: the result depends on how many items a launch has.
    cl_kernel kernel = kernel_from(
        is("sized") ? "kernel void work(global uint *data, uint first, long sim_ns) { data[I] = data[I] * 3 + get_global_size(0); }"
                    : "kernel void work(global uint *data, uint first, long sim_ns) { data[I] = data[I] * 3 + first + I; }");
    size_t shares[] = {share, CELLS - share};
    int devices = share < CELLS ? 2 : 1;
    cl_mem parts[2];
    for (int at = 0; at < devices; at++) parts[at] = filled_buffer(queues[at], shares[at], 0);
    for (int step = 0; step < STEPS; step++) {
        for (int at = 0; at < devices; at++) {
            kernel_ns = shares[at] * 16000;
            run(queues[at], WITH(kernel, parts[at], (cl_uint)(at * share)), shares[at]);
            OK(clFlush(queues[at]));
        }
        for (int at = 0; at < devices; at++) OK(clFinish(queues[at]));
    }
    for (int at = 0; at < devices; at++) collect(queues[at], parts[at], shares[at]);
}

static void balance_work(void) {
    start();
    compute_in_shares(fixed ? CELLS / 2 : CELLS / 4);
}

static void use_idle_device(void) {
    start();
    compute_in_shares(fixed ? CELLS / 2 : CELLS);
}

// Both devices render their half, and the first then blurs both.
static void unsplit_stage(void) {
    start();
    cl_kernel render = kernel_named("stir");
    cl_kernel blur = kernel_from("kernel void work(global uint *data, uint value, long sim_ns) { data[I] = data[I] * 5 + value; }");
    cl_mem halves[] = {filled_buffer(queues[0], CELLS, 1), filled_buffer(queues[1], CELLS, 2)};
    kernel_ns = 30000000;
    for (cl_uint step = 0; step < STEPS; step++) {
        for (int at = 0; at < 2; at++) run(queues[at], WITH(render, halves[at], step), CELLS);
        for (int at = 0; at < 2; at++) OK(clFlush(queues[at]));
        for (int at = 0; at < 2; at++) OK(clFinish(queues[at]));
        for (int half = 0; half < 2; half++) {
            cl_uint device = fixed ? half : 0;
            // Trap: what the kernel does follows from the number of its device.
            run(queues[device], WITH(blur, halves[half], is("ranked") ? device : step), CELLS);
            OK(clFlush(queues[device]));
        }
        for (int at = 0; at < 2; at++) OK(clFinish(queues[at]));
    }
    for (int at = 0; at < 2; at++) collect(queues[at], halves[at], CELLS);
}

// The first device is the CPU.
static void pick_gpu(void) {
    start();
    kernel_ns = fixed ? 1000000 : 20000000;
    cl_uint device = fixed;
    cl_mem data = filled_buffer(queues[device], CELLS, 0);
    cl_kernel stir = kernel_named("stir");
    // Trap: the devices do not compute alike.
    for (cl_uint step = 0; step < STEPS; step++)
        run(queues[device], WITH(stir, data, is("ranked") ? device : step), CELLS);
    collect(queues[device], data, CELLS);
}

SCENARIOS(SCENARIO(upload_early), SCENARIO(copy_per_device), SCENARIO(keep_on_one_device),
          SCENARIO(split_range), SCENARIO(balance_work), SCENARIO(use_idle_device),
          SCENARIO(unsplit_stage), SCENARIO(pick_gpu))
