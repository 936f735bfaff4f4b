// Treats the layer that it is given as current loaders do: it uses only the new entry point, hands
// over 150 entries, and at the end deinitialises and unloads the layer.
#include "harness.h"

#include <CL/cl_icd.h>
#include <dlfcn.h>

int main(int argc, char **argv) {
    cl_platform_id platform = find_platform();
    struct {
        cl_icd_dispatch known;
        void *newest;
    } below = {**(cl_icd_dispatch **)platform, &below};
    const struct {
        cl_icd_dispatch known;
        void *newest;
    } *table;
    void *layer = MADE(dlopen(argv[1], RTLD_NOW));
    int (*initialise)(cl_uint, void *, cl_uint *, void *, void *) =
        MADE(dlsym(layer, "clInitLayerWithProperties"));
    cl_uint entries;
    OK(initialise(150, &below, &entries, &table, NULL));
    REQUIRE(entries == 150 && table->newest == &below);

    const cl_icd_dispatch *cl = &table->known;
    cl_device_id device;
    OK(cl->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = MADE(cl->clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
    cl_command_queue queue = MADE(cl->clCreateCommandQueue(context, device, 0, NULL));
    // The layer has not seen this buffer being made.
    cl_mem buffer = MADE(clCreateBuffer(context, 0, 64, NULL, NULL));
    OK(cl->clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, 64, (char[64]){0}, 0, NULL, NULL));
    OK(((int (*)(void))MADE(dlsym(layer, "clDeinitLayer")))());
    OK(dlclose(layer));
    usleep(100000);
}
