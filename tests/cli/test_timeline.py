"""`report --by time`, the keys that sum by name, and counters in their units."""
import csv
import json
import os
import re

import pytest

from support.composer import MS, SECOND
from support.scene import Scene
from support.tools import lookback

MIB = 2**20
UTC = {**os.environ, "TZ": "UTC"}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    scene = Scene(40)
    web, db = scene.thread("web", 10), scene.thread("db", 20)
    scene.run(web, 10, 12, "render", period=10 * MS)
    scene.run(db, 0, 40, "vacuum", period=100 * MS, away=[(30, 33)])
    scene.gap(30 * SECOND, 3 * SECOND, "rate limit", lost="cpu", task=db)
    for pid in range(100, 150):
        child = scene.task(pid, f"pool-{pid % 2}", tid=pid + 1000, process_name="cc1")
        scene.samples(1, child, "compile", time=SECOND, weight=MS)
    scene.wait(web, 4.5, 7, "main", "ask", peer=scene.made["db"])
    scene.wait(web, 8, 8.005, "main", "lock", holder=db, count=100, weight=500 * MS)
    scene.counter("web", "memory.anon", [(at + 0.5, (90 if at == 7 else 10) * MIB)
                                         for at in range(40)])
    scene.counter("web", "cpu.throttled_ns", [(0, 0), (10, 0), (14, 2 * SECOND), (40, 2 * SECOND)])
    return scene.save(tmp_path_factory.mktemp("timeline") / "shop.lbk")


def report(*arguments):
    return json.loads(lookback("report", *arguments, "--format", "json", env=UTC).stdout)


def series(rows, key="weight", **wanted):
    return [row[key] for row in rows if wanted.items() <= row.items()]


def test_each_step_has_its_sum_and_a_gap_has_none(shop):
    rows = report(shop, "--by", "time")
    assert series(rows, container="web") == [0] * 10 + [SECOND] * 2 + [0] * 28
    assert series(rows, container="db") == [SECOND] * 30 + [None] * 3 + [SECOND] * 7
    assert series(rows, "gap", container="db") == [30 <= at < 33 for at in range(40)]
    assert series(rows, "wall_time", container="web")[5] == "2026-03-02T00:00:00.000+00:00"
    text = lookback("report", shop, "--by", "time", "--format", "csv").stdout
    assert [row["weight"] for row in csv.DictReader(text.splitlines())] == [
        "" if row["weight"] is None else str(row["weight"]) for row in rows]


def test_people_get_a_sparkline_for_each_container(shop):
    text = lookback("report", shop, "--by", "time", env=UTC).stdout
    assert "in steps of 1 s" in text
    assert re.search(r"^▁{10}██▁{28} +5\.0% +100\.0% +00:00:05 +web$", text, re.M)
    assert re.search(r"^█{30}···█{7} +100\.0% .* db$", text, re.M)


def test_steps_suit_the_span(shop):
    rows = report(shop, "--by", "time,program", "--since", "+10s", "--until", "+13s")
    assert {row["step"] for row in rows} == {100 * MS}
    assert series(rows, "per_second", program="web") == [SECOND] * 20 + [0] * 10
    assert "does not go with" in lookback("report", shop, "--by", "time,function", status=2).stderr


def test_waits_and_rises_are_spread_over_their_time(shop):
    rows = report(shop, "--stream", "wait", "--by", "time")
    assert series(rows, container="web")[3:10] == [0, 500 * MS, SECOND, SECOND, 0, 500 * MS, 0]
    rows = report(shop, "--stream", "counter", "--by", "time")
    assert series(rows, name="cpu.throttled_ns")[9:15] == [0] + [500 * MS] * 4 + [0]
    assert series(rows, name="memory.anon")[6:9] == [10 * MIB, 90 * MIB, 10 * MIB]


def test_sums_by_name(shop):
    assert series(report(shop, "--by", "program"), "self_samples", program="cc1") == [50]
    assert series(report(shop, "--by", "comm"), "self_samples", comm="pool-1") == [25]


def test_waits_by_holder_and_peer(shop):
    rows = report(shop, "--stream", "wait", "--by", "peer,holder", "--container", "web")
    assert {(row["peer"], row["holder"], row["holder_tid"]): row["total"] for row in rows} == {
        ("db", None, None): 2500 * MS, (None, "db", 20): 500 * MS}


def test_counters_have_their_units_and_levels_a_peak(shop):
    rows = {row["name"]: row for row in report(shop, "--stream", "counter", "--container", "web")}
    assert [rows["memory.anon"][key] for key in ("unit", "last", "peak")] == [
        "bytes", 10 * MIB, 90 * MIB]
    assert [rows["cpu.throttled_ns"][key] for key in ("unit", "peak")] == ["nanoseconds", None]
    text = lookback("report", shop, "--stream", "counter", "--container", "web").stdout
    assert re.search(r"memory.anon +10 MiB +10 MiB +90 MiB +- +- ", text)
    assert re.search(r"cpu.throttled_ns +0 s +2 s +- +2 s +50 ms ", text)
