#!/usr/bin/python3
"""What recording adds to a context switch, beside perf, and what a snapshot of waits costs.

Pairs of processes pass a byte back and forth on one CPU: with one of the two recorded, with both,
and with neither. Each round times them under every recorder, and the median difference from the
round's own baseline is taken. perf only samples, at lookback's rate: it records no waits.
"""
import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD, LOOKBACK, ROOT, Words, build, cost_of, verdict
from recording import Process, own_cgroup, perf_recorder, recorder

POOL = 1500
TARGET_NS = 500
# How many of a pair are recorded.
PLACES = {"in or out": 1, "within": 2, "outside": 0}
ARMS = ["lookback", "lookback --waits off", "perf"]


@contextlib.contextmanager
def pair(cgroup: Path, recorded: int) -> Iterator[Process]:
    command: Words = ["taskset", "-c", str(max(os.sched_getaffinity(0))),
                      BUILD / "bench/switch_cost"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          bufsize=0) as first:
        assert first.stdout
        for pid in (int(first.stdout.readline()), first.pid)[:recorded]:
            (cgroup / "cgroup.procs").write_text(str(pid))
        yield first


def switch_ns(first: Process) -> float:
    assert first.stdin and first.stdout
    first.stdin.write(b"\n")
    return float(first.stdout.readline())


def recorded_by(arm: str, cgroup: Path, output: Path) -> contextlib.AbstractContextManager[Process]:
    if arm == "perf":
        return perf_recorder([*map(int, (cgroup / "cgroup.procs").read_text().split())], output)
    return recorder(output, "--cgroup", cgroup, *arm.split()[1:])


def added_to_a_switch(rounds: int) -> dict[str, dict[str, float]]:
    """By recorder, then by place."""
    added: dict[str, list[list[float]]] = {arm: [] for arm in ARMS}
    baselines = []
    with own_cgroup() as cgroup, contextlib.ExitStack() as stack:
        pairs = [stack.enter_context(pair(cgroup, recorded)) for recorded in PLACES.values()]
        for arm in ARMS * rounds:
            alone = [switch_ns(each) for each in pairs]
            baselines += alone
            with tempfile.TemporaryDirectory() as name, recorded_by(arm, cgroup, Path(name, "out")):
                time.sleep(0.5)  # a recorder is busy at first, reading symbols
                added[arm].append([switch_ns(each) - base for each, base in zip(pairs, alone)])
            # The kernel takes a moment to unhook a recorder's events from the scheduler.
            time.sleep(1.1)
    print(f"a switch alone: {statistics.median(baselines):,.0f} ns")
    return {arm: dict(zip(PLACES, map(statistics.median, zip(*added[arm])))) for arm in ARMS}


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
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    if os.geteuid() != 0:
        sys.exit("BPF needs root")
    build("bench/switch_cost")
    added = added_to_a_switch(rounds)
    print(f"{'ns added to a switch':24}" + "".join(f"{place:>12}" for place in PLACES))
    for arm, costs in added.items():
        print(f"{arm:24}" + "".join(f"{cost:+12,.0f}" for cost in costs.values()))
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        waiter = directory / "waiter"
        subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", "-pthread", "-o", waiter,
                        ROOT / "tests/programs/waiter.c"], check=True)
        print(f"a snapshot of {POOL:,} waiting threads: "
              f"{snapshot_seconds(directory, waiter) * 1e3:.0f} ms")
    ours, perfs = added["lookback"]["in or out"], added["perf"]["in or out"]
    claim = f"a switch into or out of the scope costs at most {TARGET_NS} ns, and half of perf's"
    return 0 if verdict(claim, ours <= TARGET_NS and ours < perfs / 2) else 1


if __name__ == "__main__":
    sys.exit(main())
