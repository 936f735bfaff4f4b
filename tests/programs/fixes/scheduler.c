// Rounds of two tasks, which StarPU places through SOCL by the policy in $STARPU_SCHED.
#include "fix.h"

enum { ROUNDS = 10, CELLS = 2 * KIB };

static void two_tasks(void) {
    OK(clGetDeviceIDs(find_platform(), CL_DEVICE_TYPE_ALL, 2, bench.devices, &bench.device_count));
    bench.context = MADE(clCreateContext(NULL, bench.device_count, bench.devices, NULL, NULL, NULL));
    bench.program = build(bench.context, SOURCE);
    cl_bitfield order = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    cl_command_queue queue = MADE(clCreateCommandQueue(bench.context, NULL, order, NULL));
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

SCENARIOS(SCENARIO(two_tasks))
