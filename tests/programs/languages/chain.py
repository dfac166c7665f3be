import sys
import time


def inner():
    total = 0
    for i in range(20000):
        total += i ^ total & 0xffff
    return total


def middle(milliseconds):
    end = time.process_time() + milliseconds / 1000
    while time.process_time() < end:
        inner()


def outer(milliseconds):
    middle(milliseconds)


outer(float(sys.argv[1]))
sys.stdin.read()
