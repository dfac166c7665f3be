#!/usr/bin/python3
"""The memory that saving and reading take, where a tenant has filled the history with events that
share nothing. Usage: saving.py [HISTORY_MIB [SHAPE...]]"""
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BUILD, LOOKBACK, build, cost_of_small, verdict

MIB = 2**20
BOUND = 32 * MIB
SHAPES = ["stacks", "names", "tasks"]
SAVING = ["recover --dir {directory} -o /dev/null", "extract {file} -o /dev/null",
          "extract {file} --container tenant -o /dev/null"]
READING = ["info {file}", "report {file}", "diff {file} {file}", "view {file} -o /dev/null",
           "explain {file}", "events {file} --since -1s"]


def peak_of(command: str, directory: Path) -> int:
    words = command.format(directory=directory, file=directory / "saved.lbk").split()
    cost = cost_of_small([LOOKBACK, *words])
    name = command.format(directory="DIR", file="FILE")
    print(f"  {name:48} {cost.cpu:6.2f} s of CPU {cost.peak_bytes / MIB:5.0f} MiB", flush=True)
    return cost.peak_bytes


def measure(directory: Path, shape: str, size: str) -> bool:
    save = json.loads(subprocess.run([BUILD / "bench/full_history", directory, shape, size],
                                     check=True, stdout=subprocess.PIPE).stdout)
    print(f"{shape}: {save['events']:,} events make a snapshot of "
          f"{(directory / 'saved.lbk').stat().st_size / MIB:.1f} MiB")
    name = f"a live save ({save['loop_ns'] / 1e6:.2f} ms on the loop)"
    print(f"  {name:48} {save['save_ns'] / 1e9:6.2f} s of CPU "
          f"{save['extra_bytes'] / MIB:5.0f} MiB beyond the steady state")
    idle = cost_of_small([LOOKBACK, "--version"]).peak_bytes
    peaks = [save["extra_bytes"], *(peak_of(command, directory) - idle for command in SAVING)]
    for command in READING:
        peak_of(command, directory)
    return all([verdict("  the ring overwrote it, and nothing is lost",
                        save["saved"] == save["events"]),
                verdict(f"  each way of saving adds at most {BOUND // MIB} MiB",
                        max(peaks) <= BOUND)])


def main() -> int:
    build("bench/full_history")
    size, *shapes = sys.argv[1:] or ["64"]
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        met = [measure(Path(directory), shape, size) for shape in shapes or SHAPES]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
