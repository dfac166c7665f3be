#!/usr/bin/python3
"""How long a page takes to write, to open and to redraw: of a million samples, and of a day.

The argument is a directory that bench/simulated_day has filled. Without one, it makes the day.
"""
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BUILD, LOOKBACK, ROOT, build, cost_of, verdict

MB = 10**6
# Samples, distinct stacks and containers. The targets are judged on the first.
SHAPES = [(1_000_000, 100_000, 20), (1_000_000, 1_000_000, 20), (1_000_000, 100_000, 200)]

Times = dict[str, list[float]]


def measure(title: str, recording: Path, page: Path) -> Times:
    cost = cost_of([LOOKBACK, "view", recording, "-o", page])
    times: Times = json.loads(
        subprocess.check_output(["node", ROOT / "viewer/bench/measure.js", page]))
    print(title)
    print(f"  {'write':18} {cost.wall:.2f} s, {cost.cpu:.2f} s of CPU, "
          f"{cost.peak_bytes / MB:.0f} MB of memory, a page of {page.stat().st_size / MB:.1f} MB")
    for name, runs in times.items():
        label = name if name == "open" else f"redraw, {name}"
        print(f"  {label:18} median {statistics.median(runs):5.0f} ms, worst {max(runs):5.0f} ms",
              flush=True)
    return times


def measure_shape(directory: Path, samples: int, stacks: int, containers: int) -> Times:
    snapshot = directory / "big.lbk"
    cost_of([BUILD / "bench/big_snapshot", *map(str, (samples, stacks, containers))], snapshot)
    return measure(f"{samples:,} samples, {stacks:,} stacks, {containers} containers", snapshot,
                   directory / "big.html")


def is_quick(what: str, times: Times) -> bool:
    redraws = [run for name, runs in times.items()
               if name not in ("open", "new tab", "hasty tab") for run in runs]
    return all([verdict(f"{what}: open within 2 s", max(times["open"]) < 2000),
                verdict(f"{what}: every redraw within 100 ms", max(redraws) < 100),
                verdict(f"{what}: a tab's first drawing too", max(times["new tab"]) < 100)])


def main(scratch: Path) -> bool:
    day, page = Path(sys.argv[1] if len(sys.argv) > 1 else scratch), scratch / "day.html"
    million, *_ = [measure_shape(scratch, *shape) for shape in SHAPES]
    if day == scratch:
        cost_of([BUILD / "bench/simulated_day", day])
    of_day = measure("a day of 64 CPUs and 200 containers", day / "archive", page)
    text = page.read_text()
    return all([is_quick("a million samples", million), is_quick("a day", of_day),
                verdict("a day: at most 25 MB", page.stat().st_size <= 25 * MB),
                verdict("a day: its burst and its stall are found",
                        all(f'"function":"{name}"' in text
                            for name in ("rebuild_index", "reserve_stock")))])


if __name__ == "__main__":
    build("bench/big_snapshot", "bench/simulated_day")
    subprocess.run([ROOT / "scripts/setup-viewer"], check=True)
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(not main(Path(temporary)))
