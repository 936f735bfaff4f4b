// What the test programs share. Each takes the name of a scenario as its first argument.
#pragma once
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/opencl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define REQUIRE(condition)                                                  \
    do {                                                                    \
        if (!(condition)) {                                                 \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
            exit(99);                                                       \
        }                                                                   \
    } while (0)
#define OK(call) REQUIRE((call) == CL_SUCCESS)
#define MADE(call)                       \
    ({                                   \
        __typeof__(call) made_ = (call); \
        REQUIRE(made_);                  \
        made_;                           \
    })

enum { MAX_DEVICES = 8, ITEMS = 256, BYTES = ITEMS * sizeof(int) };

// The simulated driver takes `sim_ns` for the kernel's duration.
#define ADD_SOURCE                                                          \
    "kernel void add(global const int *in, global int *out, long sim_ns) {" \
    "  out[get_global_id(0)] += in[get_global_id(0)];"                      \
    "}"

// All devices of one platform in a context, and the kernel `add` with its arguments set.
typedef struct {
    cl_platform_id platform;
    cl_uint device_count;
    cl_device_id devices[MAX_DEVICES];
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_kernel add;
    cl_mem in, out;
} Bench;

// The first platform whose name contains $TEST_PLATFORM.
static inline cl_platform_id find_platform(void) {
    cl_platform_id platforms[8];
    cl_uint count;
    OK(clGetPlatformIDs(8, platforms, &count));
    const char *wanted = getenv("TEST_PLATFORM");
    for (cl_uint at = 0; at < count; at++) {
        char name[256];
        OK(clGetPlatformInfo(platforms[at], CL_PLATFORM_NAME, sizeof name, name, NULL));
        if (!wanted || strstr(name, wanted)) return platforms[at];
    }
    REQUIRE(!"the platform exists");
}

static inline cl_mem new_buffer(const Bench *bench, size_t bytes) {
    return MADE(clCreateBuffer(bench->context, CL_MEM_READ_WRITE, bytes, NULL, NULL));
}

static inline cl_command_queue new_queue(const Bench *bench, int device, cl_bitfield properties) {
    return MADE(clCreateCommandQueue(bench->context, bench->devices[device], properties, NULL));
}

static inline cl_program build(cl_context context, const char *source) {
    cl_program program = MADE(clCreateProgramWithSource(context, 1, &source, NULL, NULL));
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    return program;
}

static inline void set_duration(cl_kernel add, cl_long sim_ns) {
    OK(clSetKernelArg(add, 2, sizeof sim_ns, &sim_ns));
}

static inline cl_kernel new_add(cl_program program, cl_mem in, cl_mem out) {
    cl_kernel add = MADE(clCreateKernel(program, "add", NULL));
    OK(clSetKernelArg(add, 0, sizeof in, &in));
    OK(clSetKernelArg(add, 1, sizeof out, &out));
    set_duration(add, 2000);
    return add;
}

static inline void fill_bench(Bench *bench) {
    bench->context =
        MADE(clCreateContext(NULL, bench->device_count, bench->devices, NULL, NULL, NULL));
    bench->queue = new_queue(bench, 0, 0);
    bench->program = build(bench->context, ADD_SOURCE);
    bench->in = new_buffer(bench, BYTES);
    bench->out = new_buffer(bench, BYTES);
    bench->add = new_add(bench->program, bench->in, bench->out);
}

static inline Bench open_bench(void) {
    Bench bench = {.platform = find_platform()};
    OK(clGetDeviceIDs(bench.platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, bench.devices,
                      &bench.device_count));
    fill_bench(&bench);
    return bench;
}

static inline void launch_after(cl_command_queue queue, cl_kernel kernel, cl_event wait,
                                cl_event *event) {
    size_t items = ITEMS;
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, wait != NULL,
                              wait ? &wait : NULL, event));
}

static inline void launch(const Bench *bench, int count) {
    while (count--) launch_after(bench->queue, bench->add, NULL, NULL);
}

static inline double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

typedef struct {
    const char *name;
    void (*run)(void);
} Scenario;

#define SCENARIO(function) {#function, function}
#define SCENARIOS(...)                                                       \
    int main(int argc, char **argv) {                                        \
        const Scenario all[] = {__VA_ARGS__};                                \
        for (size_t at = 0; argc > 1 && at < sizeof all / sizeof *all; at++) \
            if (!strcmp(argv[1], all[at].name)) return all[at].run(), 0;     \
        REQUIRE(!"the scenario exists");                                     \
    }
