#!/usr/bin/python3
"""A simulation of a host with 256 CPUs and 1,000 containers, and of a tenth of that.

    bench/simulation.py [--seconds N] [--tape FILE] [CASE...]

It records raw samples of redis, PostgreSQL, Python and Perl, with their stack copies. Then another
process writes them, in real time, into the rings of the real recorder at its defaults: see
bench/replay/. A --tape that exists is used again. Needs root and cgroup v2.
"""
import argparse
import collections
import contextlib
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import workloads
from harness import BUILD, LOOKBACK, build, cost_of, verdict
from recording import own_cgroup

# CPUs, containers, and what goes wrong.
CASES = {
    "tenth": (26, 100, "plain"),
    "full": (256, 1000, "plain"),
    "deep": (256, 1000, "deep"),  # every stack is 32 KiB deep
    "stall": (256, 1000, "stall"),  # the recorder gets no CPU for 1.5 s
}
MIB = 1 << 20
SPAN = 300


def record_tape(path: Path) -> None:
    with contextlib.ExitStack() as stack:
        commands = [shlex.join(stack.enter_context(workloads.prepared(name)).command(1))
                    for name in workloads.WORKLOADS]
        cost_of(["perf", "record", "-e", "cpu-clock", "-F", "4000", "-m", "64M", "--call-graph",
                 "dwarf,32768", "--no-buildid", "-o", path, "--", "sh", "-c", "&&".join(commands)])


def read_events(snapshot: Path, *flags: str) -> list[dict[str, Any]]:
    lines = subprocess.check_output([LOOKBACK, "events", snapshot, *flags],
                                    stderr=subprocess.DEVNULL)
    return [json.loads(line) for line in lines.splitlines()]


def simulate(tape: Path, case: str, seconds: int) -> dict[str, Any]:
    cpus, containers, trouble = CASES[case]
    programs = [kind.comm for kind in workloads.WORKLOADS.values()]
    with own_cgroup() as cgroup, tempfile.TemporaryDirectory() as directory:
        run: dict[str, Any] = json.loads(subprocess.check_output(
            [BUILD / "bench/replay_host", tape, cgroup, directory, str(cpus), str(containers),
             str(seconds), trouble, *programs]))
        snapshot = Path(directory) / "replay.lbk"
        run["gaps"] = read_events(snapshot, "--stream", "gap")
        run["last"] = read_events(snapshot, "--stream", "cpu", "--since", "-1s")
    return run


def describe(run: dict[str, Any]) -> dict[str, str]:
    seconds, whole_seconds, streams = run["time"] / 1e9, run["whole_time"] / 1e9, run["streams"]
    rows = {
        "CPU samples a second": f"{run['samples'] / seconds:,.0f}",
        **{f"{name} events a second": f"{streams[name]['stored'] / whole_seconds:,.0f}"
           for name in ("wait", "fault", "counter")},
        "new processes a second": f"{run['processes'] / whole_seconds:,.0f}",
        "mean stack copy": f"{run['stack_bytes'] / streams['cpu']['written'] / 1024:.1f} KiB",
        "whole stacks": f"{whole_share(run):.1%}",
        "share of one CPU": f"{run['cpu_time'] / run['time']:.1%}",
        "CPU time to start": f"{run['start_cpu_time'] / 1e9:.2f} s",
        **{title: f"{run[key] / MIB:.0f} MiB" for key, title in (
            ("memory", "most memory"), ("queue", "of which the queue"), ("rings", "rings"),
            ("maps", "BPF maps, but for those of waits"), ("history", "history"))},
    }
    for name in ("cpu", "wait", "fault", "counter"):
        stream = streams[name]
        rows[f"{name} stream: bytes each, room for"] = (
            f"{stream['bytes'] / stream['stored']:.1f}, {room(run, name) / 60:.0f} min")
    for name in ("cpu", "wait"):
        rows[f"{name} events lost, and counted"] = (
            f"{streams[name]['written'] - streams[name]['stored']:,}, {counted(run, name):,}")
    return rows


def whole_share(run: dict[str, Any]) -> float:
    ends: list[str] = [sample["stack_end"] for sample in run["last"]]
    return ends.count("root") / len(ends)


def room(run: dict[str, Any], name: str) -> float:
    """The seconds that a stream's share holds, less the eighth that is overwritten at a time."""
    stream = run["streams"][name]
    return float(stream["share"] * 7 / 8 / stream["bytes"] * run["whole_time"] / 1e9)


def counted(run: dict[str, Any], name: str) -> int:
    return sum(gap["count"] or 0 for gap in run["gaps"] if gap["lost"] == name)


def judge(case: str, run: dict[str, Any]) -> bool:
    cpus, containers, trouble = CASES[case]
    cpu = run["streams"]["cpu"]
    lost = cpu["written"] - cpu["stored"]
    reasons = collections.Counter(f"{gap['lost'] or 'all'}: {gap['reason']}" for gap in run["gaps"])
    if reasons:
        print(f"{case}: gaps: {dict(reasons)}")
    claims = {
        "the player kept to 99 Hz": cpu["written"] > 0.95 * 99 * cpus * run["whole_time"] / 1e9,
        "stacks are whole, in every container": whole_share(run) > 0.98 and len(
            {sample["container"] for sample in run["last"]}) >= 0.99 * containers,
        "the rings are within their budget": run["rings"] <= min(512, 4 * cpus) * MIB,
        "the queue never overflows": not any("overloaded" in reason for reason in reasons),
        "the history holds five minutes": all(
            room(run, name) >= SPAN for name in ("cpu", "wait", "fault", "counter")),
    }
    if case == "full":
        claims["it takes at most 12% of a CPU"] = run["cpu_time"] <= 0.12 * run["time"]
    if trouble == "stall":
        claims["no CPU sample is lost"] = not lost
    else:
        claims["no sample is lost"] = all(gap["lost"] == "counter" for gap in run["gaps"]) and all(
            stream["stored"] >= stream["written"] for stream in run["streams"].values())
        # The first round has to find each container's cgroups.
        claims["counters keep up after their first round"] = all(
            gap["time"] < run["since"] for gap in run["gaps"] if gap["lost"] == "counter")
    return all([verdict(f"{case}: {claim}", met) for claim, met in claims.items()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=6)
    parser.add_argument("--tape", type=Path)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    arguments = parser.parse_args()
    build("bench/replay_host")
    with tempfile.TemporaryDirectory() as directory:
        tape = (arguments.tape or Path(directory) / "perf.data").resolve()
        if not tape.exists():
            record_tape(tape)
        runs = {case: simulate(tape, case, arguments.seconds) for case in arguments.cases or CASES}
    columns = [describe(run) for run in runs.values()]
    print(" " * 40, *(f"{case:>16}" for case in runs))
    for title in columns[0]:
        print(f"{title:40}", *(f"{column[title]:>16}" for column in columns))
    sys.exit(not all([judge(case, run) for case, run in runs.items()]))


if __name__ == "__main__":
    main()
