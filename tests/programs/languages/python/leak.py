"""Leaks 100 MiB in small objects among garbage, prints how much by /proc, and waits for input."""
import sys
import time

kept = []


def resident():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("RssAnon")) * 1024


def remember():
    for _ in range(2000):
        kept.append(bytearray(400))


def render():
    return len(b"x" * (1 << 20))


def main():
    time.sleep(0.3)  # frames come once the recorder has read the interpreter
    before = resident()
    while resident() - before < 100 << 20:
        remember()
        render()
        time.sleep(0.01)
    print("remember", resident() - before)
    print("ready", flush=True)
    sys.stdin.read()


main()
