#!/usr/bin/python3
"""How long the recorder takes to read Node.js, a binary of 100 MB, before it has names for it.

    bench/first_names.py [LOOKBACK...]

strace gives the time from a background job's opening of the file until it lets go of it. The
programs are measured in turn, so another build can be given to compare with.
"""
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import LOOKBACK, build

ROUNDS = 5
SCRIPT = "for (const start = Date.now(); Date.now() - start < 400;);"
# Until a new thread makes one of these calls, strace stops it at all others too.
CALLS = "trace=openat,close,set_robust_list"


def reading_seconds(lookback: Path, node: Path) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch) / "calls"
        subprocess.run(["strace", "-f", "--seccomp-bpf", "-ttt", "-yz", "-e", CALLS, "-o", log,
                        lookback.resolve(), "run", "--waits", "off", "--", node, "-e", SCRIPT],
                       cwd=scratch, capture_output=True, check=True)
        calls = [line.split(None, 2) for line in log.read_text().splitlines()
                 if f"<{node}>" in line]
    job, start = next((thread, float(time)) for thread, time, call in calls
                      if re.match(r'openat.*"/proc/(thread-)?self/fd/', call))
    return max(float(time) for thread, time, _ in calls if thread == job) - start


def main() -> None:
    if len(sys.argv) < 2:
        build()
    node = Path(shutil.which("node") or sys.exit("node is not installed")).resolve()
    times: dict[Path, list[float]] = {Path(each): [] for each in sys.argv[1:] or [str(LOOKBACK)]}
    for _ in range(ROUNDS):
        for lookback, seen in times.items():
            seen.append(reading_seconds(lookback, node) * 1e3)
    for lookback, seen in times.items():
        print(f"{lookback}: {statistics.median(seen):.0f} ms ({min(seen):.0f} to {max(seen):.0f})")


if __name__ == "__main__":
    main()
