#!/usr/bin/python3
"""What recording waits adds to a context switch, beside perf, and what a snapshot of them costs.

Two threads on one CPU pass a byte back and forth and count their own CPU time, which includes
whatever the kernel does for a tracer. Rounds alternate, and the median difference is taken.
A switch into or out of a recorded cgroup costs more, as the kernel starts or stops its events.
"""
import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import LOOKBACK, ROOT, Words, build, cost_of, verdict
from recording import container, own_cgroup, recorder

SWITCHES = 100_000
POOL = 1500
TARGET_NS = 1000


def switch_ns(tracer: Words, waiter: Path) -> float:
    cpu = str(max(os.sched_getaffinity(0)))
    command = [*tracer, "taskset", "-c", cpu, waiter, "switches", str(SWITCHES)]
    return float(subprocess.run(command, check=True, capture_output=True).stdout)


def added_to_a_switch(directory: Path, waiter: Path, count: int) -> dict[str, float]:
    run: Words = [LOOKBACK, "run", "-o", directory / "out.lbk"]
    tracers: dict[str, Words] = {
        "nothing": [],
        "lookback, waits off": [*run, "--waits", "off", "--"],
        "lookback": [*run, "--"],
        "lookback, without BPF": ["setpriv", "--bounding-set=-bpf,-sys_admin", *run, "--"],
        "perf record -e context-switches -c 1 -g": [
            "perf", "record", "-e", "context-switches", "-c", "1", "-g", "-N", "-B",
            "-o", directory / "perf.data", "--"],
    }
    rounds = [{name: switch_ns(tracer, waiter) for name, tracer in tracers.items()}
              for _ in range(count)]
    print(f"a switch alone: {statistics.median(costs['nothing'] for costs in rounds):,.0f} ns")
    return {name: statistics.median(costs[name] - costs["nothing"] for costs in rounds)
            for name in list(tracers)[1:]}


def crossing_ns(cgroup: Path) -> float:
    """Of a switch between this process and `cat` in the cgroup, in wall time."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    with subprocess.Popen([*container(cgroup / "cat"), "cat"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, bufsize=0) as cat:
        assert cat.stdin and cat.stdout
        times = []
        for _ in range(SWITCHES // 2):
            cat.stdin.write(b"x")
            cat.stdout.read(1)
            times.append(time.monotonic_ns())
    os.sched_setaffinity(0, allowed)
    return (times[-1] - times[0]) / SWITCHES


def added_to_a_crossing(count: int) -> dict[str, float]:
    def cost(flags: str | None) -> float:
        with own_cgroup() as cgroup, tempfile.TemporaryDirectory() as name, (
                contextlib.nullcontext() if flags is None
                else recorder(Path(name, "recorder"), "--cgroup", cgroup, *flags.split())):
            return crossing_ns(cgroup)

    arms = ["", "--waits off", "--waits off --faults off"]
    rounds = []
    for _ in range(count):
        # The kernel takes a moment to unhook a recorder's events from the scheduler.
        time.sleep(1.1)
        alone = cost(None)
        rounds.append([cost(flags) - alone for flags in arms])
    return {f"lookback record --cgroup {flags}": statistics.median(added)
            for flags, added in zip(arms, zip(*rounds))}


def snapshot_seconds(directory: Path, waiter: Path) -> float:
    history = directory / "history"
    with subprocess.Popen([waiter, "parked", str(POOL)], stdout=subprocess.PIPE) as pool:
        try:
            assert pool.stdout and pool.stdout.readline()
            with recorder(history, "--pid", str(pool.pid)):
                snap: Words = [LOOKBACK, "snap", "--dir", history, "-o", directory / "out.lbk"]
                return statistics.median(cost_of(snap).wall for _ in range(5))
        finally:
            pool.kill()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11)
    rounds = parser.parse_args().rounds
    if os.geteuid() != 0:
        sys.exit("BPF needs root")
    build()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        waiter = directory / "waiter"
        subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", "-pthread", "-o", waiter,
                        ROOT / "tests/programs/waiter.c"], check=True)
        added = added_to_a_switch(directory, waiter, rounds)
        for tracer, cost in added.items():
            print(f"{cost:+8,.0f} ns  {tracer}")
        print("a switch into or out of the recorded cgroup:")
        for tracer, cost in added_to_a_crossing(rounds).items():
            print(f"{cost:+8,.0f} ns  {tracer}")
        print(f"a snapshot of {POOL:,} waiting threads: "
              f"{snapshot_seconds(directory, waiter) * 1e3:.0f} ms")
    cost = added["lookback"] - added["lookback, waits off"]
    return 0 if verdict(f"waits add {cost:.0f} ns to a switch, under 1 µs", cost < TARGET_NS) else 1


if __name__ == "__main__":
    sys.exit(main())
