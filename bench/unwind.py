#!/usr/bin/python3
"""Stacks unwound in a CPU second, and how many are whole, beside perf on the very same samples.

perf records each workload. `perf script` and lookback's unwinder then read that one file. perf's
time is that of a run with stacks less that of a run without. It includes loading the binaries'
tables and naming the frames; lookback's is the unwinding alone, first with empty caches.
"""
import dataclasses
import subprocess
import sys
import tempfile
from pathlib import Path

import harness
import workloads

TARGET = 200_000
UNNAMED = "[unknown]"

Key = tuple[int, int]  # a sample's thread and time
Frame = tuple[int, str]  # an offset in a file, and a name


@dataclasses.dataclass
class Stack:
    frames: list[Frame]
    whole: bool = False


def parse_frame(text: str) -> Frame:
    offset, name = text.split(maxsplit=1)
    return int(offset, 16), name


def run_lookback(data: Path) -> tuple[dict[Key, Stack], float, float]:
    """The stacks, and the seconds that they took cold and warm."""
    *lines, timings = workloads.output_of([harness.BUILD / "bench/unwind_cost", data]).splitlines()
    stacks = {}
    for line in lines:
        head, *frames = line.split("\t")
        tid, time, end = head.split()
        stacks[int(tid), int(time)] = Stack([parse_frame(frame) for frame in frames], end == "root")
    cold, warm = timings.split()
    return stacks, int(cold) / 1e9, int(warm) / 1e9


def run_perf(data: Path) -> tuple[dict[Key, Stack], float]:
    script: harness.Words = ["perf", "script", "-i", data, "--ns", "--no-inline",
                             "--max-stack=1024", "-F", "tid,time,ip,sym"]
    text = data.with_suffix(".txt")
    seconds = harness.cost_of(script, text).cpu
    seconds -= harness.cost_of([*script, "--hide-call-graph"]).cpu
    stacks = {}
    for block in text.read_text().strip().split("\n\n"):
        head, *lines = block.strip().split("\n")
        tid, time = head.split()[:2]
        frames = [frame for frame in map(parse_frame, lines) if frame[0] < 1 << 63]
        stacks[int(tid), int(time.strip(":").replace(".", ""))] = Stack(frames)
    return stacks, seconds


def compare(ours: dict[Key, Stack], theirs: dict[Key, Stack]) -> str:
    """Frames are compared where perf finished: after a mistake, it prints garbage.

    perf does not say why a stack ended, so one counts as whole if it ends where ours do. Names
    differ where a function has several, such as send and __send.
    """
    roots = {stack.frames[-1][0] for stack in ours.values() if stack.whole}
    whole = [key for key, stack in theirs.items() if stack.frames and stack.frames[-1][0] in roots]
    pairs = [pair for key in whole for pair in zip(ours[key].frames, theirs[key].frames)]
    same = [(our[1], their[1]) for our, their in pairs if our[0] == their[0]]
    named = [(our, their.split("@@")[0]) for our, their in same if UNNAMED not in (our, their)]
    return (f"{len(whole) / len(ours):10.2%} {len(same) / len(pairs):11.2%} "
            f"{sum(our == their for our, their in named) / len(named):10.2%}")


def measure(name: str, data: Path) -> tuple[float, float]:
    with workloads.prepared(name) as workload:
        subprocess.run(["perf", "record", "-q", "--no-buildid", "-N", "-e", "cpu-clock",
                        "-m", "16M", "-F", "1999", "--call-graph", "dwarf,32768", "-o", str(data),
                        "--", *workload.command(2)], check=True, stdout=subprocess.DEVNULL)
    ours, cold, warm = run_lookback(data)
    theirs, perf_seconds = run_perf(data)
    count = len(ours)
    depth = sum(len(stack.frames) for stack in ours.values()) / count
    whole = sum(stack.whole for stack in ours.values()) / count
    print(f"{name:9} {count:6} {depth:6.1f} {count / cold:10,.0f} {count / warm:10,.0f} "
          f"{count / perf_seconds:8,.0f} {whole:8.2%} {compare(ours, theirs)}", flush=True)
    return count / warm, whole


def main() -> int:
    harness.build("bench/unwind_cost")
    print("workload  stacks frames     cold/s     warm/s   perf/s    whole perf whole same frames "
          "same names")
    with tempfile.TemporaryDirectory() as directory:
        rates, wholes = zip(*(measure(name, Path(directory) / "perf.data")
                              for name in workloads.WORKLOADS))
    fast = harness.verdict(f"at least {TARGET:,} warm stacks a CPU second", min(rates) >= TARGET)
    whole = harness.verdict("at least 99% of stacks whole", min(wholes) >= .99)
    return 0 if fast and whole else 1


if __name__ == "__main__":
    sys.exit(main())
