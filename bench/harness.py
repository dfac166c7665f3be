"""What the benchmarks share: finding the program, and counting what a process costs."""
import contextlib
import dataclasses
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / os.environ.get("BUILD", "build")
LOOKBACK = BUILD / "lookback"

Words = Sequence[str | Path]


def conda_programs(*packages: str) -> Path:
    """The directory of the programs of conda-forge packages, which are installed if missing."""
    return Path(subprocess.run([ROOT / "scripts/setup-conda", *packages], check=True, text=True,
                               stdout=subprocess.PIPE).stdout.strip())


def build(*targets: str) -> None:
    """Builds the program, and any drivers such as "bench/mark_cost"."""
    subprocess.run([ROOT / "scripts/setup", "test", "bench"], check=True)
    subprocess.run([ROOT / "scripts/build"], check=True, capture_output=True)
    if targets:
        subprocess.run(["ninja", "-C", BUILD, *targets], stdout=sys.stderr, check=True)


@dataclasses.dataclass
class Cost:
    cpu: float  # seconds, with the children that it waited for
    wall: float
    peak_bytes: int


def cost_of(command: Words, output: Path | None = None) -> Cost:
    """Runs a command to its end, with its standard output in a file or thrown away."""
    with open(output or os.devnull, "wb") as out, tempfile.TemporaryFile() as errors:
        start = time.monotonic()
        process = subprocess.Popen(command, stdout=out, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.monotonic() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            sys.exit(f"{command[0]} failed: {errors.read().decode(errors='replace')}")
    return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss * 1024)


def cost_of_small(command: Words, output: Path | None = None) -> Cost:
    """The same where memory may be below Python's own, which a child's peak starts from."""
    with tempfile.NamedTemporaryFile() as peak:
        cost = cost_of(["time", "--format", "%M", "--output", peak.name, *command], output)
        return dataclasses.replace(cost, peak_bytes=int(peak.read()) * 1024)


def with_parsers(pid: int) -> list[int]:
    """A recorder's parser processes are part of its cost."""
    pids = [pid]
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):  # a thread or a child has ended
            pids += [int(child) for child in children.read_text().split()
                     if Path(f"/proc/{child}/cmdline").read_text() == "lookback-parser\0"]
    return pids


def cpu_seconds(pid: int) -> float:
    """What a live process has used so far, with its ended threads and its live parsers."""
    # The clock is as clock_getcpuclockid() makes it.
    return sum(time.clock_gettime((~each << 3) | 2) for each in with_parsers(pid))


def status_bytes(pid: int, key: str) -> int:
    """A size from /proc/PID/status, such as RssAnon, with that of its parsers."""
    return sum(int(line.split()[1]) * 1024 for each in with_parsers(pid)
               for line in Path(f"/proc/{each}/status").read_text().splitlines()
               if line.startswith(key + ":"))


def verdict(claim: str, met: bool) -> bool:
    print(f"{claim}: {'met' if met else 'MISSED'}")
    return met
