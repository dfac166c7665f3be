#!/usr/bin/python3
"""What the recorder costs at its defaults, beside perf on the same work.

redis, PostgreSQL, their clients, Python and Perl run at once on two CPUs, each in a container.
"""
import argparse
import contextlib
import dataclasses
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import LOOKBACK, Words, build, cost_of, cpu_seconds, status_bytes, verdict
from recording import (
    ask,
    cgroup_cpu_seconds,
    container,
    cpu_samples,
    own_cgroup,
    perf_recorder,
    recorder,
)
from workloads import WORKLOADS, Server, prepared

WARM_UP = 5
SAMPLES_FOR_SIZE = 100_000
LONGEST_PERF_RUN = 20
MB, MIB = 1e6, 2**20


@dataclasses.dataclass
class Running:
    cpu_share: float  # of the load's
    heap_bytes: int
    ring_bytes: int
    busy_cpus: float


@dataclasses.dataclass
class RecorderCosts:
    lookback: Running
    bytes_per_fast_sample: float
    snap_seconds: float
    snap_samples: int
    snap_bytes: int
    perf: Running
    perf_naming_share: float
    perf_bytes_per_sample: float


@contextlib.contextmanager
def two_busy_cpus(cgroup: Path) -> Iterator[None]:
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))

    def within(name: str) -> Words:
        return [*container(cgroup / name), "taskset", "--cpu-list", cpus]

    with contextlib.ExitStack() as stack:
        workloads = [stack.enter_context(prepared(name)) for name in WORKLOADS]
        for workload in workloads:
            if isinstance(workload, Server):
                stack.enter_context(workload.running(within(workload.name)))
                command = [*within(f"{workload.name}-client"), *workload.endless_client()]
            else:
                command = [*within(workload.name), *workload.command(seconds=1e6)]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
            stack.callback(process.kill)
        yield


def ring_bytes(pid: int) -> int:
    """Of the kernel's rings that a process has mapped. The kernel keeps them all in memory."""
    rings = re.findall(r"^(\w+)-(\w+) .*anon_inode:\[perf_event\]$",
                       Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE)
    return sum(int(end, 16) - int(start, 16) for start, end in rings)


def watch(pid: int, cgroup: Path, seconds: float) -> Running:
    time.sleep(WARM_UP)
    start, own, load, heap = time.monotonic(), cpu_seconds(pid), cgroup_cpu_seconds(cgroup), 0
    for _ in range(max(round(seconds), 1)):
        time.sleep(1)
        heap = max(heap, status_bytes(pid, "RssAnon"))
    load = cgroup_cpu_seconds(cgroup) - load
    return Running((cpu_seconds(pid) - own) / load, heap, ring_bytes(pid),
                   load / (time.monotonic() - start))


def snap(directory: Path) -> tuple[float, Path]:
    """The median wall time of five."""
    path = directory.with_suffix(".lbk")
    command: Words = [LOOKBACK, "snap", "--dir", directory, "-o", path]
    return statistics.median(cost_of(command).wall for _ in range(5)), path


def bytes_per_fast_sample(cgroup: Path, directory: Path) -> float:
    """At 5 kHz, where many more samples share each stack and name."""
    with recorder(directory, "--cgroup", cgroup, "-F", "5000", "--waits", "off", "--faults", "off"):
        while ask("status", "--dir", directory)["streams"]["cpu"]["events"] < SAMPLES_FOR_SIZE:
            time.sleep(0.2)
        path = snap(directory)[1]
    return path.stat().st_size / cpu_samples(path)


def measure_perf(cgroup: Path, data: Path, seconds: float) -> tuple[Running, float, float]:
    pids = [int(pid) for procs in cgroup.glob("*/cgroup.procs")
            for pid in procs.read_text().split()]
    with perf_recorder(pids, data) as perf:
        before = cgroup_cpu_seconds(cgroup)
        running = watch(perf.pid, cgroup, seconds)
        load = cgroup_cpu_seconds(cgroup) - before
    naming = cost_of(["perf", "script", "--no-inline", "-i", data, "-F", "ip,sym"]).cpu / load
    return running, naming, data.stat().st_size / cpu_samples(data)


def measure(seconds: float) -> RecorderCosts:
    """Takes that long, and about a minute more. The program must have been built."""
    with own_cgroup() as cgroup, two_busy_cpus(cgroup), tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        with recorder(scratch / "defaults", "--cgroup", cgroup) as process:
            running = watch(process.pid, cgroup, seconds)
            wall, path = snap(scratch / "defaults")
        return RecorderCosts(
            running, bytes_per_fast_sample(cgroup, scratch / "fast"), wall, cpu_samples(path),
            path.stat().st_size,
            *measure_perf(cgroup, scratch / "perf.data", min(seconds, LONGEST_PERF_RUN)))


def rings(running: Running) -> str:
    cpus = os.sysconf("SC_NPROCESSORS_ONLN")
    return f"rings {running.ring_bytes / cpus / MIB:.1f} MiB for each of {cpus} CPUs"


def report(costs: RecorderCosts) -> bool:
    """Prints them, and says whether they are within what lookback must reach."""
    ours, perf = costs.lookback, costs.perf
    bytes_per_sample = costs.snap_bytes / costs.snap_samples
    print(f"lookback record   {ours.cpu_share:.3%} of the load's {ours.busy_cpus:.2f} CPUs; heap "
          f"{ours.heap_bytes / MB:.1f} MB; {rings(ours)}")
    print(f"  bytes a sample  {bytes_per_sample:.1f} at the defaults, with every stream; "
          f"{costs.bytes_per_fast_sample:.1f} at 5 kHz, with CPU samples alone")
    print(f"perf record       {perf.cpu_share:.3%} of {perf.busy_cpus:.2f}, and "
          f"{costs.perf_naming_share:.3%} more to unwind and name; heap {perf.heap_bytes / MB:.1f} "
          f"MB; {rings(perf)}; {costs.perf_bytes_per_sample:,.0f} bytes a sample")
    print(f"perf's CPU is {perf.cpu_share / ours.cpu_share:.1f} times lookback's, and "
          f"{(perf.cpu_share + costs.perf_naming_share) / ours.cpu_share:.1f} times with naming")
    print(f"lookback snap     {costs.snap_seconds * 1e3:.0f} ms for {costs.snap_samples:,} "
          f"samples, {costs.snap_bytes / 1e3:.0f} kB with every stream")
    return all([verdict("CPU at most 0.2% of the load's", ours.cpu_share <= 0.002),
                verdict("heap at most 48 MB", ours.heap_bytes <= 48 * MB),
                verdict("snap under 200 ms", costs.snap_seconds < 0.2),
                verdict("at most 24 bytes a sample at the defaults", bytes_per_sample <= 24)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300,
                        help="how long to record at the defaults (300 fills the history)")
    seconds = parser.parse_args().seconds
    build()
    return not report(measure(seconds))


if __name__ == "__main__":
    sys.exit(main())
