"""DuckDB, Spark and Trino, each set up with its file of examples/sql, and on loopback only."""
import contextlib
import csv
import dataclasses
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harness import ROOT, Words, conda_programs

SQL = ROOT / "examples/sql"
LOOPBACK = "127.0.0.1"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclasses.dataclass
class Answer:
    rows: list[list[str]]  # of all its statements
    seconds: float


def statements(script: str) -> list[str]:
    return [each for each in re.sub(r"(?m)^ *--.*\n", "", script).split(";\n") if each.strip()]


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def server(log: Path, ready: str, command: Words, **environment: str) -> Iterator[None]:
    """Runs until the block ends, from when its log says `ready`. Its children end with it."""
    with log.open("w") as out:
        process = subprocess.Popen(command, stdout=out, stderr=out, stdin=subprocess.DEVNULL,
                                   cwd=log.parent, env=os.environ | environment,
                                   start_new_session=True)
    try:
        deadline = time.monotonic() + 600
        while ready not in log.read_text():
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{log.stem} did not start:\n{log.read_text()[-4000:]}")
            time.sleep(0.5)
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def output_of(command: Words, **options: Any) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(command, capture_output=True, text=True, **options)
    if result.returncode:
        sys.exit(f"{command[0]} failed: {result.stderr[-12000:]}")
    return result


def duckdb_command(tables: Path, query: str, since: str = "") -> Words:
    return ["env", f"TABLES={tables}", f"SINCE={since}", "UNTIL=", "IMAGE=", "OLD=", "NEW=",
            conda_programs("duckdb-cli") / "duckdb", "-no-init", "-csv", "-noheader",
            "-cmd", "SET autoinstall_known_extensions = false", "-f", SQL / "duckdb.sql",
            "-c", query]


def duckdb(tables: Path, since: str, scratch: Path, queries: list[str]) -> Iterator[Answer]:
    for query in queries:
        command, start = duckdb_command(tables, query, since), time.monotonic()
        lines = output_of(command, cwd=scratch).stdout.splitlines()
        yield Answer(list(csv.reader(lines)), time.monotonic() - start)


def spark(tables: Path, since: str, scratch: Path, queries: list[str]) -> Iterator[Answer]:
    """A standalone master and two workers. Their own web pages cannot be turned off."""
    prefix = conda_programs("pyspark", "openjdk=17").parent
    home = min(prefix.glob("lib/python*/site-packages/pyspark"))
    port = free_port()
    master = f"spark://{LOOPBACK}:{port}"
    environment = {"JAVA_HOME": str(prefix / "lib/jvm"), "SPARK_HOME": str(home),
                   "SPARK_LOCAL_IP": LOOPBACK, "SPARK_LOCAL_HOSTNAME": LOOPBACK,
                   "SPARK_LOCAL_DIRS": str(scratch), "SPARK_CONF_DIR": str(scratch),
                   "JAVA_TOOL_OPTIONS": f"-Djava.io.tmpdir={scratch} -XX:-UsePerfData"}
    (scratch / "spark-defaults.conf").write_text(f"""
        spark.master {master}
        spark.master.rest.enabled false
        spark.ui.enabled false
        spark.ui.killEnabled false
        spark.driver.host {LOOPBACK}
        spark.driver.memory 2g
        spark.executor.memory 2g
        spark.scheduler.minRegisteredResourcesRatio 1
        spark.cores.max 2
        spark.sql.catalogImplementation in-memory
        spark.sql.shuffle.partitions 4
        spark.sql.sources.parallelPartitionDiscovery.parallelism 4
    """)
    setup = (SQL / "spark.sql").read_text().replace("s3a://BUCKET/PREFIX", str(tables))
    (scratch / "spark.sql").write_text(setup.replace("1970-01-01", since))
    (scratch / "queries.sql").write_text("".join(f"SELECT '=====';\n{query}" for query in queries))

    def daemon(name: str, ready: str, kind: str, *flags: str) -> Any:
        return server(scratch / f"{name}.log", ready, [
            home / "bin/spark-class", f"org.apache.spark.deploy.{kind.lower()}.{kind}",
            "--host", LOOPBACK, "--webui-port", "0", *flags], **environment)

    with contextlib.ExitStack() as stack:
        stack.enter_context(daemon("master", "state: ALIVE", "Master", "--port", str(port)))
        for name in "worker-1", "worker-2":
            stack.enter_context(daemon(name, "Successfully registered", "Worker", "--cores", "1",
                                       "--memory", "2g", "--work-dir", str(scratch / name), master))
        result = output_of([home / "bin/spark-sql", "-i", "spark.sql", "-f", "queries.sql"],
                           cwd=scratch, env=os.environ | environment)
    for name in "worker-1", "worker-2":
        logs = scratch.glob(f"{name}/*/*/stderr")
        if not any("Finished task" in log.read_text() for log in logs):
            sys.exit(f"Spark's {name} did none of the work")
    times = [float(each) for each in re.findall(r"Time taken: ([\d.]+)", result.stderr)]
    del times[:-sum(len(statements(query)) + 1 for query in queries)]
    for query, text in zip(queries, result.stdout.split("=====\n")[1:]):
        count = len(statements(query))
        yield Answer([line.split("\t") for line in text.splitlines()], sum(times[1:count + 1]))
        del times[:count + 1]


def ask_trino(port: int, statement: str, schema: str) -> Iterator[list[str]]:
    headers = {"X-Trino-User": "bench", "X-Trino-Catalog": "hive", "X-Trino-Schema": schema,
               "X-Trino-Time-Zone": "UTC"}
    url, body = f"http://{LOOPBACK}:{port}/v1/statement", statement.encode() or None
    while url:
        with DIRECT.open(urllib.request.Request(url, body, headers)) as response:
            page = json.load(response)
        if "error" in page:
            sys.exit(f"Trino failed: {page['error']['message']}\n{statement}")
        for row in page.get("data", []):
            yield ["NULL" if value is None else str(value) for value in row]
        url, body = page.get("nextUri"), None


def trino(tables: Path, since: str, scratch: Path, queries: list[str]) -> Iterator[Answer]:
    """One server, with the Hive connector alone, and its metastore in files."""
    prefix, port = conda_programs("trino-server").parent, free_port()
    home = prefix / "opt/trino-server"
    (scratch / "etc/catalog").mkdir(parents=True)
    (scratch / "plugin").mkdir()
    (scratch / "plugin/hive").symlink_to(home / "plugin/hive")
    (scratch / "etc/config.properties").write_text(f"""
        node.environment=bench
        node.bind-ip={LOOPBACK}
        node.internal-address={LOOPBACK}
        http-server.http.port={port}
        http-server.log.enabled=false
        discovery.uri=http://{LOOPBACK}:{port}
        web-ui.enabled=false
    """.rstrip())
    (scratch / "etc/catalog/hive.properties").write_text("\n".join([
        "connector.name=hive", "hive.metastore=file",
        f"hive.metastore.catalog.dir=file://{scratch}/metastore",
        *re.findall(r"hive\.\S+=\S+", (SQL / "trino_tables.sql").read_text())]))
    setup = (SQL / "trino_tables.sql").read_text().replace("s3://BUCKET/PREFIX", f"file://{tables}")
    setup += (SQL / "trino.sql").read_text().replace("1970-01-01", since)
    with server(scratch / "trino.log", "SERVER STARTED", [
            prefix / "bin/java", "-Xmx6g", "-XX:-UsePerfData", f"-Djava.io.tmpdir={scratch}",
            "-Dconfig=etc/config.properties", "-cp", f"{home}/lib/*",
            "io.trino.server.TrinoServer"]):
        for statement in statements(setup):
            list(ask_trino(port, statement, "lookback_mine"))
        for query in queries:
            start = time.monotonic()
            rows = [row for statement in statements(query)
                    for row in ask_trino(port, statement, "lookback_mine")]
            yield Answer(rows, time.monotonic() - start)


ENGINES: dict[str, Callable[[Path, str, Path, list[str]], Iterator[Answer]]] = {
    "duckdb": duckdb, "spark": spark, "trino": trino}
