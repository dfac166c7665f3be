#!/usr/bin/python3
"""What the recorder costs at its defaults with two CPUs busy, beside perf on the same work."""
import argparse
import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import LOOKBACK, Words, build, cost_of, cpu_seconds, status_bytes, verdict
from recording import ask, cgroup_cpu_seconds, container, own_cgroup, recorder
from workloads import prepared

WARM_UP = 5
MB = 1e6


@contextlib.contextmanager
def two_busy_cpus(cgroup: Path) -> Iterator[list[int]]:
    with contextlib.ExitStack() as stack:
        pids = []
        for name in ["python", "perl"]:
            command = stack.enter_context(prepared(name)).command(seconds=1e6)
            process = stack.enter_context(subprocess.Popen([*container(cgroup / name), *command]))
            stack.callback(process.kill)
            pids.append(process.pid)
        yield pids


def watch(pid: int, cgroup: Path, seconds: float) -> tuple[float, int]:
    """A process's CPU as a share of the load's, and its largest heap."""
    time.sleep(WARM_UP)
    own, load, heap = cpu_seconds(pid), cgroup_cpu_seconds(cgroup), 0
    for _ in range(round(seconds)):
        time.sleep(1)
        heap = max(heap, status_bytes(pid, "RssAnon"))
    return (cpu_seconds(pid) - own) / (cgroup_cpu_seconds(cgroup) - load), heap


def cpu_samples(path: Path) -> int:
    return int(next(s["events"] for s in ask("info", path)["streams"] if s["stream"] == "cpu"))


def snap(directory: Path) -> tuple[float, Path]:
    """The median wall time of five."""
    path = directory.parent / "snap.lbk"
    command: Words = [LOOKBACK, "snap", "--dir", directory, "-o", path]
    return statistics.median(cost_of(command).wall for _ in range(5)), path


def measure_perf(pids: list[int], cgroup: Path, scratch: Path, seconds: float) -> None:
    data = scratch / "perf.data"
    with subprocess.Popen(["perf", "record", "-q", "-N", "-B", "-e", "cpu-clock", "-F", "99",
                           "--call-graph", "dwarf", "-p", ",".join(map(str, pids)), "-o",
                           str(data)]) as perf:
        before = cgroup_cpu_seconds(cgroup)
        share, heap = watch(perf.pid, cgroup, seconds)
        perf.terminate()
    load = cgroup_cpu_seconds(cgroup) - before
    naming = cost_of(["perf", "script", "--no-inline", "-i", data, "-F", "ip,sym"]).cpu / load
    print(f"perf record       {share:.3%} of the load's CPU, and {naming:.3%} more to unwind and "
          f"name; heap {heap / MB:.1f} MB; {data.stat().st_size / cpu_samples(data):,.0f} bytes "
          "a sample")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300,
                        help="how long to record at the defaults (300 fills the history)")
    seconds = parser.parse_args().seconds
    build()
    with own_cgroup() as cgroup, two_busy_cpus(cgroup) as pids, \
            tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        with recorder(cgroup, scratch / "a") as process:
            share, heap = watch(process.pid, cgroup, seconds)
            wall, path = snap(scratch / "a")
        print(f"lookback record   {share:.3%} of the load's CPU; heap {heap / MB:.1f} MB")
        print(f"lookback snap     {wall * 1e3:.0f} ms for {cpu_samples(path):,} samples, "
              f"{path.stat().st_size / 1e3:.0f} kB with every stream")
        with recorder(cgroup, scratch / "b", "--frequency", "5000", "--waits", "off", "--faults",
                      "off"):
            while ask("status", "--dir", scratch / "b")["streams"]["cpu"]["events"] < 100_000:
                time.sleep(0.2)
            path = snap(scratch / "b")[1]
        size = path.stat().st_size / cpu_samples(path)
        print(f"snapshot          {size:.1f} bytes a sample, from {cpu_samples(path):,}")
        measure_perf(pids, cgroup, scratch, min(seconds, 20))
    return not all([verdict("CPU at most 0.2% of the load's", share <= 0.002),
                    verdict("heap at most 48 MB", heap <= 48 * MB),
                    verdict("snap under 200 ms", wall < 0.2),
                    verdict("at most 24 bytes a sample", size <= 24)])


if __name__ == "__main__":
    sys.exit(main())
