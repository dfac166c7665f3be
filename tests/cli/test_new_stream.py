"""A stream needs only a row: this adds two to a copy of the model, and runs the commands."""
import concurrent.futures
import json
import os
import re
import shlex
import subprocess

import pytest

from support import tools
from support.composer import MS, SECOND, Composer
from support.perf_data import perf
from support.tables import ask
from support.tools import BUILD, ROOT, events, lookback, need

ROWS = """
[LB_STREAM_TAPE] = {
    "tape", "A request to a tape",
    COLUMNS(SAMPLE, LB_COL_DURATION, LB_COL_DEVICE, LB_COL_WAY),
    .tenant_columns = SEE_SAMPLE | SEE(DURATION) | SEE(WAY),
    .history_share = 5,
    .uses = LB_USE_DIFF,
    .weighs = LB_WEIGHS_DURATION,
    .noun = "requests",
    .keys = "direction,function",
    .label = LB_COL_WAY,
},
[LB_STREAM_RESEND] = {
    "resend", "A sample of TCP's retransmissions",
    COLUMNS(SAMPLE),
    .history_share = 5,
    .weighs = LB_WEIGHS_COUNT,
    .counted = "segments",
    .keys = "function",
},
"""
COLUMN = """[LB_COL_WAY] = {"direction", "Of the data",
                                  CHOICE(((const char *const[]){"read", "write", NULL}))},"""
# A file of the model, the place in it, and what goes before that.
ADDITIONS = [("stream.h", "\tLB_STREAM_COUNT\n", "LB_STREAM_TAPE, LB_STREAM_RESEND,"),
             ("stream.c", "\t[LB_STREAM_CPU] =", ROWS),
             ("column.h", "\tLB_COLUMN_COUNT\n", "LB_COL_WAY,"),
             ("column.c", "\t[LB_COL_TIME] =", COLUMN)]
# What these commands run on a snapshot. The rest is linked as it was built, and never called.
REBUILT = re.compile(r"/src/(model|store(?!/history)|read|analyze|extract|output(?!/html))/"
                     r"|/lookback/(help|reading)\.c|/unit/compose\.c"
                     r"|/commands/(info|report|events|diff|export|extract)\.c")


def add_rows(model):
    model.mkdir()
    for name, place, addition in ADDITIONS:
        text = (ROOT / "src/model" / name).read_text()
        assert text.count(place) == 1
        (model / name).write_text(text.replace(place, addition + place))


def rebuild(entry, directory):
    source = (BUILD / entry["file"]).resolve()
    edited = directory / source.relative_to(source.parents[1])
    output = directory / entry["output"].replace("/", "_")
    words = shlex.split(entry["command"])
    flags = next(index for index, word in enumerate(words) if word.startswith("-"))
    subprocess.run([words[flags - 1], f"-I{directory}", *words[flags:words.index("-MD")], "-O0",
                    "-g0", "-w", "-c", edited if edited.exists() else source, "-o", output],
                   cwd=BUILD, check=True)
    return entry["output"], output


def relink(target, objects, output):
    """An object that is named keeps the linker from taking its namesake out of an archive."""
    commands = subprocess.check_output([need("ninja"), "-t", "commands", "-s", target], cwd=BUILD,
                                       text=True)
    linker, *words = [objects.get(word, word) for word in shlex.split(commands)]
    words[words.index("-o") + 1] = output
    members = [new for old, new in objects.items() if ".a.p/" in old]
    subprocess.run([linker, *members, *words], cwd=BUILD, check=True)


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """The directory of a lookback and a compose that have the new rows."""
    directory = tmp_path_factory.mktemp("extended")
    add_rows(directory / "model")
    entries = [entry for entry in json.loads((BUILD / "compile_commands.json").read_text())
               if REBUILT.search(entry["file"])
               and re.match(r"src/lib\w+\.a\.p/|(tests/unit/compose|lookback)\.p/",
                            entry["output"])]
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        objects = dict(pool.map(lambda entry: rebuild(entry, directory), entries))
    relink("lookback", objects, directory / "lookback")
    relink("tests/unit/compose", objects, directory / "compose")
    return directory


@pytest.fixture
def snapshot(extended, monkeypatch):
    """Reads of 1 ms throughout, writes of 20 ms in the second half, and a neighbour's read."""
    monkeypatch.setattr(tools, "LOOKBACK", extended / "lookback")
    composer = Composer(arch="x86_64")
    db = composer.task(10, "db", composer.container("db", 1))
    web = composer.task(20, "web", composer.container("web", 2))

    def request(time, task, function, direction, duration):
        composer.samples(1, task, "main", function, stream="tape", time=time, device="nvme0n1",
                         direction=direction, duration=duration)

    for time in range(0, 10 * SECOND, 100 * MS):
        request(time, db, "load", 0, MS)
        if time >= 5 * SECOND:
            request(time + 10 * MS, db, "flush", 1, 20 * MS)
    request(SECOND, web, "serve", 0, 7 * MS)
    composer.samples(3, db, "main", "reply", stream="resend", weight=10)
    return composer.save(extended / "new.lbk", extended / "compose")


def rows(*command):
    return json.loads(lookback(*command, "--format", "json").stdout)


def test_info_and_help_list_it(snapshot):
    assert [(row["stream"], row["events"], row["whole_percent"])
            for row in rows("info", snapshot)["streams"]] == [("tape", 151, 100),
                                                              ("resend", 3, 100)]
    for command, words in {"report": "tape, resend or gap", "diff": " or tape",
                           "export": ", tape or resend; for a trace"}.items():
        assert words in " ".join(lookback(command, "--help").stdout.split())


def test_events_have_its_fields(snapshot):
    write = next(each for each in events(snapshot, "tapes") if each["direction"] == "write")
    assert (write["container"], write["device"], write["duration"], write["stack"]) == (
        "db", "nvme0n1", 20 * MS, ["flush", "main"])


def test_it_has_a_table(snapshot, tmp_path):
    lookback("export", snapshot, "--stream", "tape", "--format", "parquet", "-o", tmp_path)
    assert ask(tmp_path, "SELECT direction, own_function, sum(weight) AS weight FROM {tape} "
               "WHERE container = 'db' GROUP BY ALL ORDER BY 1") == [[
                   {"direction": "read", "own_function": "load", "weight": 100 * MS},
                   {"direction": "write", "own_function": "flush", "weight": 1000 * MS}]]


def test_a_report_weighs_and_groups_as_the_row_says(snapshot):
    assert [(row["container"], row["direction"], row["function"], row["self_weight"])
            for row in rows("report", snapshot, "--stream", "tape") if row["self_weight"]] == [
        ("db", "write", "flush", 1000 * MS), ("db", "read", "load", 100 * MS),
        ("web", "read", "serve", 7 * MS)]
    assert lookback("report", snapshot, snapshot, "--stream", "tape").stdout.startswith(
        "151 requests of 1.1 s in all")
    assert lookback("report", snapshot, "--stream", "resend").stdout.startswith(
        "3 resend samples for about 30 segments")
    for stream, line in {"tape": "main;serve 7000", "resend": "main;reply 30"}.items():
        assert line in lookback("report", snapshot, "--stream", stream, "-f", "folded").stdout


def test_diff_takes_it_only_if_the_row_says_so(snapshot):
    halves = "diff", snapshot, "--before", "..+5s", "--after", "+5s..", "--stream"
    first = rows(*halves, "tape")[0]
    assert (first["function"], first["change_per_second"], first["significant"]) == (
        "flush", 200 * MS, True)
    assert " or tape" in lookback(*halves, "resend", status=2).stderr


def export(snapshot, format):
    output = snapshot.with_name(format)
    lookback("export", snapshot, "--stream", "tape,resend", "--until", "+5020ms", "-f", format,
             "-o", output)
    return output


def test_pprof_has_its_unit(snapshot):
    for stream, line in {"tape": r" 10ms .* flush", "resend": r" 30 .* reply"}.items():
        assert re.search(line, subprocess.check_output(
            [need("go"), "tool", "pprof", "-top", f"-sample_index={stream}",
             export(snapshot, "pprof")], text=True))


def test_perf_has_its_samples(snapshot):
    script = perf("script", "-i", export(snapshot, "perf"), "-F", "period,event")
    assert {tuple(line.split()) for line in script.splitlines()} == {
        (str(MS), "tape:"), (str(7 * MS), "tape:"), (str(10 * MS), "tape:"), ("10", "resend:")}


def test_speedscope_has_its_profiles(snapshot):
    profiles = json.loads(export(snapshot, "speedscope").read_text())["profiles"]
    assert [(each["name"], each["unit"], each["endValue"]) for each in profiles] == [
        ("db: db 10/10, tape", "nanoseconds", 61 * MS),
        ("web: web 20/20, tape", "nanoseconds", 7 * MS), ("db: db 10/10, resend", "none", 30)]


def test_a_trace_has_slices_for_what_lasts(snapshot):
    trace = json.loads(export(snapshot, "trace").read_text())["traceEvents"]
    assert {(each["cat"], each["ph"], each["name"], each.get("dur")) for each in trace
            if "cat" in each} == {("tape", "X", "read", 1000), ("tape", "X", "read", 7000),
                                  ("tape", "X", "write", 20000), ("resend", "i", "resend", None)}


def test_a_tenant_sees_only_what_the_row_allows(snapshot, tmp_path):
    lookback("extract", snapshot, "-o", tmp_path / "all.lbk")
    assert events(tmp_path / "all.lbk") == events(snapshot)
    lookback("extract", snapshot, "--container", "db", "-o", tmp_path / "db.lbk")
    assert events(tmp_path / "db.lbk") == [
        {**each, "device": None} for each in events(snapshot, "tape", "--container", "db")]
    assert [row["stream"] for row in rows("info", tmp_path / "db.lbk")["streams"]] == ["tape"]
