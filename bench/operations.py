#!/usr/bin/python3
"""What a recorder adds to a new thread or program, a mapping, a fault, disk I/O and a connection.

The figures are the recorded program's own CPU time, on one CPU. Each round runs it in every way,
in a rotating order, and a change is the median of those within a round. "outside" is a program
that is not recorded, while lookback records another cgroup.
"""
import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import BUILD, LOOKBACK, Words, build, verdict
from recording import container, own_cgroup, recorder

ARMS = ["no recorder", "--cgroup", "run", "outside", "perf"]
TARGETS = [("thread", "--cgroup", 0.15), ("thread", "run", 0.15), ("fork+exec", "run", 0.05),
           ("mprotect", "--cgroup", 0.5)]
# The kernel takes a moment to unhook a recorder's events from the scheduler.
UNHOOKING = 1.1

Costs = dict[str, float]


def costs_of(command: Words) -> Costs:
    lines = subprocess.run(command, check=True, text=True, capture_output=True).stdout.splitlines()
    return {name: float(cost) for name, cost in map(str.split, lines)}


def run_arm(arm: str, cgroup: Path, scratch: Path) -> Costs:
    load: Words = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0))),
                   BUILD / "bench/operations"]
    enter = container(cgroup / "load")
    if arm == "run":
        return costs_of([*enter, LOOKBACK, "run", "-o", scratch / "run.lbk", *load])
    if arm == "perf":
        return costs_of([*enter, "perf", "record", "-q", "-N", "-B", "-e", "cpu-clock", "-F", "99",
                         "--call-graph", "dwarf", "-o", scratch / "perf.data", "--", *load])
    if arm == "no recorder":
        time.sleep(UNHOOKING)
        return costs_of([*enter, *load])
    (cgroup / "other").mkdir(exist_ok=True)
    scope = cgroup / "other" if arm == "outside" else cgroup
    with recorder(scratch / "recorder", "--cgroup", scope):
        return costs_of([*enter, *load])


def measure(rounds: int) -> dict[str, list[Costs]]:
    results: dict[str, list[Costs]] = {arm: [] for arm in ARMS}
    with own_cgroup() as cgroup:
        for number in range(rounds):
            for place in range(len(ARMS)):
                arm = ARMS[(number + place) % len(ARMS)]
                with tempfile.TemporaryDirectory() as scratch:
                    results[arm].append(run_arm(arm, cgroup, Path(scratch)))
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    build("bench/operations")
    results = measure(rounds)
    plain = results[ARMS[0]]

    def change(operation: str, arm: str) -> float:
        return statistics.median(recorded[operation] / alone[operation] - 1
                                 for recorded, alone in zip(results[arm], plain, strict=True))

    print(f"{'':20}{'ns alone':>10}" + "".join(f"{arm:>10}" for arm in ARMS[1:]))
    for operation in plain[0]:
        print(f"{operation:20}{statistics.median(each[operation] for each in plain):10,.0f}" +
              "".join(f"{change(operation, arm):+10.0%}" for arm in ARMS[1:]))
    met = [verdict(f"{operation} under {arm} costs {most:.0%} more at most",
                   change(operation, arm) <= most) for operation, arm, most in TARGETS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
