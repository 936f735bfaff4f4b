// Programs in which the host memory of a non-blocking transfer is used rightly, though no wait shows
// it. With $TEST_GUILTY, the host itself uses that memory too early.
#include "harness.h"

#include <semaphore.h>

#define NO_EVENTS 0, NULL, NULL
#define EXTENSION(result, name) \
    ((result(*)())MADE(clGetExtensionFunctionAddressForPlatform(bench.platform, #name)))

static Bench bench;
static int guilty;
static int source[ITEMS], other[ITEMS];
static sem_t signalled;

static void start(void) {
    guilty = getenv("TEST_GUILTY") != NULL;
    bench = open_bench();
    REQUIRE(!sem_init(&signalled, 0, 0));
}

static void send(cl_mem buffer, int *host) {
    OK(clEnqueueWriteBuffer(bench.queue, buffer, CL_FALSE, 0, BYTES, host, NO_EVENTS));
}

static void finish(int *sent) {
    if (guilty) sent[7] = -1;
    OK(clFinish(bench.queue));
}

// It stores to `data` once `go` is set.
static cl_kernel filler(int *go) {
    const char *text = "kernel void fill(global int *data, global volatile int *go) {"
                       "  while (!*go);"
                       "  data[get_global_id(0)] = 7;"
                       "}";
    cl_kernel fill = MADE(clCreateKernel(build(bench.context, text), "fill", NULL));
    cl_mem flag = MADE(clCreateBuffer(bench.context, CL_MEM_USE_HOST_PTR, sizeof *go, go, NULL));
    OK(clSetKernelArg(fill, 1, sizeof flag, &flag));
    return fill;
}

static void fill_when_signalled(void *unused) {
    sem_wait(&signalled);
    memset(source, 7, BYTES);
}

// Guilty, the native kernel has ended before the write is enqueued.
static void native_kernel(void) {
    start();
    OK(clEnqueueNativeKernel(bench.queue, fill_when_signalled, NULL, 0, 0, NULL, NULL, NO_EVENTS));
    if (guilty) OK(sem_post(&signalled) | clFinish(bench.queue));
    send(bench.in, source);
    sem_post(&signalled);
    finish(source);
}

// Guilty, the kernel fills another array, as in the next two.
static void kernel_on_host_pointer(void) {
    start();
    static int go;
    cl_mem wrapped =
        MADE(clCreateBuffer(bench.context, CL_MEM_USE_HOST_PTR, BYTES, guilty ? other : source, NULL));
    cl_kernel fill = filler(&go);
    OK(clSetKernelArg(fill, 0, sizeof wrapped, &wrapped));
    launch_after(bench.queue, fill, NULL, NULL);
    send(bench.in, source);
    __atomic_store_n(&go, 1, __ATOMIC_RELEASE);
    finish(source);
}

static int *host_usm(void) {
    int *made = MADE(EXTENSION(int *, clHostMemAllocINTEL)(bench.context, NULL, (size_t)BYTES, 0, NULL));
    return memset(made, 0, BYTES);
}

// The kernel comes after the write, and makes the next step's input.
static void kernel_on_host_usm(void) {
    start();
    static int go = 1;
    int *sent = host_usm();
    cl_kernel fill = filler(&go);
    OK(EXTENSION(int, clSetKernelArgMemPointerINTEL)(fill, 0, guilty ? host_usm() : sent));
    send(bench.in, sent);
    launch_after(bench.queue, fill, NULL, NULL);
    finish(sent);
}

// Guilty, the copy has ended before the write is enqueued.
static void copy_on_host(void) {
    start();
    memset(other, 7, BYTES);
    if (!guilty) send(bench.in, source);
    OK(clEnqueueSVMMemcpy(bench.queue, guilty, source, other, BYTES, NO_EVENTS));
    if (guilty) send(bench.in, source);
    finish(source);
}

static void post(cl_mem buffer, void *unused) { sem_post(&signalled); }

static cl_mem announcing_its_end(void) {
    cl_mem buffer = new_buffer(&bench, BYTES);
    OK(clSetMemObjectDestructorCallback(buffer, post, NULL));
    return buffer;
}

static void await_destructor(cl_mem buffer) {
    OK(clFlush(bench.queue) | clReleaseMemObject(buffer));
    sem_wait(&signalled);
}

// Guilty, it refills the array before the callback.
static void source_after_destructor(void) {
    start();
    for (int part = 1; part <= 5; part++) {
        cl_mem buffer = announcing_its_end();
        send(buffer, source);
        if (guilty) source[0] = part;
        await_destructor(buffer);
        source[0] = part;
    }
    OK(clFinish(bench.queue));
}

// The callback is that of a buffer which a later command uses. Guilty, that is on another queue.
static void source_after_later_destructor(void) {
    start();
    cl_mem buffer = announcing_its_end();
    cl_command_queue queue = guilty ? new_queue(&bench, 0, 0) : bench.queue;
    send(bench.in, source);
    OK(clEnqueueFillBuffer(queue, buffer, other, sizeof *other, 0, BYTES, NO_EVENTS) | clFlush(queue));
    await_destructor(buffer);
    source[0] = 1;
    OK(clFinish(bench.queue));
}

// Guilty, it sets no callback.
static void result_after_destructor(void) {
    start();
    for (int part = 0; part < 5; part++) {
        cl_mem buffer = guilty ? new_buffer(&bench, BYTES) : announcing_its_end();
        OK(clEnqueueReadBuffer(bench.queue, buffer, CL_FALSE, 0, BYTES, other, NO_EVENTS));
        if (!guilty) await_destructor(buffer);
    }
    OK(clFinish(bench.queue));
}

static void add_up(void *unused) { source[0] += other[0]; }

// Guilty, the host adds each result up itself.
static void result_for_native_kernel(void) {
    start();
    for (int step = 0; step < 5; step++) {
        launch(&bench, 1);
        OK(clEnqueueReadBuffer(bench.queue, bench.out, CL_FALSE, 0, BYTES, other, NO_EVENTS));
        if (guilty) add_up(NULL);
        else OK(clEnqueueNativeKernel(bench.queue, add_up, NULL, 0, 0, NULL, NULL, NO_EVENTS));
    }
    OK(clFinish(bench.queue));
}

SCENARIOS(SCENARIO(native_kernel), SCENARIO(kernel_on_host_pointer), SCENARIO(kernel_on_host_usm),
          SCENARIO(copy_on_host), SCENARIO(source_after_destructor),
          SCENARIO(source_after_later_destructor), SCENARIO(result_after_destructor),
          SCENARIO(result_for_native_kernel))
