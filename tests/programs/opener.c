// Opens each loader that it is given with dlopen, and writes 64 bytes through it three times.
// With $TEST_UNHOOKED it finds the functions by a way that no preloaded library sees.
#include "harness.h"

#include <dlfcn.h>

#define CALL(name, ...) ((__typeof__(name) *)find(loader, #name))(__VA_ARGS__)

static void *find(void *loader, const char *name) {
    dlerror();
    void *found =
        getenv("TEST_UNHOOKED") ? dlvsym(loader, name, "OPENCL_1.0") : dlsym(loader, name);
    REQUIRE(found && !dlerror());
    return found;
}

int main(int argc, char **argv) {
    // A program may ask this to learn whether it is linked to OpenCL.
    REQUIRE(!dlsym(RTLD_DEFAULT, "clGetPlatformIDs") && !dlsym(dlopen(NULL, RTLD_NOW), "clFinish"));
    for (int at = 1; at < argc; at++) {
        void *loader = MADE(dlopen(argv[at], RTLD_NOW));
        cl_platform_id platform;
        cl_device_id device;
        OK(CALL(clGetPlatformIDs, 1, &platform, NULL));
        OK(CALL(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
        cl_context context = MADE(CALL(clCreateContext, NULL, 1, &device, NULL, NULL, NULL));
        cl_command_queue queue = MADE(CALL(clCreateCommandQueue, context, device, 0, NULL));
        cl_mem buffer = MADE(CALL(clCreateBuffer, context, 0, 64, NULL, NULL));
        char bytes[64] = {0};
        for (int round = 0; round < 3; round++)
            OK(CALL(clEnqueueWriteBuffer, queue, buffer, CL_FALSE, 0, 64, bytes, 0, NULL, NULL));
        OK(CALL(clFinish, queue));
    }
}
