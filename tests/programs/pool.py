"""Launches a kernel three times in each of two forked workers, which run no exit handlers."""

import multiprocessing


def work():
    import pyopencl as cl

    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    source = "kernel void mark(global int *out) { out[get_global_id(0)] = 1; }"
    mark = cl.Kernel(cl.Program(context, source).build(), "mark")
    out = cl.Buffer(context, cl.mem_flags.READ_WRITE, 256)
    for _ in range(3):
        mark(queue, (64,), None, out)
    queue.finish()


workers = [multiprocessing.get_context("fork").Process(target=work) for _ in range(2)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
    assert worker.exitcode == 0
