// Stands in for libOpenCL.so.1 under storm.c, and does next to nothing. Threads share nothing in
// it, so what is left of a traced launch is the tracer's own cost. Real drivers serialise threads.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_VALUE = -30, EVENT_STATUS = 0x11D3, DEVICE_TYPE = 0x1000, CPU = 2 };

static _Thread_local uint32_t launches;
static _Thread_local uint64_t clock_ns = 1 << 20;

#define CREATE(name) void *name() { return malloc(64); }
#define ACCEPT(name) int name() { return 0; }
#define REFUSE(name) int name() { return INVALID_VALUE; }

CREATE(clCreateContext) CREATE(clCreateCommandQueue) CREATE(clCreateProgramWithSource)
CREATE(clCreateKernel) CREATE(clCreateBuffer)
ACCEPT(clBuildProgram) ACCEPT(clSetKernelArg) ACCEPT(clFinish) ACCEPT(clReleaseEvent)
REFUSE(clGetProgramInfo)

int clGetPlatformIDs(uint32_t capacity, void **platforms, uint32_t *count) {
    return *platforms = malloc(1), *count = 1, 0;
}

int clGetDeviceIDs(void *platform, uint64_t type, uint32_t capacity, void **devices, uint32_t *count) {
    return clGetPlatformIDs(capacity, devices, count);
}

int clGetPlatformInfo(void *platform, uint32_t name, size_t size, char *text) {
    return strcpy(text, "null"), 0;
}

int clGetDeviceInfo(void *device, uint32_t name, size_t size, uint64_t *value) {
    return name == DEVICE_TYPE ? *value = CPU, 0 : INVALID_VALUE;
}

int clGetEventInfo(void *event, uint32_t name, size_t size, int32_t *value) {
    return name == EVENT_STATUS ? *value = 0 : INVALID_VALUE;
}

int clGetEventProfilingInfo(void *event, uint32_t name, size_t size, uint64_t *value) {
    return *value = ++clock_ns, 0;
}

int clEnqueueNDRangeKernel(void *queue, void *kernel, uint32_t dimensions, void *offset, void *global,
                           void *local, uint32_t wait_count, void *wait_list, void **event) {
    if (event) *event = queue;
    return launches++, 0;
}

int clEnqueueReadBuffer(void *queue, void *buffer, uint32_t blocking, size_t offset, size_t size,
                        uint32_t *host, uint32_t wait_count, void *wait_list, void **event) {
    if (event) *event = queue;
    return *host = launches, 0;
}
