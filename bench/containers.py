#!/usr/bin/python3
"""What many idle containers cost a recorder, and how soon --container catches a new one.

Needs root and cgroup v2.   bench/containers.py [CONTAINERS]
"""
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import LOOKBACK, build, cpu_seconds, status_bytes
from recording import container, own_cgroup, recorder

SECONDS = 16
STARTS = 15


def report_cost(label: str, *scope: str | Path) -> None:
    with tempfile.TemporaryDirectory() as directory, recorder(Path(directory), *scope) as process:
        pid = process.pid
        time.sleep(6)
        before = cpu_seconds(pid)
        time.sleep(SECONDS)
        share = (cpu_seconds(pid) - before) / SECONDS
        print(f"{label}: {share:.2%} of a CPU, {status_bytes(pid, 'RssAnon') >> 20} MiB of heap, "
              f"{len(os.listdir(f'/proc/{pid}/fd'))} descriptors")


def report_plain_reads(root: Path) -> None:
    """The kernel's own part: cat over the files that the recorder reads."""
    names = ("cpu.stat", "memory.current", "memory.events", "*.pressure")
    files = [file for name in names for file in root.glob(f"*/{name}") if file.stem != "cgroup"]
    process = subprocess.Popen(["cat", *files], stdout=subprocess.DEVNULL,
                               stderr=subprocess.DEVNULL)
    usage = os.wait4(process.pid, 0)[2]
    print(f"cat of their {len(files)} counter files once a second: "
          f"{usage.ru_utime + usage.ru_stime:.2%} of a CPU")


def report_delay(root: Path, directory: Path) -> None:
    name = f"late-{root.name}"
    delays = []
    with recorder(directory, "--container", name, "--frequency", "999"):
        for _ in range(STARTS):
            began = time.monotonic_ns()
            subprocess.run([*container(root / name), "timeout", "0.3", "perl", "-e", "1 while 1"])
            (root / name).rmdir()
            snapshot = directory / "now.lbk"
            subprocess.run([LOOKBACK, "snap", "--dir", directory, "-o", snapshot],
                           check=True, capture_output=True)
            lines = subprocess.check_output([LOOKBACK, "events", snapshot, "--stream", "cpu"],
                                            stderr=subprocess.DEVNULL)
            times = [json.loads(line)["time"] for line in lines.splitlines()]
            delays.append(min((t - began for t in times if t > began), default=float("inf")) / 1e6)
    print("from mkdir to a new container's first sample: "
          f"median {statistics.median(delays):.0f} ms, worst {max(delays):.0f} ms")


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    build()
    with own_cgroup() as root, tempfile.TemporaryDirectory() as scratch:
        report_cost("no containers", "--cgroup", root)
        for index in range(count):
            subprocess.Popen([*container(root / f"c{index}"), "sleep", "1000"])
        report_cost(f"{count} containers", "--cgroup", root)
        report_plain_reads(root)
        report_cost("waiting for one more by name", "--container", f"absent-{root.name}")
        report_delay(root, Path(scratch))


if __name__ == "__main__":
    main()
