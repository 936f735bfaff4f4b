// A guard waits for its queue as it dies, before the host does its own work.
#include "fix.h"

#include <optional>

enum { STEPS = 12, CELLS = 2 * KIB };

struct Guard {
    cl_uint *value;
    __attribute__((noinline)) ~Guard() {
        OK(clFinish(queues[0]));
        *value += 1;
    }
};

static void keep_alive() {
    start();
    kernel_ns = 30000000;
    cl_mem data = zeroed(CELLS);
    cl_kernel stir = kernel_named("stir");
    cl_uint finished = 0, value = 0;
    for (int step = 0; step < STEPS; step++) {
        std::optional<Guard> guard(std::in_place);
        guard->value = &finished;
        run(queues[0], WITH(stir, data, value), CELLS);
        OK(clFlush(queues[0]));
        if (!fixed) guard.reset();
        for (volatile int turn = 0; turn < 20000000; turn = turn + 1) {}
        // Trap: the host's work uses what else the destructor does.
        value = is("counts") ? finished : step;
    }
    collect(queues[0], data, CELLS);
}

SCENARIOS(SCENARIO(keep_alive))
