// Each way in which a program can end. All finish ten launches, and leave three behind a user event
// that is never set.
#include "harness.h"

#include <signal.h>
#include <sys/wait.h>

static Bench bench;

static void finish_ten(void) {
    bench = open_bench();
    launch(&bench, 10);
    OK(clFinish(bench.queue));
}

static void leave_three(void) {
    cl_command_queue queue = new_queue(&bench, 0, 0);
    launch_after(queue, bench.add, MADE(clCreateUserEvent(bench.context, NULL)), NULL);
    launch_after(queue, bench.add, NULL, NULL);
    launch_after(queue, bench.add, NULL, NULL);
    bench.queue = queue;
}

static void work(void) { finish_ten(), leave_three(); }

static void announce(void) { printf("%d\n", getpid()), fflush(stdout); }

static void returns(void) { work(); }
static void exits_at_once(void) { work(), _exit(3); }
static void execs(void) { work(), execlp("true", "true", NULL); }
static void aborts(void) { work(), abort(); }
static void faults(void) { work(), *(volatile int *)(size_t)!bench.add = 0; }
static void is_killed(void) { work(), raise(SIGKILL); }
static void hangs(void) { work(), announce(), clFinish(bench.queue); }

// Waits for the second queue alone, which waits for the first.
static void waits_indirectly(void) {
    bench = open_bench();
    cl_event ninth, tenth;
    launch(&bench, 8);
    launch_after(bench.queue, bench.add, NULL, &ninth);
    launch_after(new_queue(&bench, 1, 0), bench.add, ninth, &tenth);
    OK(clFlush(bench.queue) | clReleaseEvent(ninth) | clWaitForEvents(1, &tenth));
    leave_three(), raise(SIGKILL);
}

static void finish_five(void) {
    launch(&bench, 5);
    OK(clFinish(bench.queue));
}

// The handler is older than the recorder's, so it runs after that.
static void works_at_exit(void) {
    bench = open_bench();
    atexit(finish_five);
    finish_five();
}

static void never_waits(void) {
    bench = open_bench();
    launch(&bench, 10);
    OK(clFlush(bench.queue));
    sleep(2), raise(SIGKILL);
}

// Ten launches, and ten more each time that a line comes.
static void on_request(void) {
    finish_ten(), announce();
    while (getchar() == '\n') finish_five(), finish_five(), announce();
}

// The child uses what the parent made, which only a driver without threads allows.
static void forks(void) {
    finish_ten();
    pid_t child = fork();
    finish_five();
    cl_bitfield properties;
    OK(clGetCommandQueueInfo(bench.queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties,
                             NULL));
    REQUIRE(properties == 0);
    if (!child) _exit(0);
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

SCENARIOS(SCENARIO(returns), SCENARIO(exits_at_once), SCENARIO(execs), SCENARIO(aborts),
          SCENARIO(faults), SCENARIO(is_killed), SCENARIO(hangs), SCENARIO(waits_indirectly),
          SCENARIO(works_at_exit), SCENARIO(never_waits), SCENARIO(on_request), SCENARIO(forks))
