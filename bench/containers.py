#!/usr/bin/python3
"""What many idle containers cost a recorder, and how soon --container catches a new one.

Needs root and cgroup v2.   bench/containers.py [CONTAINERS]
"""
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import LOOKBACK, Words, build, cpu_seconds, status_bytes
from recording import own_cgroup

SECONDS = 16
STARTS = 15


def start_container(cgroup: Path, *command: str) -> "subprocess.Popen[bytes]":
    cgroup.mkdir()
    enter = 'echo 0 >"$0/cgroup.procs" && exec unshare --cgroup "$@"'
    return subprocess.Popen(["sh", "-c", enter, cgroup, *command])


@contextlib.contextmanager
def recorder(scope: Words) -> Iterator[tuple[int, str]]:
    with tempfile.TemporaryDirectory() as directory:
        with subprocess.Popen([LOOKBACK, "record", "--dir", directory, *scope],
                              stderr=subprocess.DEVNULL) as process:
            try:
                while subprocess.run([LOOKBACK, "status", "--dir", directory],
                                     capture_output=True).returncode:
                    if process.poll() is not None:
                        sys.exit("the recorder did not start")
                    time.sleep(0.05)
                yield process.pid, directory
            finally:
                process.terminate()


def report_cost(label: str, scope: Words) -> None:
    with recorder(scope) as (pid, _):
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


def report_delay(root: Path) -> None:
    name = f"late-{root.name}"
    delays = []
    with recorder(["--container", name, "--frequency", "999"]) as (_, directory):
        for _ in range(STARTS):
            began = time.monotonic_ns()
            start_container(root / name, "timeout", "0.3", "sh", "-c", "while :; do :; done").wait()
            (root / name).rmdir()
            snapshot = f"{directory}/now.lbk"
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
    with own_cgroup() as root:
        report_cost("no containers", ["--cgroup", root])
        for index in range(count):
            start_container(root / f"c{index}", "sleep", "1000")
        report_cost(f"{count} containers", ["--cgroup", root])
        report_plain_reads(root)
        report_cost("waiting for one more by name", ["--container", f"absent-{root.name}"])
        report_delay(root)


if __name__ == "__main__":
    main()
