// Transfers that need not be made.
#include "fix.h"

enum { STEPS = 24, CELLS = MIB / 2, CHECKED = 4 * KIB };

// The trap of each scenario: in one step, the host does change the data.
static void edit_rarely(cl_uint *host, int step) {
    if (is("rare_edit") && step == STEPS / 2) host[0] += 1;
}

static void same_upload(void) {
    start();
    cl_mem data = zeroed(CELLS), table = zeroed(CELLS);
    cl_kernel absorb = kernel_named("absorb");
    cl_uint *host = renew(pinned(CELLS), CELLS, 1);
    for (int step = 0; step < STEPS; step++) {
        edit_rarely(host, step);
        if (!fixed || step == 0) put(queues[0], table, CL_TRUE, 0, CELLS, host);
        run(queues[0], WITH(absorb, table, data), CHECKED);
    }
    collect(queues[0], data, CHECKED);
}

static void written_back(void) {
    start();
    cl_mem data = zeroed(CELLS);
    cl_kernel stir = kernel_named("stir");
    cl_uint *host = pinned(CELLS);
    for (int step = 0; step < STEPS; step++) {
        run(queues[0], WITH(stir, data, step), CHECKED);
        if (!fixed) get(queues[0], data, CL_TRUE, 0, CELLS, host);
        edit_rarely(host, step);
        if (!fixed) put(queues[0], data, CL_TRUE, 0, CELLS, host);
    }
    collect(queues[0], data, CHECKED);
}

static void copy(cl_mem from, cl_mem to) {
    OK(clEnqueueCopyBuffer(queues[0], from, to, 0, 0, 4 * CELLS, 0, NULL, NULL));
}

static void copy_on_device(void) {
    start();
    cl_mem first = zeroed(CELLS), second = zeroed(CELLS), data = zeroed(CELLS);
    cl_kernel stir = kernel_named("stir"), absorb = kernel_named("absorb");
    cl_uint *host = pinned(CELLS);
    for (int step = 0; step < STEPS; step++) {
        run(queues[0], WITH(stir, first, step), CELLS);
        if (!fixed) get(queues[0], first, CL_TRUE, 0, CELLS, host);
        edit_rarely(host, step);
        if (fixed) copy(first, second);
        else put(queues[0], second, CL_TRUE, 0, CELLS, host);
        run(queues[0], WITH(absorb, second, data), CHECKED);
    }
    collect(queues[0], data, CHECKED);
}

static void restore_on_device(void) {
    start();
    cl_mem scratch = zeroed(CELLS), original = zeroed(CELLS), data = zeroed(CELLS);
    cl_kernel stir = kernel_named("stir"), absorb = kernel_named("absorb");
    cl_uint *host = renew(pinned(CELLS), CELLS, 1);
    if (fixed) put(queues[0], original, CL_TRUE, 0, CELLS, host);
    for (int step = 0; step < STEPS; step++) {
        edit_rarely(host, step);
        if (fixed) copy(original, scratch);
        else put(queues[0], scratch, CL_TRUE, 0, CELLS, host);
        run(queues[0], WITH(stir, scratch, step), CHECKED);
        run(queues[0], WITH(absorb, scratch, data), CHECKED);
    }
    collect(queues[0], data, CHECKED);
}

static void map_for_reading(void) {
    start();
    cl_mem data = zeroed(CELLS);
    cl_kernel stir = kernel_named("stir");
    cl_uint *copied = pageable(CELLS);
    for (int step = 0; step < STEPS; step++) {
        run(queues[0], WITH(stir, data, step), CHECKED);
        cl_uint *mapped = map(data, fixed ? CL_MAP_READ : CL_MAP_READ | CL_MAP_WRITE, CELLS);
        // A discrete GPU maps a copy, and takes none back that was for reading. PoCL maps the buffer itself.
        cl_uint *host = fixed ? memcpy(copied, mapped, 4 * CHECKED) : mapped;
        add_to_checksum(host, CHECKED);
        edit_rarely(host, step);
        unmap(data, mapped);
    }
    collect(queues[0], data, CHECKED);
}

static void copy_between_devices(void) {
    start();
    cl_mem first = zeroed(CELLS), second = zeroed(CELLS), data = zeroed(CELLS);
    cl_kernel stir = kernel_named("stir"), absorb = kernel_named("absorb");
    cl_uint *host = renew(pinned(CELLS), CELLS, 1);
    put(queues[0], first, CL_TRUE, 0, CELLS, host);
    for (int step = 0; step < STEPS; step++) {
        run(queues[0], WITH(stir, first, step), CHECKED);
        if (!fixed) get(queues[0], first, CL_TRUE, 0, CELLS, host);
        edit_rarely(host, step);
        if (fixed) copy(first, second);
        else put(queues[1], second, CL_TRUE, 0, CELLS, host);
        OK(clFinish(queues[0]));
        run(queues[1], WITH(absorb, second, data), CHECKED);
        OK(clFinish(queues[1]));
    }
    collect(queues[1], data, CHECKED);
}

static void map_to_overwrite(void) {
    start();
    cl_mem data = zeroed(CELLS);
    cl_kernel stir = kernel_named("stir");
    // Traps: the host fills only a part, or adds to what is there.
    size_t filled = is("partly") ? CELLS / 2 : CELLS;
    bool adds = is("adds");
    put(queues[0], data, CL_TRUE, 0, CELLS, renew(pageable(CELLS), CELLS, 1));
    for (int step = 0; step < STEPS; step++) {
        cl_map_flags flags = adds ? CL_MAP_READ | CL_MAP_WRITE : CL_MAP_WRITE;
        cl_uint *host = map(data, fixed ? CL_MAP_WRITE_INVALIDATE_REGION : flags, CELLS);
        // The old contents are undefined. PoCL happens to keep them.
        if (fixed) memset(host, 0xa5, 4 * CELLS);
        for (size_t at = 0; at < filled; at++) host[at] = (adds ? host[at] : 0) + at + step + 1;
        unmap(data, host);
        run(queues[0], WITH(stir, data, step), CHECKED);
    }
    collect(queues[0], data, CELLS);
}

static void update_in_kernel(void) {
    // Tens of milliseconds a step, which the late waking of a busy machine does not hide.
    enum { ROUNDS = 160 };
    start();
    cl_mem data = zeroed(CELLS);
    cl_kernel stir = kernel_named("stir");
    cl_kernel update = kernel_from(
        "kernel void work(global uint *data, uint rounds, long sim_ns) { while (rounds--) data[I] = data[I] * 5 + 1; }");
    volatile cl_uint *host = pinned(CELLS);
    // Trap: the host also mixes in input that only it has.
    cl_uint news = is("host_input");
    for (int step = 0; step < STEPS; step++) {
        run(queues[0], WITH(stir, data, step), CHECKED);
        if (fixed) {
            run(queues[0], WITH(update, data, (cl_uint)ROUNDS), CELLS);
            continue;
        }
        get(queues[0], data, CL_TRUE, 0, CELLS, (cl_uint *)host);
        for (int round = 0; round < ROUNDS; round++)
            for (size_t at = 0; at < CELLS; at++) host[at] = host[at] * 5 + 1 + news * step;
        put(queues[0], data, CL_TRUE, 0, CELLS, (cl_uint *)host);
    }
    collect(queues[0], data, CHECKED);
}

SCENARIOS(SCENARIO(same_upload), SCENARIO(written_back), SCENARIO(copy_on_device),
          SCENARIO(restore_on_device), SCENARIO(map_for_reading), SCENARIO(copy_between_devices),
          SCENARIO(map_to_overwrite), SCENARIO(update_in_kernel))
