"""The queries of examples/sql, in DuckDB. bench/sql.py runs them in Spark and Trino."""
import json
import platform
import sys
import time

import pytest
from pytest import approx

from support.cgroups import CgroupTree
from support.composed_archive import MIDNIGHT, Run
from support.composer import SECOND
from support.memory import MIB, claims, limited, started
from support.planted_fleet import CHECKOUT, Host, plant_fleet
from support.recorder import Recorder
from support.sql import SQL, answer, run_query, trino_statements
from support.tables import export
from support.tools import lookback, needs_root, program

OLD, NEW = f"{CHECKOUT}:2.4", f"{CHECKOUT}:2.5"
OVERWRITTEN = ("history overwritten", "all", 3, 45, None)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fleet")
    export(directory / "tables", plant_fleet(directory / "hosts", 12, 30))
    return directory / "tables"


def report(tables, *arguments):
    return json.loads(lookback("report", tables.parent / "hosts", *arguments, "-f", "json").stdout)


def tables_of(directory, hosts):
    (directory / "hosts").mkdir()
    for number, host in enumerate(hosts):
        host.save(directory / f"hosts/{number}.lbk")
    export(directory / "tables", directory / "hosts")
    return directory / "tables"


@pytest.mark.parametrize("choices, filters", [
    ({"IMAGE": "checkout"}, []),
    ({"IMAGE": " shop/checkout ", "SINCE": "2026-03-02", "UNTIL": "2026-3-2"},
     ["--since", "2026-03-02T00:00:00Z"])])
def test_the_costliest_functions_have_reports_sums(fleet, choices, filters):
    rows, lost = answer(fleet, "costliest_functions", **choices)
    wanted = {(row["image"], row["function"]): row["total_weight"] / 1e9
              for row in report(fleet, "--container", "checkout", "--by", "image,function",
                                *filters) if row["function"] not in ("main", "copy")}
    assert {row[:2]: row[2] for row in rows} == approx(wanted) and len(wanted) == 6
    assert [row[2] for row in rows] == sorted((row[2] for row in rows), reverse=True)
    assert [row[3:] for row in rows if row[:2] == (NEW, "price")] == [(approx(62.5, abs=2), 4)]
    assert lost == [(*OVERWRITTEN[:3], 36 if filters else 45, None)]


def test_only_what_a_release_made_slower_is_called_so(fleet):
    rows, lost = answer(fleet, "slower_in_release")
    assert rows[:3] == [
        (OLD, NEW, "checkout", kind, function, approx(old, rel=.06), approx(new, rel=.06), verdict)
        for kind, function, old, new, verdict in [("cpu", "(all)", 500, 800, "more CPU"),
                                                  ("cpu", "price", 200, 500, "slower"),
                                                  ("wait", "save_order", 20, 200, "slower")]]
    assert {(row[1], row[4], row[7]) for row in rows[3:]} == {
        ("cart:2", "(all)", "no clear change"), ("search:10", "(all)", "more CPU"),
        ("search:10", "match", "rose with the rest"), ("search:10", "rank", "rose with the rest")}
    assert lost == [OVERWRITTEN]


def test_releases_can_be_named(fleet):
    rows, _ = answer(fleet, "slower_in_release", OLD="2.5", NEW="checkout:2.4")
    assert {(*row[:2], row[4], row[7]) for row in rows} == {
        (NEW, OLD, "(all)", "less CPU"), (NEW, OLD, "parse", "larger share"),
        (NEW, OLD, "render", "larger share")}
    rows, _ = answer(fleet, "slower_in_release", IMAGE="checkout", OLD="2.3")
    assert [(*row[:2], row[7]) for row in rows] == [(None, NEW, "no two such releases")]


def test_too_little_is_no_proof_against_a_release(tmp_path):
    hosts = [Host(number, 10, begins=60 * (number > 2)) for number in range(6)]
    for number, host in enumerate(hosts):
        is_new = number > 2
        if number < 4:
            host.run(host.start("canary", f"canary:{is_new}"), {"a": 0.5 + is_new, "b": 0.5})
        host.run(host.start("quiet", f"quiet:{is_new}"), {f"new_{is_new}": 0.003})
        lossy = host.start("lossy", f"lossy:{is_new}")
        host.run(lossy, {"a": 0.5})
        for tenth in range(100 if is_new else 20):
            host.wait(lossy, tenth / 10, 0.05, "save", "fsync", state="io")
        if not is_new:
            host.gap(2 * SECOND, 8 * SECOND, "ring overrun", lost="wait", task=lossy)
    rows, _ = answer(tables_of(tmp_path, hosts), "slower_in_release")
    assert [(row[2], row[4], row[7]) for row in rows] == [
        ("canary", "(all)", "unsure: under 3 containers"),
        ("canary", "a", "unsure: under 3 containers"), ("lossy", "(all)", "no clear change"),
        ("lossy", "save", "unsure: gaps"), ("quiet", "(all)", "no clear change")]


def test_only_the_odd_hosts_differ(fleet):
    rows, lost = answer(fleet, "odd_hosts")
    assert rows[:3] == [
        (host, "checkout-db:16", "db", kind, what, approx(here, rel=.1), approx(usual, rel=.1), 11)
        for host, kind, what, here, usual in [("node-10", "load", "CPU use", 120, 30),
                                              ("node-8", "wait", "a CPU", 67, 0),
                                              ("node-5", "cpu", "read_hpet", 40, 0)]]
    assert [(row[1], row[4], row[7]) for row in rows[3:]] == [
        (image, "(too few hosts to compare)", 4) for image in ("cart:2", NEW, "search:10")]
    assert lost == [OVERWRITTEN]


def test_who_waited_for_whom_has_reports_sums(fleet):
    rows, lost = answer(fleet, "who_waited")
    assert rows == [("checkout", "reserve", "lock", "db", "commit", 9, 9, 2, 2, "node-2"),
                    ("db", "(any)", "a CPU", "backup (host)", None, 6, 6, 300, 1, "node-8"),
                    ("checkout", "save_order", "disk", "/data/orders", None, 0, 15.9, 3180, 12,
                     "node-0")]
    wanted = report(fleet, "--stream", "wait", "--by", "function")
    assert {row[1]: row[6:8] for row in rows} == {
        row["function"].replace("scan", "(any)"): (row["total"] / 1e9, row["count"])
        for row in wanted if row["function"] != "listen"}
    assert lost == [OVERWRITTEN]


def test_a_wait_that_outlasts_its_file_goes_to_whoever_ended_it(tmp_path):
    run = Run(tmp_path, MIDNIGHT)
    for minute in 0, 1:
        with run.stretch(minute, minute + 1) as it:
            end = {"cause": "task", "other": it.task(20, "cron")} if minute else {"ongoing": 1}
            it.event("wait", 50 * SECOND, task=it.task(10, "nginx", it.container("web", 1), tid=11),
                     duration=(10 + 15 * minute) * SECOND, target_kind="file", **end,
                     stack=it.stack("main", "log", it.frame("flock", "/lib/libc.so.6")))
    export(tmp_path / "tables", run.archive)
    assert answer(tmp_path / "tables", "who_waited")[0] == [
        ("web", "log", "file", "cron (host)", None, 25, 25, 1, 1, "node-1")]


def test_each_oom_kill_has_its_own_hosts_census(fleet):
    rows, lost = answer(fleet, "oom_kills")
    assert rows == [
        ("2026-03-02 00:00:01+00", "node-6", "resize", "(1 counted)", None, 512, 500, "resize",
         "decode_6", 400, "cache"),
        *(("2026-03-02 00:00:00+00", f"node-{number}", "resize", "resize", 4242, 512, 510,
           "resize", f"decode_{number}", 410, "cache") for number in (1, 2))]
    assert lost == [OVERWRITTEN, ("ring overrun", "event", 1, 1, 3)]


def test_the_holder_can_be_a_survivor_but_no_earlier_victim(tmp_path):
    host = Host(1, 60)
    first = host.start("pool", pid=50)
    hog, small, again = (host.task(pid, name, host.homes[first])
                         for pid, name in [(51, "hog"), (52, "small"), (50, "again")])
    host.holds(hog, 1, hoard=300)
    for victim, second, mib in (first, 10, 900), (small, 20, 5), (again, 40, 400):
        host.holds(victim, second, grow=mib)
        host.kill(victim, second)
    host.kill(host.start("brief"), 50)
    rows, _ = answer(tables_of(tmp_path, [host]), "oom_kills")
    assert [row[3:10] for row in rows] == [("brief", 102, None, None, None, None, None),
                                           ("again", 50, None, 700, "again", "grow", 400),
                                           ("small", 52, None, 305, "hog", "hoard", 300),
                                           ("pool", 50, None, 1200, "pool", "grow", 900)]


@pytest.mark.parametrize("choices, complaint", [
    ({"IMAGE": "check"}, "no image check in those days"),
    ({"IMAGE": "x' OR ''='"}, "no image x' OR"),
    ({"SINCE": "2026-03-03"}, "nothing of those days"),
    ({"UNTIL": "2026-03-02 03:12"}, "UNTIL must be a day")])
def test_a_choice_that_fits_nothing_is_no_good_news(fleet, choices, complaint):
    result = run_query(fleet, "oom_kills", **choices)
    assert (result.returncode, result.stdout) == (1, "") and complaint in result.stderr


def test_the_engines_know_the_real_tables(fleet):
    trino = (SQL / "trino_tables.sql").read_text()
    wanted = "\n".join(trino_statements(fleet))
    assert trino.endswith(wanted), f"trino_tables.sql should end in:\n{wanted}"
    for engine in "duckdb", "spark":
        text = (SQL / f"{engine}.sql").read_text()
        assert all(f"VIEW {path.name} " in text for path in fleet.glob("[a-z]*")), engine


WAITER = """
import fcntl, sys, time
def keep(file):
    fcntl.flock(file, fcntl.LOCK_EX)
    print("ready", flush=True)
    time.sleep(float(sys.argv[2]))
    fcntl.flock(file, fcntl.LOCK_UN)
keep(open(sys.argv[1], "w"))
"""


@needs_root
@pytest.mark.timing
@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has the memory stream")
def test_a_real_stall_and_a_real_kill(tmp_path):
    holder = program("holder.c")
    with CgroupTree() as tree, limited(tree, "victim", 96 * MIB) as victim, \
            Recorder(tmp_path, "--cgroup", tree.root, "--trigger", "none") as recorder, \
            started(*victim, holder, "wait", "oom") as doomed:
        claims(doomed.stdout)
        locker = sys.executable, "-c", WAITER, tmp_path / "journal"
        with started(*tree.container("batch", *locker, 1.5)) as batch:
            claims(batch.stdout)
            with started(*tree.container("checkout", *locker, 0)) as checkout:
                claims(checkout.stdout)
        doomed.stdin.close()
        assert doomed.wait() == -9
        time.sleep(0.2)
        export(tmp_path / "tables", recorder.snap())
    waits, _ = answer(tmp_path / "tables", "who_waited", IMAGE="checkout")
    assert waits[0][:6] == ("checkout", "keep", "file", "batch", "keep", approx(1.2, abs=0.4))
    [kill], _ = answer(tmp_path / "tables", "oom_kills")
    assert kill[2:] == ("victim", "holder", doomed.pid, 96, approx(96, rel=.1), "holder", "leak",
                        approx(96, rel=.15), "victim")
