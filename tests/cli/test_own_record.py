"""The reading commands on an archive, and on this host's own record."""
import json
import os
import pty
import re
import shlex
import subprocess
import time
from collections import Counter
from zoneinfo import ZoneInfo

import pytest

from support.cgroups import CgroupTree
from support.composed_archive import MIDNIGHT, MINUTE, Run, moment
from support.composer import MS, SECOND, Composer
from support.recorder import Recorder, info
from support.tools import BUILD, LOOKBACK, lookback, needs_root, program

UTC = {**os.environ, "TZ": "UTC"}


def burst(it, minute, function):
    it.samples(200, it.web, "main", function, time=minute * MINUTE + 40 * SECOND, weight=10 * MS)


def parsed(*arguments, **options):
    return json.loads(lookback(*arguments, "--format", "json", **{"env": UTC, **options}).stdout)


def samples(*arguments, **options):
    return sum(row["self_samples"] for row in parsed("report", *arguments, **options))


def lines(*arguments):
    return list(map(json.loads, lookback("events", *arguments, env=UTC).stdout.splitlines()))


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """23:48 to 00:12; after a restart, 00:16 to 00:24; after a reboot, 00:28 to 00:32."""
    directory = tmp_path_factory.mktemp("night")
    wall = MIDNIGHT - 12 * MINUTE
    run = Run(directory, wall).quiet(0, 12)
    with run.stretch(12, 16) as it:
        burst(it, 14, "compact")
        it.event("wait", 13 * MINUTE, task=it.web, duration=3 * MINUTE, ongoing=1)
    with run.stretch(16, 20) as it:
        it.event("wait", 13 * MINUTE, task=it.web, duration=5 * MINUTE)
    run.quiet(20, 24)
    Run(directory, wall, 7, instance=2).quiet(28, 36)
    Run(directory, wall + 40 * MINUTE, 9, "second", 3).quiet(0, 4)
    return directory


def test_restarts_and_reboots_are_one_recording_with_gaps(night):
    about = parsed("info", "--dir", night)
    assert [(gap["duration"] // MINUTE, gap["reason"]) for gap in about["gaps"]] == [
        (4, "no recorder")] * 2
    result = lookback("report", "--dir", night, "--by", "container", env=UTC)
    assert re.findall(r"([\d,]+) +(web#\d)", result.stdout) == [
        ("2,120", "web#1"), ("240", "web#2")]
    assert "nothing is recorded after 2026-03-02T00:32:00" in result.stderr
    assert "2 gaps from 2026-03-02T00:12:00.000+00:00" in result.stderr
    assert samples(night) == samples(night / "archive") == 2360


def test_events_come_once_and_in_order(night):
    events = lines("--dir", night)
    times = [event["time"] for event in events]
    assert times == sorted(times) and times[0] == MIDNIGHT - 12 * MINUTE + MS
    assert Counter(event["stream"] for event in events) == {"cpu": 2360, "wait": 1, "gap": 2}
    assert [event["duration"] for event in events if event["stream"] == "wait"] == [5 * MINUTE]
    assert samples("--dir", night, "--since", times[-1]) == 1


@pytest.mark.parametrize("times, expected", [
    (["--since", "23:59", "--until", "12:01 AM"], 120), (["--since", "-90s"], 90),
    (["--until", "+1m"], 60), (["--since", "2026-03-02 00:11", "--until", "00:17"], 120),
    (["--since", "2026-03-02T01:30+01:00"], 120)])
def test_a_time_is_measured_against_the_whole_archive(night, times, expected):
    assert samples(night, *times) == expected


def test_files_of_other_times_are_not_opened_and_damage_costs_one(tmp_path):
    Run(tmp_path, MIDNIGHT).quiet(0, 16)
    sorted((tmp_path / "archive").iterdir())[1].write_bytes(b"no snapshot at all")
    assert samples("--dir", tmp_path, "--since", "-1m") == 60
    result = lookback("report", "--dir", tmp_path, status=1)
    assert result.stdout.startswith("720 cpu samples")
    assert "1 file could not be read" in result.stderr and "missing from the" in result.stderr


def test_a_wait_outlives_a_stretch_that_lists_nothing_ongoing(tmp_path):
    run = Run(tmp_path, MIDNIGHT)
    with run.stretch(0, 1) as it:
        for pid in 1, 2:
            it.event("wait", 0, task=it.task(pid, "app"), duration=MINUTE, ongoing=1)
    with run.stretch(1, 2, "_no-ongoing") as it:
        it.event("wait", 0, task=it.task(1, "app"), duration=90 * SECOND)
    assert sorted((wait["pid"], wait["duration"] // SECOND)
                  for wait in lines(tmp_path, "--stream", "wait")) == [(1, 90), (2, 60)]


def test_at_means_that_minute_and_its_command_works(night):
    findings = parsed("explain", "--dir", night, "--at", "2026-03-02 12:02am")["findings"]
    [finding] = [each for each in findings if each["kind"] == "cpu"]
    assert (finding["container"], finding["function"]) == ("web", "compact")
    shown = lookback(*shlex.split(finding["command"])[1:], env={**os.environ, "TZ": "Asia/Tokyo"})
    assert "compact" in shown.stdout.splitlines()[3]
    for other in "00:02:10", "00:01":
        assert "cpu" not in [each["kind"] for each in
                             parsed("explain", night, "--at", other)["findings"]]


@pytest.mark.parametrize("at, said", [
    ("00:14", "no recorder\n  choose a time up to 2026-03-02T00:12:00"),
    ("2026-03-01 20:00", "choose a time from 2026-03-01T23:48:00.000+00:00 to 2026-03-02T00:32")])
def test_a_time_with_nothing_is_told_what_there_is(night, at, said):
    assert said in lookback("explain", night, "--at", at, env=UTC, status=1).stderr


def test_a_long_record_is_explained_in_part_and_says_so(night):
    assert "only the latest minutes and the worst" in lookback("explain", night, env=UTC).stdout
    assert "only the latest minutes and the worst" in lookback("view", night, "-o", "-").stdout
    page = lookback("view", night, "--at", "00:02", "--container", "web", "-o", "-", env=UTC)
    assert "compact" in page.stdout
    assert "node-1" not in page.stdout and str(night) not in page.stdout


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kathmandu", "Pacific/Kiritimati"])
def test_a_time_of_day_is_the_most_recent(tmp_path, zone):
    """The same time was recorded a day earlier too."""
    recent = time.time_ns() // MINUTE * MINUTE - 20 * 60 * MINUTE
    for number, function in (1, "older"), (2, "newer"):
        wall = recent - (2 - number) * 24 * 60 * MINUTE
        with Run(tmp_path, wall, number, function, number).stretch(0, 4) as it:
            burst(it, 2, function)
    env = {**os.environ, "TZ": zone}
    local = moment(recent + 2 * MINUTE, ZoneInfo(zone))
    for typed in f"{local:%H:%M}", f"{local:%-I:%M%P}", f"{local:%-I:%M %p}":
        assert parsed("explain", "--dir", tmp_path, "--at", typed,
                      env=env)["findings"][0]["function"] == "newer"
    # Two days back is no answer to a question about last night.
    max((tmp_path / "archive").iterdir()).unlink()
    assert "nothing at that time" in lookback("explain", "--dir", tmp_path, "--at",
                                              f"{local:%H:%M}", env=env, status=1).stderr


def test_diff_across_the_night(night):
    rows = parsed("diff", night, "--before", "23:48..23:52", "--after", "00:02..00:03")
    assert "compact" in str(rows)
    assert "no recorded time" in lookback("diff", night, "--before", "00:13..00:14", "--after",
                                          "-1m..", env=UTC, status=1).stderr


def test_snap_cuts_any_part_out(night, tmp_path):
    def cut(since, until, **options):
        return lookback("snap", "--dir", night, "--since", f"2026-03-02 {since}", "--until",
                        f"2026-03-02 {until}", "-o", tmp_path / "cut.lbk", env=UTC, **options)

    cut("00:10", "00:29")
    assert samples(tmp_path / "cut.lbk") == 11 * 60
    assert samples(tmp_path / "cut.lbk", "--since", "00:23", "--until", "00:28:30") == 90
    assert [gap["reason"] for gap in info(tmp_path / "cut.lbk")["gaps"]] == ["no recorder"] * 2
    assert "nothing at that time" in cut("00:13", "00:14", status=1).stderr


def test_several_hosts_need_a_choice(tmp_path):
    for host in "ab":
        it = Composer(host=host)
        it.samples(3, it.task(1, host), "main")
        it.save(tmp_path / f"{host}.lbk")
    assert "choose from --host a, --host b" in lookback("explain", tmp_path, status=2).stderr
    assert {event["comm"] for event in lines(tmp_path, "--host", "b")} == {"b"}
    assert "no file is of" in lookback("report", tmp_path, "--host", "c", status=1).stderr


def test_without_a_record_it_says_how_to_get_one(tmp_path):
    for directory in tmp_path, tmp_path / "absent":
        assert "start one with lookback record" in lookback("explain", "--dir", directory,
                                                            status=1).stderr


def test_an_archive_that_is_read_by_threads_and_in_slices(tmp_path):
    subprocess.run([BUILD / "bench/simulated_day", tmp_path, "seconds=120", "whole=120",
                    "sealed=20"], check=True, stdout=subprocess.DEVNULL)
    assert sum(path.stat().st_size for path in tmp_path.glob("archive/*")) > 16 << 20
    one_cpu = {"preexec_fn": lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])}
    for flags in ["--by", "container,function"], ["--by", "process,cpu", "--format", "folded"]:
        command = "report", tmp_path / "archive", "--stream", "fault", "-n", 0, *flags
        assert lookback(*command).stdout == lookback(*command, **one_cpu).stdout != ""
    chosen = tmp_path / "archive", "--container", "shop-3", "--stream", "wait"
    times = [event["time"] for event in lines(*chosen)]
    assert times == sorted(times) and len(times) == samples(*chosen, "--view", "profile") > 100


def test_the_library_takes_a_directory(night):
    dumped = subprocess.run([BUILD / "tests/unit/library_dump", night], capture_output=True,
                            check=True).stdout
    assert len(dumped.splitlines()) == len(lines(night))


@pytest.mark.parametrize("on_terminal", [True, False])
def test_slow_work_shows_progress_only_on_a_terminal(tmp_path, on_terminal):
    """A pipe among the files holds it up."""
    it = Composer()
    it.samples(1, it.task(1, "app"), "main")
    whole = it.save(tmp_path / "a.lbk")
    os.mkfifo(tmp_path / "pipe")
    ours, theirs = pty.openpty() if on_terminal else os.pipe()
    with subprocess.Popen([LOOKBACK, "report", whole, tmp_path / "pipe", whole], stderr=theirs,
                          stdout=subprocess.DEVNULL, env={**UTC, "TERM": "xterm"}):
        with open(tmp_path / "pipe", "wb") as pipe:
            time.sleep(0.6)
            pipe.write(whole.read_bytes())
    said = os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert said.startswith(b"\rlookback: reading file 3 of 3\x1b[K\r\x1b[K" if on_terminal
                           else b"lookback: the files overlap")


@needs_root
def test_a_real_record_goes_on_across_a_stop_and_a_kill(tmp_path):
    def seen():
        return {(event["container"], event["time"]) for event in events()}

    def events():
        return lines("--dir", tmp_path / "recorder", "--stream", "cpu")

    with CgroupTree() as cgroups:
        with Recorder(tmp_path, "--cgroup", cgroups.root, "--waits", "off"):
            subprocess.run(cgroups.container("before", program("burn.c"), 200), check=True)
        with Recorder(tmp_path, "--cgroup", cgroups.root, "--waits", "off") as recorder:
            subprocess.run(cgroups.container("after", program("burn.c"), 200), check=True)
            running, last = seen(), recorder.snap("--last", "5m")
            recorder.kill()
    assert {container for container, _ in running} >= {"before", "after"}
    assert running == {(event["container"], event["time"])
                       for event in lines(last, "--stream", "cpu")}
    assert seen() == running and len(events()) == len(running)
    assert "no recorder" in [gap["reason"] for gap in info(last)["gaps"]]
