#!/usr/bin/python3
"""Prints, for each language and linker, how many stacks are whole and named, beside perf's.

    bench/languages.py [NAME...]

Both tools are judged by the same rules, on the user part of the stacks of the program's process:

    whole   the outermost frame is a thread's first function
    named   the innermost frame has a name
    chain   the program's three hot functions appear, in order and under their own names

perf runs with --call-graph dwarf and with --call-graph fp, and its better result is shown.
"""
import argparse
import json
import os
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from harness import LOOKBACK
from language_programs import PROGRAMS, Program

FREQUENCY = "499"
FIRST_FUNCTIONS = re.compile(r"_start(_c)?|_*clone3?|runtime\.(goexit|mstart|rt0_go)(\.abi0)?")
UNNAMED = re.compile(r"\[unknown\]|.*\+0x[0-9a-f]+")

Stack = list[str]
Sample = tuple[int, Stack]  # the process, and its user frames, innermost first


class Score(NamedTuple):
    chain: float
    whole: float
    named: float


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True,
                          stdin=subprocess.DEVNULL).stdout


def by_lookback(command: list[str], directory: Path, kernel: set[str]) -> list[Sample]:
    snapshot = directory / "out.lbk"
    maps_before = set(Path("/tmp").glob("perf-*.map"))
    output_of(LOOKBACK, "run", "--frequency", FREQUENCY, "-o", snapshot, "--", *command)
    # Like perf, read the maps afterwards too: a JVM writes its own only when it is asked to.
    maps = [word for path in set(Path("/tmp").glob("perf-*.map")) - maps_before
            for word in ("--debug-dir", str(path))]
    events = map(json.loads,
                 output_of(LOOKBACK, "events", snapshot, "--stream", "cpu", *maps).splitlines())
    return [(event["pid"], event["stack"]) for event in events
            if not any(name in kernel for name in event["stack"])]


def by_perf(command: list[str], directory: Path, call_graph: str) -> list[Sample]:
    data = directory / "perf.data"
    output_of("perf", "record", "--no-buildid-cache", "-e", "cpu-clock:u", "-F", FREQUENCY,
              "--call-graph", call_graph, "-o", data, "--", *command)
    text = output_of("perf", "script", "-i", data, "--no-inline", "-F", "pid,ip,sym")
    blocks = (block.strip().splitlines() for block in text.split("\n\n") if block.strip())
    return [(int(pid), [frame.split(maxsplit=1)[1] for frame in frames
                        if not frame.split()[0].startswith("ffffffffffff")])
            for pid, *frames in blocks]


def kernel_entries() -> set[str]:
    """A sample with one of these in its stack was taken in the kernel."""
    names = (line.split()[2] for line in Path("/proc/kallsyms").read_text().splitlines())
    return {name for name in names
            if name.startswith(("entry_SYSCALL", "asm_", "ret_from_fork", "el0t_64_"))}


def score(samples: list[Sample], program: Program) -> Score:
    pids = Counter(pid for pid, _ in samples)
    if program.has_jit:
        for pid in pids:
            Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    busiest = pids.most_common(1)[0][0]
    stacks = [stack or ["[unknown]"] for pid, stack in samples if pid == busiest]
    chain = re.compile(f"(^|;){program.chain}(;|$)")
    counts = (sum(bool(chain.search(";".join(stack).replace(".abi0", ""))) for stack in stacks),
              sum(bool(FIRST_FUNCTIONS.fullmatch(stack[-1])) for stack in stacks),
              sum(not UNNAMED.fullmatch(stack[0]) for stack in stacks))
    return Score(*(100 * count / len(stacks) for count in counts))


def measure(program: Program, milliseconds: int) -> str:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        command = [*program.build(directory), str(milliseconds)]
        ours = score(by_lookback(command, directory, kernel_entries()), program)
        perf, mode = max(((score(by_perf(command, directory, mode), program), mode)
                          for mode in ("dwarf", "fp")), key=lambda result: sum(result[0]))
    pairs = ((ours.whole, perf.whole), (ours.named, perf.named), (ours.chain, perf.chain))
    return " | ".join(f"{a:.1f} / {b:.1f}" for a, b in pairs) + f" | {mode}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(PROGRAMS))
    parser.add_argument("--milliseconds", type=int, default=2000, help="of work in each run")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(PROGRAMS):
        parser.error(f"no such program: {', '.join(unknown)}")
    os.environ.pop("DEBUGINFOD_URLS", None)
    print("| Program | Whole, % | Named, % | Chain, % | perf's mode |\n|---|---|---|---|---|")
    for program in (PROGRAMS[name] for name in arguments.names or PROGRAMS):
        missing = ", ".join(program.missing_tools())
        row = f"needs {missing} | | |" if missing else measure(program, arguments.milliseconds)
        print(f"| {program.title} | {row} |", flush=True)


if __name__ == "__main__":
    main()
