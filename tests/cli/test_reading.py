"""report, events and info mostly on composed snapshots, where every number is known."""
import csv
import io
import json
import os
import pty
import re
import signal
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest

from support.composer import ABSENT, MS, SECOND, START, Composer
from support.names import assert_names
from support.scene import crowd
from support.tools import LOOKBACK, events, lookback, program, record

WEB_ID = "cafe" + "01" * 30
UTC = {**os.environ, "TZ": "UTC"}


def report(*arguments, **options):
    return json.loads(lookback("report", *arguments, "--format", "json", **options).stdout)


def column(rows, key, value="self_samples"):
    assert len({row[key] for row in rows}) == len(rows)
    return {row[key]: row[value] for row in rows}


def folded(*arguments):
    lines = lookback("report", *arguments, "--format", "folded").stdout.splitlines()
    return {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """200 CPU samples: web has 80, 20 of them before its name arrived; db 100; the host 20."""
    it = Composer(host="node-1")
    unnamed = it.container(WEB_ID[:12], 7, cgroup="/docker/w", runtime_id=WEB_ID)
    named = it.container("web", 7, cgroup="/docker/w", runtime_id=WEB_ID, image="shop:1",
                         pod="front", pod_namespace="prod")
    db = it.container("db", 8)
    early = it.task(10, "nginx", unnamed, cid=41, cgroup="/docker/w")
    web = it.task(10, "nginx", named, cid=41, cgroup="/docker/w")
    worker = it.task(20, "worker", db, tid=21, process_name="postgres", cid=42, cgroup="/db")
    backup = it.task(30, "backup", it.container("backup", 9, cgroup="/db/b", owner=db))
    cron = it.task(40, "cron", cgroup="/system")

    it.samples(20, cron, "main", it.frame("cron+0x10", flags=1), time=9 * SECOND,
               stack_end="stack_copy_ended")
    it.samples(60, web, "main", "serve", it.frame("copy", kernel=True), time=2 * SECOND)
    it.samples(20, early, "main", "serve", time=SECOND)
    it.samples(90, worker, "main", "sort", "sort", it.frame("sort", source_file="a.c", line=7),
               time=6 * SECOND)
    it.samples(10, backup, "main", time=7 * SECOND, weight=21000)
    it.samples(1, web, "main", "lock", stream="wait", time=3 * SECOND, duration=3 * SECOND,
               state="runnable", cause="task", other=worker)
    it.samples(4, worker, "main", "read", stream="wait", duration=250 * MS, state="io")
    it.samples(3, worker, "main", stream="fault", page_size=4096, address=0x7000, mapping="[heap]")
    it.samples(1, worker, "main", stream="fault", page_size=2 << 20, address=0x200000)
    it.samples(2, worker, "main", stream="event", name="cache-misses")
    it.event("mark", 2 * SECOND, task=web, kind="span", name="request", duration=39 * MS)
    it.event("mark", 2 * SECOND + 10 * MS, task=web, kind="span", name="parse", duration=9 * MS)
    it.event("mark", 6 * SECOND, task=web, kind="mark", name="ready", value=4711)
    for length in range(1, 101):
        it.event("mark", 8 * SECOND, task=worker, kind="span", name="query", duration=length * MS)
    for second, value in enumerate([5, 25, 0, 30]):
        it.event("counter", second * SECOND, source="rdma", device="mlx5_0", port=1,
                 name="retries", value=value)
    it.event("counter", 0, source="cgroup", port=ABSENT, name="memory.bytes", value=9,
             task=it.row("task", pid=-1, tid=-1, container=db, cgroup="/db"))
    it.gap(4 * SECOND, SECOND, "ring overrun", lost="cpu", count=12)
    it.gap(8 * SECOND, MS, "too many marks", lost="mark", task=worker)
    it.note("no BPF here")
    it.trigger(5 * SECOND, "oom", "db ran out of memory", "db", "/db")
    return it.save(tmp_path_factory.mktemp("reading") / "shop.lbk")


def test_events_come_in_order_with_their_fields(shop):
    everything = events(shop)
    assert [event["time"] for event in everything] == sorted(e["time"] for e in everything)
    assert events(shop, "cpu")[0] == {
        "stream": "cpu", "time": START + SECOND, "pid": 10, "tid": 10, "comm": "nginx",
        "process": "nginx", "container": "web", "instance": 7, "container_id": WEB_ID,
        "image": "shop:1", "pod": "front", "pod_namespace": "prod", "cid": 41,
        "cgroup": "/docker/w", "cpu": 0, "weight": 1000, "stack": ["serve", "main"],
        "stack_end": "root"}
    assert events(shop, "cpu")[-1]["container"] is None
    wait = events(shop, "wait")[-1]
    assert (wait["state"], wait["ongoing"], wait["other"]["container"]) == ("runnable", False, "db")
    assert events(shop, "fault")[0]["address"] == "0x7000"


def test_what_is_no_tasks_has_no_task_fields(shop):
    assert events(shop, "gap")[0] == {
        "stream": "gap", "time": START + 4 * SECOND, "duration": SECOND, "lost": "cpu",
        "reason": "ring overrun", "count": 12, "cpu": None}
    rdma, cgroup = events(shop, "counter")[:2]
    assert "container" not in rdma and rdma["port"] == 1
    assert "pid" not in cgroup and (cgroup["container"], cgroup["port"]) == ("db", None)


def test_shares_follow_weight_and_recursion_counts_once(shop):
    rows = report(shop, "--by", "function")
    assert [row["function"] for row in rows] == ["main", "sort", "copy", "serve", "cron+0x10"]
    assert column(rows, "function", "self_percent") == {
        "main": 52.5, "sort": 22.5, "copy": 15, "serve": 5, "cron+0x10": 5}
    assert column(rows, "function", "total_samples") == {
        "main": 200, "sort": 90, "copy": 60, "serve": 80, "cron+0x10": 20}


@pytest.mark.parametrize("key, expected", [
    ("container", {"web": 80, "db": 90, "backup": 10, None: 20}),
    ("cgroup", {"/docker/w": 80, "/db": 90, None: 10, "/system": 20}),
    ("process", {"nginx": 80, "postgres": 90, "backup": 10, "cron": 20}),
    ("thread", {"nginx": 80, "worker": 90, "backup": 10, "cron": 20}),
    ("binary", {"/bin/app": 140, "[kernel]": 60}),
    ("line", {7: 90, None: 110}),
    ("span", {"request": 30, "parse": 10, None: 160}),
    ("image", {"shop:1": 80, None: 120}),
    ("pod", {"prod/front": 80, None: 120}),
    ("host", {"node-1": 200}),
    ("stack_end", {"root": 180, "stack_copy_ended": 20}),
])
def test_every_key(shop, key, expected):
    assert column(report(shop, "--by", key), key) == expected


def test_container_comes_first_only_where_there_are_several(shop):
    assert list(report(shop)[0])[:3] == ["container", "instance", "function"]
    assert list(report(shop, "--container", "web")[0])[0] == "function"


@pytest.mark.parametrize("filters, count", [
    ("--container web", 80), ("--container cafe0", 80), ("--container w*", 80),
    ("--container /docker/w", 80), ("--container db", 100), ("--container backup", 10),
    ("--container web --container backup", 90), ("--container (host)", 20),
    ("--pid 20", 90), ("--pid 10,40", 100), ("--tid 21", 90), ("--comm worker", 90),
    ("--container db --comm back*", 10), ("--span request", 40), ("--span parse", 10),
    ("--since -1s", 20), ("--until +1.0095s", 10), ("--since +2s --until -4.5s", 60),
    ("--since 23:59:57 --until 00:00:01.0095", 70),
    ("--since 2026-03-02T01:00:02+01:00", 30),
])
def test_filters_mean_the_same_to_every_command(shop, tmp_path, filters, count):
    filters = filters.split()
    assert sum(row["self_samples"] for row in report(shop, *filters, env=UTC)) == count
    lines = lookback("events", shop, "--stream", "cpu", *filters, env=UTC).stdout
    assert lines.count("\n") == count
    if not {"(host)", "cafe0"} & set(filters):  # no tenant, and too short an id for one
        lookback("extract", shop, *filters, "-o", tmp_path / "part.lbk", env=UTC)
        assert len(events(tmp_path / "part.lbk", "cpu")) == count


@pytest.mark.parametrize("filters, what_there_is", [
    ("--container wbe", "db, web, backup"), ("--pid 99", "20 (postgres)"),
    ("--comm postgres", "worker"), ("--span nap", "request, parse, query"),
    ("--since +1h", "covers 2026-03-01T23:59:55.000"),
    ("--pid 10 --container db", "all the filters"),
])
def test_no_match_says_what_there_is(shop, filters, what_there_is):
    for command in "report", "events":
        assert what_there_is in lookback(command, shop, *filters.split(), env=UTC).stderr


def test_gaps_are_never_filtered_into_silence(shop):
    warning = lookback("report", shop, "--pid", "10", env=UTC).stderr
    assert "lost 12 cpu events in a gap from 23:59:59.000 to 00:00:00.000: ring overrun" in warning
    assert "marks" not in warning
    assert "ring overrun" in lookback("events", shop, "--stream", "cpu").stderr
    assert lookback("report", shop, "--until", "+3s").stderr == ""
    assert "too many marks" in lookback("report", shop, "--span", "query").stderr
    assert [gap["lost"] for gap in events(shop, "gap", "--container", "web")] == ["cpu"]


def test_having_no_gaps_is_no_cause_for_a_warning(tmp_path):
    it = Composer()
    it.samples(3, it.task(1, "a"), "f")
    path = it.save(tmp_path / "whole.lbk")
    for command in "report", "events":
        assert lookback(command, path, "--stream", "gap").stderr == ""


def test_readers_are_told_of_missed_short_threads(tmp_path):
    it = Composer(unsampled="up to 80% of the CPU time")
    it.samples(3, it.task(1, "a"), "f")
    it.event("mark", 0, task=it.task(1, "a"), kind="mark", name="ready")
    path = it.save(tmp_path / "short.lbk")
    warning = "threads hid up to 80% of the CPU time"
    assert lookback("report", path).stderr.count(warning) == 1
    assert lookback("diff", path, path).stderr.count(warning) == 1
    assert lookback("explain", path).stdout.count(warning) == 1
    assert lookback("report", path, "--stream", "mark").stderr == ""


def test_lifetimes_of_one_name_stay_apart(tmp_path):
    it = Composer()
    it.samples(3, it.task(1, "a", it.container("web", 50)), "f", time=SECOND)
    it.samples(5, it.task(2, "a", it.container("web", 40)), "f", time=2 * SECOND)
    it.samples(7, it.task(3, "a", it.container("(host)", 60)), "f")
    path = it.save(tmp_path / "two.lbk")
    assert folded(path, "--by", "container") == {"web#1;f": 3, "web#2;f": 5, "(host)#1;f": 7}
    assert column(report(path, "--container", "web"), "instance") == {50: 3, 40: 5}
    assert len(events(path, "cpu", "--container", "web#2")) == 5


def test_the_latest_name_wins_wherever_it_is_in_the_file(tmp_path):
    it = Composer()
    for name, time in ("new", 5 * SECOND), ("old", 0):
        it.samples(2, it.task(1, "a", it.container(name, 1, cgroup="/c")), "f", time=time)
    it.samples(1, it.task(1, "a", it.row("container", name="cgroupns-4", instance=1)), "f")
    path = it.save(tmp_path / "renamed.lbk")
    assert [event["container"] for event in events(path, "cpu", "--until", "+1s")] == ["new"] * 3


def test_several_files_add_up(shop, tmp_path):
    it = Composer(host="node-2")
    it.samples(5, it.task(1, "a", it.container("web", 7)), "main")
    other = it.save(tmp_path / "other.lbk")
    assert column(report(shop, other, "--by", "host"), "host") == {"node-1": 200, "node-2": 5}
    assert folded(shop, other, "--by", "container", "--container", "web#2") == {"web#2;main": 5}
    assert "which has cpu" in lookback("events", other, "--stream", "faults").stderr
    assert "overlap" not in lookback("report", shop, other).stderr
    assert "overlap" in lookback("report", shop, shop).stderr
    assert folded(shop, shop) == folded(shop)


def test_folded_counts_samples_root_first(shop):
    assert folded(shop) == {"main": 10, "main;cron+0x10": 20, "main;serve": 20,
                            "main;serve;copy": 60, "main;sort;sort;sort": 90}
    assert folded(shop, "--by", "container,function")["(host);main;cron+0x10"] == 20


def test_table_and_tree(shop):
    assert lookback("report", shop, "--container", "web", "--limit", "2", env=UTC).stdout == """\
80 cpu samples, 23:59:55.0 to 00:00:05.0 (10 s)

             SELF   TOTAL  SAMPLES  BINARY    FUNCTION
███████▌    75.0%   75.0%       60  [kernel]  copy
██▌         25.0%  100.0%       20  app       serve
... and 1 more; --limit 0 shows all
"""
    assert len(report(shop, "--container", "web", "--limit", "2")) == 3
    assert report(shop, "--container", "web", "--sort", "total")[0]["function"] == "serve"
    tree = lookback("report", shop, "--by", "function", "--format", "tree", "--min-percent", "10")
    assert tree.stdout.split("\n", 2)[2] == """\
 TOTAL    SELF  CALLS
100.0%   52.5%  main
 22.5%          ├─ sort
 22.5%          │  sort
 22.5%   22.5%  │  sort
 20.0%    5.0%  └─ serve
 15.0%   15.0%     copy
"""


def test_flame_graph_widths_are_shares(shop):
    svg = ElementTree.fromstring(lookback("report", shop, "--by", "function", "-f", "svg").stdout)
    widths = {box.find("{*}title").text.split(" (")[0]: float(box.find("{*}rect").get("width"))
              for box in svg.findall("{*}g")}
    assert widths["copy"] / widths["all"] == pytest.approx(0.15, abs=0.002)


def test_waits_weigh_their_time_within_the_window(shop):
    arguments = shop, "--stream", "wait", "--view", "profile", "--by", "state"
    assert column(report(*arguments), "state", "self_percent") == {"runnable": 75, "io": 25}
    assert column(report(*arguments, "--since", "+5s"), "state", "self_weight") == {
        "runnable": SECOND}
    assert folded(*arguments)["runnable;main;lock"] == 3_000_000


def test_faults_are_scaled_by_their_period(shop):
    rows = report(shop, "--stream", "fault", "--by", "page_size")
    assert column(rows, "page_size", "self_weight") == {4096: 3000, 2 << 20: 1000}


def test_spans_have_percentiles(shop):
    rows = {row["name"]: row for row in report(shop, "--stream", "mark")}
    assert [rows["query"][key] for key in ("count", "p50", "p90", "p99", "max", "total")] == [
        100, 50 * MS, 90 * MS, 99 * MS, 100 * MS, 5050 * MS]
    assert (rows["ready"]["count"], rows["ready"]["p50"]) == (1, None)


def test_counters_gaps_and_other_events(shop):
    moved, still = report(shop, "--stream", "counter")
    assert [moved[key] for key in ("name", "first", "last", "increase", "falls", "per_second")] == [
        "retries", 5, 30, 50, 1, 5]
    assert (still["container"], still["increase"]) == ("db", 0)
    assert column(report(shop, "--stream", "gap"), "lost", "count") == {"cpu": 12, "mark": None}
    assert column(report(shop, "--stream", "event"), "name") == {"cache-misses": 2}


def test_info(shop):
    info = json.loads(lookback("info", shop, "--format", "json", env=UTC).stdout)
    cpu = info["streams"][0]
    assert (cpu["events"], cpu["whole_percent"], cpu["named_percent"]) == (200, 90, 90)
    assert column(info["containers"], "container", "cpu_samples") == {
        "web": 80, "db": 90, "backup": 10}
    assert (info["duration"], info["damaged"], len(info["gaps"])) == (10 * SECOND, False, 2)
    assert info["trigger"]["date"] == "2026-03-02T00:00:00.000000000+00:00"
    text = lookback("info", shop).stdout
    for fact in "node-1", "db ran out of memory", "no BPF here", "ring overrun", "shop:1":
        assert fact in text


def test_pipes_and_standard_input(shop):
    expected = lookback("report", shop, "-f", "csv").stdout
    for script in 'cat "$1" | "$0" report - -f csv', '"$0" report - -f csv <"$1"', \
            '"$0" report <(cat "$1") -f csv', '"$0" extract "$1" -o - | "$0" report - -f csv':
        assert subprocess.run(["bash", "-c", script, LOOKBACK, shop], capture_output=True,
                              text=True, check=True).stdout == expected


@pytest.mark.parametrize("no_color, coloured", [("", True), ("1", False)])
def test_colour_on_a_terminal(shop, no_color, coloured):
    ours, theirs = pty.openpty()
    with open(ours, "rb", 0) as screen, open(theirs, "wb") as terminal:
        subprocess.run([LOOKBACK, "report", shop, "-n", "1"], stdout=terminal, check=True,
                       env={**os.environ, "TERM": "xterm", "NO_COLOR": no_color})
        assert (b"\x1b[" in screen.read(4096)) == coloured


HOSTILE = ["\x1b[2Jclear", "bad\udcff\udcc3", "a;b", "two\nlines\r", "=1+1", '"quo,ted',
           "</text><script>&", "\u202eevil\uffff", "日本語"]


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    it = Composer(command="\n".join(HOSTILE))
    for index, name in enumerate(HOSTILE, 1):
        task = it.task(index, name, it.container(name, index, image=name), cgroup=name)
        it.samples(index, task, it.frame(name, binary=name))
        it.event("mark", 0, task=task, kind="span", name=name, duration=SECOND)
        it.event("counter", 0, task=task, name=name, source=name, device=name)
        it.gap(0, 1, name, task=task)
        it.note(name)
    it.trigger(0, HOSTILE[0], HOSTILE[3], HOSTILE[0], HOSTILE[0])
    return it.save(tmp_path_factory.mktemp("hostile") / "hostile.lbk")


@pytest.mark.parametrize("arguments", [
    "info", "info -f json", "events", "events --container x", "report --stream mark",
    "report --stream counter", "report --stream gap",
    *(f"report --by container,thread,span,binary,function -f {name}"
      for name in ("table", "tree", "json", "csv", "folded", "svg"))])
def test_no_name_steers_a_terminal(hostile, arguments):
    result = subprocess.run([LOOKBACK, *arguments.split(), hostile], capture_output=True)
    text = (result.stdout + result.stderr).decode()
    assert result.returncode == 0 and not set(text) & set("\x1b\r\u202e")
    assert not any(line.startswith("lines") for line in text.split("\n"))


def test_names_stay_text(hostile):
    valid = {name.replace("\udcff\udcc3", "\ufffd\ufffd") for name in HOSTILE}
    assert {row["function"] for row in report(hostile)} == valid
    assert {event["comm"] for event in events(hostile, "cpu")} == valid

    rows = list(csv.DictReader(io.StringIO(lookback("report", hostile, "-f", "csv").stdout)))
    assert len(rows) == len(HOSTILE)
    assert {"'=1+1", '"quo,ted', "a;b", r"bad\xff\xc3"} < {row["function"] for row in rows}

    stacks = folded(hostile, "--by", "container")
    assert len(stacks) == len(HOSTILE) and all(stack.count(";") == 1 for stack in stacks)

    svg = ElementTree.fromstring(lookback("report", hostile, "-f", "svg").stdout)
    assert "</text><script>&" in {text.text for text in svg.findall(".//{*}text")}


def test_an_empty_recording(tmp_path):
    path = Composer(wall=0).save(tmp_path / "empty.lbk")
    assert report(path) == []
    for name in "table", "tree", "csv", "folded", "svg":
        assert "holds no events" in lookback("report", path, "-f", name).stderr
    assert "+0.0s to +10.0s" in lookback("info", path).stdout
    assert "no wall clock" in lookback("events", path, "--since", "03:12", status=1).stderr


@pytest.mark.parametrize("contents, words", [
    (None, "no such file"), (b"", "it is empty"), (b"#!/bin/sh\necho hello\n", "is n")])
def test_what_is_no_recording(tmp_path, contents, words):
    path = tmp_path / "file"
    if contents is not None:
        path.write_bytes(contents)
    for command in "info", "report", "events":
        result = lookback(command, path, status=1)
        assert str(path) in result.stderr and words in result.stderr and not result.stdout
    assert "no snapshot to read" in lookback("info", tmp_path, status=1).stderr


def test_damage_is_never_a_silently_different_answer(shop, tmp_path):
    whole, path = shop.read_bytes(), tmp_path / "damaged.lbk"
    intact = lookback("events", shop).stdout
    partly_shown = 0
    for offset in range(9, len(whole), len(whole) // 12):
        flipped = whole[:offset] + bytes([whole[offset] ^ 4]) + whole[offset + 1:]
        for contents in whole[:offset], flipped:
            path.write_bytes(contents)
            result = lookback("events", path, status=None)
            assert result.returncode == 1 or (result.returncode == 0 and result.stdout == intact)
            assert bool(result.stderr)
            partly_shown += "intact part" in result.stderr and bool(result.stdout)
    assert partly_shown


@pytest.mark.parametrize("arguments, words", [
    ("reprot FILE", "did you mean 'report'"), ("report FILE --contaner x", "--container?"),
    ("report FILE --by fucntion", "did you mean 'function'"),
    ("report FILE --by state", "for the cpu stream"),
    ("report FILE --format foldde", "did you mean 'folded'"),
    ("report FILE --stream wiat", "did you mean 'wait'"),
    ("report FILE --stream cpu,wait", "one --stream"),
    ("report FILE --stream mark -f svg", "has no stacks"),
    ("report FILE --stream gap --view gaps --by cpu", "leave out --view"),
    ("events FILE --since noon", "is not a time"),
    ("events FILE --since -1s --until -2s", "is after"),
    ("events FILE --pid x", "whole number"), ("info FILE --dir here", "without a FILE"),
    ("extract FILE", "-o FILE is missing"), ("extract FILE -o FILE", "being read"),
])
def test_wrong_usage(shop, arguments, words):
    result = lookback(*(shop if word == "FILE" else word for word in arguments.split()), status=2)
    assert words in result.stderr and not result.stdout


@pytest.mark.parametrize("command", ["report", "events", "info", "extract"])
def test_help_has_examples(command):
    assert f"Examples:\n  lookback {command} " in lookback(command, "--help").stdout


def test_a_full_disk_is_an_error(shop):
    for command in "report", "events", "info":
        with open("/dev/full", "w") as full:
            result = subprocess.run([LOOKBACK, command, shop], stdout=full, stderr=subprocess.PIPE)
        assert result.returncode == 1 and b"no space left" in result.stderr


def test_a_reader_that_has_seen_enough_ends_it_quietly(tmp_path):
    with subprocess.Popen([LOOKBACK, "events", crowd().save(tmp_path / "crowd.lbk")],
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["stream"] == "cpu"
        process.stdout.close()
        assert process.wait(60) == -signal.SIGPIPE and not process.stderr.read()


@pytest.mark.timing
def test_the_formats_agree_on_a_real_recording(tmp_path):
    name = "=a;b\n\x1b[1m\udcff"
    command = program("busy_tenant.c", "-DWORK=crunch"), name
    snapshot = record(tmp_path, *command, flags=["--frequency", "999"])
    samples = events(snapshot, "cpu", "--comm", name)
    assert_names({sample["comm"] for sample in samples}, {name.replace("\udcff", "\ufffd")})

    stacks = Counter(";".join(reversed(sample["stack"])) for sample in samples)
    assert folded(snapshot, "--comm", name) == stacks
    rows = column(report(snapshot, "--comm", name, "--by", "function"), "function", "total_samples")
    assert rows["crunch"] == sum("crunch" in sample["stack"] for sample in samples) > 20
    assert r"=a;b\x0a\x1b[1m\xff" in lookback("report", snapshot, "--by", "thread").stdout
    info = json.loads(lookback("info", snapshot, "--format", "json").stdout)
    assert info["streams"][0]["events"] == len(events(snapshot, "cpu"))


READERS = ["report FILE", "events FILE", "explain FILE", "diff FILE FILE", "view FILE -o OUT",
           "export FILE -f trace -o OUT", "extract FILE -o OUT"]


def read_with(command, path, output, *flags, **options):
    words = [{"FILE": path, "OUT": output}.get(word, word) for word in command.split()]
    return lookback(*words, *flags, **options)


@pytest.mark.parametrize("command", READERS)
@pytest.mark.parametrize("flags, warning", [
    ("--container wbe", "'wbe' in .*'web#1'|--container wbe matches nothing .* which has .*web"),
    ("--container web --container wbe", "'wbe' in .*'web#1'|--container wbe matches .*web"),
    ("--pid 10,11", r"--pid 11 matches nothing .* which has .*10 \(nginx\)"),
    ("--comm ngnix", "--comm ngnix matches nothing .* which has .*nginx"),
    ("--since +1h", "no event matches at that time .* covers 2026|no recorded time to compare")])
def test_every_command_says_what_matches_nothing(shop, tmp_path, command, flags, warning):
    result = read_with(command, shop, tmp_path / "out", *flags.split(), status=None)
    assert re.search(warning, result.stderr, re.S)


def test_diff_says_which_window_is_empty(shop):
    result = lookback("diff", shop, "--before", "..+5s", "--after", "+5s..", "--container", "web")
    assert "no event matches at that time" in result.stderr


@pytest.mark.parametrize("command", READERS)
def test_help_lists_the_streams_that_a_command_takes(shop, tmp_path, command):
    streams = {"cpu", "wait", "fault", "mark", "counter", "event", "region", "gap"}
    text = lookback(command.split()[0], "--help").stdout
    listed = set(re.findall(r"\w+", re.search("--stream NAME(.*?)\n  --", text, re.S)[1])) & streams
    assert listed == {stream for stream in streams if read_with(
        command, shop, tmp_path / "out", "--stream", stream, status=None).returncode == 0}
