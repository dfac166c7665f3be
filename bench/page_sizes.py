#!/usr/bin/python3
"""What page sizes cost the recorded program: at each fault, and when its mappings are read."""
import mmap
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

import recording
from harness import LOOKBACK, ROOT, Words, build, cost_of, verdict

RESIDENT = 8 << 30
ROUNDS = 7


def cost_of_a_fault(directory: Path) -> None:
    toucher = directory / "touch_pages"
    subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", ROOT / "tests/programs/touch_pages.c", "-o",
                    toucher], check=True)
    run: Words = [LOOKBACK, "run", "--waits", "off", "-o", directory / "a.lbk"]
    perf: Words = ["perf", "record", "-q", "-o", directory / "perf.data", "-e", "minor-faults",
                   "-d", "--data-page-size", "--code-page-size", "--call-graph", "dwarf,16384"]
    recorders: dict[str, Words] = {
        "no recorder": [],
        "lookback --faults off": [*run, "--faults", "off", "--"],
        "lookback (1 in 1000)": [*run, "--"],
        "perf -c 1000": [*perf, "-c", "1000", "--"],
        "lookback --faults 1": [*run, "--faults", "1", "--"],
    }
    print("CPU time of a fault in a storm, the recorder's included:")
    for name, recorder in recorders.items():
        output = directory / "output"
        cpu = min(cost_of([*recorder, toucher, "storm"], output).cpu for _ in range(3))
        faults = int(re.findall(r"\d+", output.read_text())[-1])
        print(f"  {name:24}{cpu / faults * 1e6:6.2f} us")


def map_and_unmap(parent: Connection) -> None:
    """Holds much memory, and answers each message with its longest sleep in mmap since the last."""
    memory = mmap.mmap(-1, RESIDENT, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    memory[::mmap.PAGESIZE] = bytes(RESIDENT // mmap.PAGESIZE)
    schedstat = os.open("/proc/self/schedstat", os.O_RDONLY)

    def time_not_queued() -> int:
        while True:
            queued, now = os.pread(schedstat, 99, 0).split()[1], time.monotonic_ns()
            if queued == os.pread(schedstat, 99, 0).split()[1]:
                return now - int(queued)

    longest = 0
    while True:
        start = time_not_queued()
        # Changing the large mapping needs its own lock as well as the process's.
        memory.madvise(mmap.MADV_DONTDUMP)
        memory.madvise(mmap.MADV_DODUMP)
        mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE).close()
        longest = max(longest, time_not_queued() - start)
        time.sleep(0.0005)
        if parent.poll():
            parent.recv()
            parent.send(longest / 1e6)
            longest = 0


def stall(child: Connection, command: Words) -> float:
    """The median, over several runs of the command, of the longest stall in milliseconds."""
    stalls: list[float] = []
    for _ in range(ROUNDS):
        child.send(None)
        child.recv()
        cost_of(command)
        child.send(None)
        stalls.append(child.recv())
    return sorted(stalls)[ROUNDS // 2]


def stalls_of_a_large_process(directory: Path) -> bool:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=map_and_unmap, args=(theirs,), daemon=True)
    process.start()
    by_smaps = stall(ours, ["cat", f"/proc/{process.pid}/smaps"])
    history = directory / "history"
    with recording.recorder(history, "--pid", str(process.pid)):
        by_snap = stall(ours, [LOOKBACK, "snap", "--dir", history, "-o", directory / "a.lbk"])
    process.terminate()
    print(f"Longest stall of a process with {RESIDENT >> 30} GiB on small pages:\n"
          f"  {'cat smaps':24}{by_smaps:6.2f} ms\n  {'lookback snap':24}{by_snap:6.2f} ms",
          flush=True)
    subprocess.run([LOOKBACK, "report", directory / "a.lbk", "--huge-pages", "-n", "1"], check=True)
    return verdict("a snapshot stalls it a tenth as long as smaps does", by_snap < by_smaps / 10)


def main() -> int:
    build()
    with tempfile.TemporaryDirectory() as directory:
        cost_of_a_fault(Path(directory))
        return 0 if stalls_of_a_large_process(Path(directory)) else 1


if __name__ == "__main__":
    sys.exit(main())
