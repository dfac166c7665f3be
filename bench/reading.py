#!/usr/bin/python3
"""What reading simulated snapshots costs: one large one, a window of it, and a thousand."""
import hashlib
import json
import os
import sys
import tempfile
from pathlib import Path

from harness import BUILD, LOOKBACK, Cost, Words, build, cost_of, cost_of_small, verdict

MB = 10**6
SAMPLES, STACKS, CONTAINERS = 10_000_000, 100_000, 20
COMMANDS = ["report --format folded", "report --by container", "info", "events --since -10s",
            "extract --container tenant_3 -o /dev/null"]
THREADED_COMMANDS = ["explain", "events", *(f"export --format {name} -o -" for name in (
    "pprof", "perf", "speedscope", "trace"))]
# Each host's snapshots follow one another, and each shares half its samples with the next.
SNAPSHOTS_A_HOST, SNAPSHOT_SAMPLES, FLEET_STACKS = 10, 10_000, 10_000
FLEET_COMMANDS = ["report --by image,function", "report --by host",
                  "export --by image --format pprof -o /dev/null"]


def make(path: Path, *shape: int | str) -> Path:
    cost_of([BUILD / "bench/big_snapshot", *map(str, shape)], path)
    return path


def median_cost(command: Words) -> Cost:
    return sorted((cost_of_small(command) for _ in range(3)), key=lambda run: run.cpu)[1]


def show(what: str, cost: Cost) -> Cost:
    print(f"  {what:48} {cost.cpu:6.2f} s of CPU {cost.wall:6.2f} s "
          f"{cost.peak_bytes / MB:5.0f} MB", flush=True)
    return cost


def check_samples(source: Path, expected: int) -> None:
    with tempfile.NamedTemporaryFile() as output:
        cost_of([LOOKBACK, "report", source, "--by", "image,binary", "--format", "json"],
                Path(output.name))
        if sum(row["self_samples"] for row in json.load(output)) != expected:
            sys.exit(f"the report of {source} does not add up to {expected:,} samples")


def report_cost(directory: Path) -> Cost:
    """Of `report` on 10 million samples, which it leaves in big.lbk. Build big_snapshot first."""
    snapshot = make(directory / "big.lbk", SAMPLES, STACKS, CONTAINERS)
    check_samples(snapshot, SAMPLES)
    return median_cost([LOOKBACK, "report", snapshot])


def bytes_read_by(command: Words) -> int:
    """With its libraries' headers. A child's reads count as ours once it has been waited for."""
    def so_far() -> int:
        return int(Path("/proc/self/io").read_text().split()[1])

    before = so_far()
    cost_of(command)
    return so_far() - before


def measure_window(what: str, snapshot: Path) -> None:
    command: Words = [LOOKBACK, "report", snapshot, "--since", "-1s"]
    show(f"report --since -1s, {what}", median_cost(command))
    print(f"    reads {bytes_read_by(command) / MB:.2f} of {snapshot.stat().st_size / MB:.0f} MB")


def measure_one_file(directory: Path) -> bool:
    print(f"{SAMPLES:,} samples, {STACKS:,} stacks, {CONTAINERS} containers")
    report = show("report", report_cost(directory))
    for command in COMMANDS:
        show(command, median_cost([LOOKBACK, *command.split(), directory / "big.lbk"]))
    measure_window("the same stacks throughout", directory / "big.lbk")
    drifting = make(directory / "drift.lbk", SAMPLES, 10 * STACKS, CONTAINERS, "drift=1")
    measure_window("1,000,000 that come and go", drifting)
    return verdict("report on 10 million samples within 1 s of CPU and 300 MB",
                   report.cpu < 1 and report.peak_bytes < 300 * MB)


def measure_output(directory: Path) -> bool:
    """The commands that have threads, on one CPU and on all. Their output must be the same."""
    snapshot = make(directory / "million.lbk", SAMPLES // 10, STACKS, CONTAINERS)
    output, one_cpu = directory / "output", str(min(os.sched_getaffinity(0)))
    print(f"{SAMPLES // 10:,} samples, to a file")
    same = True
    for command in THREADED_COMMANDS:
        digests = set()
        for label, prefix in ("one CPU", f"taskset --cpu-list {one_cpu}"), ("all", ""):
            words: Words = [*prefix.split(), LOOKBACK, *command.split(), snapshot]
            costs = sorted((cost_of_small(words, output) for _ in range(5)), key=lambda c: c.wall)
            show(f"{command}, {label}", costs[2])
            with output.open("rb") as file:
                digests.add(hashlib.file_digest(file, "sha1").digest())
        print(f"    writes {output.stat().st_size / MB:.0f} MB")
        same &= len(digests) == 1
    return verdict("threads change no byte", same)


def measure_fleet(directory: Path, hosts: int) -> list[Cost]:
    """Adds hosts to the directory until it has so many."""
    for host in range(len(os.listdir(directory)) + 1, hosts + 1):
        day = directory / f"node-{host}/2026-03-01"
        day.mkdir(parents=True)
        for number in range(SNAPSHOTS_A_HOST):
            make(day / f"{number}.lbk", SNAPSHOT_SAMPLES, FLEET_STACKS, CONTAINERS,
                 f"host={host}", f"first={number * SNAPSHOT_SAMPLES // 2}")
    check_samples(directory, hosts * (SNAPSHOTS_A_HOST + 1) * SNAPSHOT_SAMPLES // 2)
    print(f"{hosts * SNAPSHOTS_A_HOST:,} snapshots of {SNAPSHOT_SAMPLES:,} samples, "
          f"from {hosts} hosts with {FLEET_STACKS:,} stacks in all")
    return [show(command, cost_of_small([LOOKBACK, *command.split(), directory]))
            for command in FLEET_COMMANDS]


def measure_many_files(directory: Path) -> bool:
    few, many = measure_fleet(directory, 10), measure_fleet(directory, 100)
    # The heap grows by huge pages, and one of those is 2.3 kB for each of the 900.
    return verdict("each further snapshot, with its host's containers, takes under 4 kB",
                   all(more.peak_bytes - less.peak_bytes < 900 * 4000
                       for less, more in zip(few, many, strict=True)))


def main() -> None:
    parts = {"one": measure_one_file, "output": measure_output, "many": measure_many_files}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit("usage: reading.py [one] [output] [many]")
    build("bench/big_snapshot")
    met = True
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as directory:
            met &= parts[name](Path(directory))
    sys.exit(not met)


if __name__ == "__main__":
    main()
