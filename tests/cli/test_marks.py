"""liblookback-marks, and what the recorder makes of it."""
import contextlib
import json
import os
import shutil
import signal
import subprocess
import time
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from support.marks import build_flags, scene
from support.names import assert_names, checking_names
from support.tools import (BUILD, LOOKBACK, ROOT, events, gaps, lookback, need, needs_root,
                           program, record, share, wait_until, without_bpf)

LIBRARY = BUILD / "src/marks/liblookback-marks.so.1"
# However busy the machine is, a first mark outwaits the recorder.
PATIENT = {**os.environ, "LOOKBACK_MARKS_WAIT_MS": "10000"}
NEW_PIDS = ("--pid", "--fork")


def run(directory, *command, **options):
    return record(directory, *command, env=PATIENT, **options)


def named(marks, name):
    return [mark for mark in marks if mark["name"] == name]


def values(marks, name):
    return [mark["value"] for mark in named(marks, name)]


def losses(snapshot):
    return [gap for gap in events(snapshot, "gap") if gap["lost"] == "mark"]


class Actor:
    """A program that stops at each of its meetings."""

    def __init__(self, command, env):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        env=env, bufsize=0)

    def arrive(self):
        assert self.process.stdout.readline() == b"\n"
        return self

    def go_on(self):
        self.process.stdin.write(b"\n")
        return self


class Stage:
    """A recorder of one cgroup tree, and the programs in that."""

    def __init__(self, cgroups, directory, stack):
        self.cgroups, self.directory, self.stack = cgroups, directory, stack

    def end_later(self, process):
        self.stack.enter_context(process)
        self.stack.callback(process.kill)

    def start(self, name, command, unshare=(), env=PATIENT):
        actor = Actor(self.cgroups.container(name, *command, unshare=unshare), env)
        self.end_later(actor.process)
        return actor.arrive()

    def record(self, *flags, wrapper=()):
        self.recorder = subprocess.Popen(
            [*wrapper, LOOKBACK, "record", "--cgroup", self.cgroups.root,
             "--dir", self.directory / "dir", *flags])
        self.end_later(self.recorder)
        wait_until(lambda: self.ask("status", status=None).returncode == 0, "it records")

    def ask(self, *arguments, **options):
        return lookback(*arguments, "--dir", self.directory / "dir", **options)

    def snap(self):
        self.ask("snap", "-o", self.directory / "snap.lbk")
        return self.directory / "snap.lbk"

    @contextlib.contextmanager
    def stalled(self):
        self.recorder.send_signal(signal.SIGSTOP)
        wait_until(lambda: "T (stopped)" in Path(f"/proc/{self.recorder.pid}/status").read_text(),
                   "the recorder stops")
        yield
        self.recorder.send_signal(signal.SIGCONT)

    def open_arenas(self):
        links = []
        for descriptor in Path(f"/proc/{self.recorder.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                links.append(os.readlink(descriptor))
        return sum("memfd:lookback-marks" in link for link in links)


@pytest.fixture
def stage(cgroups, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Stage(cgroups, tmp_path, stack)


@pytest.fixture(scope="module")
def basics(tmp_path_factory):
    return run(tmp_path_factory.mktemp("basics"), *scene("basics"), flags=("--frequency", "997"))


def test_the_library_needs_only_libc_and_exports_only_its_functions():
    dynamic = subprocess.check_output([need("readelf"), "-d", LIBRARY], text=True).splitlines()
    symbols = subprocess.check_output([need("nm"), "-D", "--defined-only", LIBRARY], text=True)
    needed = {line.split()[-1] for line in dynamic if "NEEDED" in line and "[ld-" not in line}
    assert needed == {"[libc.so.6]"}
    assert any("SONAME" in line and "[liblookback-marks.so.1]" in line for line in dynamic)
    assert {line.split()[-1] for line in symbols.splitlines()} == {
        "LOOKBACK_MARKS_1", "LOOKBACK_MARKS_1.1", "lookback_begin_traced@@LOOKBACK_MARKS_1.1"} | {
        f"lookback_{name}@@LOOKBACK_MARKS_1" for name in ("mark", "begin", "end", "trigger")}


@pytest.mark.parametrize("name", ["sealed", "forks", "closes"])
def test_calls_work_without_a_recorder(name):
    subprocess.run(scene(name), check=True, stdin=subprocess.DEVNULL)


@pytest.mark.parametrize("limit", ["--fsize=1000", "--nofile=4", "--as=100000000"])
def test_tight_limits_do_not_harm_the_application(limit):
    subprocess.run([need("prlimit"), limit, *scene("sealed" if "as" in limit else "once")],
                   check=True)


def test_marks_spans_and_triggers_become_events(basics):
    marks = events(basics, "mark")
    assert [(mark["kind"], mark["name"], mark.get("value"), mark.get("ongoing"))
            for mark in marks] == [
        ("mark", "first", 2**64 - 1, None),
        ("mark", None, 2, None),
        ("trigger", 'cache "miss"\n\033[31m', 0, None),
        ("span", "request", 0, False),
        ("span", "render", 0, False),
        ("span", "handed over", 0, False),
        ("mark", "x" + "é" * 111, 3, None),
        ("span", "x" + "é" * 47, 0, False),
        ("span", "never ended", 0, True),
    ]
    pid = next(sample["pid"] for sample in events(basics, "cpu") if "parse" in sample["stack"])
    assert {(mark["pid"], mark["tid"], mark["comm"]) for mark in marks} == {(pid, pid, "marks")}
    request, render = marks[3:5]
    assert render["duration"] >= 59e6 and render["time"] - request["time"] >= 59e6
    assert request["time"] + request["duration"] >= render["time"] + render["duration"]
    assert not losses(basics)


@pytest.mark.timing
def test_samples_are_selected_by_span(basics):
    stacks = [sample["stack"] for sample in events(basics, "cpu", "--span", "render")]
    assert share(stacks, lambda stack: "render" in stack) > 0.9
    stacks = [sample["stack"] for sample in events(basics, "cpu", "--span", "request")]
    assert 0.2 < share(stacks, lambda stack: "parse" in stack) < 0.8
    with checking_names():
        assert not any("idle_work" in stack for stack in stacks)
    rows = json.loads(lookback("report", basics, "--by", "span", "--format", "json").stdout)
    assert {"request", "render"} <= {row["span"] for row in rows}


@pytest.mark.parametrize("flags", [(), ("-DLINKED",)])
def test_cpp_and_dlclose(tmp_path, flags):
    linking = build_flags("--cflags", "--libs") if flags else build_flags("--cflags")
    marks = events(run(tmp_path, program("marks_plugin.cc", *flags, *linking, compiler="g++"),
                       LIBRARY), "mark")
    assert values(marks, "loaded") == list(range(20))
    assert len(named(marks, "linked")) == len(flags)


def test_the_newest_marks_survive_a_flood_and_a_kill(tmp_path):
    snapshot = tmp_path / "out.lbk"
    lookback("run", "-o", snapshot, "--", *scene("killed", 2_000_000), status=137, env=PATIENT)
    marks = events(snapshot, "mark")
    ticks = values(marks, "tick")
    assert ticks[-1000:] == list(range(1_999_000, 2_000_000))
    assert ticks == sorted(set(ticks))
    assert len(ticks) + sum(gap["count"] for gap in losses(snapshot)) == 2_000_000
    assert [mark["kind"] for mark in named(marks, "before the flood")] == ["trigger"]
    assert [mark["ongoing"] for mark in named(marks, "in flight")] == [True]


@pytest.mark.timing
def test_a_storm_of_marks_evicts_no_cpu_sample(tmp_path):
    snapshot = run(tmp_path, *scene("storm", 300),
                   flags=("--frequency", "997", "--history-size", "1M"))
    assert sum("storm" in sample["stack"] for sample in events(snapshot, "cpu")) > 300 * 0.8
    assert losses(snapshot) and not gaps(snapshot, "cpu")


def test_processes_that_mark_once_and_exit(tmp_path):
    marks = events(run(tmp_path, "sh", "-c", 'for i in $(seq 30); do "$@"; done', "sh",
                       *scene("once")), "mark")
    assert len(marks) == 30
    assert all(mark["value"] == mark["pid"] == mark["tid"] for mark in marks)


def test_a_process_that_was_missed_is_a_gap(stage):
    stage.record()
    with stage.stalled():
        subprocess.run(stage.cgroups.container("brief", *scene("once")), check=True)
    assert [gap["reason"] for gap in losses(stage.snap())] == ["marks out of reach"]


@pytest.mark.parametrize("bpf", [True, False])
def test_an_arena_is_found_after_its_mapping_records_were_lost(stage, bpf):
    stage.record(wrapper=[] if bpf else without_bpf())
    with stage.stalled():
        stage.start("late", scene("unheard", 3),
                    env=os.environ | ({"FLOOD_WITH_CODE": "1"} if bpf else {}))
        time.sleep(0.15)  # or it is no stall, and the loss is put down to the flood
    marks = wait_until(lambda: events(stage.snap(), "mark"), "the marks appear")
    assert [(mark["value"], mark["tid"]) for mark in marks] == [
        (value, marks[0]["pid"]) for value in range(3)]
    reason, container = ("process records lost", "late") if bpf else ("marks out of reach", None)
    assert [(gap["reason"], gap.get("container")) for gap in events(stage.snap(), "gap")
            if gap["reason"] in ("process records lost", "marks out of reach")] == [
        (reason, container)]


def test_each_kind_of_fork_gives_the_child_its_own_ring(tmp_path):
    marks = events(run(tmp_path, *scene("forks")), "mark")
    points = [mark for mark in marks if mark["kind"] == "mark"]
    assert all(mark["value"] == mark["pid"] == mark["tid"] for mark in points)
    assert sorted(Counter(mark["pid"] for mark in points).values()) == [100, 100, 100, 300]
    assert len({span["pid"] for span in named(marks, "across") if not span["ongoing"]}) == 4


def test_marks_outlast_the_main_thread_and_an_exec(tmp_path):
    marks = events(run(tmp_path, *scene("outlives")), "mark")
    assert [(mark["name"], mark["process"]) for mark in marks] == [
        ("main", "marks"), ("survivor", "marks"), ("cut short", "marks"), ("once", "exe")]
    assert marks[2]["ongoing"] and marks[2]["time"] + marks[2]["duration"] < marks[3]["time"]


def test_more_open_spans_than_the_list_holds(tmp_path):
    snapshot = run(tmp_path, *scene("crowd", 300))
    assert Counter((span["name"], span["ongoing"]) for span in events(snapshot, "mark")) == {
        ("ended", False): 300, ("left open", True): 256}
    assert [(gap["reason"], gap["count"]) for gap in losses(snapshot)] == [
        ("too many open spans", 44)]


@pytest.mark.timing
def test_marks_in_signal_handlers(tmp_path):
    snapshot = run(tmp_path, *scene("signals"))
    marks = events(snapshot, "mark")
    handled, main = values(marks, "handler"), values(marks, "main")
    assert_names({mark["name"] for mark in marks}, {"handler", "main"})
    assert handled == sorted(set(handled)) and len(handled) > 20
    assert main == sorted(set(main))
    assert len(marks) + sum(gap["count"] for gap in losses(snapshot)) == main[-1] + 1 + 500


def test_a_handler_that_jumps_out_of_a_mark(tmp_path):
    assert values(events(run(tmp_path, *scene("jumps")), "mark"), "after") == list(range(2000))


@pytest.mark.timing
def test_a_handler_that_forks_inside_a_mark(tmp_path):
    snapshot = run(tmp_path, *scene("handler-forks"))
    marks = events(snapshot, "mark")
    busiest = Counter(mark["pid"] for mark in marks).most_common()[0][0]
    parent = [mark["value"] for mark in marks if mark["pid"] == busiest]
    assert len(parent) > 1000 and parent == sorted(set(parent))
    assert "marks damaged" not in {gap["reason"] for gap in losses(snapshot)}


@pytest.mark.timing
def test_thousands_of_short_threads_leak_and_lose_nothing(tmp_path):
    snapshot = run(tmp_path, *scene("threads", 2000))
    marks = events(snapshot, "mark")
    with checking_names():
        assert all(mark["tid"] in (mark["value"], -1) for mark in marks)
    assert Counter(mark["name"] for mark in marks) == {"born": 2000, "last": 2000}
    # A starved recorder can lose greetings, and says so.
    assert all(mark["tid"] != -1 for mark in marks) or events(snapshot, "gap")


def test_marks_go_on_after_the_descriptors_are_closed(tmp_path):
    marks = events(run(tmp_path, *scene("closes"), stdin=subprocess.DEVNULL), "mark")
    assert [mark["name"] for mark in marks] == ["before", "born", "last", "after"]
    assert marks[1]["tid"] == marks[1]["value"]


@pytest.mark.timing
@needs_root
def test_ended_threads_in_a_pid_namespace_have_their_outer_ids(tmp_path):
    snapshot = run(tmp_path, "unshare", *NEW_PIDS, *scene("threads", 101))
    born = named(events(snapshot, "mark"), "born")
    assert [mark["value"] for mark in born] == list(range(2, 103))
    assert len({mark["tid"] for mark in born} - {-1, born[0]["pid"]}) == 101
    assert any(mark["tid"] != mark["value"] for mark in born)


@pytest.mark.timing
@needs_root
@pytest.mark.skipif(not Path("/proc/self/ns/time").exists(), reason="needs time namespaces")
def test_times_are_the_recorders_in_a_time_namespace(tmp_path):
    snapshot = run(tmp_path, "unshare", "--time", "--monotonic=86400", "--fork", *scene("basics"),
                   flags=("--frequency", "997"))
    assert share(events(snapshot, "cpu", "--span", "render"),
                 lambda sample: "render" in sample["stack"]) > 0.9


@needs_root
def test_an_unprivileged_recorder():
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("perf_event_paranoid refuses unprivileged users")
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        for file in (LOOKBACK, LIBRARY):
            shutil.copy(file, directory)
        subprocess.run(["./lookback", "run", "-o", "out.lbk", "--", *scene("once")], cwd=directory,
                       env={**PATIENT, "LD_LIBRARY_PATH": directory}, user=65534, group=65534,
                       check=True)
        assert [mark["name"] for mark in events(Path(directory) / "out.lbk", "mark")] == ["once"]


def outer_tid(cgroup, comm):
    return next(int(tid) for tid in (cgroup / "cgroup.threads").read_text().split()
                if Path(f"/proc/{tid}/comm").read_text() == comm + "\n")


@pytest.mark.parametrize("closed_descriptors", [0, 1])
def test_a_container_that_started_first(stage, closed_descriptors):
    service = stage.start("web", scene("service", closed_descriptors), NEW_PIDS, env=os.environ)
    tids = {name: outer_tid(stage.cgroups.root / "web", name) for name in ("marks", "early")}
    stage.record()
    stage.snap()
    service.go_on().arrive()
    tids["late"] = outer_tid(stage.cgroups.root / "web", "late")

    def seen():
        return [(mark["name"], mark["container"], mark["tid"], mark["comm"], mark.get("ongoing"))
                for mark in events(stage.snap(), "mark")]

    points = [(name, "web", tids[name], name, None) for name in ("early", "late")]
    assert seen() == [("stuck", "web", tids["marks"], "marks", True), *points]
    service.go_on().arrive()
    assert seen() == [("stuck", "web", tids["marks"], "marks", False), *points]
    service.go_on()
    wait_until(lambda: stage.open_arenas() == 0, "the recorder lets go of the memory")


def test_marks_of_a_pause_are_not_recorded(stage):
    stage.record()
    stage.start("before", scene("quiet", 3))
    stage.ask("pause")
    stage.start("during", scene("quiet", 3))
    stage.ask("resume")
    assert [mark["container"] for mark in events(stage.snap(), "mark")] == ["before"] * 3


@pytest.mark.timing
def test_a_flood_harms_no_other_container(stage):
    stage.record("--history-size", "4M")
    stage.start("neighbour", scene("quiet", 100))
    for _ in range(3):
        stage.start("noisy", scene("flood", 24))
    snapshot = stage.snap()
    assert values(events(snapshot, "mark", "--container", "neighbour"), "quiet") == list(range(100))
    reasons = {(gap["reason"], gap.get("container")) for gap in losses(snapshot)}
    assert ("history overwritten", "noisy") in reasons
    assert_names({container for _, container in reasons}, {"noisy"})


@pytest.mark.timing
def test_a_snapshot_has_the_last_marks_of_a_container_over_its_limit(stage):
    stage.record("--history-size", "256M")
    stage.start("noisy", scene("flood", 200))
    stage.snap()
    snapshot = stage.snap()
    assert "too many marks" in {gap["reason"] for gap in losses(snapshot)}
    newest = {}
    for mark in events(snapshot, "mark"):
        newest[mark["tid"]] = max(newest.get(mark["tid"], 0), mark["value"])
    assert list(newest.values()) == [1999] * 200


@pytest.mark.parametrize("trick, reason", [
    ("garbage", "marks damaged"),
    ("shrinks", "marks damaged"),
    ("claims", "marks damaged"),
    ("newer", "marks from a newer library"),
])
def test_a_hostile_arena_is_a_gap_of_its_own_container(stage, trick, reason):
    stage.record()
    hostile = stage.start("hostile", [program("marks_hostile.c", f"-I{ROOT}/src"), trick])
    stage.snap()
    hostile.go_on().arrive()
    stage.start("neighbour", scene("quiet", 100))
    snapshot = stage.snap()
    marks = events(snapshot, "mark")
    assert [mark["value"] for mark in marks if mark["container"] == "neighbour"] == list(range(100))
    forged = [mark for mark in marks if mark["container"] != "neighbour"]
    assert all(mark["pid"] == hostile.process.pid and mark["tid"] in (mark["pid"], -1)
               for mark in forged)
    if trick == "claims":
        assert [(mark["name"], mark["tid"]) for mark in forged] == [("by its parent", -1)]
    assert reason in {gap["reason"] for gap in losses(snapshot)}
    assert {gap["container"] for gap in losses(snapshot)} == {"hostile"}
