// Hands OpenCL a secret in every way that a recorder could pass on. Each secret contains "swordfish".
#include "harness.h"

static const char *SOURCE =
    "kernel void seal(global uint *data, uint8 key, ulong scalar, ulong16 wide) {"
    "  data[get_global_id(0)] ^= key.s0 + scalar + wide.s0 + SALT;"
    "}";
static const char KEY[32] = "the first key is a swordfish";
static const char OTHER_KEY[32] = "the other key is a swordfish";
static const char WIDE[128] = "a wide swordfish";

static cl_program from_source(const Bench *bench) {
    return MADE(clCreateProgramWithSource(bench->context, 1, &SOURCE, NULL, NULL));
}

static cl_kernel new_seal(const Bench *bench, const char *options) {
    cl_program program = from_source(bench);
    OK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    cl_kernel seal = MADE(clCreateKernel(program, "seal", NULL));
    cl_ulong scalar = 7;
    OK(clSetKernelArg(seal, 0, sizeof bench->out, &bench->out));
    OK(clSetKernelArg(seal, 1, sizeof KEY, KEY));
    OK(clSetKernelArg(seal, 2, sizeof scalar, &scalar));
    OK(clSetKernelArg(seal, 3, sizeof WIDE, WIDE));
    return seal;
}

// Three launches, of which the first and the last have equal keys.
static void sealed(void) {
    Bench bench = open_bench();
    cl_kernel seal = new_seal(&bench, "-cl-mad-enable -DSALT=0x5EC4E7 -D UNUSED=swordfish");
    for (int round = 0; round < 3; round++) {
        OK(clSetKernelArg(seal, 1, sizeof KEY, round == 1 ? OTHER_KEY : KEY));
        launch_after(bench.queue, seal, NULL, NULL);
    }
    OK(clFinish(bench.queue));
}

static void refused(void) {
    Bench bench = open_bench();
    REQUIRE(clBuildProgram(from_source(&bench), 0, NULL, "-DSALT=swordfish", NULL, NULL));
    REQUIRE(clBuildProgram(from_source(&bench), 0, NULL, "-DA=\"a swordfish\" -no-such", NULL, NULL));
    cl_program part = from_source(&bench);
    OK(clCompileProgram(part, 0, NULL, "-DSALT=1 -DB=swordfish", 0, NULL, NULL, NULL, NULL));
    clLinkProgram(bench.context, 0, NULL, "-DC=swordfish", 1, &part, NULL, NULL, NULL);

    cl_kernel seal = new_seal(&bench, "-DSALT=1");
    REQUIRE(clSetKernelArg(seal, 9, sizeof KEY, KEY));
    size_t items = 7, group = 4;
    REQUIRE(clEnqueueNDRangeKernel(bench.queue, seal, 1, NULL, &items, &group, 0, NULL, NULL));
    OK(clEnqueueFillBuffer(bench.queue, bench.out, KEY, sizeof KEY, 0, BYTES, 0, NULL, NULL));
    REQUIRE(clEnqueueFillBuffer(bench.queue, bench.out, KEY, sizeof KEY, 1, 1, 0, NULL, NULL));
    launch_after(bench.queue, seal, NULL, NULL);
    OK(clFinish(bench.queue));
}

SCENARIOS(SCENARIO(sealed), SCENARIO(refused))
