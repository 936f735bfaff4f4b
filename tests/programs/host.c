// A thread that sleeps, polls or computes between its OpenCL calls, for 20 ms in each of ten steps.
#include "harness.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { STEPS = 10, PAUSE_MS = 20 };

static volatile float prepared;

static double processor_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

__attribute__((noinline)) static void prepare_batch(double ms) {
    for (double until_ms = processor_ms() + ms; processor_ms() < until_ms;)
        for (int round = 0; round < 20000; round++) prepared = prepared * 0.999f + 1;
}

static void between_steps(void (*pause)(Bench *)) {
    Bench b = open_bench();
    for (int step = 0; step < STEPS; step++) {
        launch(&b, 1);
        OK(clFinish(b.queue));
        pause(&b);
    }
    OK(clFinish(b.queue));
}

static void sleep_on(Bench *b) { OK(usleep(PAUSE_MS * 1000)); }
static void compute(Bench *b) { prepare_batch(PAUSE_MS); }

static void spin(Bench *b) {
    cl_event never = MADE(clCreateUserEvent(b->context, NULL));
    cl_int state;
    for (double until_ms = processor_ms() + PAUSE_MS; processor_ms() < until_ms;)
        for (int round = 0; round < 1000; round++)
            OK(clGetEventInfo(never, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
    OK(clSetUserEventStatus(never, CL_COMPLETE));
}

// No handler restarts `poll`, so any signal that arrived in it would make it fail.
static void compute_and_poll(Bench *b) {
    for (int round = 0; round < 40; round++) {
        prepare_batch(0.5);
        OK(poll(NULL, 0, 1));
    }
}

// As event loops do, it takes signals only while it waits. A stop by a debugger would end these
// waits early too.
static void compute_with_signals_blocked(Bench *b) {
    const struct timespec millisecond = {0, 1000000};
    sigset_t all, before;
    sigfillset(&all);
    int events = epoll_create1(0);
    OK(pthread_sigmask(SIG_BLOCK, &all, &before));
    prepare_batch(PAUSE_MS);
    OK(ppoll(NULL, 0, &millisecond, &before));
    prepare_batch(PAUSE_MS);
    REQUIRE(sigtimedwait(&all, NULL, &millisecond) < 0 && errno == EAGAIN);
    OK(epoll_wait(events, &(struct epoll_event){0}, 1, 1));
    OK(pthread_sigmask(SIG_SETMASK, &before, NULL) | close(events));
}

static void fail(int signal) { _exit(99); }

static void compute_with_late_handlers(Bench *b) {
    for (int number = 1; number <= SIGRTMAX; number++) {
        sighandler_t before = signal(number, fail);
        REQUIRE(number != SIGURG || before == SIG_DFL || before == fail);
    }
    compute(b);
}

static void count_far(void) {
    for (volatile long count = 0; count < 30000000; count++) continue;
}

// The stack has no room for a signal's frame.
static void compute_in_a_coroutine(Bench *b) {
    static ucontext_t caller, coroutine;
    char *stack = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    OK(mprotect(stack, 4096, PROT_NONE) | getcontext(&coroutine));
    coroutine.uc_stack = (stack_t){.ss_sp = stack + 4096, .ss_size = 1024};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, count_far, 0);
    OK(swapcontext(&caller, &coroutine));
}

static void sleeps(void) { between_steps(sleep_on); }
static void computes(void) { between_steps(compute); }
static void polls(void) { between_steps(spin); }
static void system_calls(void) { between_steps(compute_and_poll); }
static void blocks_signals(void) { between_steps(compute_with_signals_blocked); }
static void late_handlers(void) { between_steps(compute_with_late_handlers); }
static void coroutine(void) { between_steps(compute_in_a_coroutine); }

SCENARIOS(SCENARIO(sleeps), SCENARIO(computes), SCENARIO(polls), SCENARIO(system_calls),
          SCENARIO(blocks_signals), SCENARIO(late_handlers), SCENARIO(coroutine))
