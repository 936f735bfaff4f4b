// Kernels whose parameters only their source describes.
#include "harness.h"

#include <sys/stat.h>

static cl_kernel kernel_of(const Bench *b, const char *source, const char *options) {
    cl_program program = MADE(clCreateProgramWithSource(b->context, 1, &source, NULL, NULL));
    OK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    return MADE(clCreateKernel(program, "pick", NULL));
}

static void run(const Bench *b, cl_kernel pick, cl_mem first, cl_mem second, cl_ulong number) {
    OK(clSetKernelArg(pick, 0, sizeof first, first ? &first : NULL));
    OK(clSetKernelArg(pick, 1, sizeof second, second ? &second : NULL));
    OK(clSetKernelArg(pick, 2, sizeof number, &number));
    launch_after(b->queue, pick, NULL, NULL);
    OK(clFinish(b->queue));
}

#define PICK "kernel void pick(global FIRST int *a, global int *b, ulong n) {} // a trade secret\n"

// The value of a macro decides a qualifier. Null buffers and a number that is a handle follow.
static void odd_arguments(void) {
    Bench b = open_bench();
    cl_kernel pick = kernel_of(&b, PICK, "-DFIRST=const -DSALT=swordfish");
    run(&b, pick, b.in, b.out, 0);
    run(&b, pick, b.in, NULL, 0);
    run(&b, pick, NULL, b.in, 0);
    run(&b, pick, b.in, b.out, (cl_ulong)b.out);
    run(&b, kernel_of(&b, PICK, "-DFIRST=volatile"), b.in, b.out, 0);
}

// The header lies in a folder that the program enters, and is gone right after each build.
static void passing_headers(void) {
    Bench b = open_bench();
    OK(mkdir("inner", 0700) | chdir("inner"));
    for (int build = 0; build < 3; build++) {
        FILE *header = MADE(fopen("passing.h", "w"));
        fprintf(header, "#define N %d\n", build / 2), fclose(header);
        kernel_of(&b, "#include \"passing.h\"\n" PICK, "-DFIRST=const -I.");
        OK(unlink("passing.h"));
    }
}

static long thread_us(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

// Macros make four million tokens of a small source, which the simulated driver never expands.
// Prints the processor time that making the kernel took.
static void laborious(void) {
    Bench b = open_bench();
    char source[2048] = "kernel void pick(global const int *a, global int *b, ulong n) {}\n";
    for (int level = 0; level < 21; level++)
        sprintf(source + strlen(source), "#define M%d M%d M%d\n", level, level + 1, level + 1);
    strcat(source, "M0\n");
    long begin_us = thread_us();
    cl_kernel pick = kernel_of(&b, source, "");
    printf("%ld\n", thread_us() - begin_us);
    run(&b, pick, b.in, b.out, 0);
}

SCENARIOS(SCENARIO(odd_arguments), SCENARIO(passing_headers), SCENARIO(laborious))
