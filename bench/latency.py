#!/usr/bin/python3
"""What a recorder costs redis's users: throughput and 99th-percentile latency.

redis has one CPU, and its client, which is not recorded, another. Each round runs it with no
recorder, with lookback and with perf, in a rotating order, and a change is taken within its round.
Where the client is the bottleneck, throughput hides the cost, so redis's CPU time is given too.
"""
import argparse
import contextlib
import dataclasses
import itertools
import os
import random
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import LOOKBACK, build, cpu_seconds
from recording import container, cpu_samples, own_cgroup, perf_recorder, recorder
from workloads import Redis, output_of, prepared

ARMS = ["no recorder", "lookback", "perf"]
WARM_UP = 0.15
RESAMPLINGS = 2000


@dataclasses.dataclass
class Result:
    throughput: float
    p99_microseconds: float
    cpu_nanoseconds: float  # redis's own, for each request


def p99_microseconds(report: str, requests: int) -> float:
    """redis-benchmark counts in steps of 8 µs, a tenth of the answer, so this interpolates."""
    rows = re.findall(r"<= ([\d.]+) milliseconds \(cumulative count (\d+)\)", report)
    points = sorted({(0.0, 0), *((1e3 * float(time), int(count)) for time, count in rows)})
    rank = 0.99 * requests
    (start, below), (end, above) = next(pair for pair in itertools.pairwise(points)
                                        if pair[1][1] >= rank)
    return start + (end - start) * (rank - below) / (above - below)


def benchmark(redis: Redis, cpu: int, requests: int) -> Result:
    before = cpu_seconds(redis.pid)
    text = output_of(["taskset", "--cpu-list", str(cpu), "redis-benchmark", "-s", redis.socket,
                      "-c", "8", "-r", "10000", "-n", str(requests), "-t", "set"])
    rate, = re.findall(r"throughput summary: ([\d.]+)", text)
    return Result(float(rate), p99_microseconds(text, requests),
                  1e9 * (cpu_seconds(redis.pid) - before) / requests)


@contextlib.contextmanager
def recorded_by(arm: str, redis: Redis, cgroup: Path) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as scratch:
        directory, samples = Path(scratch, "recorder"), Path(scratch, "samples")
        if arm == "lookback":
            with recorder(directory, "--cgroup", cgroup):
                yield
                output_of([LOOKBACK, "snap", "--dir", directory, "-o", samples])
        elif arm == "perf":
            with perf_recorder([redis.pid], samples):
                yield
        else:
            yield
            return
        if not cpu_samples(samples):
            sys.exit(f"{arm} recorded nothing")


def measure(rounds: int, seconds: float) -> dict[str, list[Result]]:
    cpus = sorted(os.sched_getaffinity(0))
    results: dict[str, list[Result]] = {arm: [] for arm in ARMS}
    with own_cgroup() as cgroup, prepared("redis") as redis, \
            redis.running([*container(cgroup / "redis"), "taskset", "--cpu-list", str(cpus[0])]):
        assert isinstance(redis, Redis)
        rate = benchmark(redis, cpus[-1], 30_000).throughput
        for number in range(rounds):
            for place in range(len(ARMS)):
                arm = ARMS[(number + place) % len(ARMS)]
                with recorded_by(arm, redis, cgroup):
                    benchmark(redis, cpus[-1], round(rate * WARM_UP))
                    results[arm].append(benchmark(redis, cpus[-1], round(rate * seconds)))
                # The kernel takes a moment to unhook a recorder's events from the scheduler.
                time.sleep(0 if arm == ARMS[0] else 1.1)
    return results


def change(values: list[float], baselines: list[float]) -> str:
    """The median change, and its 95% interval by resampling. One stall would sway a mean."""
    changes = [value / baseline - 1 for value, baseline in zip(values, baselines, strict=True)]
    choose = random.Random(0).choices
    low, *_, high = statistics.quantiles(
        [statistics.median(choose(changes, k=len(changes))) for _ in range(RESAMPLINGS)], n=40)
    return f"{statistics.median(changes):+.1%} ({low:+.1%} to {high:+.1%})"


def report(title: str, values: dict[str, list[float]]) -> None:
    print(f"{title:24}{'median':>10}{'lowest':>10}{'highest':>10}  change (95% interval)")
    for arm, own in values.items():
        print(f"  {arm:22}{statistics.median(own):10,.0f}{min(own):10,.0f}{max(own):10,.0f}  "
              f"{'' if arm == ARMS[0] else change(own, values[ARMS[0]])}".rstrip())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--seconds", type=float, default=0.6, help="of each run")
    arguments = parser.parse_args()
    if arguments.rounds < 3:
        parser.error("fewer than three rounds say nothing of the noise")
    build()
    results = measure(arguments.rounds, arguments.seconds)
    report("requests a second", {arm: [run.throughput for run in results[arm]] for arm in ARMS})
    report("p99 in microseconds",
           {arm: [run.p99_microseconds for run in results[arm]] for arm in ARMS})
    report("redis's ns a request",
           {arm: [run.cpu_nanoseconds for run in results[arm]] for arm in ARMS})
    return 0


if __name__ == "__main__":
    sys.exit(main())
