"""From perf.data to folded stacks: lookback beside perf script and samply import.

peers.py runs it. As a program, this file is the load that perf records.
"""
import contextlib
import dataclasses
import os
import re
import statistics
import struct
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import workloads
from agreement import answers_agree, folded_stacks, output_of
from harness import LOOKBACK, Cost, Words, conda_programs, cost_of, verdict

MB = 10**6
GROWTH = 10
SAMPLE, FIRST_OWN_RECORD = 9, 64


@dataclasses.dataclass
class Case:
    name: str
    stacks: str  # as perf record takes it
    samples: int  # at least
    cpu_seconds: float
    cached: bool = True  # perf's build-id cache has its binaries and the kernel's names
    programs: tuple[str, ...] = tuple(workloads.WORKLOADS)
    targets: tuple[int, int] = (10, 3)  # times as fast as perf script, and as samply
    aims: tuple[int, int] | None = (30, 6)


FRAME_POINTERS = Case("fp", "fp", 250_000, 14)
DWARF = Case("dwarf", "dwarf", 25_000, 8)
# Ten seconds, at about perf's default rate and at 1 kHz. What any file needs once, such as
# symbols, weighs more.
SHORT = Case("short", "fp", 36_000, 10, cached=False, programs=("redis", "python", "perl"),
             targets=(15, 4), aims=None)
SHORT_DWARF = dataclasses.replace(SHORT, name="short-dwarf", stacks="dwarf", samples=9_000)


def used_seconds() -> float:
    return sum(os.times()[:4])


def run_loads(seconds: float, directories: dict[str, str]) -> None:
    """Gives each workload an equal share of CPU time, however busy the machine is."""
    for index, (name, directory) in enumerate(directories.items()):
        workload = workloads.WORKLOADS[name](Path(directory))
        while (left := seconds * (index + 1) / len(directories) - used_seconds()) > 0.2:
            with workload.running():
                workload.load(left / 2)


def sample_count(data: Path) -> int:
    totals = output_of(["perf", "report", "--stats", "-i", data])
    counted = re.search(r"SAMPLE events: +(\d+)", totals)
    return int(counted[1]) if counted else 0


def recording(case: Case, directory: Path) -> Path:
    """Records the case's programs, unless the directory has that already."""
    data = directory / f"{case.name}.data"
    frequency = round(1.1 * case.samples / case.cpu_seconds)
    for seconds in case.cpu_seconds, 1.5 * case.cpu_seconds, 0:
        if data.exists() and sample_count(data) >= case.samples:
            break
        if not seconds:
            sys.exit(f"perf took under {case.samples:,} samples at {frequency} Hz; "
                     "see kernel.perf_event_max_sample_rate")
        with contextlib.ExitStack() as stack:
            directories = [f"{name}={stack.enter_context(workloads.prepared(name)).directory}"
                           for name in case.programs]
            data.unlink(missing_ok=True)
            cost_of(["perf", "record", "-e", "cpu-clock", "-F", str(frequency), "-m", "4M",
                     *([] if case.cached else ["-N"]), "--call-graph", case.stacks, "-o", data,
                     "--", sys.executable, __file__, str(seconds), *directories])
    return data


def measured(command: Words, output: Path | None) -> Cost:
    # A child of this process would start with our peak of memory as its own.
    with tempfile.NamedTemporaryFile("r") as peak:
        cost = cost_of(["/usr/bin/time", "--format", "%M", "--output", peak.name, *command], output)
        return dataclasses.replace(cost, peak_bytes=int(peak.read()) * 1024)


def median_costs(commands: dict[str, tuple[Words, Path | None]], runs: int) -> dict[str, Cost]:
    """Runs them in turn, so that a slow spell of the machine slows them all."""
    rounds = [[measured(*command) for command in commands.values()] for _ in range(runs)]
    medians = {}
    for name, costs in zip(commands, zip(*rounds)):
        cpu = sorted(cost.cpu for cost in costs)
        medians[name] = cost = Cost(statistics.median(cpu),
                                    statistics.median(cost.wall for cost in costs),
                                    max(cost.peak_bytes for cost in costs))
        print(f"  {name:24}{cost.cpu:7.3f} s of CPU ({cpu[0]:.3f} to {cpu[-1]:.3f})"
              f"{cost.cpu / next(iter(medians.values())).cpu:7.2f}x{cost.peak_bytes / MB:6.0f} MB")
    return medians


def to_folded(data: Path) -> Words:
    return [LOOKBACK, "report", data, "--format", "folded"]


def compare(case: Case, data: Path, scratch: Path, runs: int) -> bool:
    folded, profile = scratch / "folded", scratch / "profile.json"
    samply = conda_programs("samply") / "samply"
    # -N only adds nothing to the cache. What other recordings left there must not help either.
    home = [] if case.cached else ["env", "--unset=PERF_BUILDID_DIR", f"HOME={scratch}"]
    print(f"{data.name}: {data.stat().st_size / MB:.0f} MB")
    ours, by_perf, by_samply, reading = median_costs({
        "lookback report": ([*home, *to_folded(data)], folded),
        "perf script --no-inline": ([*home, "perf", "script", "--no-inline", "-i", data],
                                    scratch / "script"),
        "samply import": ([*home, samply, "import", data, "--save-only", "-o", profile], None),
        "cat": (["cat", data], None),
    }, runs).values()
    print(f"  lookback takes {ours.cpu / reading.cpu:.1f} times as long as reading the file")
    agreed = verdict("  the answers agree", answers_agree(data, folded, profile))
    peers = {"perf script": by_perf, "samply import": by_samply}

    def verdicts(kind: str, ratios: tuple[int, int]) -> list[bool]:
        return [verdict(f"  {kind}, {ratio}x {name}", cost.cpu >= ratio * ours.cpu)
                for ratio, (name, cost) in zip(ratios, peers.items())]

    met = verdicts("target", case.targets)
    if case.aims:
        verdicts("further aim", case.aims)
    return agreed and all(met)


def places_of_times(records: bytes) -> Iterator[int]:
    """For a recording whose records carry a thread and a time, and no ids."""
    start = 0
    while start < len(records):
        kind, _, size = struct.unpack_from("<IHH", records, start)
        if kind < FIRST_OWN_RECORD:
            yield start + 24 if kind == SAMPLE else start + size - 8
        start += size


def repeat(data: Path, longer: Path, times: int) -> None:
    """Writes a recording in which all that happened in `data` happens that many times."""
    whole = data.read_bytes()
    start, size = struct.unpack_from("<QQ", whole, 40)
    feature_table = whole[start + size:][:16 * int.from_bytes(whole[72:104], "little").bit_count()]
    records = bytearray(whole[start:start + size])
    stamps = {place: time for place in places_of_times(whole[start:start + size])
              if (time := struct.unpack_from("<Q", records, place)[0])}
    length = max(stamps.values()) - min(stamps.values()) + 1
    with longer.open("wb") as file:
        file.write(whole[:40] + struct.pack("<QQ", len(whole), size * times) + whole[56:])
        for turn in range(times):
            for place, time in stamps.items():
                struct.pack_into("<Q", records, place, time + turn * length)
            file.write(records)
        file.write(feature_table)


def check_growth(data: Path, scratch: Path, runs: int) -> bool:
    longer, once, often = scratch / "longer.data", scratch / "once", scratch / "often"
    repeat(data, longer, GROWTH)
    print(f"{data.name}, repeated {GROWTH} times: {longer.stat().st_size / MB:.0f} MB")
    small, large = median_costs({"once": (to_folded(data), once),
                                 "repeated": (to_folded(longer), often)}, runs).values()
    longer.unlink()
    return all([
        verdict("  every sample is counted",
                folded_stacks(often).total() == GROWTH * folded_stacks(once).total()),
        verdict("  time grows no faster than the job", large.cpu <= GROWTH * small.cpu),
        verdict("  memory grows no faster than the job",
                large.peak_bytes <= GROWTH * small.peak_bytes)])


if __name__ == "__main__":
    run_loads(float(sys.argv[1]), dict(word.split("=", 1) for word in sys.argv[2:]))
