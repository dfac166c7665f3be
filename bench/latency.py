#!/usr/bin/python3
"""What a recorder costs the users of redis or PostgreSQL: throughput and 99th-percentile latency.

The server has one CPU, and its client, which is not recorded, another. Each round runs it with no
recorder, with lookback and with perf, in a rotating order, and a change is taken within its round.
Where the client is the bottleneck, throughput hides the cost, so the server's CPU is given too.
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
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import LOOKBACK, build, cpu_seconds
from recording import (cgroup_cpu_seconds, container, cpu_samples, own_cgroup, perf_recorder,
                       recorder)
from workloads import Postgres, Redis, Server, output_of, prepared

ALONE, OTHER = "no recorder", "the other build"
CLIENTS = 4
RESAMPLINGS = 2000


@dataclasses.dataclass
class Result:
    throughput: float
    p99_microseconds: float
    cpu_nanoseconds: float  # the server's own, for each request
    recorders_share: float  # lookback's CPU time, as a share of the server's


def p99_microseconds(report: str, requests: int) -> float:
    """redis-benchmark counts in steps of 8 µs, a tenth of the answer, so this interpolates."""
    rows = re.findall(r"<= ([\d.]+) milliseconds \(cumulative count (\d+)\)", report)
    points = sorted({(0.0, 0), *((1e3 * float(time), int(count)) for time, count in rows)})
    rank = 0.99 * requests
    (start, below), (end, above) = next(pair for pair in itertools.pairwise(points)
                                        if pair[1][1] >= rank)
    return start + (end - start) * (rank - below) / (above - below)


def load_redis(redis: Server, cpu: int, requests: int) -> tuple[float, float]:
    """Gives the requests a second, and the 99th percentile."""
    assert isinstance(redis, Redis)
    text = output_of(["taskset", "--cpu-list", str(cpu), "redis-benchmark", "-s", redis.socket,
                      "-c", "8", "-r", "10000", "-n", str(requests), "-t", "set"])
    rate, = re.findall(r"throughput summary: ([\d.]+)", text)
    return float(rate), p99_microseconds(text, requests)


def load_postgres(postgres: Server, cpu: int, requests: int) -> tuple[float, float]:
    """The same. A request is one of pgbench's transactions."""
    assert isinstance(postgres, Postgres)
    with tempfile.TemporaryDirectory() as logs:
        text = output_of(["taskset", "--cpu-list", str(cpu), *postgres.client(
            "pgbench", "--no-vacuum", f"--client={CLIENTS}", "--log", f"--log-prefix={logs}/log",
            f"--transactions={max(requests // CLIENTS, 1)}", "postgres")])
        latencies = [int(line.split()[2]) for log in Path(logs).iterdir()
                     for line in log.read_text().splitlines()]
    return float(re.findall(r"tps = ([\d.]+)", text)[0]), statistics.quantiles(latencies, n=100)[-1]


# Each with the requests from which its rate is first judged.
LOADS = {"redis": (load_redis, 30_000), "postgres": (load_postgres, 1000)}


@contextlib.contextmanager
def recorded_by(arm: str, program: Path | None, server: Server,
                cgroup: Path) -> Iterator[Callable[[], float]]:
    """Gives a function for the CPU time that lookback has used."""
    with tempfile.TemporaryDirectory() as scratch:
        directory, samples = Path(scratch, "recorder"), Path(scratch, "samples")
        if program:
            with recorder(directory, "--cgroup", cgroup, program=program) as process:
                def used() -> float:
                    output_of([LOOKBACK, "status", "--dir", directory])
                    return cpu_seconds(process.pid)

                yield used
                output_of([program, "snap", "--dir", directory, "-o", samples])
        elif arm == "perf":
            with perf_recorder([server.pid], samples):
                yield lambda: 0
        else:
            yield lambda: 0
            return
        if not cpu_samples(samples):
            sys.exit(f"{arm} recorded nothing")


def measure(name: str, arms: dict[str, Path | None], rounds: int, warm_up: float,
            seconds: float) -> dict[str, list[Result]]:
    cpus = sorted(os.sched_getaffinity(0))
    load, first_requests = LOADS[name]
    results: dict[str, list[Result]] = {arm: [] for arm in arms}
    with own_cgroup() as cgroup, prepared(name) as server, \
            server.running([*container(cgroup / name), "taskset", "--cpu-list", str(cpus[0])]):
        assert isinstance(server, Server)
        rate, _ = load(server, cpus[-1], first_requests)
        requests = round(rate * seconds)
        for number in range(rounds):
            for place in range(len(arms)):
                arm = list(arms)[(number + place) % len(arms)]
                with recorded_by(arm, arms[arm], server, cgroup) as recorders_cpu:
                    load(server, cpus[-1], round(rate * warm_up))
                    own, servers = recorders_cpu(), cgroup_cpu_seconds(cgroup)
                    throughput, p99 = load(server, cpus[-1], requests)
                    servers = cgroup_cpu_seconds(cgroup) - servers
                    results[arm].append(Result(throughput, p99, 1e9 * servers / requests,
                                               (recorders_cpu() - own) / servers))
                # The kernel takes a moment to unhook a recorder's events from the scheduler.
                time.sleep(1.1 if arm == "perf" else 0)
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
              f"{'' if arm == ALONE else change(own, values[ALONE])}".rstrip())
    if OTHER in values:
        print(f"  {'lookback to ' + OTHER:52}  {change(values['lookback'], values[OTHER])}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", nargs="?", choices=LOADS, default="redis")
    parser.add_argument("--against", type=Path, metavar="LOOKBACK",
                        help="another build, which takes the place of perf")
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--seconds", type=float, default=0.6, help="of each run")
    parser.add_argument("--warm-up", type=float, default=0.15,
                        help="before it; a new recorder reads files and samples waits finely")
    arguments = parser.parse_args()
    if arguments.rounds < 3:
        parser.error("fewer than three rounds say nothing of the noise")
    build()
    arms = {ALONE: None, "lookback": LOOKBACK,
            **({OTHER: arguments.against} if arguments.against else {"perf": None})}
    results = measure(arguments.server, arms, arguments.rounds, arguments.warm_up,
                      arguments.seconds)
    report("requests a second", {arm: [run.throughput for run in results[arm]] for arm in arms})
    report("p99 in microseconds",
           {arm: [run.p99_microseconds for run in results[arm]] for arm in arms})
    report(f"{arguments.server}'s ns a request",
           {arm: [run.cpu_nanoseconds for run in results[arm]] for arm in arms})
    for arm in filter(arms.get, arms):
        share = statistics.median(run.recorders_share for run in results[arm])
        print(f"the recorder's CPU, {arm}: {share:.3%} of {arguments.server}'s")
    return 0


if __name__ == "__main__":
    sys.exit(main())
