// What the programs of this folder share. Each scenario has one fault of speed, and prints a
// checksum of its results. The words in $TEST_VARIANT change it:
//
//   fixed     follows the advice literally
//   stalled   lets a queue fall as far behind the host as OpenCL allows, wherever `stall` is called
//   any other is a trap: a change to the program after which the same fix changes the checksum
#pragma once
#include <stdbool.h>

#include "../harness.h"

enum { KIB = 1 << 10, MIB = 1 << 20, GROUP = 64 };

// The simulated driver takes `sim_ns` for a kernel's duration. Results depend on the order of launches.
static const char *const SOURCE =
    "#define I get_global_id(0)\n"
    "kernel void stir(global uint *data, uint value, long sim_ns) { data[I] = data[I] * 3 + value + I; }\n"
    "kernel void absorb(global const uint *in, global uint *out, long sim_ns) { out[I] = out[I] * 3 + in[I]; }\n"
    "kernel void spread(global const uint *in, global uint *out, long sim_ns) { out[I] = out[I] * 3 + *in + I; }\n"
    "kernel void derive(global const uint *in, global uint *out, long sim_ns) { out[I] = in[I] * 7 + 1; }\n";

static Bench bench;
// An in-order queue on each device, and on the only one twice.
static cl_command_queue queues[2];
// What the next launches take on the simulated driver. Where they must overlap, they take tens of
// milliseconds, which a busy machine does not hide.
static cl_long kernel_ns = 20000;
static bool fixed;
static cl_ulong checksum;
static cl_event stall_event;

static inline bool is(const char *word) { return strstr(getenv("TEST_VARIANT") ?: "", word); }

static inline void print_checksum(void) { printf("%llu\n", (unsigned long long)checksum); }

static inline void start(void) {
    OK(clGetDeviceIDs(find_platform(), CL_DEVICE_TYPE_ALL, 2, bench.devices, &bench.device_count));
    bench.context = MADE(clCreateContext(NULL, bench.device_count, bench.devices, NULL, NULL, NULL));
    bench.program = build(bench.context, SOURCE);
    for (int at = 0; at < 2; at++) queues[at] = new_queue(&bench, at % bench.device_count, 0);
    fixed = is("fixed");
    atexit(print_checksum);
}

static inline cl_kernel kernel_named(const char *name) {
    return MADE(clCreateKernel(bench.program, name, NULL));
}

// The source's kernel is called `work`, and may use the macro `I`.
static inline cl_kernel kernel_from(const char *source) {
    char whole[1024];
    snprintf(whole, sizeof whole, "#define I get_global_id(0)\n%s", source);
    return MADE(clCreateKernel(build(bench.context, whole), "work", NULL));
}

// Sets a kernel's first two arguments, and `sim_ns` as its third.
#define WITH(kernel, first, second)                                  \
    ({                                                               \
        __typeof__(first) first_ = (first);                          \
        __typeof__(second) second_ = (second);                       \
        OK(clSetKernelArg(kernel, 0, sizeof first_, &first_));       \
        OK(clSetKernelArg(kernel, 1, sizeof second_, &second_));     \
        OK(clSetKernelArg(kernel, 2, sizeof kernel_ns, &kernel_ns)); \
        kernel;                                                      \
    })

static inline void run_part(cl_command_queue queue, cl_kernel kernel, size_t offset, size_t items,
                            size_t group) {
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, &offset, &items, &group, 0, NULL, NULL));
}

static inline void run(cl_command_queue queue, cl_kernel kernel, size_t items) {
    run_part(queue, kernel, 0, items, GROUP);
}

// Launches after `*event`, if that is set, and replaces it with the launch's event.
static inline void run_after(cl_command_queue queue, cl_kernel kernel, size_t items, cl_event *event) {
    cl_event before = *event;
    size_t group = GROUP;
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, before != NULL,
                              before ? &before : NULL, event));
    OK(clFlush(queue));
    if (before) OK(clReleaseEvent(before));
}

// Sizes and offsets count cells, which are of type cl_uint.
static inline void put(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                       size_t cells, const cl_uint *from) {
    OK(clEnqueueWriteBuffer(queue, buffer, blocks, 4 * offset, 4 * cells, from, 0, NULL, NULL));
}

static inline void get(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                       size_t cells, cl_uint *to) {
    OK(clEnqueueReadBuffer(queue, buffer, blocks, 4 * offset, 4 * cells, to, 0, NULL, NULL));
}

static inline cl_uint *map(cl_mem buffer, cl_map_flags flags, size_t cells) {
    return MADE(clEnqueueMapBuffer(queues[0], buffer, CL_TRUE, flags, 0, 4 * cells, 0, NULL, NULL, NULL));
}

static inline void unmap(cl_mem buffer, cl_uint *host) {
    OK(clEnqueueUnmapMemObject(queues[0], buffer, host, 0, NULL, NULL));
}

static inline cl_mem buffer_with(cl_mem_flags flags, size_t cells, cl_uint *host) {
    return MADE(clCreateBuffer(bench.context, flags, 4 * cells, host, NULL));
}

static inline cl_mem filled_buffer(cl_command_queue queue, size_t cells, cl_uint value) {
    cl_mem buffer = new_buffer(&bench, 4 * cells);
    OK(clEnqueueFillBuffer(queue, buffer, &value, sizeof value, 0, 4 * cells, 0, NULL, NULL));
    OK(clFinish(queue));
    return buffer;
}

static inline cl_mem zeroed(size_t cells) { return filled_buffer(queues[0], cells, 0); }

static inline cl_uint *pageable(size_t cells) { return MADE(calloc(cells, 4)); }

static inline cl_uint *pinned(size_t cells) {
    cl_mem owner = buffer_with(CL_MEM_ALLOC_HOST_PTR, cells, NULL);
    return memset(map(owner, CL_MAP_READ | CL_MAP_WRITE, cells), 0, 4 * cells);
}

// Changes each KiB, so that no block keeps its fingerprint.
static inline cl_uint *renew(cl_uint *host, size_t cells, cl_uint seed) {
    for (size_t at = 0; at < cells; at += 256) host[at] = seed * 7919 + at + 1;
    return host;
}

static inline void add_to_checksum(const cl_uint *values, size_t cells) {
    for (size_t at = 0; at < cells; at++) checksum = checksum * 1000003 + values[at];
}

// Holds back all that the queue is given from now until `resume`.
static inline void stall(cl_command_queue queue) {
    if (!is("stalled")) return;
    stall_event = MADE(clCreateUserEvent(bench.context, NULL));
    OK(clEnqueueBarrierWithWaitList(queue, 1, &stall_event, NULL));
}

static inline void resume(void) {
    if (stall_event) OK(clSetUserEventStatus(stall_event, CL_COMPLETE));
    stall_event = NULL;
}

// Adds a buffer to the checksum, once the queue has done its work.
static inline void collect(cl_command_queue queue, cl_mem buffer, size_t cells) {
    resume();
    cl_uint *host = pageable(cells);
    get(queue, buffer, CL_TRUE, 0, cells, host);
    add_to_checksum(host, cells);
}
