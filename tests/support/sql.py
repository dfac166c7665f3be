"""The queries of examples/sql, as a user runs them in DuckDB, and what Trino must be told."""
import csv
import re
import subprocess
import textwrap

from support.tables import ask, duckdb
from support.tools import ROOT

SQL = ROOT / "examples/sql"


def run_query(tables, query, *options, **choices):
    return subprocess.run(
        [duckdb(), "-no-init", *options, "-cmd", "SET autoinstall_known_extensions = false",
         "-f", SQL / "duckdb.sql", "-f", SQL / f"{query}.sql"],
        env={"TABLES": tables, "TZ": "Asia/Tokyo", **choices}, capture_output=True, text=True,
        timeout=60)


def cell(text):
    return None if text == "NULL" else float(text) if re.fullmatch(r"[\d.]+", text) else text


def answer(tables, query, **choices):
    """Its rows, and those of what was not recorded. A row is a tuple."""
    result = run_query(tables, query, "-csv", **choices)
    assert (result.returncode, result.stderr) == (0, "")
    return [[tuple(map(cell, row)) for row in csv.reader(text.splitlines()[1:])]
            for text in re.split(r"(?m)^(?=not_recorded,)", result.stdout)]


def trino_statements(directory):
    """A CREATE TABLE for each table of an export."""
    names = sorted(path.name for path in directory.glob("[a-z]*"))
    for name, columns in zip(names, ask(directory, *(f"DESCRIBE FROM {{{n}}}" for n in names))):
        text = ", ".join(f"{each['column_name']}~{each['column_type']}" for each in columns)
        for duck, trino in [("TIMESTAMP WITH TIME ZONE", "TIMESTAMP(6)"), ("STRUCT", "ROW"),
                            ("VARCHAR[]", "ARRAY(VARCHAR)"), ('"', ""), (" ", "~"), (",~", ", ")]:
            text = text.replace(duck, trino)
        lines = textwrap.indent(textwrap.fill(text, 96), "    ").replace("~", " ")
        yield (f"CREATE TABLE IF NOT EXISTS hive.lookback.{name} (\n{lines}\n"
               ") WITH (format = 'PARQUET', partitioned_by = ARRAY['date'],\n"
               f"        external_location = 's3://BUCKET/PREFIX/{name}');\n")
