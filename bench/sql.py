#!/usr/bin/python3
"""The queries of examples/sql in DuckDB, Spark and Trino, on the tables of 1,000 simulated hosts.

    bench/sql.py [--hosts N] [--seconds N] [ENGINE...]

All must give the same rows, and report's sums. Those hosts' files are far smaller than real ones,
so DuckDB also reads a quarter of an hour of the simulated day's host, which has 64 busy CPUs.
It downloads 1.5 GB, and takes about ten minutes.
"""
import argparse
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BUILD, LOOKBACK, ROOT, cost_of, cost_of_small, verdict
from sql_engines import ENGINES, SQL, Answer, duckdb_command, output_of

MB = 10**6
QUERIES = {name: (SQL / f"{name}.sql").read_text() for name in
           ("costliest_functions", "slower_in_release", "odd_hosts", "who_waited", "oom_kills")}
SUMS = """SELECT 'cpu', container, sum(weight) FROM cpu GROUP BY 2
UNION ALL SELECT 'wait', container, sum(weight) FROM wait GROUP BY 2 ORDER BY 1, 2;
"""
# The recordings begin 5 s before it, so the choice of days is tried too.
DAY = "2026-03-02"
BUSY_SECONDS = 900


def export(recordings: Path, tables: Path) -> None:
    cost = cost_of([LOOKBACK, "export", recordings, "--format", "parquet", "-o", tables])
    files = list(tables.rglob("*.parquet"))
    samples = output_of(duckdb_command(tables, "SELECT count(*) FROM cpu")).stdout
    print(f"  {int(samples):,} samples; {len(files):,} files of"
          f" {sum(path.stat().st_size for path in files) / MB:.0f} MB,"
          f" exported in {cost.cpu:.0f} s of CPU", flush=True)


def sums_of_report(recordings: Path) -> list[list[str]]:
    return sorted([stream, row["container"], str(row[field])]
                  for stream, field in (("cpu", "self_weight"), ("wait", "total"))
                  for row in json.loads(output_of([
                      LOOKBACK, "report", recordings, "--since", f"{DAY}T00:00:00Z", "--stream",
                      stream, "--by", "container", "--format", "json"]).stdout))


def added_up(rows: list[list[str]]) -> dict[tuple[str, str], int]:
    """report keeps usual waits in rows of their own."""
    return {(stream, name): sum(int(row[2]) for row in rows if row[:2] == [stream, name])
            for stream, name, _ in rows}


def is_same_cell(a: str, b: str) -> bool:
    """Engines spell numbers and times differently, and may round a half either way."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d .*", a):
        return a[:19] == b[:19]
    try:
        last_digit = 10.0**-max(len(each.partition(".")[2].rstrip("0")) for each in (a, b))
        return math.isclose(float(a), float(b), abs_tol=1.01 * last_digit if last_digit < 1 else 0)
    except ValueError:
        return a == b


def has_same_rows(a: Answer, b: Answer) -> bool:
    different = [(x, y) for x, y in zip(a.rows, b.rows)
                 if len(x) != len(y) or not all(map(is_same_cell, x, y))]
    for pair in different[:3]:
        print(*pair, sep="\n")
    return len(a.rows) == len(b.rows) and not different


def finds_what_was_planted(answers: dict[str, Answer], hosts: int) -> bool:
    """Among many hosts, compact is on enough of them to count against its release."""
    slower = {row[4] for row in answers["slower_in_release"].rows if row[-1] == "slower"}
    kills = [row for row in answers["oom_kills"].rows if len(row) > 5]
    return slower >= {"price", "save_order"} and slower <= {"price", "save_order", "compact"} and (
        len(kills) == sum(number % 12 in (1, 2, 6) for number in range(hosts)))


def compare_engines(scratch: Path, hosts: int, seconds: int, engines: list[str]) -> bool:
    print(f"{hosts:,} hosts, for {seconds} s")
    recordings, tables = scratch / "hosts", scratch / "tables"
    subprocess.run([sys.executable, "-m", "support.planted_fleet", recordings, str(hosts),
                    str(seconds)], env=os.environ | {"PYTHONPATH": str(ROOT / "tests")}, check=True)
    export(recordings, tables)
    wanted, queries = added_up(sums_of_report(recordings)), {"sums": SUMS, **QUERIES}
    found, met = {}, []
    for engine in dict.fromkeys(["duckdb", *engines]):
        (scratch / engine).mkdir()
        before = sum(os.times()[2:4])
        found[engine] = dict(zip(queries, list(
            ENGINES[engine](tables, DAY, scratch / engine, list(queries.values())))))
        for name, answer in found[engine].items():
            print(f"  {engine:7} {name:20} {answer.seconds:6.1f} s {len(answer.rows):4} rows")
        print(f"  {engine:7} {sum(os.times()[2:4]) - before:.0f} s of CPU in all, with its start")
        met.append(verdict(f"{engine}'s sums are report's",
                           added_up(found[engine]["sums"].rows) == wanted))
        met.append(verdict("it finds what was planted",
                           finds_what_was_planted(found[engine], hosts)) if engine == "duckdb" else
                   verdict("its rows are DuckDB's", all([
                       has_same_rows(found[engine][name], found["duckdb"][name])
                       for name in QUERIES])))
        sys.stdout.flush()
    return all(met)


def measure_busy_host(scratch: Path) -> None:
    print(f"One busy host, for {BUSY_SECONDS} s")
    (scratch / "busy").mkdir()
    cost_of([BUILD / "bench/simulated_day", scratch / "busy", f"seconds={BUSY_SECONDS}",
             f"whole={BUSY_SECONDS}", "incident=300"])
    export(scratch / "busy/archive", scratch / "busy/tables")
    for name, query in {"the definitions alone": "SELECT 1", **QUERIES}.items():
        cost = cost_of_small(duckdb_command(scratch / "busy/tables", query))
        print(f"  duckdb  {name:21} {cost.cpu:5.2f} s of CPU {cost.peak_bytes / MB:5.0f} MB")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hosts", type=int, default=1000)
    parser.add_argument("--seconds", type=int, default=40)
    parser.add_argument("engines", nargs="*", metavar="ENGINE", help=", ".join(ENGINES))
    options = parser.parse_args()
    if unknown := set(options.engines) - set(ENGINES):
        parser.error(f"no such engine: {min(unknown)}")
    subprocess.run([ROOT / "scripts/build", "-Dtests=true"], check=True, capture_output=True)
    with tempfile.TemporaryDirectory() as scratch:
        met = compare_engines(Path(scratch), options.hosts, options.seconds,
                              options.engines or list(ENGINES))
        measure_busy_host(Path(scratch))
    return not met


if __name__ == "__main__":
    sys.exit(main())
