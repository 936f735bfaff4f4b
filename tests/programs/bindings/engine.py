"""engine.py LIBRARY SCENARIO: uses engine.c through ctypes, so any CPython can run it."""

import contextlib
import ctypes
import gc
import importlib
import json
import sys
import threading
import time

engine = ctypes.CDLL(sys.argv[1])


def finish() -> None:
    """Prints the frames of its call as Python itself sees them."""
    frame, frames = sys._getframe(), []
    while frame:
        code = frame.f_code
        frames.append(
            [getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno]
        )
        frame = frame.f_back
    frames[0][2] = sys._getframe().f_lineno + 1
    engine.finish()
    print(json.dumps(frames))


class Größe:
    def __init__(self) -> None:
        finish()

    def 歩み(self):
        for _ in range(2):
            yield finish()


def frames() -> None:
    # Often enough for the interpreter to specialise these calls.
    for _ in range(40):
        list(Größe().歩み())
    for gap in (1, 300, 70000):
        source = "x = 0\n" * 200 + "\n" * gap + "finish(\n\n)\nfinish()"
        exec(compile(source, f"made-{gap}-🙂.py", "exec"), {"finish": finish})  # noqa: S102
    thread = threading.Thread(target=lambda: sorted([1], key=lambda _: finish()))
    thread.start()
    thread.join()


def prepare(rounds: int) -> None:
    for _ in range(rounds):
        sum(range(20000))  # prepared here


def tidy(rounds: int) -> None:
    for _ in range(rounds):
        sum(range(20000))


def computes() -> None:
    for _ in range(10):
        prepare(300)
        time.sleep(0.05)
        tidy(75)
        engine.finish()


def after_a_subinterpreter() -> None:
    for name in ("_interpreters", "_xxsubinterpreters"):
        with contextlib.suppress(ImportError):
            interpreters = importlib.import_module(name)
            break
    interpreters.destroy(interpreters.create())
    thread = threading.Thread(target=engine.finish_under_lock)
    thread.start()
    engine.await_locked()
    # This kind of call keeps the interpreter's lock.
    ctypes.PyDLL(sys.argv[1]).take_lock()
    thread.join()


def watches_the_collector() -> None:
    engine.queue.restype = ctypes.c_void_p
    opencl, queue = ctypes.CDLL("libOpenCL.so.1"), ctypes.c_void_p(engine.queue())

    def work() -> None:
        for _ in range(10000):
            opencl.clFinish(queue)

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        assert gc.isenabled()
    assert gc.isenabled()


engine.start()
globals()[sys.argv[2]]()
