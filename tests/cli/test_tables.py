"""export --format parquet, as DuckDB reads it."""
import json
import os
import re
import resource
import shutil
import signal
import subprocess

import pytest

from support.composed_archive import MIDNIGHT, MINUTE, Run
from support.composer import ABSENT, MS, SECOND, START, WALL_START, Composer
from support.everything import everything
from support.failing_calls import Failures, check_each, names_cause, sample
from support.tables import ask, export, files_of
from support.tools import BUILD, ROOT, events, lookback

TABLES = ("cpu wait fault mark counter event gap region process lifecycle memory disk network "
          "findings").split()
SUMS = ("SELECT count(*) AS n, sum(weight) AS weight FROM {cpu}",
        "SELECT container, sum(weight) AS weight, sum(count) AS n FROM {wait} GROUP BY 1 "
        "ORDER BY 1")


def report(*arguments):
    return json.loads(lookback("report", *arguments, "--format", "json").stdout)


def sums_of_report(*arguments):
    cpu = report(*arguments, "--by", "host")
    waits = {}
    for row in report(*arguments, "--stream", "wait", "--by", "container"):
        total = waits.setdefault(row["container"], {"weight": 0, "n": 0})
        total["weight"] += row["total"]
        total["n"] += row["count"]
    return [[{"n": sum(row["self_samples"] for row in cpu),
              "weight": sum(row["self_weight"] for row in cpu)}],
            [{"container": name, **total}
             for name, total in sorted(waits.items(), key=lambda item: item[0] or "~")]]


@pytest.fixture(scope="module")
def incident(tmp_path_factory):
    """A snapshot with everything in it, and its tables."""
    directory = tmp_path_factory.mktemp("incident")
    it = everything()
    worker = it.task(10, "worker", it.made["shop"], tid=12)
    it.event("wait", SECOND, task=worker, duration=20 * MS, weight=20 * MS, cpu=ABSENT,
             stack=it.stack("main", "take"), cause="task", other=it.task(20, "waker"),
             other_stack=it.stack("main", "give"), holder=worker, since_request=5)
    it.event("wait", 2 * SECOND, task=worker, duration=MS, weight=70 * MS, count=70)
    it.event("mark", SECOND, task=worker, name="huge", value=2**64 - 2)
    it.event("process", SECOND, task=worker, weight=1, name="sh", status=ABSENT, other=worker)
    for second, weight in (1, 100), (3, 200), (3, 400):
        it.event("memory", second * SECOND, task=worker, weight=weight, stack=it.stack("grow"))
    path = it.save(directory / "incident.lbk")
    export(directory / "tables", path)
    return path, directory / "tables"


def without_nulls(row):
    return {key: without_nulls(value) if isinstance(value, dict) else value
            for key, value in row.items() if value is not None}


def test_every_field_of_every_event_is_in_its_table(incident):
    path, tables = incident
    streams = [table for table in TABLES if table not in ("memory", "findings")]
    found = ask(tables, *(
        f"SELECT * REPLACE (epoch_us({'began' if lasts else 'time'}) AS time) FROM {{{table}}}"
        f"{' WHERE NOT continued' if lasts else ''}"
        for table in streams for lasts in [table in ("wait", "mark", "gap")]))
    everything_there = events(path)
    assert len({event["stream"] for event in everything_there}) >= 9
    for stream, rows in zip(streams, found):
        wanted = [without_nulls(event) for event in everything_there if event["stream"] == stream]
        keys = {key for event in wanted for key in event} - (
            {"weight"} if stream == "wait" else set())
        for event in wanted:
            event["time"] = (event["time"] - START + WALL_START) // 1000
        for row in rows:
            assert row["host"] == "host"
            (row.get("other") or {}).pop("own_function", None)
            if row.get("value"):
                row["value"] %= 2**64

        def texts(all_of_them):
            return sorted(json.dumps({key: value for key, value in without_nulls(each).items()
                                      if key in keys}, sort_keys=True) for each in all_of_them)
        assert texts(rows) == texts(wanted), stream


def test_sums_and_findings_are_those_of_the_other_commands(incident):
    path, tables = incident
    *sums, misplaced, memory, usual, own, rises, findings = ask(
        tables, *SUMS,
        " UNION ALL ".join(f"SELECT time FROM {{{table}}} WHERE date != time::date"
                           for table in TABLES),
        "SELECT sum(weight) AS weight FROM (FROM {memory} "
        "QUALIFY time = max(time) OVER (PARTITION BY host, recorder, pid))",
        "SELECT own_function AS function, usual, sum(weight) AS total FROM {wait} GROUP BY ALL",
        "SELECT DISTINCT own_function, function FROM {cpu} ORDER BY 1",
        "SELECT sum(rise) AS rise FROM (SELECT greatest(value - lag(value) OVER "
        "(PARTITION BY host, recorder, cgroup, device, port, name ORDER BY time), 0) AS rise "
        "FROM {counter} WHERE source = 'rdma' AND NOT is_level)",
        "SELECT kind, container, function, summary, chain FROM {findings} ORDER BY rank")
    assert sums == sums_of_report(path)
    assert sorted(each.name for each in (tables / "cpu").iterdir()) == [
        "date=2026-03-01", "date=2026-03-02"]
    assert misplaced == []
    assert memory == [{"weight": 600}]
    assert report(path, "--stream", "memory")[0]["self_weight"] == 600
    wanted = {}
    for row in report(path, "--stream", "wait", "--by", "function"):
        key = row["function"] or None, row["usual"]
        wanted[key] = wanted.get(key, 0) + row["total"]
    assert {(row["function"], row["usual"]): row["total"] for row in usual} == wanted
    assert own == [{"own_function": "compact", "function": "compact"},
                   {"own_function": "serve", "function": "copy"}]
    assert rises == [{"rise": 18}]
    told = json.loads(lookback("explain", path, "--format", "json").stdout)["findings"]
    assert findings == [{key: finding[key] for key in findings[0]} for finding in told] != []


def test_the_reference_has_every_column_and_none_needs_quotes(incident):
    described = ask(incident[1], *(f"DESCRIBE FROM {{{table}}}" for table in TABLES),
                    "SELECT keyword_name FROM duckdb_keywords() "
                    "WHERE keyword_category IN ('reserved', 'type_function')")
    reserved = {row["keyword_name"] for row in described.pop()}
    page = (ROOT / "docs/reference/tables.md").read_text()
    common = page[page.index("## Columns"):page.index("| Table |")]
    for table, columns in zip(TABLES, described):
        row = re.search(rf"^\| \[`{table}`\].*", page, re.M)[0]
        names = {column["column_name"] for column in columns}
        assert names <= set(re.findall(r"`(\w+)`", common + row)), table
        assert not names & reserved


def test_statistics_let_an_engine_skip(incident):
    [rows] = ask(incident[1], "SELECT path_in_schema AS name, min(stats_min_value) AS least, "
                 f"max(stats_max_value) AS most FROM parquet_metadata('{incident[1]}/cpu/*/*') "
                 "WHERE name IN ('container', 'pid', 'time') GROUP BY 1 ORDER BY 1")
    assert [(row["least"][:19], row["most"][:18]) for row in rows] == [
        ("batch", "shop"), ("10", "20"), ("2026-03-01 23:59:55", "2026-03-02 00:00:0")]


def test_many_rows_and_names_come_back_whole(tmp_path):
    """More than a row group, a page, and a dictionary whose indexes fit two bytes."""
    it = Composer(wall=MIDNIGHT, host="big")
    tasks = [it.task(pid, "app") for pid in range(1, 8)]
    stacks = [it.stack("main", "run", f"f{index}") for index in range(66000)]
    deep = it.stack(*(f"level{index}" for index in range(1000)))
    for index in range(170000):
        it.lines.append(f"cpu time={START + index * 50000} task={tasks[index % 7]} "
                        f"stack={stacks[index % 66000] if index % 500 else deep} "
                        f"weight={index * 0x9e3779b97f4a7c15 % 2**63}")
    export(tmp_path / "tables", it.save(tmp_path / "big.lbk"), "--stream", "cpu")
    assert ask(tmp_path / "tables", f"""
        SELECT count(DISTINCT i) AS n, count(*) FILTER (
            pid = i % 7 + 1 AND weight = i::hugeint * 11400714819323198485 % {2**63} AND
            if(i % 500, stack = ['f' || i % 66000, 'run', 'main'],
               len(stack) = 1000 AND stack[1000] = 'level0')) AS good
        FROM (SELECT *, (epoch_us(time) - {MIDNIGHT // 1000}) // 50 AS i FROM {{cpu}})"""
               ) == [[{"n": 170000, "good": 170000}]]


def test_names_are_only_data(tmp_path):
    hosts = ["../../out", ".hidden", "_a b/é", "_a b/è", "x" * 300]
    for number, host in enumerate(hosts):
        it = Composer(wall=MIDNIGHT, host=host)
        it.samples(1, it.task(1, os.fsdecode(b"a\xff\xc3")), "it's\n")
        it.save(tmp_path / f"{number}.lbk")
    export(tmp_path / "tables", tmp_path)
    assert ask(tmp_path / "tables", "SELECT host, comm, stack FROM {cpu} ORDER BY 1") == [[
        {"host": host, "comm": "a\ufffd\ufffd", "stack": ["it's\n"]} for host in sorted(hosts)]]
    names = os.listdir(tmp_path / "tables/cpu/date=2026-03-02")
    assert len(names) == 5 and all(re.fullmatch(r"[a-z][-.\w]{1,150}", name) for name in names)


def add_waits(it, since, until):
    """One thread is stuck from the second minute to the tenth. Others cross each seam briefly."""
    stuck, brief = (it.task(pid, "app", it.container(name, pid))
                    for pid, name in ((20, "stuck"), (30, "brief")))
    if since < 10:
        length = (min(until, 10) - 1) * MINUTE
        it.event("wait", MINUTE, task=stuck, duration=length, weight=length, ongoing=until < 10)
    if since:
        it.event("wait", since * MINUTE - MS, task=brief, duration=4 * MS, weight=40 * MS, count=10)
        it.samples(1, it.web, "main", "late", time=since * MINUTE - 2 * SECOND)


@pytest.fixture(scope="module")
def stretches(tmp_path_factory):
    """Twelve minutes in three files. The second crosses midnight."""
    run = Run(tmp_path_factory.mktemp("record"), MIDNIGHT - 6 * MINUTE)
    for minute in 0, 4, 8:
        with run.stretch(minute, minute + 4) as it:
            add_waits(it, minute, minute + 4)
    return sorted(run.archive.iterdir())


@pytest.fixture(scope="module")
def whole_sums(stretches):
    sums = sums_of_report(stretches[0].parent)
    assert sums[0][0]["n"] == 722
    assert sums[1] == [{"container": "brief", "weight": 80 * MS, "n": 20},
                       {"container": "stuck", "weight": 9 * MINUTE, "n": 1}]
    return sums


@pytest.mark.parametrize("runs", [
    ["ALL"], ["0", "1", "2"], ["2", "1", "ALL"],
    ["ALL --since +200s --until +400s", "ALL --until +300s", "ALL --stream cpu", "ALL"],
], ids=", ".join)
def test_any_runs_add_up_to_the_report(stretches, whole_sums, tmp_path, runs):
    files = {"ALL": stretches[0].parent, **{str(n): path for n, path in enumerate(stretches)}}
    for words in runs:
        export(tmp_path, *(files.get(word, word) for word in words.split()))
    found = ask(tmp_path, *SUMS)
    if runs[0] == "2":
        # Without the stretch before it, a wait weighs only the time that its own file covers.
        found[1][0]["weight"] += 2 * 10 * MS
    assert found == whole_sums
    before = files_of(tmp_path)
    assert "added 0 rows" in export(tmp_path, files["ALL"]).stderr
    assert files_of(tmp_path) == before


def test_time_that_was_thinned_since_is_not_written_again(stretches, tmp_path):
    archive = tmp_path / "archive"
    archive.mkdir()
    name = stretches[0].name.replace("-00000001_", "-00000003_").replace("whole1", "thinned2")
    with open(archive / name, "wb") as file:
        subprocess.run([BUILD / "bench/thin", "1200", *stretches], stdout=file, check=True)
    assert len(events(archive, "cpu")) < 600
    export(tmp_path / "alone", archive)
    assert ask(tmp_path / "alone", SUMS[0]) == sums_of_report(archive)[:1]
    export(tmp_path / "tables", *stretches[:2])
    export(tmp_path / "tables", archive)
    later = report(archive, "--since", "+480s", "--by", "host")[0]
    [[total], waits] = ask(tmp_path / "tables", *SUMS)
    assert total == {"n": 481 + later["self_samples"],
                     "weight": 4800 * MS + 1000 + later["self_weight"]}
    assert waits[1] == {"container": "stuck", "weight": 9 * MINUTE, "n": 1}


def snapshot(path, since, until, clock=None):
    it = Composer(wall=None, host="node-1")
    it.lines[0] = f"covered {START + since * SECOND} {START + until * SECOND}"
    it.lines += clock or [f"clock {START} {WALL_START}"]
    task = it.task(10, "app", it.container("web", 1))
    for second in range(since, until):
        it.samples(10, task, "main", time=second * SECOND + MS)
    length = (min(until, 12) - 2) * SECOND
    it.event("wait", 2 * SECOND, task=task, duration=length, weight=length, ongoing=until < 12)
    return it.save(path)


@pytest.mark.parametrize("order", ["ab", "a b", "b a"])
def test_overlapping_snapshots_count_once_though_the_clock_steps(tmp_path, order):
    first, step = f"clock {START} {WALL_START}", f"clock {START + 6 * SECOND} {MIDNIGHT + MINUTE}"
    files = {"a": snapshot(tmp_path / "a.lbk", 0, 10, [first, step]),
             "b": snapshot(tmp_path / "b.lbk", 7, 15, [step])}
    for letters in order.split():
        export(tmp_path / "tables", *(files[letter] for letter in letters))
    assert ask(tmp_path / "tables", *SUMS) == sums_of_report(*files.values())


@pytest.mark.parametrize("first", ["early.lbk", "late.lbk --until +5s"])
def test_what_goes_on_as_an_export_ends_counts_once(tmp_path, first):
    for name, length in ("early", 5 * SECOND), ("late", 10 * SECOND):
        it = Composer(length, MIDNIGHT, host="node-1", waits="20 ms and longer, from BPF")
        task = [it.task(pid, "app", it.container("web", 1)) for pid in range(4)]

        def wait(thread, before, duration, **more):
            it.event("wait", 5 * SECOND - before, task=task[thread], duration=duration,
                     **{"weight": duration, **more})

        it.samples(1, task[0], "main")
        it.event("mark", 5 * SECOND + MS, task=task[0], kind="span", name="read last", duration=MS)
        if name == "early":
            wait(1, SECOND, SECOND, ongoing=True)
        else:
            wait(1, SECOND, SECOND - MS)
            wait(1, MS, 30 * MS, state="runnable")
            wait(2, 15 * MS, SECOND)
            wait(3, MS, 4 * MS, weight=40 * MS, count=10)
        it.save(tmp_path / f"{name}.lbk")
    export(tmp_path / "tables", *first.split(), cwd=tmp_path)
    export(tmp_path / "tables", tmp_path / "late.lbk")
    *sums, spans = ask(tmp_path / "tables", *SUMS,
                       "SELECT count(*) AS n, sum(weight) AS weight FROM {mark}")
    assert sums == sums_of_report(tmp_path / "late.lbk")
    assert spans == [{"n": 1, "weight": MS}]


def test_a_tenant_gets_nothing_of_others_and_a_directory_of_its_own(incident, tmp_path):
    path, tables = incident
    export(tmp_path, path, "--container", "shop")
    *rows, sums = ask(tmp_path, *(f"FROM {{{table}}}" for table in TABLES), SUMS[0])
    assert [sums] == sums_of_report(path, "--container", "shop")[:1]
    assert not re.search('batch|compact|: "host"', json.dumps(rows))
    assert not any(each.name.startswith("host") for each in files_of(tmp_path))
    before = files_of(tmp_path)
    for others in [], ["--container", "batch"], ["--container", "shop", "--unredacted"]:
        assert "other filters" in export(tmp_path, path, *others, status=1).stderr
    assert files_of(tmp_path) == before


def test_an_extract_cannot_keep_its_source_out(incident, tmp_path):
    path = incident[0]
    lookback("extract", path, "--container", "shop", "-o", tmp_path / "shop.lbk")
    lookback("extract", path, "--stream", "wait", "-o", tmp_path / "waits.lbk")
    export(tmp_path / "tenant", tmp_path / "shop.lbk")
    assert "a tenant's extract" in export(tmp_path / "tenant", path, status=1).stderr
    export(tmp_path / "tables", tmp_path / "waits.lbk")
    export(tmp_path / "tables", tmp_path / "shop.lbk", path)
    assert ask(tmp_path / "tables", *SUMS) == sums_of_report(path)


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_run_that_fails_half_way_leaves_whole_files_and_can_be_repeated(
        incident, tmp_path, is_killed):
    """A limit on the size of files stands in for a full disk, and its signal for a kill."""
    path, tables = incident
    largest = max(each.stat().st_size for each in tables.rglob("*.parquet"))

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_killed else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest - 1, largest - 1))

    failed = subprocess.run([BUILD / "lookback", "export", path, "-f", "parquet", "-o", tmp_path],
                            preexec_fn=limit, restore_signals=False, capture_output=True, text=True)
    assert failed.returncode != 0
    assert is_killed or f"cannot write {tmp_path}: file too large" in failed.stderr
    assert 0 < len(files_of(tmp_path)) < len(files_of(tables))
    export(tmp_path, path)
    assert files_of(tmp_path).keys() == files_of(tables).keys()
    queries = [f"FROM {{{table}}} ORDER BY ALL" for table in TABLES]
    assert ask(tmp_path, *queries) == ask(tables, *queries)


def test_whichever_call_fails_no_row_is_lost_or_doubled(incident, tmp_path):
    path, tables = incident
    failures, out = Failures(tmp_path), tmp_path / "tables"
    whole = {name: (tables / name).read_bytes() for name in files_of(tables)}
    queries = [f"FROM {{{table}}} ORDER BY ALL" for table in TABLES]
    rows = ask(tables, *queries)

    def check(site):
        shutil.rmtree(out)
        failed = export(out, path, env=failures.environment(site), status=None)
        if "only its intact part was used" in failed.stderr:
            return
        assert failed.returncode == 0 or names_cause(site, failed.stderr), failed.stderr
        if failed.returncode:
            export(out, path)
        assert whole == {name: (out / name).read_bytes() for name in files_of(out)} or (
            ask(out, *queries) == rows)

    export(out, path, env=failures.environment())
    check_each(sample(failures.met(), 5), check)


def test_damage_is_a_gap(stretches, tmp_path):
    cut = shutil.copy(stretches[0], tmp_path / "cut.lbk")
    os.truncate(cut, os.path.getsize(cut) - 30)
    assert "damaged" in export(tmp_path / "tables", cut, status=1).stderr
    assert ask(tmp_path / "tables", "SELECT reason FROM {gap}") == [[{"reason": "damaged file"}]]


def test_the_output_must_be_a_directory(incident):
    assert "must name a directory" in export("-", incident[0], status=2).stderr
    assert "not a directory" in export(incident[0].with_name("incident.lbk") / "x", incident[0],
                                       status=1).stderr
