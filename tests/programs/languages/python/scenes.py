"""scenes.py SCENE...: things that a service does, each in functions of its own.

A comment that is one word in brackets marks a line that a test looks for.
"""
import gc
import os
import signal
import sys
import threading
import time


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: sum(range(2000))  # noqa: E701  # [spin]


class Cart:
    def total(self, seconds):
        spin(seconds)  # [total]


def через_c(seconds):
    sorted([seconds], key=Cart().total)  # [through]


def steady():
    через_c(0.3)  # [steady]


def in_thread():
    thread = threading.Thread(target=steady)
    thread.start()
    thread.join()


def in_child():
    if not os.fork():
        steady()
        os._exit(0)
    os.wait()


def nap():
    time.sleep(0.1)  # [nap]


def touch():
    return b"x" * (1 << 26)  # [touch]


def collect():
    junk = [[] for _ in range(300000)]
    end = time.thread_time() + 0.2
    while time.thread_time() < end: gc.collect()  # noqa: E701
    return junk


def starve(started):
    started.wait()  # [starve]


def hog(started, count):
    started.set()
    sum(range(count))  # one call, which keeps the GIL


def contend(count=20000000):
    started = threading.Event()
    waiters = [threading.Thread(target=starve, args=(started,)) for _ in range(2)]
    for thread in waiters:
        thread.start()
    hog(started, count)
    for thread in waiters:
        thread.join()


def contend_for_ever():
    contend(10 ** 12)


def hang():
    yield time.sleep(1000)  # [hang]


class Café:
    def __init__(self):
        list(hang())  # [init]


def visit():
    Café()  # [visit]


def linger():
    threading.Thread(target=visit, daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()


def descend(depth=900):
    return descend(depth - 1) if depth else spin(0.1)


def crash():
    signal.raise_signal(signal.SIGSEGV)  # [crash]


def without_constants():
    """As in a forked child, the page that has the name of the type `code` is not mapped."""
    import ctypes
    name = ctypes.c_size_t.from_address(id(type(spin.__code__)) + object.__basicsize__ + 8)
    page, dont_need = ctypes.c_size_t(name.value & ~4095), 4
    advise = ctypes.CDLL(None).madvise
    for _ in range(100):
        advise(page, 4096, dont_need)
        for _ in range(60000):
            pass


if __name__ == "__main__":
    for scene in sys.argv[1:]:
        globals()[scene]()  # [module]
