"""The archive of a real recorder. tests/unit/test_archive.c has its space, clocks and kills."""
import os
import subprocess
from collections import Counter
from types import SimpleNamespace

import pytest

from support.cgroups import CgroupTree, unified_mount
from support.recorder import Recorder, info
from support.tools import events, lookback, program, running, wait_until

SECOND = 10**9


def archived(recorder):
    return sorted((recorder.directory / "archive").glob("*.lbk"))


@pytest.fixture(scope="module")
def lives(tmp_path_factory):
    """One recorder seals a few files and is killed. The next is turned off and on, and stopped."""
    if os.geteuid() != 0 or not unified_mount():
        pytest.skip("needs root and cgroup v2")
    parent = tmp_path_factory.mktemp("archive")
    seen = SimpleNamespace(hooked=parent / "hooked")
    config, hook = parent / "config", parent / "hook"
    hook.write_text(f'#!/bin/sh\necho "$1" >>{seen.hooked}\n')
    hook.chmod(0o755)
    config.write_text("keep = 8s\n")
    with CgroupTree() as tree, running(*tree.container("web", program("burn.c"), 1e9)):
        flags = "--cgroup", tree.root, "-c", config, "--trigger", "crash", "--after", 0
        with Recorder(parent, *flags, "--hook", hook, "--metrics", 0) as first, \
                running(*tree.container("stuck", "sleep", 600)):
            subprocess.run(tree.container("doomed", "sh", "-c", "kill -SEGV $$"))
            wait_until(lambda: len(archived(first)) >= 2, "two files are sealed")
            config.write_text("keep = 2h\nkeep-size = 20MiB\n")
            first.ask("reload")
            wait_until(seen.hooked.exists, "the hook has run")
            wait_until(lambda: first.metrics()["archive_seconds"] == 7200, "metrics follow")
            seen.status, seen.text = first.status()["archive"], first.ask("status").stdout
            seen.metrics = first.metrics()
            first.snap()
            first.snap()
            first.kill()
        seen.sealed = archived(first)
        config.write_text("keep = 2h\n")
        with Recorder(parent, *flags) as second:
            seen.taken_over = archived(second)
            config.write_text("keep = off\n")
            second.ask("reload")
            seen.off = second.status()["archive"], second.ask("status").stdout
            config.write_text("keep = 2h\n")
            second.ask("reload")
    seen.recorder = second
    return seen


def counted(files, stream):
    return Counter((event["time"], event["tid"]) for file in files for event in events(file, stream)
                   if not event.get("ongoing"))


def test_what_a_killed_recorder_had_is_archived_once(lives):
    [recovered] = lives.recorder.snapshots("*-recovered.*")
    assert lives.taken_over[:-1] == lives.sealed
    assert counted([recovered], "cpu")
    for stream in "cpu", "wait", "fault", "event":
        assert counted(lives.taken_over, stream) == counted([recovered], stream), stream


def test_only_a_killed_recorders_last_file_warns_of_waits_that_had_not_ended(lives):
    assert [file for file in archived(lives.recorder)
            if "had not ended" in str(info(file))] == lives.taken_over[-1:]


def test_a_stop_leaves_nothing_to_seal(lives):
    lives.recorder.ask("recover", "-o", path := lives.recorder.parent / "last.lbk")
    [last] = archived(lives.recorder)[len(lives.taken_over):]
    assert counted([last], "cpu") == counted([path], "cpu")


def test_a_stuck_thread_shows_in_a_later_file_alone_and_counts_once(lives):
    def stuck(*files):
        return [wait for wait in events(files[0], "wait", *files[1:])
                if wait["comm"] == "sleep" and wait["ongoing"]]

    [wait] = stuck(lives.sealed[-1])
    assert wait["container"] == "stuck"
    assert [each["duration"] for each in stuck(*lives.taken_over)] == [wait["duration"]]


def test_a_trigger_is_noted_for_thinning_and_only_its_snapshot_meets_the_hook(lives):
    [snapshot] = lives.recorder.snapshots("*-crash-*")
    assert lives.hooked.read_text().split() == [str(snapshot)]
    noted = [info(file)["properties"].get("triggers") for file in lives.sealed]
    assert list(filter(None, noted)) == [str(info(snapshot)["trigger"]["time"])]


def test_status_and_metrics_tell_how_far_it_reaches(lives):
    status = lives.status
    assert (status["keep"], status["keep_size"]) == (7200 * SECOND, 20 * 2**20)
    assert status["whole"] == status["covered"] >= 2 * SECOND
    assert status["size"] >= sum(file.stat().st_size for file in lives.sealed[:2])
    assert status["will_cover"] == 7200 * SECOND and status["failures"] == 0
    assert "of 20 MiB; every event" in lives.text and "it will hold 2 h" in lives.text
    assert lives.metrics["archive_covered_seconds"] >= 2
    assert lives.off[0] is None and "archive    off" in lives.off[1]


def test_bad_settings_are_refused():
    assert "less than 256 KiB" in lookback("record", "--keep-size", "1k", status=2).stderr
    assert "--keep" in lookback("record", "--keep", "forever", status=2).stderr
    assert "--keep" in lookback("run", "--keep", "1h", "true", status=2).stderr
