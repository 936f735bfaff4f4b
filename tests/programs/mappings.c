// Mappings whose memory goes away, and transfers in a sandbox.
#include "harness.h"

#include <sys/mman.h>

#include "sandbox.h"

enum { SMALL = 64 << 10, LARGE = 8 << 20 };

static cl_mem wrap(const Bench *b, char *host, size_t bytes) {
    return MADE(clCreateBuffer(b->context, CL_MEM_USE_HOST_PTR, bytes, host, NULL));
}

static void *map(cl_command_queue queue, cl_mem buffer, cl_bool blocks, int flags, size_t bytes) {
    return MADE(clEnqueueMapBuffer(queue, buffer, blocks, flags, 0, bytes, 0, NULL, NULL, NULL));
}

static char *new_pages(void) {
    return mmap(NULL, LARGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

// A buffer is released while it is mapped, and a smaller one takes its address.
static void replace(cl_bool blocks) {
    Bench b = open_bench();
    char *host = new_pages();
    cl_mem large = wrap(&b, host, LARGE);
    map(b.queue, large, blocks, CL_MAP_WRITE, LARGE);
    OK(clFlush(b.queue) | clReleaseMemObject(large) | munmap(host + SMALL, LARGE - SMALL));
    cl_mem small = wrap(&b, host, SMALL);
    void *mapped = map(b.queue, small, CL_TRUE, CL_MAP_READ, SMALL);
    OK(clEnqueueUnmapMemObject(b.queue, small, mapped, 0, NULL, NULL) | clFinish(b.queue));
}

static void released(void) { replace(CL_TRUE); }
static void released_in_flight(void) { replace(CL_FALSE); }

// The array goes before the buffer that wraps it, as when destructors run in that order.
static void freed_before_unmap(void) {
    Bench b = open_bench();
    char *host = new_pages();
    cl_mem buffer = wrap(&b, host, LARGE);
    void *mapped = map(b.queue, buffer, CL_TRUE, CL_MAP_WRITE, LARGE);
    OK(munmap(host, LARGE));
    OK(clEnqueueUnmapMemObject(b.queue, buffer, mapped, 0, NULL, NULL) | clFinish(b.queue));
}

// A read that brings back what a write sent. Neither blocks.
static void send_and_receive(const int *refused_calls, int count) {
    Bench b = open_bench();
    cl_mem buffer = new_buffer(&b, LARGE);
    char *sent = new_pages(), *received = new_pages();
    for (int at = 0; at < LARGE; at++) sent[at] = at / 1000;
    while (count--) refuse_system_call(refused_calls[count]);
    OK(clEnqueueWriteBuffer(b.queue, buffer, CL_FALSE, 0, LARGE, sent, 0, NULL, NULL));
    OK(clEnqueueReadBuffer(b.queue, buffer, CL_FALSE, 0, LARGE, received, 0, NULL, NULL));
    OK(clFinish(b.queue));
}

static void without_readv(void) { send_and_receive((int[]){SYS_process_vm_readv}, 1); }
static void without_pipes(void) { send_and_receive((int[]){SYS_process_vm_readv, SYS_pipe2}, 2); }

SCENARIOS(SCENARIO(released), SCENARIO(released_in_flight), SCENARIO(freed_before_unmap),
          SCENARIO(without_readv), SCENARIO(without_pipes))
