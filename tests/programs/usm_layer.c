// A layer that offers Intel's unified shared memory on top of SVM, for drivers that lack it.
#include "layer.h"

static void *allocate_on_host(cl_context context, void *properties, size_t bytes, cl_uint alignment,
                              cl_int *status) {
    return below.clSVMAlloc(context, CL_MEM_READ_WRITE, bytes, alignment);
}

static void *allocate_on_device(cl_context context, cl_device_id device, void *properties,
                                size_t bytes, cl_uint alignment, cl_int *status) {
    return allocate_on_host(context, properties, bytes, alignment, status);
}

static void *find(cl_platform_id platform, const char *name) {
    if (!strcmp(name, "clHostMemAllocINTEL")) return allocate_on_host;
    if (!strcmp(name, "clDeviceMemAllocINTEL")) return allocate_on_device;
    if (!strcmp(name, "clEnqueueMemcpyINTEL")) return below.clEnqueueSVMMemcpy;
    if (!strcmp(name, "clSetKernelArgMemPointerINTEL")) return below.clSetKernelArgSVMPointer;
    return below.clGetExtensionFunctionAddressForPlatform(platform, name);
}

static void change_table(void) { table.clGetExtensionFunctionAddressForPlatform = find; }
