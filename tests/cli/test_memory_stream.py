"""What holds memory: the stream, and the counters. One recording has all."""
import json
import platform
import re
import sys
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from support.cgroups import CgroupTree
from support.memory import FREED, MIB, claims, held_by, limited, started, status_bytes
from support.recorder import Recorder
from support.tools import PROGRAMS, events, lookback, need, needs_root, program, wait_until

pytestmark = [needs_root, pytest.mark.skipif(platform.machine() != "x86_64",
                                             reason="only x86-64 has the tracepoints")]

LIMIT = 96 * MIB
STEPS = ["churn", "free", "move", "huge", "kernel", "shared", "leak", "children"]


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    holder, it = program("holder.c"), SimpleNamespace(said={})
    with ExitStack() as stack:
        tree = stack.enter_context(CgroupTree())
        victim = stack.enter_context(limited(tree, "victim", LIMIT))
        c = stack.enter_context(
            started(*tree.container("c", holder, "early", "wait", *STEPS, "wait")))
        claims(c.stdout)
        recorder = stack.enter_context(
            Recorder(tmp_path_factory.mktemp("memory"), "--cgroup", tree.root))
        doomed = stack.enter_context(started(*victim, holder, "early", "wait", "oom"))
        claims(doomed.stdout)
        it.before = recorder.snap()
        it.between = time.monotonic_ns()
        print(file=c.stdin, flush=True)
        it.said["c"] = claims(c.stdout)
        for name, *command in [("python", sys.executable, PROGRAMS / "languages/python/leak.py"),
                               ("node", need("node"), PROGRAMS / "v8/leak.js")]:
            it.said[name] = claims(
                stack.enter_context(started(*tree.container(name, *command))).stdout)
        doomed.stdin.close()
        assert doomed.wait() == -9
        it.at_kill, = wait_until(recorder.snapshots, "the kill has its snapshot")
        it.pid = c.pid
        it.status = {key: status_bytes(c.pid, key) for key in ("RssAnon", "RssFile", "RssShmem")}
        it.snapshot = recorder.snap()
        c.stdin.close()
        c.wait()
        it.after_exit = recorder.snap()
    it.directory = recorder.directory
    it.rows = {name: events(it.snapshot, "memory", "--container", name) for name in it.said}
    return it


@pytest.mark.timing
@pytest.mark.parametrize("function", ["leak", "second_owner", "moved", "placed", "huge",
                                      "collapsed", "populated", "locked", "read_into", "shared",
                                      "in_child"])
def test_each_way_to_take_memory_counts_at_its_size(scene, function):
    if function in ("huge", "collapsed") and function not in scene.said["c"]:
        pytest.skip("the kernel gave no huge pages")
    assert held_by(scene.rows["c"], function) == pytest.approx(scene.said["c"][function], rel=.15)


@pytest.mark.parametrize("function", FREED)
def test_freed_memory_does_not_count(scene, function):
    assert held_by(scene.rows["c"], function) == 0


@pytest.mark.timing
@pytest.mark.parametrize("language", ["python", "node"])
def test_a_leak_has_its_languages_frames(scene, language):
    assert held_by(scene.rows[language], "remember") == pytest.approx(
        scene.said[language]["remember"], rel=.15)


def test_the_total_is_the_kernels_and_a_fork_adds_only_its_own(scene):
    own = [row for row in scene.rows["c"] if row["pid"] == scene.pid]
    for backing, key in [("anonymous", "RssAnon"), ("shared", "RssShmem")]:
        assert sum(row["weight"] for row in own if row["backing"] == backing) == pytest.approx(
            scene.status[key], rel=.01)
    assert 15 * MIB < sum(row["weight"] for row in scene.rows["c"] if row not in own) < 24 * MIB


@pytest.mark.timing
def test_what_was_there_before_is_shown_as_such(scene):
    assert held_by(scene.rows["c"], "early") == 0
    assert 13 * MIB < held_by(scene.rows["c"], "(resident before the recording)") < 18 * MIB


def test_an_exit_ends_it_but_an_earlier_moment_still_answers(scene):
    assert not [row for row in events(scene.after_exit, "memory") if row["pid"] == scene.pid]
    moment = f"{max(row['time'] for row in scene.rows['c']) + 1000}"
    for source in [scene.after_exit], [scene.before, scene.snapshot, scene.after_exit]:
        rows = json.loads(lookback("report", *source, "--stream", "memory", "--container", "c",
                                   "--since", moment, "--until", moment, "-f", "json").stdout)
        assert sum(row["self_weight"] for row in rows) == sum(
            row["weight"] for row in scene.rows["c"])


@pytest.mark.timing
def test_the_snapshot_of_an_oom_kill_answers_for_the_victim(scene):
    for source in scene.at_kill, scene.directory:
        rows = events(source, "memory", "--container", "victim")
        assert sum(row["weight"] for row in rows) == pytest.approx(LIMIT, rel=.1)
        assert held_by(rows, "leak") == pytest.approx(LIMIT - 16 * MIB, rel=.15)
        assert held_by(rows, "unmapped") <= 4 * MIB


def test_counters_agree_with_proc_and_the_cgroup(scene):
    last = {(row["container"], row.get("pid"), row["name"]): row["value"]
            for row in events(scene.snapshot, "counter")}
    for name, key in [("anon", "RssAnon"), ("file", "RssFile"), ("shared", "RssShmem")]:
        assert last["c", scene.pid, f"process.{name}_bytes"] == pytest.approx(
            scene.status[key], abs=MIB)
    assert last["victim", None, "memory.limit"] == LIMIT
    assert 16 * MIB <= max(row["value"] for row in events(scene.snapshot, "counter", "--container",
                                                          "victim") if row["name"] == "memory.anon")
    assert 0 < last["victim", None, "memory.reclaim_ns"] < 10e9
    assert ("c", None, "memory.reclaim_ns") not in last


def test_every_reader_gives_bytes(scene, tmp_path):
    chosen = [scene.snapshot, "--stream", "memory", "--container", "c"]
    total = sum(row["weight"] for row in scene.rows["c"])
    folded = lookback("report", *chosen, "-f", "folded").stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) == total
    assert re.search(r"^[\d.]+ MiB of memory .*heap.*\n\n.*SIZE.*\n.* MiB .*leak",
                     lookback("report", *chosen).stdout)
    lookback("export", *chosen, "-f", "speedscope", "-o", tmp_path / "a.json")
    profiles = json.loads((tmp_path / "a.json").read_text())["profiles"]
    assert {profile["unit"] for profile in profiles} == {"bytes"}
    assert sum(profile["endValue"] for profile in profiles) == total
    first, *_ = json.loads(lookback("diff", scene.before, *chosen, "-f", "json").stdout)
    assert (first["function"], first["before_bytes"], first["significant"]) == ("leak", 0, True)
    assert first["after_bytes"] == held_by(scene.rows["c"], "leak")


def test_a_tenants_extract_has_its_own_memory_at_any_moment(scene, tmp_path):
    lookback("extract", scene.snapshot, "--container", "c", "-o", tmp_path / "c.lbk")
    for window in [], ["--until", scene.between]:
        weights = [sorted(row["weight"] for row in events(*source, *window)) for source in [
            (tmp_path / "c.lbk", "memory"), (scene.snapshot, "memory", "--container", "c")]]
        assert weights[0] == weights[1] != []
