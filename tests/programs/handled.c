// Programs in which a call fails, and which handle that. With $TEST_GUILTY, each ignores the failure
// or gives up instead.
#include "harness.h"

enum { RANGE = 1 << 16, TOO_LARGE_A_GROUP = RANGE };

#define SOURCE                                                                     \
    "kernel void bump(global int *data) { data[get_global_id(0)] += 1; }\n"        \
    "kernel void plain_bump(global int *data) { data[get_global_id(0)] += 1; }\n"  \
    "kernel void scale(global int *data, int by) { data[get_global_id(0)] *= by; }\n" \
    "kernel void optional(global int *data) { if (data) *data = 1; }\n"

static Bench bench;
static cl_program program;
static cl_mem data;
static int guilty;

static void start(void) {
    guilty = getenv("TEST_GUILTY") != NULL;
    bench = open_bench();
    program = build(bench.context, SOURCE);
    data = new_buffer(&bench, RANGE * sizeof(int));
}

static void work(void) {
    launch(&bench, 3);
    OK(clFinish(bench.queue));
}

static cl_kernel kernel_on(const char *name, cl_mem buffer) {
    cl_kernel kernel = MADE(clCreateKernel(program, name, NULL));
    OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    return kernel;
}

static cl_int try_launch(cl_kernel kernel, size_t global, size_t local) {
    return clEnqueueNDRangeKernel(bench.queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL);
}

static size_t too_many_bytes(void) {
    cl_ulong limit;
    OK(clGetDeviceInfo(bench.devices[0], CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof limit, &limit, NULL));
    return 64 * limit;
}

static cl_program probe(const char *builtin) {
    char source[128];
    snprintf(source, sizeof source, "kernel void probe(global int *x) { *x = %s(*x); }", builtin);
    const char *text = source;
    cl_program probing = MADE(clCreateProgramWithSource(bench.context, 1, &text, NULL, NULL));
    REQUIRE(clBuildProgram(probing, 0, NULL, "", NULL, NULL));
    return probing;
}

static void stale_binary(void) {
    start();
    const unsigned char *cached = (const void *)"a binary of another driver";
    size_t length = 27;
    cl_program loaded =
        clCreateProgramWithBinary(bench.context, 1, bench.devices, &length, &cached, NULL, NULL);
    REQUIRE(!loaded);
    if (!guilty) {
        clReleaseProgram(loaded);
        loaded = build(bench.context, SOURCE);
    }
    clSetKernelArg(clCreateKernel(loaded, "bump", NULL), 0, sizeof data, &data);
    work();
}

// Guilty, a second build fails, and the program saves what it has and gives up.
static void probing_build(void) {
    start();
    OK(clReleaseProgram(probe("vendor_builtin")));
    work();
    if (!guilty) return;
    probe("misspelt_builtin");
    int result;
    OK(clEnqueueReadBuffer(bench.queue, bench.out, CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL));
    exit(1);
}

static void optional_kernel(void) {
    start();
    cl_kernel fast = clCreateKernel(program, "fast_bump", NULL);
    if (fast || guilty) clSetKernelArg(fast, 0, sizeof data, &data);
    work();
}

static void smaller_buffer(void) {
    start();
    cl_mem cache = clCreateBuffer(bench.context, 0, too_many_bytes(), NULL, NULL);
    if (!cache && !guilty) cache = new_buffer(&bench, BYTES);
    int value = 1;
    clEnqueueWriteBuffer(bench.queue, cache, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL);
    work();
}

// No call fails for the missing buffer, since a kernel may be given a null one.
static void optional_buffer(void) {
    start();
    cl_mem cache = clCreateBuffer(bench.context, 0, too_many_bytes(), NULL, NULL);
    if (cache || guilty) OK(try_launch(kernel_on("optional", cache), 1, 1));
    work();
}

static void other_properties(void) {
    start();
    cl_queue_properties vendors[] = {0x7777, 1, 0};
    cl_command_queue queue =
        clCreateCommandQueueWithProperties(bench.context, bench.devices[0], vendors, NULL);
    if (!queue && !guilty) queue = new_queue(&bench, 0, 0);
    clFlush(queue);
    work();
}

// Guilty, it ends there.
static void optional_svm(void) {
    start();
    REQUIRE(!clSVMAlloc(bench.context, CL_MEM_READ_WRITE, too_many_bytes(), 0));
    if (!guilty) work();
}

// The last size that it tries is refused. Guilty, that range is never run again.
static void tuner(void) {
    start();
    cl_kernel bump = kernel_on("bump", data);
    OK(try_launch(bump, RANGE, 64));
    REQUIRE(try_launch(bump, RANGE, TOO_LARGE_A_GROUP));
    work();
    OK(try_launch(bump, guilty ? RANGE / 2 : RANGE, 64) | clFinish(bench.queue));
}

// Guilty, the next kernel is the pipeline's next stage.
static void other_kernel(void) {
    start();
    cl_kernel next = kernel_on(guilty ? "scale" : "plain_bump", data);
    if (guilty) OK(clSetKernelArg(next, 1, sizeof(int), &guilty));
    REQUIRE(try_launch(kernel_on("bump", data), RANGE, TOO_LARGE_A_GROUP));
    OK(try_launch(next, RANGE, 64) | clFinish(bench.queue));
}

// More often than the recorder describes a failure. Guilty, the last step does not try again.
static void retry_in_each_step(void) {
    start();
    cl_kernel bump = kernel_on("bump", data);
    for (int left = 100; left > 0; left--) {
        REQUIRE(try_launch(bump, RANGE, TOO_LARGE_A_GROUP));
        if (!guilty || left > 1) OK(try_launch(bump, RANGE, 64));
    }
    OK(clFinish(bench.queue));
}

static void staged_upload(void) {
    start();
    static int host[ITEMS];
    cl_mem hidden = MADE(clCreateBuffer(bench.context, CL_MEM_HOST_NO_ACCESS, BYTES, NULL, NULL));
    REQUIRE(clEnqueueWriteBuffer(bench.queue, hidden, CL_TRUE, 0, BYTES, host, 0, NULL, NULL));
    if (!guilty) {
        OK(clEnqueueWriteBuffer(bench.queue, data, CL_TRUE, 0, BYTES, host, 0, NULL, NULL));
        OK(clEnqueueCopyBuffer(bench.queue, data, hidden, 0, 0, BYTES, 0, NULL, NULL));
    }
    OK(try_launch(kernel_on("bump", hidden), ITEMS, 64) | clFinish(bench.queue));
}

// For the simulated driver. It has no guilty twin.
static void cancelled_work(void) {
    start();
    cl_event input_ready = MADE(clCreateUserEvent(bench.context, NULL)), done;
    launch_after(new_queue(&bench, 0, 0), bench.add, input_ready, &done);
    OK(clSetUserEventStatus(input_ready, -1));
    REQUIRE(clWaitForEvents(1, &done));
    work();
}

SCENARIOS(SCENARIO(stale_binary), SCENARIO(probing_build), SCENARIO(optional_kernel),
          SCENARIO(smaller_buffer), SCENARIO(optional_buffer), SCENARIO(other_properties),
          SCENARIO(optional_svm), SCENARIO(tuner), SCENARIO(other_kernel),
          SCENARIO(retry_in_each_step), SCENARIO(staged_upload), SCENARIO(cancelled_work))
