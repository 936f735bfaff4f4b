// Six commands on a 64 MiB buffer, of which NVIDIA's driver moves data for five and times two.
#include "harness.h"

int main(void) {
    const size_t bytes = 64 << 20;
    Bench bench = open_bench();
    // A first launch has costs of its own.
    launch(&bench, 1);
    OK(clFinish(bench.queue));
    void *pageable = memset(MADE(malloc(bytes)), 1, bytes);
    cl_mem data = MADE(clCreateBuffer(bench.context, CL_MEM_COPY_HOST_PTR, bytes, pageable, NULL));
    cl_mem staging = MADE(clCreateBuffer(bench.context, CL_MEM_ALLOC_HOST_PTR, bytes, NULL, NULL));
    void *pinned = MADE(clEnqueueMapBuffer(bench.queue, staging, CL_TRUE, CL_MAP_WRITE, 0, bytes, 0,
                                           NULL, NULL, NULL));
    memset(pinned, 2, bytes);
    OK(clSetKernelArg(bench.add, 1, sizeof data, &data));

    for (int step = 0; step < 6; step++) {
        if (step == 2)
            OK(clEnqueueMigrateMemObjects(bench.queue, 1, &data, CL_MIGRATE_MEM_OBJECT_HOST, 0,
                                          NULL, NULL));
        else if (step < 4)
            launch(&bench, 1);
        else
            OK(clEnqueueWriteBuffer(bench.queue, data, CL_FALSE, 0, bytes,
                                    step == 4 ? pageable : pinned, 0, NULL, NULL));
        OK(clFinish(bench.queue));
    }
}
