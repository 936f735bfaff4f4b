// Rounds of tasks, which StarPU places through SOCL by the policy in $STARPU_SCHED.
#include "fix.h"

enum { ROUNDS = 10, CELLS = 2 * KIB };

// Each of the words `tied_context`, `tied_queue` and `in_order` keeps StarPU from spreading the tasks.
static cl_command_queue open_queue(void) {
    fixed = is("fixed");
    OK(clGetDeviceIDs(find_platform(), CL_DEVICE_TYPE_ALL, 2, bench.devices, &bench.device_count));
    cl_uint count = is("tied_context") && !fixed ? 1 : bench.device_count;
    bench.context = MADE(clCreateContext(NULL, count, bench.devices, NULL, NULL, NULL));
    bench.program = build(bench.context, SOURCE);
    // SOCL crashes on a queue without a device in a context that lacks some.
    cl_device_id device = is("tied_") && !fixed ? bench.devices[0] : NULL;
    cl_bitfield order = is("in_order") && !fixed ? 0 : CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    return MADE(clCreateCommandQueue(bench.context, device, order, NULL));
}

static void two_tasks(void) {
    cl_command_queue queue = open_queue();
    cl_mem data[2];
    cl_kernel stir[2];
    for (int task = 0; task < 2; task++) {
        data[task] = new_buffer(&bench, 4 * CELLS);
        put(queue, data[task], CL_TRUE, 0, CELLS, pageable(CELLS));
        stir[task] = kernel_named("stir");
    }
    OK(clFinish(queue));
    for (cl_uint round = 0; round < ROUNDS; round++) {
        for (int task = 0; task < 2; task++) run(queue, WITH(stir[task], data[task], round + task), CELLS);
        OK(clFinish(queue));
    }
    for (int task = 0; task < 2; task++) collect(queue, data[task], CELLS);
    print_checksum();
}

// Four tasks each compute a part. With `one_buffer` the parts lie in one; with `table` the input that
// all of them read is not marked so.
static void four_parts(void) {
    enum { TASKS = 4, ALL = TASKS * CELLS };
    cl_command_queue queue = open_queue();
    // Trap: each part builds on the one before it.
    cl_kernel kernel = kernel_from(
        is("neighbours")
            ? "kernel void work(global const uint *in, global uint *out, uint from) { out[from + I] += in[I] + out[from / 2 + I / 2]; }"
            : "kernel void work(global const uint *in, global uint *out, uint from) { out[from + I] += in[I] + from; }");
    cl_mem table = buffer_with(is("table") && !fixed ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY, CELLS, NULL);
    put(queue, table, CL_TRUE, 0, CELLS, renew(pageable(CELLS), CELLS, 1));
    cl_mem parts[TASKS];
    for (int task = 0; task < TASKS; task++) {
        parts[task] = task && is("one_buffer") && !fixed ? parts[0] : new_buffer(&bench, 4 * ALL);
        put(queue, parts[task], CL_TRUE, 0, ALL, pageable(ALL));
    }
    for (int round = 0; round < ROUNDS; round++) {
        cl_event events[TASKS] = {NULL};
        for (cl_uint task = 0, from = 0; task < TASKS; task++, from += CELLS) {
            OK(clSetKernelArg(kernel, 0, sizeof table, &table));
            OK(clSetKernelArg(kernel, 1, sizeof table, &parts[task]));
            OK(clSetKernelArg(kernel, 2, sizeof from, &from));
            // With `chained`, the program itself puts the tasks in turn.
            bool waits = task && is("chained");
            size_t items = CELLS;
            OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, waits, waits ? &events[task - 1] : NULL, &events[task]));
        }
        OK(clWaitForEvents(TASKS, events));
        for (int task = 0; task < TASKS; task++) OK(clReleaseEvent(events[task]));
    }
    cl_uint *host = pageable(ALL);
    for (int task = 0; task < TASKS; task++) {
        get(queue, parts[task], CL_TRUE, 0, ALL, host);
        add_to_checksum(host + task * CELLS, CELLS);
    }
    print_checksum();
}

SCENARIOS(SCENARIO(two_tasks), SCENARIO(four_parts))
