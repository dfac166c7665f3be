#!/usr/bin/python3
"""How long the page of a million simulated samples takes to write, to open and to redraw."""
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BUILD, LOOKBACK, ROOT, build, cost_of, verdict

# Samples, distinct stacks and containers. The targets are judged on the first.
SHAPES = [(1_000_000, 100_000, 20), (1_000_000, 1_000_000, 20), (1_000_000, 100_000, 200)]


def measure(directory: Path, samples: int, stacks: int, containers: int) -> dict[str, list[float]]:
    snapshot, page = directory / "big.lbk", directory / "big.html"
    cost_of([BUILD / "bench/big_snapshot", *map(str, (samples, stacks, containers))], snapshot)
    cost = cost_of([LOOKBACK, "view", snapshot, "-o", page])
    times: dict[str, list[float]] = json.loads(
        subprocess.check_output(["node", ROOT / "viewer/bench/measure.js", page]))
    print(f"{samples:,} samples, {stacks:,} stacks, {containers} containers")
    print(f"  {'write':18} {cost.cpu:.2f} s of CPU, {page.stat().st_size / 1e6:.1f} MB")
    for name, runs in times.items():
        label = name if name == "open" else f"redraw, {name}"
        print(f"  {label:18} median {statistics.median(runs):5.0f} ms, worst {max(runs):5.0f} ms")
    return times


def main() -> None:
    build("bench/big_snapshot")
    subprocess.run([ROOT / "scripts/setup-viewer"], check=True)
    with tempfile.TemporaryDirectory() as directory:
        times, *_ = [measure(Path(directory), *shape) for shape in SHAPES]
    openings = times.pop("open")
    redraws = [run for runs in times.values() for run in runs]
    met = [verdict("a million samples open within 2 s", max(openings) < 2000),
           verdict("every redraw within 100 ms", max(redraws) < 100)]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
