// refusing PROGRAM [ARG...]: runs a program as a container does, without perf_event_open.
#include <unistd.h>

#include "sandbox.h"

int main(int argc, char **argv) {
    refuse_system_call(SYS_perf_event_open);
    return execvp(argv[1], argv + 1);
}
