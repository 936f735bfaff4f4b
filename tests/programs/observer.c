// Prints what a program can observe of OpenCL. It must print the same traced and untraced.
#include "harness.h"

#include <dirent.h>
#include <dlfcn.h>

#define SHOW(value) printf("%s = %ld\n", #value, (long)(value))

static void show_queue(cl_command_queue queue) {
    cl_bitfield bits = 77;
    cl_queue_properties array[8] = {77, 77, 77, 77, 77, 77, 77, 77};
    size_t bytes = 77;
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof bits, &bits, NULL));
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 0, NULL, &bytes));
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, bytes, array, NULL));
    SHOW(bits), SHOW(bytes);
    for (int at = 0; at < 8; at++) SHOW(array[at]);
}

static void queues(void) {
    cl_platform_id platforms[8];
    cl_uint count;
    OK(clGetPlatformIDs(8, platforms, &count));
    for (cl_uint at = 0; at < count; at++) {
        char name[256];
        OK(clGetPlatformInfo(platforms[at], CL_PLATFORM_NAME, sizeof name, name, NULL));
        puts(name);
    }
    Bench b = open_bench();
    show_queue(b.queue);
    const cl_queue_properties *arrays[] = {
        NULL,
        (cl_queue_properties[]){0},
        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0},
        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0},
        (cl_queue_properties[]){0x7777, 1, 0},
    };
    for (size_t at = 0; at < sizeof arrays / sizeof *arrays; at++) {
        cl_int status = 77;
        cl_command_queue queue =
            clCreateCommandQueueWithProperties(b.context, b.devices[0], arrays[at], &status);
        SHOW(status);
        if (!queue) continue;
        show_queue(queue);
        cl_event event;
        launch_after(queue, b.add, NULL, &event);
        OK(clWaitForEvents(1, &event));
        cl_ulong end = 77;
        SHOW(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
        SHOW(end == 77);
    }
}

static void results(void) {
    Bench b = open_bench();
    int numbers[ITEMS];
    for (int at = 0; at < ITEMS; at++) numbers[at] = at;
    OK(clEnqueueWriteBuffer(b.queue, b.in, CL_TRUE, 0, BYTES, numbers, 0, NULL, NULL));
    OK(clEnqueueWriteBuffer(b.queue, b.out, CL_TRUE, 0, BYTES, numbers, 0, NULL, NULL));
    launch(&b, 2);
    OK(clEnqueueReadBuffer(b.queue, b.out, CL_TRUE, 0, BYTES, numbers, 0, NULL, NULL));
    SHOW(numbers[ITEMS - 1]);

    cl_event untouched = (cl_event)77;
    cl_int status = 77;
    SHOW(clEnqueueReadBuffer(b.queue, b.in, CL_TRUE, BYTES, 1, numbers, 0, NULL, &untouched));
    SHOW(clEnqueueMapBuffer(b.queue, b.in, CL_TRUE, 0, BYTES, 1, 0, NULL, &untouched, &status));
    SHOW(untouched), SHOW(status);
    SHOW(clEnqueueMarker(b.queue, NULL));
    SHOW(clGetDeviceIDs(b.platform, CL_DEVICE_TYPE_ALL, 0, NULL, NULL));
    SHOW(clFinish(NULL)), SHOW(clWaitForEvents(0, NULL)), SHOW(clReleaseMemObject(NULL));
    SHOW(clCreateCommandQueue(b.context, NULL, 0, &status)), SHOW(status);

    char text[256] = "";
    SHOW(clGetProgramBuildInfo(b.program, b.devices[0], CL_PROGRAM_BUILD_OPTIONS, sizeof text, text,
                               NULL));
    SHOW(clGetKernelArgInfo(b.add, 0, CL_KERNEL_ARG_NAME, sizeof text, text, NULL));
    puts(text);

    DIR *descriptors = opendir("/proc/self/fd");
    int open_files = 0;
    while (readdir(descriptors)) open_files++;
    SHOW(open_files);
    SHOW(dlsym(RTLD_NEXT, "puts") == (void *)puts);
}

static void note_freed(cl_mem buffer, void *freed) { *(volatile int *)freed = 1; }

static void lifetimes(void) {
    Bench b = open_bench();
    for (int releases_first = 0; releases_first < 2; releases_first++) {
        static volatile int freed;
        freed = 0;
        cl_mem buffer = new_buffer(&b, BYTES);
        OK(clSetMemObjectDestructorCallback(buffer, note_freed, (void *)&freed));
        cl_kernel add = new_add(b.program, b.in, buffer);
        set_duration(add, 5000000);
        launch_after(b.queue, add, NULL, NULL);
        OK(clReleaseKernel(add));
        if (releases_first) OK(clReleaseMemObject(buffer));
        OK(clFinish(b.queue));
        if (!releases_first) OK(clReleaseMemObject(buffer));
        SHOW(freed);
    }
    cl_event event;
    cl_uint references;
    launch_after(b.queue, b.add, NULL, &event);
    OK(clFinish(b.queue));
    OK(clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, sizeof references, &references, NULL));
    SHOW(references);
}

SCENARIOS(SCENARIO(queues), SCENARIO(results), SCENARIO(lifetimes))
