"""Two queues make temporary arrays. Prints a checksum; fix.h has the words of $TEST_VARIANT.

`fixed` gives each queue a pool of its own, or with `one_pool` the same one.
"""

import os

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from pyopencl.tools import ImmediateAllocator, MemoryPool

variant = os.environ["TEST_VARIANT"].split()
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queues = [cl.CommandQueue(context) for _ in range(2)]
pools = [MemoryPool(ImmediateAllocator(queue)) if "fixed" in variant else None for queue in queues]
if "one_pool" in variant:
    pools[1] = pools[0]
first, second = (
    cla.to_device(queue, np.full(256, start, np.uint32), allocator=pool)
    for queue, start, pool in zip(queues, (1, 2), pools, strict=True)
)
for _ in range(200):
    temporary = first * 3
    queues[0].finish()
    if "stalled" in variant:
        stall = cl.UserEvent(context)
        cl.enqueue_barrier(queues[0], wait_for=[stall])
    first = temporary + 1
    # The pool takes the block back while the first queue has yet to read it.
    del temporary
    second = second * 5 + 1
    queues[1].finish()
    if "stalled" in variant:
        stall.set_status(cl.command_execution_status.COMPLETE)
print(first.get().sum() + second.get().sum())
