#!/usr/bin/python3
"""lookback beside Debian's perf and conda-forge's samply, on the same work in one run.

The work is Debian's redis, PostgreSQL, Python and Perl under load. Ratios are of CPU time. The
exit status is 1 if the tools' answers differ or a target is missed.
"""
import argparse
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import perf_data
import reading
import recorder
from harness import build, verdict

MB = 10**6


def folding(case: perf_data.Case, options: argparse.Namespace, scratch: Path) -> bool:
    data = perf_data.recording(case, options.recordings or scratch)
    return perf_data.compare(case, data, scratch, options.runs)


def growth(options: argparse.Namespace, scratch: Path) -> bool:
    data = perf_data.recording(perf_data.FRAME_POINTERS, options.recordings or scratch)
    return perf_data.check_growth(data, scratch, options.runs)


def recorder_costs(options: argparse.Namespace, scratch: Path) -> bool:
    return recorder.report(recorder.measure(options.seconds))


def report(options: argparse.Namespace, scratch: Path) -> bool:
    cost = reading.report_cost(scratch)
    print(f"report on 10 million samples: {cost.cpu:.2f} s of CPU, {cost.peak_bytes / MB:.0f} MB")
    return verdict("  within 1 s and 300 MB", cost.cpu <= 1 and cost.peak_bytes <= 300 * MB)


ROWS: dict[str, Callable[[argparse.Namespace, Path], bool]] = {
    "report": report,
    "fp": partial(folding, perf_data.FRAME_POINTERS),
    "dwarf": partial(folding, perf_data.DWARF),
    "short": partial(folding, perf_data.SHORT),
    "short-dwarf": partial(folding, perf_data.SHORT_DWARF),
    "growth": growth,
    "recorder": recorder_costs,
}


def row_names(text: str) -> list[str]:
    names = text.lower().replace(",", " ").split()
    if not names or not set(names) <= ROWS.keys():
        raise argparse.ArgumentTypeError(f"the rows are {', '.join(ROWS)}")
    return names


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", type=row_names, action="extend", metavar="ROW,...",
                        help=f"some of {', '.join(ROWS)}")
    parser.add_argument("--runs", type=int, default=7, help="of each tool, in turn (7)")
    parser.add_argument("--seconds", type=float, default=60, help="of recording (60)")
    parser.add_argument("--recordings", type=Path, metavar="DIR",
                        help="keep the perf.data files there, and use them again")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if options.recordings:
        options.recordings.mkdir(parents=True, exist_ok=True)
    build("bench/big_snapshot")
    with tempfile.TemporaryDirectory() as scratch:
        met = [row(options, Path(scratch)) for name, row in ROWS.items()
               if name in (options.only or ROWS)]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
