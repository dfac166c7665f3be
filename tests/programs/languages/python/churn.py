"""churn.py SECONDS LOG: makes, runs and drops functions, closures and classes as fast as it can.

Each round's names end in its number, and have the same length, so that they take the addresses of
the last round's. LOG gets the time at which each round began. A comment says what its line calls.
"""
import gc
import sys
import time

SOURCE = """\
def leaf_N(value):
    return value + 1
def numbers_N():
    yield leaf_N(1)  # leaf
    yield 2
def make_N(step):
    def closure_N(value):
        return leaf_N(value) + step  # leaf
    return closure_N
def build_N(self):
    self.value = leaf_N(2)  # leaf
def measure_N(self):
    return leaf_N(3)  # leaf
class Thing_N:
    __init__ = build_N
    __len__ = measure_N
    def method_N(self, closure):
        return closure(4)  # closure
def work_N():
    closure = make_N(5)  # make
    thing = Thing_N()  # build
    len(thing)  # measure
    sum(numbers_N())  # numbers
    max(6, 7, key=closure)  # closure
    for _ in numbers_N(): pass  # numbers
    thing.method_N(closure)  # method
def descend_N(depth):
    if depth:
        return descend_N(depth - 1)  # descend
    for _ in range(200):
        work_N()  # work
"""
DEPTH = 16
SHIFTS = 7  # a round's source starts with its number modulo this of empty lines


def run(number):
    names = {}
    source = "\n" * (number % SHIFTS) + SOURCE.replace("_N", "_%06d" % number)
    exec(compile(source, "round_%06d.py" % number, "exec"), names)
    names["descend_%06d" % number](DEPTH)
    names.clear()


def main(seconds, log):
    starts = []
    gc.disable()
    while time.process_time() < seconds:
        starts.append(time.monotonic_ns())
        run(len(starts) - 1)
        gc.collect(0)
    with open(log, "w") as out:
        print(*starts, time.monotonic_ns(), file=out)


if __name__ == "__main__":
    main(float(sys.argv[1]), sys.argv[2])
