"""Exporting Parquet tables, and asking DuckDB about them."""
import functools
import json
import subprocess

from support.tools import lookback, need_conda


@functools.cache
def duckdb():
    return need_conda("duckdb", "duckdb-cli")


def export(directory, *arguments, **options):
    return lookback("export", *arguments, "--format", "parquet", "-o", directory, **options)


def ask(directory, *queries):
    """Each query's rows, from one run of DuckDB. {cpu} in a query is that table."""
    class Tables(dict):
        def __missing__(self, table):
            return f"read_parquet('{directory}/{table}/*/*.parquet')"

    script = "SET TimeZone = 'UTC';" + "".join(
        f"SELECT coalesce(to_json(list(q)), '[]') FROM ({query.format_map(Tables())}) q;"
        for query in queries)
    result = subprocess.run([duckdb(), "-no-init", "-list", "-noheader", "-bail"], input=script,
                            capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.split("\n") if line]


def files_of(directory):
    return {path.relative_to(directory): path.stat().st_mtime_ns
            for path in directory.rglob("*") if path.is_file()}
