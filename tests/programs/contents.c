// Loops whose transfers are needless, and loops that only look the same by their addresses.
#include "harness.h"

enum { STEPS = 20, COUNT = 1 << 20, SIZE = COUNT * sizeof(int) };

// Adds `in` to the first items of `out`. Both are SIZE bytes large, and `out` holds `host`.
static Bench open_large(int **host) {
    Bench b = open_bench();
    *host = MADE(malloc(SIZE));
    for (int at = 0; at < COUNT; at++) (*host)[at] = at;
    b.in = MADE(clCreateBuffer(b.context, CL_MEM_COPY_HOST_PTR, SIZE, *host, NULL));
    b.out = MADE(clCreateBuffer(b.context, CL_MEM_COPY_HOST_PTR, SIZE, *host, NULL));
    b.add = new_add(b.program, b.in, b.out);
    launch(&b, 1);
    OK(clFinish(b.queue));
    return b;
}

static void upload(const Bench *b, cl_mem to, const int *host) {
    OK(clEnqueueWriteBuffer(b->queue, to, CL_TRUE, 0, SIZE, host, 0, NULL, NULL));
}

static void download(const Bench *b, cl_mem from, int *host) {
    OK(clEnqueueReadBuffer(b->queue, from, CL_TRUE, 0, SIZE, host, 0, NULL, NULL));
}

// New weights are uploaded before each step, from two equal copies in turn.
static void same_upload(void) {
    int *copies[2] = {NULL, MADE(malloc(SIZE))};
    Bench b = open_large(copies);
    for (int at = 0; at < COUNT; at++) copies[0][at] = copies[1][at] = ~at;
    int steps = getenv("TEST_STEPS") ? atoi(getenv("TEST_STEPS")) : STEPS;
    for (int step = 0; step < steps; step++) {
        upload(&b, b.in, copies[step % 2]);
        launch(&b, 1);
    }
    OK(clFinish(b.queue));
}

// The state is read after each step and written back. The host changes each `stride`th value.
static void shuttle(int stride) {
    int *host;
    Bench b = open_large(&host);
    for (int step = 0; step < STEPS; step++) {
        download(&b, b.out, host);
        for (int at = 0; stride && at < COUNT; at += stride) host[at]++;
        upload(&b, b.out, host);
        launch(&b, 1);
    }
    OK(clFinish(b.queue));
}

static void untouched(void) { shuttle(0); }
static void one_edit(void) { shuttle(COUNT); }
static void host_edits(void) { shuttle(1); }

// Each result reaches the next kernel's input through two arrays of the host.
static void relayed(void) {
    int *host, *copy = MADE(malloc(SIZE));
    Bench b = open_large(&host);
    for (int step = 0; step < STEPS; step++) {
        download(&b, b.out, host);
        upload(&b, b.in, memcpy(copy, host, SIZE));
        launch(&b, 1);
    }
    OK(clFinish(b.queue));
}

// Frames pass through three slots without a blocking call. Each slot's array holds a new frame
// every time, though few of its values differ.
static void staging(void) {
    int *host[3];
    Bench b = open_large(host);
    cl_event done[3] = {0};
    for (int frame = 0; frame < STEPS; frame++) {
        int slot = frame % 3;
        if (frame < 3) host[slot] = MADE(calloc(1, SIZE));
        else OK(clWaitForEvents(1, &done[slot]));
        for (int at = 0; at < COUNT; at += 1024) host[slot][at] = frame;
        OK(clEnqueueWriteBuffer(b.queue, b.out, CL_FALSE, 0, SIZE, host[slot], 0, NULL, NULL));
        launch(&b, 1);
        OK(clEnqueueReadBuffer(b.queue, b.out, CL_FALSE, 0, SIZE, host[slot], 0, NULL, &done[slot]));
    }
    OK(clFinish(b.queue));
}

// Two contexts on one device swap their edges through the host. The edges happen never to change.
static void halo(void) {
    enum { EDGE = SIZE / 4 };
    int *edges[2];
    Bench domains[2] = {open_large(&edges[0]), open_large(&edges[1])};
    for (int step = 0; step < STEPS; step++) {
        for (int at = 0; at < 2; at++) {
            launch(&domains[at], 1);
            OK(clEnqueueReadBuffer(domains[at].queue, domains[at].out, CL_TRUE, EDGE, EDGE, edges[at], 0,
                                   NULL, NULL));
        }
        for (int at = 0; at < 2; at++)
            OK(clEnqueueWriteBuffer(domains[at].queue, domains[at].out, CL_TRUE, SIZE - EDGE, EDGE,
                                    edges[!at], 0, NULL, NULL));
    }
}

// A result is mapped for writing too, and only looked at.
static void mapped(void) {
    int *host;
    Bench b = open_large(&host);
    for (int step = 0; step < STEPS; step++) {
        launch(&b, 1);
        void *seen = MADE(clEnqueueMapBuffer(b.queue, b.out, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, SIZE,
                                             0, NULL, NULL, NULL));
        OK(clEnqueueUnmapMemObject(b.queue, b.out, seen, 0, NULL, NULL));
    }
    OK(clFinish(b.queue));
}

// Arrays too large to hash whole under a budget. The first is the same in each step.
static void large_uploads(void) {
    enum { LARGE = 40 << 20 };
    Bench b = open_bench();
    char *host[2] = {MADE(malloc(LARGE)), MADE(malloc(LARGE))};
    cl_mem buffers[2] = {new_buffer(&b, LARGE), new_buffer(&b, LARGE + 4096)};
    for (int at = 0; at < LARGE; at++) host[0][at] = at / 4099;
    for (int step = 0; step < 6; step++) {
        memset(host[1], step, LARGE);
        for (int at = 0; at < 2; at++)
            OK(clEnqueueWriteBuffer(b.queue, buffers[at], CL_TRUE, 0, LARGE, host[at], 0, NULL, NULL));
        launch(&b, 1);
    }
    OK(clFinish(b.queue));
}

SCENARIOS(SCENARIO(large_uploads), SCENARIO(same_upload), SCENARIO(untouched), SCENARIO(one_edit), SCENARIO(host_edits),
          SCENARIO(relayed), SCENARIO(staging), SCENARIO(halo), SCENARIO(mapped))
