#!/usr/bin/python3
"""What export --format parquet costs on the simulated day of 64 CPUs and 200 containers.

The argument is a directory that bench/simulated_day has filled. Without one, it makes the day.
It takes three minutes, and 2 GB in the temporary directory.
The peer is what there was to do without it: `events` as JSON, which DuckDB turns into Parquet.
"""
import csv
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BUILD, LOOKBACK, Cost, build, conda_programs, cost_of, cost_of_small, verdict

MB = 10**6


def ask(query: str) -> list[int]:
    answer = subprocess.check_output([DUCKDB, "-csv", "-noheader", "-c", query], text=True)
    return [int(value) for value in next(csv.reader(answer.splitlines()))]


def size_of(directory: Path) -> int:
    return sum(path.stat().st_size for path in directory.rglob("*.parquet"))


def show(what: str, cost: Cost, out: Path) -> tuple[float, float]:
    """Gives the samples a second, and the bytes of each."""
    samples, = ask(f"SELECT count(*) FROM '{out}/cpu/*/*.parquet'")
    rate, size = samples / cost.wall, size_of(out / "cpu") / samples
    print(f"  {what:32} {cost.wall:6.2f} s {cost.cpu:6.2f} s of CPU {cost.peak_bytes / MB:5.0f} MB;"
          f" {samples:10,} samples, {rate / 1e6:4.2f} million a second, {size:4.1f} bytes each;"
          f" {size_of(out) / MB:5.0f} MB in all", flush=True)
    return rate, size


def export(out: Path, *arguments: str | Path) -> Cost:
    return cost_of_small([LOOKBACK, "export", *arguments, "--format", "parquet", "-o", out])


def best(out: Path, *arguments: str | Path) -> tuple[Cost, Path]:
    costs = []
    for _ in range(3):
        shutil.rmtree(out, ignore_errors=True)
        costs.append(export(out, *arguments))
    return min(costs, key=lambda cost: cost.wall), out


def by_way_of_json(stretch: Path, out: Path) -> Cost:
    """Only of 30 s, since DuckDB takes gigabytes for all of the stretch."""
    (out / "cpu/all").mkdir(parents=True)
    return cost_of_small([
        "sh", "-c", '"$0" events "$1" --stream cpu --until +30s | "$2" -c "$3"',
        LOOKBACK, stretch, DUCKDB,
        "COPY (FROM read_json('/dev/stdin', format = 'newline_delimited')) "
        f"TO '{out}/cpu/all/0.parquet' (COMPRESSION zstd)"])


def main(archive: Path, scratch: Path) -> bool:
    stretch = min(archive.glob("*_whole1.lbk"))
    with tempfile.NamedTemporaryFile() as big:
        cost_of([BUILD / "bench/big_snapshot", "4000000", "50000", "200"], Path(big.name))
        shallow = show("a snapshot, 14 frames deep", *best(scratch / "big", big.name))
    deep = show("a stretch's samples, 38 deep", *best(scratch / "cpu", stretch, "--stream", "cpu"))
    show("30 s of them, by JSON and DuckDB", by_way_of_json(stretch, scratch / "peer"),
         scratch / "peer")
    show("a stretch, as the recorder does", export(scratch / "stretch", stretch),
         scratch / "stretch")
    for directory in scratch.iterdir():
        shutil.rmtree(directory)
    day = export(scratch / "day", archive)
    show("all of the day", day, scratch / "day")
    print(f"  {'the same again':32} {export(scratch / 'day', archive).wall:6.2f} s")
    report = subprocess.check_output([LOOKBACK, "report", archive, "--by", "host", "-f", "csv"],
                                     text=True)
    row = next(csv.DictReader(report.splitlines()))
    sums = ask(f"SELECT count(*), sum(weight) FROM '{scratch}/day/cpu/*/*.parquet'")
    return all([verdict("2 million samples a second", shallow[0] >= 2e6),
                verdict("with deep stacks too", deep[0] >= 2e6),
                verdict("under 25 bytes a sample", max(shallow[1], deep[1]) < 25),
                verdict("the day in 100 MB", day.peak_bytes <= 100 * MB),
                verdict("the sums are report's",
                        sums == [int(row["self_samples"]), int(row["self_weight"])])])


if __name__ == "__main__":
    build("bench/simulated_day", "bench/big_snapshot")
    DUCKDB = conda_programs("duckdb-cli") / "duckdb"
    with tempfile.TemporaryDirectory() as made, tempfile.TemporaryDirectory() as tables:
        if len(sys.argv) < 2:
            cost_of([BUILD / "bench/simulated_day", made])
        sys.exit(not main(Path(sys.argv[1] if len(sys.argv) > 1 else made) / "archive",
                          Path(tables)))
