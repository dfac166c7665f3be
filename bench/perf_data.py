#!/usr/bin/python3
"""From perf.data to folded stacks: lookback beside perf script and samply import.

    bench/perf_data.py [DIRECTORY]

Records redis, PostgreSQL, Python and Perl under load, once by frame pointers and once with stack
copies. With a DIRECTORY the recordings are kept there, and used again by the next run.
"""
import collections
import contextlib
import gzip
import json
import os
import re
import sys
import tempfile
from pathlib import Path

import workloads
from harness import LOOKBACK, Cost, Words, build, conda_programs, cost_of, verdict

CPU_SECONDS = 12.5
# The way to take stacks, how many, and the ratios to perf and samply that must be reached.
CASES = (("fp", 250_000, 10, 3), ("dwarf", 25_000, 10, 3))


def used_seconds() -> float:
    return sum(os.times()[:4])


def run_loads(directories: list[str]) -> None:
    """Gives each workload an equal share of CPU time, however busy the machine is."""
    for index, (kind, directory) in enumerate(zip(workloads.WORKLOADS.values(), directories)):
        workload = kind(Path(directory))
        while (left := CPU_SECONDS * (index + 1) / len(directories) - used_seconds()) > 0.2:
            with workload.running():
                workload.load(left / 2)


def record(path: Path, stacks: str, samples: int) -> None:
    with contextlib.ExitStack() as stack:
        directories = [stack.enter_context(workloads.prepared(name)).directory
                       for name in workloads.WORKLOADS]
        cost_of(["perf", "record", "-e", "cpu-clock", "-F", str(round(samples / CPU_SECONDS)),
                 "-m", "4M", "--call-graph", stacks, "-o", path, "--",
                 sys.executable, __file__, "--loads", *directories])


def least_cost(command: Words, runs: int, output: Path | None = None) -> Cost:
    return min((cost_of(command, output) for _ in range(runs)), key=lambda cost: cost.cpu)


def lookback_leaves(folded: Path) -> collections.Counter[str]:
    leaves: collections.Counter[str] = collections.Counter()
    for line in folded.read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        leaves[stack.rpartition(";")[2]] += int(count)
    return leaves


def perf_leaves(script: Path) -> collections.Counter[str]:
    leaves: collections.Counter[str] = collections.Counter()
    for sample in script.read_text(errors="replace").split("\n\n")[:-1]:
        leaf = re.search(r"\n\t *[0-9a-f]+ (.*?)(\+0x[0-9a-f]+)? \(", sample)
        leaves[re.sub(r"@.*|\..*", "", leaf[1]) if leaf else "[unknown]"] += 1
    return leaves


def samply_count(profile: Path) -> int:
    with gzip.open(profile) if profile.suffix == ".gz" else profile.open("rb") as file:
        return sum(thread["samples"]["length"] for thread in json.load(file)["threads"])


def answers_agree(folded: Path, script: Path, profile: Path) -> bool:
    ours, perfs = lookback_leaves(folded), perf_leaves(script)
    counts = ours.total(), perfs.total(), samply_count(profile)
    del perfs["[unknown]"]
    plain: collections.Counter[str] = collections.Counter()
    for name, count in ours.items():
        plain[re.sub(r"@.*|\..*", "", name)] += count
    # The rest are aliases: one function has several names, and the two choose differently.
    same = (plain & perfs).total() / perfs.total()
    print("  samples: {:,} by lookback, {:,} by perf, {:,} by samply".format(*counts))
    print(f"  of the innermost functions that perf names, {same:.1%} have the same name")
    return counts[0] == counts[1] and abs(counts[2] - counts[0]) < counts[0] / 100 and same > 0.85


def compare(data: Path, scratch: Path, over_perf: int, over_samply: int) -> bool:
    folded, script, profile = scratch / "folded", scratch / "script", scratch / "profile.json"
    ours = least_cost([LOOKBACK, "report", data, "--format", "folded"], 5, folded)
    perf = least_cost(["perf", "script", "--no-inline", "-i", data], 2, script)
    importer = conda_programs("samply") / "samply"
    samply = least_cost([importer, "import", data, "--save-only", "-o", profile], 2)
    reading = least_cost(["cat", data], 5)
    for name, cost in ("lookback", ours), ("perf", perf), ("samply", samply), ("cat", reading):
        print(f"  {name:9}{cost.cpu:7.3f} s of CPU {cost.cpu / ours.cpu:7.2f}x")
    return all([verdict("  the answers agree", answers_agree(folded, script, profile)),
                verdict(f"  {over_perf}x perf script", perf.cpu >= over_perf * ours.cpu),
                verdict(f"  {over_samply}x samply import", samply.cpu >= over_samply * ours.cpu)])


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["--loads"]:
        run_loads(arguments[1:])
        return 0
    build()
    met = True
    with tempfile.TemporaryDirectory() as scratch:
        for stacks, samples, over_perf, over_samply in CASES:
            data = Path(arguments[0] if arguments else scratch) / f"{stacks}.data"
            if not data.exists():
                record(data, stacks, samples)
            print(f"{stacks}: {data.stat().st_size / 2**20:.0f} MiB")
            met &= compare(data, Path(scratch), over_perf, over_samply)
    return not met


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
