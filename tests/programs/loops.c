// Loops that are long enough for a budget, and loops that lean on one kind of call.
//
//   loops SCENARIO [STEPS]
//
// Each prints the nanoseconds that a step took, and the process's peak memory in KiB.
#include "harness.h"

#include <dirent.h>
#include <pthread.h>
#include <sys/resource.h>

static Bench bench;
static long steps;

static cl_kernel named(const char *name, cl_long sim_ns) {
    char source[256];
    snprintf(source, sizeof source,
             "kernel void %s(global const int *in, global int *out, long sim_ns) {"
             "  out[get_global_id(0)] += in[get_global_id(0)];"
             "}",
             name);
    cl_kernel kernel = MADE(clCreateKernel(build(bench.context, source), name, NULL));
    cl_mem out = new_buffer(&bench, BYTES);
    OK(clSetKernelArg(kernel, 0, sizeof bench.in, &bench.in));
    OK(clSetKernelArg(kernel, 1, sizeof out, &out));
    set_duration(kernel, sim_ns);
    return kernel;
}

// Two queues, an event between them, a kernel that grows slower, and output every hundredth step.
static void simulation(long step) {
    static cl_kernel force, move, output;
    static cl_command_queue side;
    static int host[ITEMS], result[ITEMS];
    if (step == 0) {
        force = named("force", 0), move = named("move", 8000), output = named("output", 300000);
        side = new_queue(&bench, 0, 0);
    }
    cl_event forced, moved;
    host[0] = step;
    OK(clEnqueueWriteBuffer(bench.queue, bench.in, CL_FALSE, 0, BYTES, host, 0, NULL, NULL));
    set_duration(force, 100000 + 100000 * step / steps);
    launch(&bench, 16);
    launch_after(bench.queue, force, NULL, &forced);
    OK(clFlush(bench.queue));
    launch_after(side, move, forced, &moved);
    OK(clFlush(side));
    if (step % 100 == 99) launch_after(bench.queue, output, NULL, NULL);
    OK(clEnqueueReadBuffer(bench.queue, bench.in, CL_TRUE, 0, BYTES, result, 1, &moved, NULL));
    REQUIRE(result[0] == step);
    // The program never asked for profiling, whatever the recorder does to the queue.
    cl_ulong bits;
    OK(clGetCommandQueueInfo(side, CL_QUEUE_PROPERTIES, sizeof bits, &bits, NULL));
    REQUIRE(bits == 0);
    REQUIRE(clGetEventProfilingInfo(moved, CL_PROFILING_COMMAND_END, sizeof bits, &bits, NULL) ==
            CL_PROFILING_INFO_NOT_AVAILABLE);
    OK(clReleaseEvent(forced) | clReleaseEvent(moved));
}

// Three stages that only their programs tell apart.
static void like_stages(long step) {
    static cl_kernel stages[3];
    for (int at = 0; at < 3; at++) {
        if (step == 0) stages[at] = named("stage", 1000);
        launch_after(bench.queue, stages[at], NULL, NULL);
    }
}

// One stage, whose program is built anew now and then.
static void rebuilt_stage(long step) {
    static cl_kernel stage;
    if (step % 10 == 0) stage = named("stage", 1000);
    launch_after(bench.queue, stage, NULL, NULL);
}

static void long_kernels(long step) {
    set_duration(bench.add, 1000000);
    launch(&bench, 1);
    OK(clFinish(bench.queue));
}

static void far_ahead(long step) {
    set_duration(bench.add, 1000000);
    launch(&bench, 1);
}

static void await_by_polling(useconds_t pause_us) {
    cl_event done;
    set_duration(bench.add, 20000000);
    launch_after(bench.queue, bench.add, NULL, &done);
    OK(clFlush(bench.queue));
    long polls = 0;
    for (cl_int state = CL_QUEUED; state != CL_COMPLETE; polls++) {
        if (pause_us) usleep(pause_us);
        OK(clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
    }
    fprintf(stderr, "%ld\n", polls);
    OK(clReleaseEvent(done));
}

static void spinning(long step) { await_by_polling(0); }
static void napping(long step) { await_by_polling(1000); }

static void polls(long step) {
    static cl_event never;
    if (step == 0) never = MADE(clCreateUserEvent(bench.context, NULL));
    cl_int state;
    OK(clGetEventInfo(never, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
}

// Each step takes a tenth of a second, and makes a buffer that the next one uses.
static void slow_steps(long step) {
    static cl_event last;
    cl_event earlier = last;
    launch_after(bench.queue, bench.add, earlier, &last);
    OK(clWaitForEvents(1, &last));
    if (earlier) OK(clReleaseEvent(earlier));
    OK(clReleaseMemObject(bench.out));
    bench.out = new_buffer(&bench, BYTES);
    OK(clSetKernelArg(bench.add, 1, sizeof bench.out, &bench.out));
    usleep(100000);
}

static void finish_now_and_then(long step) {
    if (step % 100 == 99) OK(clFinish(bench.queue));
}

static void new_buffers(long step) {
    cl_mem out = new_buffer(&bench, BYTES);
    OK(clSetKernelArg(bench.add, 1, sizeof out, &out));
    launch(&bench, 1);
    OK(clReleaseMemObject(out));
    finish_now_and_then(step);
}

static void new_kernels(long step) {
    cl_kernel add = new_add(bench.program, bench.in, bench.out);
    launch_after(bench.queue, add, NULL, NULL);
    OK(clReleaseKernel(add));
    finish_now_and_then(step);
}

static void new_events(long step) {
    cl_event event;
    launch_after(bench.queue, bench.add, NULL, &event);
    OK(clWaitForEvents(1, &event) | clReleaseEvent(event));
}

// The one launch of a step is rare, and so is timed, and nothing ever waits for it.
static void small_writes(long step) {
    launch(&bench, 1);
    for (int at = 0; at < 200; at++)
        OK(clEnqueueWriteBuffer(bench.queue, bench.in, CL_TRUE, at, 1, &step, 0, NULL, NULL));
}

// How often the simulated driver has been told to turn profiling on.
static int times_switched_on(void) {
    static FILE *log;
    static int count;
    if (!log) log = MADE(fopen(getenv("CLSCOPE_SIM_LOG"), "r"));
    clearerr(log);
    for (char line[256]; fgets(line, sizeof line, log);) count += strstr(line, "profiling_on") != NULL;
    return count;
}

// Goes on until a second burst has begun, however long the budget takes to pay for one, and then for
// so many steps.
static void from_second_burst(long step) {
    do {
        launch(&bench, 20);
        OK(clFinish(bench.queue));
    } while (times_switched_on() == 0 && !usleep(1000));
}

static void new_arguments(long step) {
    cl_mem pair[] = {bench.in, bench.out};
    OK(clSetKernelArg(bench.add, 0, sizeof *pair, pair + step % 2));
    OK(clSetKernelArg(bench.add, 1, sizeof *pair, pair + 1 - step % 2));
    set_duration(bench.add, 1000 + step % 1000);
    launch(&bench, 1);
    finish_now_and_then(step);
}

static void storm(long step) {
    launch(&bench, 1);
    if (step % 1000 == 999) OK(clFinish(bench.queue));
}

// Every other launch is on a queue that profiles, and has an event.
static void timing_itself(long step) {
    static cl_command_queue profiled;
    if (step == 0) profiled = new_queue(&bench, 0, CL_QUEUE_PROFILING_ENABLE);
    cl_event event;
    cl_ulong start, end;
    launch(&bench, 1);
    OK(clFinish(bench.queue));
    launch_after(profiled, bench.add, NULL, &event);
    OK(clWaitForEvents(1, &event));
    OK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
    OK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    OK(clReleaseEvent(event));
}

// The count of a folder's entries, or 0 where there is no such folder.
static int entries(const char *path) {
    DIR *folder = path ? opendir(path) : NULL;
    int count = 0;
    for (struct dirent *entry; folder && (entry = readdir(folder));) count += entry->d_name[0] != '.';
    if (folder) closedir(folder);
    return count;
}

static void *launch_once(void *unused) {
    launch(&bench, 1);
    OK(clFinish(bench.queue));
    return NULL;
}

static void new_threads(long step) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, launch_once, NULL));
    OK(pthread_join(thread, NULL));
    if (step == steps - 1) REQUIRE(entries(getenv("CLSCOPE_JOURNAL")) < 100);
}

static void workers_and_main(long step) {
    for (int worker = 0; worker < 3; worker++) new_threads(0);
    launch_once(NULL);
}

// For a driver that starts no thread.
static void stays_alone(long step) {
    launch(&bench, 1);
    if (step == steps - 1) REQUIRE(entries("/proc/self/task") == 1);
}

// Each launch takes two of many buffers, on one of four queues, after the last launches that had them.
static void random_graph(long step) {
    enum { QUEUES = 4, BUFFERS = 200 };
    static cl_command_queue queues[QUEUES];
    static cl_mem buffers[BUFFERS];
    static cl_event users[BUFFERS];
    for (int at = 0; step == 0 && at < QUEUES; at++) queues[at] = new_queue(&bench, 0, 0);
    for (int at = 0; step == 0 && at < BUFFERS; at++) buffers[at] = new_buffer(&bench, BYTES);
    int taken[2] = {rand() % BUFFERS};
    taken[1] = (taken[0] + 1 + rand() % (BUFFERS - 1)) % BUFFERS;
    cl_event awaited[2], launched;
    cl_uint count = 0;
    for (int at = 0; at < 2; at++) {
        OK(clSetKernelArg(bench.add, at, sizeof(cl_mem), buffers + taken[at]));
        if (users[taken[at]]) awaited[count++] = users[taken[at]];
    }
    const size_t single = 1;
    OK(clEnqueueNDRangeKernel(queues[rand() % QUEUES], bench.add, 1, NULL, &single, NULL, count,
                              count ? awaited : NULL, &launched));
    while (count > 0) OK(clReleaseEvent(awaited[--count]));
    OK(clRetainEvent(launched));
    users[taken[0]] = users[taken[1]] = launched;
    for (int at = 0; step == steps - 1 && at < QUEUES; at++) OK(clFinish(queues[at]));
}

// One call in a thousand of those that set an argument has a wrong size, and so has one launch.
static void rare_failures(long step) {
    new_arguments(step);
    if (step % 1000 == 777) REQUIRE(clSetKernelArg(bench.add, 0, 3, &step) == CL_INVALID_ARG_SIZE);
    const size_t items = ITEMS, group = 1 << 30;
    if (step % 1000 == 888)
        REQUIRE(clEnqueueNDRangeKernel(bench.queue, bench.add, 1, NULL, &items, &group, 0, NULL, NULL));
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*step)(long);
    } all[] = {SCENARIO(simulation), SCENARIO(long_kernels), SCENARIO(far_ahead),
               SCENARIO(spinning),   SCENARIO(napping),      SCENARIO(polls),
               SCENARIO(slow_steps), SCENARIO(new_buffers),  SCENARIO(new_kernels),
               SCENARIO(new_events), SCENARIO(new_arguments), SCENARIO(small_writes),
               SCENARIO(like_stages), SCENARIO(rebuilt_stage), SCENARIO(from_second_burst),
               SCENARIO(storm), SCENARIO(timing_itself), SCENARIO(new_threads),
               SCENARIO(stays_alone), SCENARIO(random_graph), SCENARIO(rare_failures),
               SCENARIO(workers_and_main)};
    REQUIRE(argc > 1);
    steps = argc > 2 ? atol(argv[2]) : 10;
    for (size_t at = 0; at < sizeof all / sizeof *all; at++) {
        if (strcmp(argv[1], all[at].name)) continue;
        bench = open_bench();
        double begin_ns = now_ns();
        for (long step = 0; step < steps; step++) all[at].step(step);
        OK(clFinish(bench.queue));
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        printf("%.1f %ld\n", (now_ns() - begin_ns) / steps, usage.ru_maxrss);
        return 0;
    }
    REQUIRE(!"the scenario exists");
}
