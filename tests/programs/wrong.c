// Programs with one fault each. With $TEST_FIXED, each is mended. Where a comment names a report on
// GitHub, the program is a model of that.
#include "harness.h"

#include <pthread.h>
#include <semaphore.h>

enum { MIB = 1 << 20, STEPS = 300 };

#define SOURCE                                                                           \
    "kernel void bump(global int *data) { data[get_global_id(0)] += 1; }\n"              \
    "kernel void grind(global float *data, int rounds) {\n"                              \
    "  float x = data[get_global_id(0)];\n"                                              \
    "  for (int i = 0; i < rounds; i++) x = x * 0.999f + 1;\n"                           \
    "  data[get_global_id(0)] = x;\n"                                                    \
    "}\n"                                                                                \
    "kernel void scatter(global int *data, long sim_fault) {\n"                          \
    "  data[(get_global_id(0) + 1) * sim_fault] = 1;\n"                                  \
    "}\n"                                                                                \
    "kernel void spin(global volatile int *flag, int until) { while (*flag < until); }\n" \
    "__attribute__((reqd_work_group_size(16, 1, 1)))\n"                                  \
    "kernel void tiled(global int *data) { data[get_global_id(0)] = 1; }\n"              \
    "kernel void staged(global int *data, local int *tile) { *data = *tile = 1; }\n"     \
    "kernel void heavy(global int *data, int sim_registers) { *data = sim_registers; }\n" \
    "#define ADD(to, value) atomic_add(to, value)\n"                                     \
    "void deposit(global int *cell, int value) { ADD(cell, value); }\n"                  \
    "kernel void near(global int *sums) { ADD(&sums[get_global_id(0) % 8], 1); }\n"      \
    "kernel void far(global int *sums) { deposit(sums + get_global_id(0) % 8, 2); }\n"

static Bench bench;
static cl_program program;
static int fixed;

static void start(void) {
    fixed = getenv("TEST_FIXED") != NULL;
    bench = open_bench();
    program = build(bench.context, SOURCE);
}

static cl_mem zeroed(size_t bytes) {
    cl_mem buffer = new_buffer(&bench, bytes);
    int zero = 0;
    OK(clEnqueueFillBuffer(bench.queue, buffer, &zero, sizeof zero, 0, bytes, 0, NULL, NULL));
    OK(clFinish(bench.queue));
    return buffer;
}

static cl_kernel kernel_on(const char *name, cl_mem first) {
    cl_kernel kernel = MADE(clCreateKernel(program, name, NULL));
    OK(clSetKernelArg(kernel, 0, sizeof first, &first));
    return kernel;
}

static void run(cl_kernel kernel) { launch_after(bench.queue, kernel, NULL, NULL); }

// It keeps the queue busy for a moment.
static cl_kernel grinder(cl_mem data) {
    cl_kernel kernel = kernel_on("grind", data);
    int rounds = 10000;
    OK(clSetKernelArg(kernel, 1, sizeof rounds, &rounds));
    run(kernel);
    OK(clFinish(bench.queue));
    return kernel;
}

static cl_int read_into(void *host, cl_mem buffer, cl_bool blocks, size_t offset, size_t bytes) {
    return clEnqueueReadBuffer(bench.queue, buffer, blocks, offset, bytes, host, 0, NULL, NULL);
}

static void launch_sized(cl_kernel kernel, cl_uint dimensions, size_t *global, size_t *local) {
    clEnqueueNDRangeKernel(bench.queue, kernel, dimensions, NULL, global, local, 0, NULL, NULL);
    OK(clFinish(bench.queue));
}

// Calls that the driver refuses.

static void indivisible_size(void) {
    start();
    launch_sized(kernel_on("bump", zeroed(MIB)), 1, (size_t[]){fixed ? 1008 : 1000}, (size_t[]){48});
}

// gpu/JOCL#21: an image of any size, in groups of a fixed one.
static void indivisible_image(void) {
    start();
    launch_sized(kernel_on("bump", zeroed(MIB)), 2, (size_t[]){fixed ? 351 : 345, 912}, (size_t[]){13, 3});
}

// intel/compute-runtime#248: each side is within its limit, and their product is not.
static void oversized_group(void) {
    start();
    size_t *local = fixed ? (size_t[]){16, 4} : (size_t[]){144, 56};
    launch_sized(kernel_on("bump", zeroed(MIB)), 2, (size_t[]){288, 112}, local);
}

// For the simulated driver. The device takes such groups, and this kernel does not.
static void too_many_registers(void) {
    start();
    cl_kernel heavy = kernel_on("heavy", zeroed(MIB));
    OK(clSetKernelArg(heavy, 1, sizeof fixed, &fixed));
    launch(&bench, 1);
    launch_sized(heavy, 1, (size_t[]){2048}, (size_t[]){fixed ? 256 : 512});
}

// GPUOpen-ProfessionalCompute-Libraries/amdovx-core#27.
static void required_size(void) {
    start();
    launch_sized(kernel_on("tiled", zeroed(MIB)), 1, (size_t[]){256}, (size_t[]){fixed ? 16 : 32});
}

static void unset_argument(void) {
    start();
    cl_kernel add = MADE(clCreateKernel(bench.program, "add", NULL));
    OK(clSetKernelArg(add, 0, sizeof bench.in, &bench.in));
    set_duration(add, 1);
    if (fixed) OK(clSetKernelArg(add, 1, sizeof bench.out, &bench.out));
    launch_sized(add, 1, (size_t[]){ITEMS}, NULL);
}

static void argument_size(void) {
    start();
    cl_long rounds = 1;
    clSetKernelArg(kernel_on("grind", zeroed(MIB)), 1, fixed ? sizeof(int) : sizeof rounds, &rounds);
}

// mikeseven/node-opencl#38: a binding passes the wrong number for the size of local memory.
static void empty_local_memory(void) {
    start();
    clSetKernelArg(kernel_on("staged", zeroed(MIB)), 1, fixed ? BYTES : 0, NULL);
}

static void past_the_end(void) {
    start();
    static char host[4096];
    read_into(host, zeroed(4096), CL_TRUE, fixed ? 0 : 4000, sizeof host);
}

static void huge_buffer(void) {
    start();
    cl_ulong limit;
    OK(clGetDeviceInfo(bench.devices[0], CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof limit, &limit, NULL));
    clCreateBuffer(bench.context, CL_MEM_READ_WRITE, fixed ? MIB : 64 * limit, NULL, NULL);
}

// For the simulated driver, which has 4 GiB.
static void full_device(void) {
    start();
    for (int at = 0; at < 6; at++) {
        cl_mem buffer = clCreateBuffer(bench.context, CL_MEM_READ_WRITE, 700 * MIB, NULL, NULL);
        if (fixed) OK(clReleaseMemObject(buffer));
    }
}

// ganyc717/Darknet-On-OpenCL#23: parts of a buffer begin wherever a layer does.
static void misaligned_part(void) {
    start();
    cl_buffer_region part = {fixed ? 4096 : 100, BYTES};
    cl_mem sub = clCreateSubBuffer(zeroed(MIB), 0, CL_BUFFER_CREATE_TYPE_REGION, &part, NULL);
    if (sub) launch_sized(kernel_on("bump", sub), 1, (size_t[]){ITEMS}, NULL);
}

static void other_context(void) {
    start();
    Bench other = open_bench();
    int host;
    read_into(&host, fixed ? bench.in : other.in, CL_TRUE, 0, sizeof host);
}

static void empty_wait_list(void) {
    start();
    cl_event list[1];
    clEnqueueMarkerWithWaitList(bench.queue, 0, fixed ? NULL : list, NULL);
    OK(clFinish(bench.queue));
}

static void size_of_the_data(void) {
    start();
    cl_mem data[2] = {zeroed(MIB)};
    clSetKernelArg(kernel_on("bump", *data), 0, fixed ? sizeof *data : sizeof data, data);
}

static void value_for_address(void) {
    start();
    int rounds = 0;
    clSetKernelArg(kernel_on("grind", zeroed(MIB)), 1, sizeof rounds, fixed ? &rounds : NULL);
}

static void odd_pattern(void) {
    start();
    float position[4] = {0};
    size_t bytes = (fixed ? 4 : 3) * sizeof *position;
    clEnqueueFillBuffer(bench.queue, zeroed(MIB), position, bytes, 0, 64 * bytes, 0, NULL, NULL);
    OK(clFinish(bench.queue));
}

static void copy_onto_itself(void) {
    start();
    cl_mem data = zeroed(MIB);
    clEnqueueCopyBuffer(bench.queue, data, data, 0, fixed ? BYTES : 4, BYTES, 0, NULL, NULL);
    OK(clFinish(bench.queue));
}

// Crashes and hangs.

static void kernel_fault(void) {
    start();
    cl_mem data = zeroed(MIB);
    cl_kernel good = grinder(data), scatter = kernel_on("scatter", data);
    cl_long stride = fixed ? 0 : 1L << 38;
    OK(clSetKernelArg(scatter, 1, sizeof stride, &stride));
    run(good), run(scatter), run(good);
    int host;
    read_into(&host, data, CL_TRUE, 0, sizeof host);
}

static void abort_between_commands(void) {
    start();
    launch(&bench, 3);
    OK(clFinish(bench.queue));
    if (!fixed) abort();
}

static void unset_event(void) {
    start();
    cl_mem data = zeroed(MIB);
    cl_kernel first = kernel_on("bump", data), then = grinder(data);
    cl_event input_ready = MADE(clCreateUserEvent(bench.context, NULL)), first_done;
    cl_command_queue second = new_queue(&bench, 0, 0);
    launch_after(bench.queue, first, input_ready, &first_done);
    OK(clFlush(bench.queue));
    launch_after(second, then, first_done, NULL);
    if (fixed) OK(clSetUserEventStatus(input_ready, CL_COMPLETE));
    else if (!getenv("TEST_NO_ALARM")) alarm(2);
    OK(clFinish(second));
}

// The second launch is stopped before it has run for long enough to be called a hang.
static void stopped_early(void) {
    start();
    cl_kernel spin = kernel_on("spin", zeroed(MIB));
    for (int until = 0; until < 2; until++) {
        OK(clSetKernelArg(spin, 1, sizeof until, &until));
        if (until) ualarm(100000, 0);
        launch_sized(spin, 1, (size_t[]){1}, NULL);
    }
}

// Not for a shared GPU.
static void endless_kernel(void) {
    start();
    cl_kernel spin = kernel_on("spin", zeroed(MIB));
    for (int until = 0; until < (fixed ? 1 : 2); until++) {
        OK(clSetKernelArg(spin, 1, sizeof until, &until));
        if (until) alarm(2);
        launch_sized(spin, 1, (size_t[]){1}, NULL);
    }
}

// CHIP-SPV/chipStar#1542. It hangs only on a driver that starts nothing before a flush.
static void unflushed_poll(void) {
    start();
    cl_event done;
    launch_after(bench.queue, bench.add, NULL, &done);
    if (fixed) OK(clFlush(bench.queue));
    else alarm(3);
    for (cl_int state = CL_QUEUED; state != CL_COMPLETE; usleep(1000))
        OK(clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
}

static void post(cl_event event, cl_int status, void *semaphore) { sem_post(semaphore); }

// boostorg/compute#743: the same, where the host waits for a callback.
static void unflushed_callback(void) {
    start();
    static sem_t ended;
    cl_event done;
    REQUIRE(!sem_init(&ended, 0, 0));
    launch_after(bench.queue, bench.add, NULL, &done);
    OK(clSetEventCallback(done, CL_COMPLETE, post, &ended));
    if (fixed) OK(clFlush(bench.queue));
    else alarm(3);
    sem_wait(&ended);
}

// Leaks.

static void leaked_buffers(void) {
    start();
    cl_kernel bump = kernel_on("bump", zeroed(MIB));
    for (int step = 0; step < STEPS; step++) {
        cl_mem scratch = zeroed(MIB);
        OK(clSetKernelArg(bump, 0, sizeof scratch, &scratch));
        run(bump);
        OK(clFinish(bench.queue));
        if (fixed) OK(clReleaseMemObject(scratch));
    }
}

// clMathLibraries/clBLAS#296: a library's routine of two kernels forgets the event that joins them.
static void leaked_events(void) {
    start();
    for (int step = 0; step < 4 * STEPS; step++) {
        cl_event between, done;
        launch_after(bench.queue, bench.add, NULL, &between);
        launch_after(bench.queue, bench.add, between, &done);
        OK(clWaitForEvents(1, &done) | clReleaseEvent(done));
        if (fixed) OK(clReleaseEvent(between));
    }
}

static void leaked_kernels(void) {
    start();
    for (int step = 0; step < STEPS; step++) {
        cl_kernel bump = kernel_on("bump", bench.out);
        run(bump);
        OK(clFinish(bench.queue));
        if (fixed) OK(clReleaseKernel(bump));
    }
}

// A function that a script calls again and again releases all but its context.
static void leaked_contexts(void) {
    start();
    for (int call = 0; call < 20; call++) {
        Bench own = bench;
        own.context = MADE(clCreateContext(NULL, 1, own.devices, NULL, NULL, NULL));
        cl_command_queue queue = new_queue(&own, 0, 0);
        cl_mem data = new_buffer(&own, sizeof call);
        OK(clEnqueueWriteBuffer(queue, data, CL_TRUE, 0, sizeof call, &call, 0, NULL, NULL));
        OK(clReleaseMemObject(data) | clReleaseCommandQueue(queue));
        if (fixed) OK(clReleaseContext(own.context));
    }
}

// Uses that the driver lets through.

static void reused_source(void) {
    start();
    cl_kernel busy = grinder(zeroed(MIB));
    cl_mem parts = zeroed(8 * BYTES);
    static int host[ITEMS];
    for (int part = 0; part < 8; part++) {
        for (int at = 0; at < ITEMS; at++) host[at] = part;
        run(busy);
        OK(clEnqueueWriteBuffer(bench.queue, parts, fixed, part * BYTES, BYTES, host, 0, NULL, NULL));
    }
    OK(clFinish(bench.queue));
}

// Only fingerprints show this one.
static void changed_source(void) {
    start();
    static int host[ITEMS];
    run(grinder(zeroed(MIB)));
    OK(clEnqueueWriteBuffer(bench.queue, bench.in, fixed, 0, BYTES, host, 0, NULL, NULL));
    host[7] = 1;
    OK(clFinish(bench.queue));
}

static void early_results(void) {
    start();
    cl_mem data = zeroed(MIB);
    cl_kernel work = grinder(data);
    static int host[ITEMS];
    for (int step = 0; step < 20; step++) {
        run(work);
        OK(read_into(host, data, fixed, 0, BYTES));
        printf("%d\n", host[0]);
    }
    OK(clFinish(bench.queue));
}

// It waits for the kernel, and not for the read behind it.
static void wrong_event(void) {
    start();
    static int host[ITEMS];
    cl_event kernel, read;
    launch_after(bench.queue, bench.add, NULL, &kernel);
    OK(clEnqueueReadBuffer(bench.queue, bench.out, CL_FALSE, 0, BYTES, host, 0, NULL, &read));
    OK(clWaitForEvents(1, fixed ? &read : &kernel));
    printf("%d\n", host[0]);
    usleep(50000);
}

// The next step's blocking write happens to wait for each read but the last.
static void flush_for_finish(void) {
    start();
    static int input[ITEMS], host[ITEMS];
    for (int step = 0; step < 20; step++) {
        OK(clEnqueueWriteBuffer(bench.queue, bench.in, CL_TRUE, 0, BYTES, input, 0, NULL, NULL));
        launch(&bench, 1);
        OK(read_into(host, bench.out, CL_FALSE, 0, BYTES));
        OK(fixed ? clFinish(bench.queue) : clFlush(bench.queue));
    }
    usleep(50000);
}

// An edge goes from one queue to another through the host.
static void unordered_relay(void) {
    start();
    cl_command_queue second = new_queue(&bench, 0, 0);
    static int edge[ITEMS];
    cl_event read;
    OK(clEnqueueReadBuffer(bench.queue, bench.out, CL_FALSE, 0, BYTES, edge, 0, NULL, &read));
    OK(clFlush(bench.queue));
    OK(clEnqueueWriteBuffer(second, bench.in, CL_FALSE, 0, BYTES, edge, fixed, fixed ? &read : NULL, NULL));
    OK(clFinish(bench.queue) | clFinish(second));
}

// ccsb-scripps/AutoDock-GPU#29.
static void still_mapped(void) {
    start();
    for (int step = 0; step < 5; step++) {
        launch(&bench, 1);
        int *results = MADE(clEnqueueMapBuffer(bench.queue, bench.out, CL_TRUE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL, NULL));
        if (fixed) OK(clEnqueueUnmapMemObject(bench.queue, bench.out, results, 0, NULL, NULL));
    }
    OK(clFinish(bench.queue));
}

static void early_mapping(void) {
    start();
    launch(&bench, 1);
    int *results = MADE(clEnqueueMapBuffer(bench.queue, bench.out, fixed, CL_MAP_READ, 0, BYTES, 0, NULL, NULL, NULL));
    OK(clEnqueueUnmapMemObject(bench.queue, bench.out, results, 0, NULL, NULL));
    OK(clFinish(bench.queue));
}

// kenba/opencl3#45: the flags are given as the host sees the buffers.
static void swapped_flags(void) {
    start();
    cl_mem_flags in = CL_MEM_WRITE_ONLY, out = CL_MEM_READ_ONLY;
    if (fixed) in = CL_MEM_READ_ONLY, out = CL_MEM_READ_WRITE;
    run(new_add(bench.program, MADE(clCreateBuffer(bench.context, in, BYTES, NULL, NULL)),
                MADE(clCreateBuffer(bench.context, out, BYTES, NULL, NULL))));
    OK(clFinish(bench.queue));
}

// inducer/pyopencl#487. Here a sub-buffer keeps the storage alive, so that the driver survives it.
static void released_argument(void) {
    start();
    cl_mem data = zeroed(MIB);
    cl_buffer_region part = {0, BYTES};
    MADE(clCreateSubBuffer(data, 0, CL_BUFFER_CREATE_TYPE_REGION, &part, NULL));
    cl_kernel bump = kernel_on("bump", data);
    if (!fixed) OK(clReleaseMemObject(data));
    run(bump);
    if (fixed) OK(clReleaseMemObject(data));
    OK(clFinish(bench.queue));
}

// PoCL dies inside the launch.
static void freed_argument(void) {
    start();
    cl_mem data = new_buffer(&bench, MIB);
    cl_kernel bump = kernel_on("bump", data);
    if (!fixed) OK(clReleaseMemObject(data));
    run(bump);
    OK(clFinish(bench.queue));
}

typedef struct {
    int number;
    cl_command_queue queue;
    cl_mem data;
    cl_kernel bump;
    pthread_mutex_t *lock;
} Worker;

static pthread_barrier_t in_step;

// Without a lock, the two take turns: both set the argument, and then both launch. One call at a
// time leaves the mistake, and keeps the driver from crashing on it.
static void *work(void *given) {
    Worker *worker = given;
    for (int step = 0; step < 100; step++) {
        if (worker->lock) pthread_mutex_lock(worker->lock);
        for (int turn = 0; turn < 4; turn++) {
            if (turn == worker->number)
                OK(clSetKernelArg(worker->bump, 0, sizeof worker->data, &worker->data));
            if (turn == 2 + worker->number) launch_after(worker->queue, worker->bump, NULL, NULL);
            if (!worker->lock) pthread_barrier_wait(&in_step);
        }
        if (worker->lock) pthread_mutex_unlock(worker->lock);
        OK(clFinish(worker->queue));
    }
    return NULL;
}

static void two_workers(int shares, pthread_mutex_t *lock) {
    Worker workers[2];
    pthread_t threads[2];
    REQUIRE(!pthread_barrier_init(&in_step, NULL, 2));
    for (int at = 0; at < 2; at++) {
        cl_mem data = zeroed(MIB);
        cl_kernel bump = at && shares ? workers[0].bump : kernel_on("bump", data);
        workers[at] = (Worker){at, new_queue(&bench, 0, 0), data, bump, lock};
    }
    for (int at = 0; at < 2; at++) REQUIRE(!pthread_create(&threads[at], NULL, work, &workers[at]));
    for (int at = 0; at < 2; at++) REQUIRE(!pthread_join(threads[at], NULL));
}

static void atomics_on_read_only(void) {
    start();
    cl_mem_flags flags = fixed ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY;
    run(kernel_on("near", MADE(clCreateBuffer(bench.context, flags, BYTES, NULL, NULL))));
    OK(clFinish(bench.queue));
}

static void shared_kernel(void) {
    start();
    two_workers(!fixed, NULL);
}

static void *set_own_value(void *value) {
    for (int step = 0; step < 100; step++) {
        set_duration(bench.add, (cl_long)value);
        pthread_barrier_wait(&in_step);
        launch(&bench, 1);
        pthread_barrier_wait(&in_step);
    }
    return NULL;
}

static void shared_value(void) {
    start();
    pthread_t other;
    pthread_barrier_init(&in_step, NULL, 2);
    REQUIRE(!pthread_create(&other, NULL, set_own_value, (void *)1000));
    set_own_value((void *)2000);
    REQUIRE(!pthread_join(other, NULL));
    OK(clFinish(bench.queue));
}

// A note, two errors whose order $TEST_FIXED reverses, and a crash.
static void several_faults(void) {
    start();
    size_t bytes;
    clGetMemObjectInfo(NULL, CL_MEM_SIZE, sizeof bytes, &bytes, NULL);
    for (int turn = 0; turn < 2; turn++) {
        if (turn == fixed) {
            clSetKernelArg(bench.add, 99, sizeof turn, &turn);
        } else {
            MADE(clEnqueueMapBuffer(bench.queue, bench.out, CL_TRUE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL, NULL));
            launch(&bench, 1);
        }
    }
    OK(clFinish(bench.queue));
    abort();
}

// Races.

static void unordered_upload(void) {
    start();
    cl_command_queue second = new_queue(&bench, 0, 0);
    static int host[ITEMS];
    cl_event written;
    OK(clEnqueueWriteBuffer(second, bench.in, CL_FALSE, 0, BYTES, host, 0, NULL, &written));
    OK(clFlush(second));
    launch_after(bench.queue, bench.add, fixed ? written : NULL, NULL);
    OK(clFinish(bench.queue) | clFinish(second));
}

// Programs that are right, and look like those above.

static void kernel_under_lock(void) {
    start();
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    two_workers(1, &lock);
}

static void *set_final_value(void *unused) {
    set_duration(bench.add, 3000);
    launch(&bench, 1);
    return NULL;
}

// A helper replaces a default, and has been joined before the launch that takes its value.
static void kernel_handed_over(void) {
    start();
    for (int step = 0; step < 5; step++) {
        pthread_t helper;
        set_duration(bench.add, 1000);
        REQUIRE(!pthread_create(&helper, NULL, set_final_value, NULL) && !pthread_join(helper, NULL));
        launch(&bench, 1);
    }
    OK(clFinish(bench.queue));
}

static void atomic_sums(void) {
    start();
    cl_mem sums = zeroed(BYTES);
    cl_kernel near = kernel_on("near", sums), far = kernel_on("far", sums);
    cl_command_queue second = new_queue(&bench, 0, 0);
    for (int step = 0; step < 20; step++) {
        run(near);
        launch_after(second, far, NULL, NULL);
        OK(clFlush(bench.queue) | clFinish(second) | clFinish(bench.queue));
    }
}

// Each buffer is made and filled in turn, and stays in use.
static void large_set_up(void) {
    start();
    cl_kernel kernels[64];
    for (int at = 0; at < 64; at++) run(kernels[at] = kernel_on("bump", zeroed(BYTES)));
    for (int at = 0; at < 64; at++) run(kernels[at]);
    OK(clFinish(bench.queue));
}

// The queue alone orders the uses of one host array, which its reads change.
static void in_place(void) {
    start();
    static int host[ITEMS];
    cl_kernel bump = kernel_on("bump", bench.out);
    for (int step = 0; step < 20; step++) {
        OK(clEnqueueWriteBuffer(bench.queue, bench.out, CL_FALSE, 0, BYTES, host, 0, NULL, NULL));
        run(bump);
        OK(read_into(host, bench.out, CL_FALSE, 0, BYTES));
        OK(clFlush(bench.queue));
        usleep(1000);
    }
    OK(clFinish(bench.queue));
    REQUIRE(host[0] == 20);
}

// What is made after the last command is no pile, and neither are the few that are left.
static void late_buffers(void) {
    start();
    for (int at = 0; at < 15; at++) zeroed(BYTES);
    for (int at = 0; at < 100; at++) OK(clReleaseMemObject(new_buffer(&bench, BYTES)));
}

// Each step takes the result of the one before, so the last one is left.
static void result_one_step_late(void) {
    start();
    static int input[ITEMS], host[ITEMS];
    cl_event read = NULL;
    for (int step = 0; step < 20; step++) {
        OK(clEnqueueWriteBuffer(bench.queue, bench.in, CL_TRUE, 0, BYTES, input, 0, NULL, NULL));
        if (read) OK(clWaitForEvents(1, &read) | clReleaseEvent(read));
        launch(&bench, 1);
        OK(clEnqueueReadBuffer(bench.queue, bench.out, CL_FALSE, 0, BYTES, host, 0, NULL, &read));
    }
    OK(clFlush(bench.queue));
    usleep(50000);
}

// The last frames are kept, and those of the end are not released.
static void window_of_frames(void) {
    start();
    enum { KEPT = 40 };
    cl_mem frames[KEPT] = {NULL};
    for (int step = 0; step < 2 * KEPT - 5; step++) {
        if (frames[step % KEPT]) OK(clReleaseMemObject(frames[step % KEPT]));
        frames[step % KEPT] = zeroed(BYTES);
    }
}

// Each step's event is kept for its times, in the first part of the run only.
static void events_of_a_warm_up(void) {
    start();
    cl_event kept;
    for (int step = 0; step < 12 * STEPS; step++) {
        launch_after(bench.queue, bench.add, NULL, step < 4 * STEPS ? &kept : NULL);
        OK(clFinish(bench.queue));
    }
}

// It halves the group until the driver takes it. Unless it is fixed, it halves the range too.
static void probed_group(void) {
    start();
    cl_kernel bump = kernel_on("bump", zeroed(MIB));
    size_t global = 1 << 16, local = global;
    while (clEnqueueNDRangeKernel(bench.queue, bump, 1, NULL, &global, &local, 0, NULL, NULL))
        local /= 2, global /= fixed ? 1 : 2;
    OK(clFinish(bench.queue));
}

static void unprofiled_queue(void) {
    start();
    cl_event event;
    cl_ulong end_ns;
    launch_after(new_queue(&bench, 0, fixed ? CL_QUEUE_PROFILING_ENABLE : 0), bench.add, NULL, &event);
    OK(clWaitForEvents(1, &event));
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end_ns, &end_ns, NULL);
}

static void bandwidth_test(void) {
    start();
    static int host[ITEMS];
    for (int at = 0; at < 20; at++) OK(clEnqueueWriteBuffer(bench.queue, bench.in, CL_FALSE, 0, BYTES, host, 0, NULL, NULL));
    for (int at = 0; at < 20; at++) OK(read_into(host, bench.in, CL_FALSE, 0, BYTES));
    OK(clFinish(bench.queue));
}

SCENARIOS(SCENARIO(indivisible_size), SCENARIO(oversized_group), SCENARIO(required_size),
          SCENARIO(unset_argument), SCENARIO(argument_size), SCENARIO(past_the_end),
          SCENARIO(huge_buffer), SCENARIO(misaligned_part), SCENARIO(other_context),
          SCENARIO(kernel_fault), SCENARIO(abort_between_commands), SCENARIO(unset_event),
          SCENARIO(endless_kernel), SCENARIO(leaked_buffers), SCENARIO(leaked_events),
          SCENARIO(leaked_kernels), SCENARIO(leaked_contexts), SCENARIO(reused_source),
          SCENARIO(changed_source), SCENARIO(early_results), SCENARIO(wrong_event),
          SCENARIO(unordered_relay), SCENARIO(still_mapped), SCENARIO(early_mapping),
          SCENARIO(swapped_flags), SCENARIO(released_argument), SCENARIO(shared_kernel), SCENARIO(shared_value),
          SCENARIO(indivisible_image), SCENARIO(empty_local_memory), SCENARIO(empty_wait_list),
          SCENARIO(unflushed_poll), SCENARIO(unflushed_callback),
          SCENARIO(unordered_upload), SCENARIO(kernel_under_lock), SCENARIO(atomic_sums),
          SCENARIO(large_set_up), SCENARIO(in_place), SCENARIO(late_buffers), SCENARIO(full_device),
          SCENARIO(bandwidth_test), SCENARIO(flush_for_finish), SCENARIO(freed_argument),
          SCENARIO(result_one_step_late), SCENARIO(probed_group), SCENARIO(unprofiled_queue),
          SCENARIO(window_of_frames), SCENARIO(size_of_the_data), SCENARIO(value_for_address),
          SCENARIO(odd_pattern), SCENARIO(copy_onto_itself), SCENARIO(stopped_early),
          SCENARIO(atomics_on_read_only), SCENARIO(events_of_a_warm_up),
          SCENARIO(too_many_registers), SCENARIO(kernel_handed_over), SCENARIO(several_faults))
