// Counts launches and transfers independently of clscope, as a layer or as a preloaded library.
// Appends a letter for each to the file $TEST_COUNT_FILE: k for a kernel, r for a read, w for a write.
#include "layer.h"

#include <dlfcn.h>
#include <fcntl.h>

static cl_int count(char letter, cl_int status) {
    int file = open(getenv("TEST_COUNT_FILE"), O_WRONLY | O_APPEND | O_CREAT, 0600);
    REQUIRE(status != CL_SUCCESS || write(file, &letter, 1) == 1);
    close(file);
    return status;
}

// Every enqueue function here takes at most 14 integers or pointers.
#define PARAMETERS \
    long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l, \
        long m, long n
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n
#define COUNTED(X)                                                                     \
    X(clEnqueueNDRangeKernel, 'k') X(clEnqueueReadBuffer, 'r') X(clEnqueueReadImage, 'r') \
    X(clEnqueueWriteBuffer, 'w') X(clEnqueueWriteImage, 'w')                          \
    X(clEnqueueReadBufferRect, 'r') X(clEnqueueWriteBufferRect, 'w')

#ifdef AS_PRELOAD
#define DEFINE(name, letter)                                                            \
    cl_int counted_##name(PARAMETERS) __asm__(#name);                                   \
    cl_int counted_##name(PARAMETERS) {                                                 \
        return count(letter, ((cl_int(*)(PARAMETERS))dlsym(RTLD_NEXT, #name))(ARGUMENTS)); \
    }
#else
#define DEFINE(name, letter)                                                 \
    static cl_int counted_##name(PARAMETERS) {                               \
        return count(letter, ((cl_int(*)(PARAMETERS))(void *)below.name)(ARGUMENTS)); \
    }
#endif
COUNTED(DEFINE)

#define ENTER(name, letter) table.name = (void *)counted_##name;
static void change_table(void) { COUNTED(ENTER) }
