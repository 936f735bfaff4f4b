// Objects that are made again in each step.
#include "fix.h"

enum { CELLS = 2 * KIB };

static void pool_buffers(void) {
    // The C library maps each buffer anew at this size, so each page that is used costs a fault.
    enum { LARGE = 9 * MIB, USED = MIB / 2, STEPS = 24 };
    start();
    cl_mem source = zeroed(USED), data = zeroed(CELLS), temporary = NULL;
    cl_kernel stir = kernel_named("stir"), absorb = kernel_named("absorb");
    // Trap: the kernel counts on the zeros that new pages happen to hold.
    cl_kernel produce = kernel_named(is("needs_zeros") ? "absorb" : "derive");
    // Trap: another queue still has to read the buffer when it is released.
    cl_command_queue reader = queues[is("two_queues")];
    stall(reader);
    for (cl_uint step = 0; step < STEPS; step++) {
        // Trap: each buffer wraps another array of the host, which holds that step's input.
        cl_uint *input = is("wraps_input") ? renew(pageable(LARGE), CELLS, step) : NULL;
        if (!fixed || step == 0) temporary = buffer_with(input ? CL_MEM_USE_HOST_PTR : 0, LARGE, input);
        cl_event last = NULL;
        run(queues[0], WITH(stir, source, step), CELLS);
        if (input) put(queues[0], temporary, CL_FALSE, CELLS, USED, pageable(USED));
        else run_after(queues[0], WITH(produce, source, temporary), USED, &last);
        run_after(reader, WITH(absorb, temporary, data), CELLS, &last);
        OK(clReleaseEvent(last));
        if (!is("stalled")) OK(clFinish(reader));
        if (!fixed) OK(clReleaseMemObject(temporary));
    }
    if (reader != queues[0]) OK(clFinish(queues[0]));
    collect(reader, data, CELLS);
}

enum { BUILDS = 8 };

// Builds in each step, or only in the first where the program is fixed.
static void build_and_run(const char *source, cl_mem data, cl_uint step) {
    static cl_program program;
    static cl_kernel kernel;
    if (!fixed || step == 0) {
        program = MADE(clCreateProgramWithSource(bench.context, 1, &source, NULL, NULL));
        OK(clBuildProgram(program, 0, NULL, is("counts") ? "-cl-std=CL2.0" : "-I .", NULL, NULL));
        kernel = MADE(clCreateKernel(program, "work", NULL));
    }
    run(queues[0], WITH(kernel, data, step), CELLS);
    OK(clFinish(queues[0]));
    if (fixed) return;
    OK(clReleaseKernel(kernel));
    OK(clReleaseProgram(program));
}

static void keep_objects(void) {
    start();
    cl_mem data = zeroed(CELLS);
    for (cl_uint step = 0; step < BUILDS; step++) {
        if (is("counts")) {
            build_and_run("global uint launches;"
                          "kernel void work(global uint *data, uint value, long sim_ns) {"
                          "  if (get_global_id(0) == 0) data[0] += ++launches; }",
                          data, step);
            continue;
        }
        FILE *header = MADE(fopen("factor.h", "w"));
        // Trap: the same source includes another header each time.
        fprintf(header, "#define FACTOR %u\n", is("new_header") ? step + 3 : 3);
        fclose(header);
        build_and_run("#include \"factor.h\"\n"
                      "kernel void work(global uint *data, uint value, long sim_ns) {"
                      "  data[get_global_id(0)] = data[get_global_id(0)] * FACTOR + value; }",
                      data, step);
    }
    collect(queues[0], data, CELLS);
}

static void pass_constants(void) {
    start();
    cl_mem data = zeroed(CELLS);
    for (cl_uint step = 0; step < BUILDS; step++) {
        char number[16], source[512];
        snprintf(number, sizeof number, "%u", step);
        // Trap: the preprocessor uses the constant, and takes an argument's name for 0.
        snprintf(source, sizeof source,
                 "#define STEP %s\n#if %s\n#define FACTOR 5\n#else\n#define FACTOR 3\n#endif\n"
                 "kernel void work(global uint *data, uint value, long sim_ns) {"
                 "  data[get_global_id(0)] = data[get_global_id(0)] * FACTOR + STEP; }",
                 fixed ? "value" : number, is("preprocessed") ? "STEP > 3" : "0");
        build_and_run(source, data, step);
    }
    collect(queues[0], data, CELLS);
}

SCENARIOS(SCENARIO(pool_buffers), SCENARIO(keep_objects), SCENARIO(pass_constants))
