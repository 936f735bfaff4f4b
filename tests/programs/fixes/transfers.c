// Transfers that are too small, unpinned, needless on shared memory, or not overlapped.
#include "fix.h"

enum { STEPS = 12, ROWS = 128, ROW = 16, CELLS = 4 * ROWS * ROW };

// The host's cells all differ from the buffer's, so a write shows wherever it lands.
static cl_uint *numbered(cl_uint step) {
    static cl_uint host[CELLS];
    for (size_t at = 0; at < CELLS; at++) host[at] = step * CELLS + at + 1;
    return host;
}

static void merge_transfers(void) {
    start();
    cl_mem data = zeroed(CELLS), input = zeroed(CELLS);
    cl_kernel absorb = kernel_named("absorb");
    // Trap: the buffer has other data between the rows.
    size_t pitch = is("gaps") ? 2 * ROW : ROW;
    for (cl_uint step = 0; step < STEPS; step++) {
        cl_uint *host = numbered(step);
        if (fixed) put(queues[0], input, CL_TRUE, 0, ROWS * pitch, host);
        for (size_t row = 0; !fixed && row < ROWS; row++)
            put(queues[0], input, CL_TRUE, row * pitch, ROW, host + row * pitch);
        run(queues[0], WITH(absorb, input, data), CELLS);
    }
    collect(queues[0], data, CELLS);
}

static void rectangular_transfer(void) {
    start();
    cl_mem data = zeroed(CELLS), input = zeroed(CELLS);
    cl_kernel absorb = kernel_named("absorb");
    size_t pitch = 3 * ROW, origin[3] = {0}, region[] = {4 * ROW, ROWS, 1};
    for (cl_uint step = 0; step < STEPS; step++) {
        cl_uint *host = numbered(step);
        if (fixed)
            OK(clEnqueueWriteBufferRect(queues[0], input, CL_TRUE, origin, origin, region, 4 * pitch, 0,
                                        4 * pitch, 0, host, 0, NULL, NULL));
        for (size_t row = 0; !fixed && row < ROWS; row++) {
            // Trap: one row is out of line.
            size_t at = row * pitch + (is("uneven") && row == ROWS / 2);
            put(queues[0], input, CL_TRUE, at, ROW, host + at);
        }
        run(queues[0], WITH(absorb, input, data), CELLS);
    }
    collect(queues[0], data, CELLS);
}

static size_t scattered(size_t row) { return row * 3 * ROW + row * row % ROW; }

static void batch_transfers(void) {
    start();
    cl_mem data = zeroed(CELLS);
    cl_kernel stir = kernel_named("stir");
    static cl_uint before[CELLS], after[CELLS];
    for (cl_uint step = 0; step < STEPS; step++) {
        run(queues[0], WITH(stir, data, step), CELLS);
        if (fixed) get(queues[0], data, CL_TRUE, 0, CELLS, before);
        memcpy(after, before, sizeof after);
        for (size_t row = 1; row < ROWS; row++) {
            // Trap: each piece is made from the one that was written before it.
            size_t from = scattered(row - is("chained")), to = scattered(row);
            if (!fixed) get(queues[0], data, CL_TRUE, from, ROW, before + from);
            for (size_t at = 0; at < ROW; at++) after[to + at] = before[from + at] + row;
            if (!fixed) put(queues[0], data, CL_TRUE, to, ROW, after + to);
        }
        if (fixed) put(queues[0], data, CL_TRUE, 0, CELLS, after);
    }
    collect(queues[0], data, CELLS);
}

static void pin_memory(void) {
    enum { LARGE = MIB };
    start();
    kernel_ns = 300000;
    cl_mem data = zeroed(LARGE), input = zeroed(LARGE);
    cl_kernel absorb = kernel_named("absorb");
    cl_uint *host = fixed ? pinned(LARGE) : pageable(LARGE);
    // Trap: the host changes the source of a non-blocking write. That works where the driver copies
    // pageable memory inside the call. PoCL does not, so there a blocking write stands in for the copy.
    bool blocks = !is("in_flight") || (is("stalled") && !fixed);
    if (!blocks) stall(queues[0]);
    for (cl_uint step = 0; step < STEPS; step++) {
        put(queues[0], input, blocks, 0, LARGE, renew(host, LARGE, step));
        run(queues[0], WITH(absorb, input, data), LARGE);
    }
    collect(queues[0], data, CELLS);
}

static void map_buffers(void) {
    enum { LARGE = MIB / 2 };
    start();
    cl_mem data = buffer_with(fixed ? CL_MEM_ALLOC_HOST_PTR : 0, LARGE, NULL);
    cl_kernel stir = kernel_named("stir");
    cl_uint *input = pageable(LARGE), *output = pageable(LARGE);
    for (cl_uint step = 0; step < STEPS; step++) {
        if (fixed) input = map(data, CL_MAP_WRITE, LARGE);
        // Trap: the host counts on its array still holding the last input.
        if (step == 0 || !is("kept_input")) memset(input, step, 4 * LARGE);
        renew(input, LARGE, step);
        if (fixed) unmap(data, input);
        else put(queues[0], data, CL_TRUE, 0, LARGE, input);
        run(queues[0], WITH(stir, data, step), LARGE);
        if (fixed) output = map(data, CL_MAP_READ, LARGE);
        else get(queues[0], data, CL_TRUE, 0, LARGE, output);
        add_to_checksum(output, CELLS);
        if (fixed) unmap(data, output);
    }
    OK(clFinish(queues[0]));
}

static void overlap_transfers(void) {
    enum { LARGE = MIB / 2, FRAMES = 16 };
    start();
    kernel_ns = 3000000;
    cl_mem in[] = {zeroed(LARGE), zeroed(LARGE)}, out[] = {zeroed(LARGE), zeroed(LARGE)};
    cl_kernel derive = kernel_named("derive");
    cl_uint *inputs = renew(pinned(FRAMES * LARGE), FRAMES * LARGE, 1), *outputs = pinned(FRAMES * LARGE);
    cl_command_queue up = fixed ? new_queue(&bench, 0, 0) : queues[0], down = queues[fixed];
    // The last use of each set of buffers.
    cl_event last[2] = {NULL};
    if (fixed) stall(queues[0]);
    for (size_t frame = 0; frame < FRAMES; frame++) {
        cl_uint *input = inputs + frame * LARGE, *output = outputs + frame * LARGE;
        size_t set = fixed ? frame % 2 : 0;
        // Trap: each frame's input is made from the last one's output.
        if (frame > 0 && is("feedback")) *input += output[-LARGE];
        cl_event *event = &last[set], earlier = *event;
        OK(clEnqueueWriteBuffer(up, in[set], CL_FALSE, 0, 4 * LARGE, input, earlier != NULL,
                                earlier ? &earlier : NULL, event));
        OK(clFlush(up));
        run_after(queues[0], WITH(derive, in[set], out[set]), LARGE, event);
        cl_event computed = *event;
        OK(clEnqueueReadBuffer(down, out[set], !fixed, 0, 4 * LARGE, output, 1, &computed, event));
        OK(clFlush(down));
    }
    resume();
    OK(clFinish(down));
    for (size_t frame = 0; frame < FRAMES; frame++) add_to_checksum(outputs + frame * LARGE, CELLS);
}

SCENARIOS(SCENARIO(merge_transfers), SCENARIO(rectangular_transfer), SCENARIO(batch_transfers),
          SCENARIO(pin_memory), SCENARIO(map_buffers), SCENARIO(overlap_transfers))
