// Launches that are too short, or that fill little of the device.
#include "fix.h"

enum { LAUNCHES = 1024, CELLS = 2 * KIB };

// Trap: a stencil between two buffers, which change places after each launch.
static void swap_buffers(void) {
    cl_kernel relax = kernel_from(
        fixed ? "kernel void work(global uint *from, global uint *to, long sim_ns) {"
                "  for (int step = 0; step < 1024; step++) {"
                "    to[I] = from[(I + 64) % get_global_size(0)] * 3 + I;"
                "    global uint *next = to; to = from; from = next; } }"
              : "kernel void work(global const uint *from, global uint *to, long sim_ns) {"
                "  to[I] = from[(I + 64) % get_global_size(0)] * 3 + I; }");
    cl_mem fields[] = {zeroed(CELLS), zeroed(CELLS)};
    for (int step = 0; step < (fixed ? 1 : LAUNCHES); step++)
        run(queues[0], WITH(relax, fields[step % 2], fields[1 - step % 2]), CELLS);
    collect(queues[0], fields[0], CELLS);
}

static void merge_launches(void) {
    enum { ALL = LAUNCHES * GROUP };
    start();
    kernel_ns = 1000;
    if (is("swapped_buffers")) return swap_buffers();
    cl_mem data = filled_buffer(queues[0], ALL + GROUP, 1);
    // Trap: each tile reads what the launch before it wrote.
    cl_uint reach = is("wavefront") ? GROUP : 0;
    cl_kernel tile = kernel_from(
        "kernel void work(global uint *data, uint reach, long sim_ns) { data[I] = data[I + reach] * 3 + I; }");
    if (fixed) run(queues[0], WITH(tile, data, reach), ALL);
    for (size_t at = LAUNCHES; !fixed && at-- > 0;)
        run_part(queues[0], WITH(tile, data, reach), at * GROUP, GROUP, GROUP);
    collect(queues[0], data, ALL);
}

static void loop_in_kernel(void) {
    start();
    kernel_ns = 1000;
    if (is("swapped_buffers")) return swap_buffers();
    // Each item has a red cell, a black one and a count. A round renews one colour from the other.
    cl_kernel sweep = kernel_from(
        "kernel void work(global uint *data, uint rounds, long sim_ns, uint reach) {"
        "  size_t other = (I + reach) % get_global_size(0);"
        "  while (rounds--) {"
        "    uint colour = data[3 * I + 2]++ % 2;"
        "    data[3 * I + colour] += 3 * data[3 * other + 1 - colour] + I; } }");
    cl_mem data = zeroed(3 * CELLS);
    // Trap: an item reads the cells of another work-group.
    cl_uint rounds = fixed ? LAUNCHES : 1, reach = is("neighbours") ? GROUP : 0;
    OK(clSetKernelArg(sweep, 3, sizeof reach, &reach));
    static cl_uint inputs[LAUNCHES];
    cl_mem sums = zeroed(CELLS);
    cl_kernel absorb = kernel_named("absorb");
    for (cl_uint done = 0; done < LAUNCHES; done += rounds) {
        // Trap: the host sends new input between the launches.
        inputs[done] = done;
        if (is("new_input")) put(queues[0], data, CL_FALSE, 0, 1, &inputs[done]);
        run(queues[0], WITH(sweep, data, rounds), CELLS);
        // Trap: another command takes in the result of each launch, or of one in many.
        if (is("sampled") || (is("now_and_then") && done % 50 == 49))
            run(queues[0], WITH(absorb, data, sums), CELLS);
    }
    collect(queues[0], data, 3 * CELLS);
    collect(queues[0], sums, CELLS);
}

static void group_size(void) {
    start();
    kernel_ns = 20000000;
    const char *source = "kernel void work(global uint *data, uint value, long sim_ns) { data[I] += value * I; }";
    // Traps: the kernel uses its place in the group, openly or in a way that the recorder cannot read.
    if (is("local_id"))
        source = "kernel void work(global uint *data, uint value, long sim_ns) { data[I] += value * get_local_id(0); }";
    if (is("pasted_name"))
        source = "#define ID(kind) get_##kind##_id(0)\n"
                 "kernel void work(global uint *data, uint value, long sim_ns) { data[I] += value * ID(group); }";
    cl_kernel kernel = kernel_from(source);
    cl_mem data = zeroed(CELLS);
    for (cl_uint step = 0; step < 12; step++)
        run_part(queues[0], WITH(kernel, data, step), 0, CELLS, fixed ? GROUP : 1);
    collect(queues[0], data, CELLS);
}

static void more_work_items(void) {
    start();
    kernel_ns = 20000000;
    cl_kernel kernel = kernel_from(
        "kernel void work(global uint *data, uint carries, long sim_ns) {"
        "  uint each = 2048 / get_global_size(0), sum = 0;"
        "  for (uint at = I * each; at < (I + 1) * each; at++) data[at] = sum = sum * carries + data[at] + at; }");
    cl_mem data = zeroed(CELLS);
    // Trap: each item carries a running sum through its cells.
    cl_uint carries = is("running_sum");
    for (int step = 0; step < 12; step++)
        run_part(queues[0], WITH(kernel, data, carries), 0, fixed ? CELLS : 32, 32);
    collect(queues[0], data, CELLS);
}

static void build_options(void) {
    start();
    kernel_ns = 20000000;
    // Trap: the kernel does something else when it is optimised.
    const char *sources[] = {
        is("differs") ? "#ifdef __OPTIMIZE__\n#define STEP 2\n#else\n#define STEP 1\n#endif\n" : "#define STEP 1\n",
        "kernel void work(global uint *data, uint value, long sim_ns) { data[get_global_id(0)] += STEP * value; }"};
    cl_program program = MADE(clCreateProgramWithSource(bench.context, 2, sources, NULL, NULL));
    OK(clBuildProgram(program, 0, NULL, fixed ? "-w" : "-w -cl-opt-disable", NULL, NULL));
    cl_kernel kernel = MADE(clCreateKernel(program, "work", NULL));
    cl_mem data = zeroed(CELLS);
    for (cl_uint step = 0; step < 12; step++) run(queues[0], WITH(kernel, data, step), CELLS);
    collect(queues[0], data, CELLS);
}

SCENARIOS(SCENARIO(merge_launches), SCENARIO(loop_in_kernel), SCENARIO(group_size),
          SCENARIO(more_work_items), SCENARIO(build_options))
