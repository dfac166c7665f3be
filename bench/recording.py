"""A cgroup of a benchmark's own, and recorders in the background."""
import contextlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harness import LOOKBACK, Words

Process = subprocess.Popen[bytes]


def cgroup_mount() -> Path:
    for line in Path("/proc/mounts").read_text().splitlines():
        if line.split()[2] == "cgroup2":
            return Path(line.split()[1])
    sys.exit("this needs cgroup v2")


@contextlib.contextmanager
def own_cgroup() -> Iterator[Path]:
    if os.geteuid() != 0:
        sys.exit("this needs root")
    root = Path(tempfile.mkdtemp(prefix="lookback-bench-", dir=cgroup_mount()))
    try:
        yield root
    finally:
        (root / "cgroup.kill").write_text("1")
        while "populated 1" in (root / "cgroup.events").read_text():
            time.sleep(0.01)
        for directory, _, _ in os.walk(root, topdown=False):
            os.rmdir(directory)


def container(cgroup: Path) -> list[str]:
    """Put before a command, this runs it as the container that is named like the cgroup."""
    cgroup.mkdir(exist_ok=True)
    return ["sh", "-c", 'echo $$ >"$0"/cgroup.procs && exec unshare --cgroup "$@"', str(cgroup)]


def cgroup_cpu_seconds(cgroup: Path) -> float:
    return int((cgroup / "cpu.stat").read_text().split()[1]) / 1e6


def ask(*arguments: str | Path) -> Any:
    """What a lookback command prints as JSON."""
    command: Words = [LOOKBACK, *arguments, "--format", "json"]
    return json.loads(subprocess.run(command, capture_output=True).stdout or "null")


@contextlib.contextmanager
def started(command: Words, is_ready: Callable[[], object]) -> Iterator[Process]:
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while not is_ready():
                if process.poll() is not None:
                    sys.exit(f"this did not start: {shlex.join(map(str, command))}")
                time.sleep(0.02)
            yield process
        finally:
            process.terminate()


def recorder(directory: Path, *flags: str | Path,
             program: Path = LOOKBACK) -> contextlib.AbstractContextManager[Process]:
    return started([program, "record", "--dir", directory, *flags],
                   lambda: ask("status", "--dir", directory))


def perf_recorder(pids: list[int], data: Path) -> contextlib.AbstractContextManager[Process]:
    """perf at lookback's default rate, with the stack copies that need no frame pointers."""
    return started(["perf", "record", "-q", "-N", "-B", "-e", "cpu-clock", "-F", "99",
                    "--call-graph", "dwarf", "-p", ",".join(map(str, pids)), "-o", data],
                   lambda: data.exists() and data.stat().st_size)


def cpu_samples(path: Path) -> int:
    """Of a snapshot, or of perf's file."""
    return int(next(s["events"] for s in ask("info", path)["streams"] if s["stream"] == "cpu"))
