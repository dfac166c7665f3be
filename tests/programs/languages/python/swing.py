"""Memory that swings above a leak. It takes a step for each line of its input."""
import sys
import time

MIB = 1 << 20
kept = []


def remember():
    kept.append(b"k" * (24 * MIB))


def borrow():
    return b"b" * (64 * MIB)


def step_done():
    print("ready", flush=True)
    sys.stdin.readline()


step_done()
# The recorder learns to read an interpreter from its first samples.
until = time.process_time() + 0.05
while time.process_time() < until:
    pass
step_done()
remember()
borrowed = borrow()
step_done()
del borrowed
remember()
step_done()
