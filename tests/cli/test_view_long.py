"""The data on the page of a recording that has more events than the page has room for."""
import base64
import json
import os
import re
import zlib
from collections import Counter
from itertools import accumulate

import pytest

from support import view_night
from support.composed_archive import MINUTE
from support.composer import MS, SECOND, Composer
from support.tools import lookback

UTC = {**os.environ, "TZ": "UTC"}


def varints(data):
    value = shift = 0
    for byte in data:
        value |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            yield value
            value = shift = 0


class Page:
    """Its description, and each table as a list of rows."""

    def __init__(self, *arguments):
        self.html = lookback("view", *arguments, "-o", "-", env=UTC).stdout
        self.about = json.loads(re.search('id="description">(.*?)</script>', self.html)[1])
        self.resolution, self.texts = self.about["resolution"], self.about["texts"]
        values = varints(zlib.decompress(base64.b64decode(
            re.search('id="columns" value="(.*?)"', self.html)[1])))
        self.tables = {}
        for table in self.about["tables"]:
            columns = {name: [next(values) for _ in range(table["length"])]
                       for name in table["columns"]}
            if "time" in columns:
                columns["time"] = [table["start"] + time for time in accumulate(columns["time"])]
            self.tables[table["name"]] = [dict(zip(columns, row)) for row in zip(*columns.values())]

    def container(self, row):
        return self.about["rows"][self.tables["threads"][row["task"]]["row"] - 1]["name"]

    def function(self, row):
        return self.texts[self.tables["nodes"][row["stack"]]["text"]]

    def is_summed(self, time):
        return any(part["since"] < time < part["until"] for part in self.resolution["summed"])

    def sums(self, column, key, since=0, until=2**63):
        sums = Counter()
        for row in self.tables["cpu"]:
            if since <= row["time"] <= until:
                sums[key(row)] += row.get(column, 1)
        return sums


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    return view_night.night(tmp_path_factory.mktemp("night"))


@pytest.fixture(scope="module")
def page(night):
    return Page(night, "--max-events", "8000")


def report(*arguments):
    return json.loads(lookback("report", *arguments, "--format", "json", env=UTC).stdout)


def samples_by(key, *arguments):
    sums = Counter()
    for row in report(*arguments, "--by", key):
        sums[row[key]] += row["self_samples"]
    return +sums


def test_what_fits_is_not_summed(night):
    page = Page(night)
    assert page.resolution["summed"] == []
    assert len(page.tables["cpu"]) == sum(samples_by("function", night).values())


def test_sums_are_exact_while_there_is_room(night, page):
    assert sum(len(page.tables[name]) for name in ("cpu", "wait", "mark", "counter")) <= 8000
    assert page.resolution["step"] == MINUTE and page.resolution["estimated"] == []
    assert page.sums("count", page.function) == samples_by("function", night)
    assert page.sums("count", page.function, 2 * MINUTE, 25 * MINUTE) == samples_by(
        "function", night, "--since", "+2m", "--until", "+25m")


def test_findings_and_the_latest_time_keep_every_event(page):
    assert "compact" in [finding["function"] for finding in page.about["findings"]]
    assert not page.is_summed(view_night.BURST) and not page.is_summed(60 * MINUTE - SECOND)
    assert all(page.is_summed(row["time"]) for row in page.tables["cpu"] if row["summed"])
    assert len([row for row in page.tables["cpu"] if page.function(row) == "compact"]) == 200
    assert "window" not in page.about


def test_what_is_rare_survives_in_summed_time(page):
    slowest = max(page.tables["mark"], key=lambda row: row["duration"])
    assert page.is_summed(slowest["time"]) and not slowest["summed"]
    assert slowest["time"] == view_night.SLOW_SPAN + 5 * MS
    peak = max((row for row in page.tables["counter"] if page.texts[row["name"]] == "memory.bytes"),
               key=lambda row: row["value"])
    assert page.is_summed(peak["time"]) and peak["time"] == 250 * SECOND + 5 * MS
    assert [row["duration"] for row in page.tables["gap"]] == [4 * MINUTE]


def test_a_counter_rises_over_whole_steps_as_in_a_report(night, page):
    values = [row["value"] for row in page.tables["counter"]
              if page.texts[row["name"]] == "cpu.usage_ns" and 2 <= row["time"] / MINUTE <= 7]
    rows = report(night, "--stream", "counter", "--since", "+2m", "--until", "+7m")
    assert len(values) == 10
    assert [values[-1] - values[0]] == [row["increase"] for row in rows
                                        if row["name"] == "cpu.usage_ns"]


def test_at_chooses_where_the_single_events_are(night):
    page = Page(night, "--max-events", "8000", "--since", "+0s", "--at", "23:44:30")
    assert not page.is_summed(270 * SECOND) and page.is_summed(59 * MINUTE)
    assert page.about["window"]["since"] <= 270 * SECOND <= page.about["window"]["until"]


def test_at_alone_has_the_half_hour_around_it(night):
    page = Page(night, "--at", "23:58")
    assert page.about["cut"] and page.about["range"] == {"since": 0, "until": 31 * MINUTE}
    assert page.sums("count", page.function) == samples_by(
        "function", night, "--since", "2026-03-01 23:43:00", "--until", "2026-03-02 00:14:00")
    assert "were read, 23:43:00 to 00:14:00. The record goes from 2026-03-01T23:40:00" in page.html


def test_too_many_stacks_are_sampled_and_containers_stay_exact(tmp_path):
    it = Composer(100 * SECOND, frequency="100")
    tasks = [it.task(10 + i, "app", it.container(f"app{i}", 1 + i)) for i in range(3)]
    for i in range(20000):
        is_heavy = i % 4 == 0
        it.samples(1, tasks[i % 3], "main", "heavy" if is_heavy else "light", f"f{i % 997}",
                   time=i * 5 * MS + 1, weight=(30 if is_heavy else 10) * MS)
    snapshot = it.save(tmp_path / "crowd.lbk")
    page = Page(snapshot, "--max-events", "8000")
    assert page.resolution["estimated"] == ["cpu"] and len(page.tables["cpu"]) <= 8000
    assert page.sums("count", page.container) == samples_by("container", snapshot)
    nodes = page.tables["nodes"]
    time = page.sums("weight", lambda row: page.texts[nodes[nodes[row["stack"]]["parent"]]["text"]])
    assert sum(time.values()) == 300 * SECOND
    assert time["heavy"] == pytest.approx(150 * SECOND, rel=0.1)
    assert Page(snapshot, "--max-events", "8000").html == page.html


def test_many_names_make_the_steps_longer(tmp_path):
    it = Composer(100 * SECOND)
    task = it.task(10, "app")
    for i in range(10000):
        it.event("mark", i * 10 * MS + 1, task=task, kind="span", name=f"n{i % 50}", duration=MS)
    page = Page(it.save(tmp_path / "names.lbk"), "--max-events", "2000")
    marks = page.tables["mark"]
    assert len(marks) <= 2000 and page.resolution["step"] > 10 * SECOND
    assert sum(row["count"] for row in marks) == 10000
    assert sum(row["weight"] or row["duration"] for row in marks) == 10 * SECOND


def test_many_small_gaps_are_summed_but_stay_with_their_threads(tmp_path):
    it = Composer(100 * SECOND)
    tasks = [it.task(10, "app", tid=tid) for tid in (10, 11)]
    it.samples(1, tasks[0], "main")
    for i in range(5000):
        it.gap(i * 20 * MS + 1, MS, "rate limit", task=tasks[i == 777], count=1)
    it.gap(3 * SECOND, 1, "no recorder")
    page = Page(it.save(tmp_path / "gaps.lbk"), "--max-events", "2000")
    gaps = page.tables["gap"]
    assert len(gaps) <= 2000 and sum(row["gaps"] for row in gaps) == 5001
    assert {page.tables["threads"][row["task"]]["tid"] - 2 for row in gaps} == {-2, 10, 11}
    assert [row["time"] for row in gaps if not row["count"]] == [3 * SECOND]


def test_a_tenants_page_names_nobody_else(night):
    page = Page(night, "--max-events", "2000", "--container", "web#1")
    assert page.resolution["summed"]
    assert "compact" in [finding["function"] for finding in page.about["findings"]]
    assert page.sums("count", page.function) == samples_by(
        "function", night, "--container", "web#1")
    assert not {"postgres", "scan", "query", "db"} & set(page.texts)
    assert "node-1" not in page.html and str(night) not in page.html


def test_a_page_needs_some_room(night):
    assert "at least 1000" in lookback("view", night, "--max-events", "5", status=2).stderr
