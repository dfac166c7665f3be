#!/usr/bin/python3
"""A simulated day of 64 busy CPUs and 200 containers in the archive: its size, the error of its
sums, what thinning costs, and whether two incidents of 2 s are explained 20 hours later.

bench/day/host.h describes the host. A day is 547 million samples, so by default it takes a
shortcut. It simulates and seals every event of the whole files, of one calm half hour and of the
half hour with the incidents, and thins the last two. The other thinned files are copies of the
calm one with later times and counters. That takes about five minutes of CPU; --every-event takes an
hour. Either way the archive's own rules say how large each thinned file may be.
"""
import argparse
import collections
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import BUILD, LOOKBACK, build, verdict

GIB = 2**30
SAMPLES_A_CPU_SECOND = 99
INCIDENTS = {"burst": ("shop-7", "rebuild_index"), "stall": ("shop-12", "reserve_stock")}


def read(*arguments: str | Path) -> Any:
    return json.loads(subprocess.run([LOOKBACK, *arguments, "--format", "json"], check=True,
                                     capture_output=True).stdout)


def cpu_time(files: list[Path]) -> dict[tuple[str, str], int]:
    return {(row["container"], row["function"]): row["self_weight"]
            for row in read("report", *files, "--by", "container,function", "--limit", "0")}


def print_errors(what: str, truth: dict[Any, int], found: dict[Any, int]) -> None:
    errors = sorted(abs(found.get(key, 0) / weight - 1) for key, weight in truth.items())
    bias = sum(found.get(key, 0) for key in truth) / sum(truth.values()) - 1
    print(f"{what} ({len(errors)}): median error {statistics.median(errors):.1%}, "
          f"worst {errors[-1]:.1%}; their total is off by {bias:+.2%}")


def by_container(sums: dict[tuple[str, str], int]) -> dict[str, int]:
    totals: dict[str, int] = collections.defaultdict(int)
    for (container, _), weight in sums.items():
        totals[container] += weight
    return totals


def compare_sums(directory: Path) -> None:
    sealed = sorted((directory / "truth").iterdir())
    first = sealed[0].name.partition("-")[0]
    truth = cpu_time(sealed)
    found = cpu_time(list((directory / "archive").glob(f"{first}-*")))
    containers = by_container(truth)
    print_errors("CPU time of containers in half an hour", containers, by_container(found))
    print_errors("Of functions with 2% of their container's",
                 {key: weight for key, weight in truth.items()
                  if weight >= containers[key[0]] / 50}, found)


def is_explained(directory: Path, name: str, moment: float) -> bool:
    start = time.monotonic()
    findings = read("explain", directory / "archive", "--at", f"@{moment + 1}")["findings"]
    print(f"explain took {time.monotonic() - start:.1f} s:",
          findings[0]["summary"] if findings else "nothing stands out")
    return verdict(f"The {name} is explained", bool(findings) and
                   (findings[0]["container"], findings[0]["function"]) == INCIDENTS[name])


def judge(directory: Path) -> bool:
    figures = json.loads((directory / "figures.json").read_text())
    files = list((directory / "archive").iterdir())
    size = sum(file.stat().st_size for file in files)
    whole = sum(file.stat().st_size for file in files if "thinned" not in file.name)
    cost = figures["thinning_seconds"] / figures["thinned_samples"]
    print(f"{len(files)} files, {size / 2**20:.0f} MiB, of which {whole / 2**20:.0f} MiB are whole")
    print(f"The busiest container keeps 1 in {figures['one_in']:,} of its ordinary CPU samples")
    print(f"Thinning took {cost * 1e6:.2f} µs for each CPU sample, which is "
          f"{cost * SAMPLES_A_CPU_SECOND:.3%} of the load's CPU")
    compare_sums(directory)
    return all([verdict("The day fits in 1 GiB", size <= GIB),
                *(is_explained(directory, name, figures[name]) for name in INCIDENTS)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", nargs="?", type=Path,
                        help="where the day is kept; one that is there already is only judged")
    parser.add_argument("--every-event", action="store_true", help="take no shortcut")
    options = parser.parse_args()
    build("bench/simulated_day")
    with tempfile.TemporaryDirectory() as scratch:
        directory = options.directory or Path(scratch)
        if not (directory / "figures.json").exists():
            repeats = f"repeats={int(not options.every_event)}"
            figures = subprocess.run([BUILD / "bench/simulated_day", directory, repeats],
                                     check=True, stdout=subprocess.PIPE).stdout
            (directory / "figures.json").write_bytes(figures)
        return 0 if judge(directory) else 1


if __name__ == "__main__":
    sys.exit(main())
