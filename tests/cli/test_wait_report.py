"""Which waits are usual, and what the report calls them, on made-up recordings of ten seconds."""
import json

import pytest

from support.composer import MS, SECOND, Composer
from support.tools import lookback

LIBC = "/usr/lib/libc.so.6"


class Waits(Composer):
    def __init__(self):
        super().__init__()
        self.app = self.container("app", 1)
        for time in (0, 10 * SECOND):
            self.samples(1, self.thread(0), "main", time=time)

    def thread(self, number):
        return self.task(100, "server", self.app, tid=100 + number)

    def wait(self, function, call, time, duration, thread=0, **columns):
        stack = self.stack("main", function, self.frame(call, LIBC),
                           self.frame("futex_wait", kernel=True),
                           self.frame("schedule", kernel=True))
        self.event("wait", time, task=self.thread(thread), stack=stack, duration=duration,
                   **{"weight": duration, **columns})

    def report(self, directory, *flags):
        return lookback("report", self.save(directory / "a.lbk"), "--stream", "wait", *flags).stdout

    def verdicts(self, directory, *flags):
        return [(row["function"], row["count"], row["usual"])
                for row in json.loads(self.report(directory, "-f", "json", *flags))]


def test_a_long_wait_stands_out_from_others_of_its_stack(tmp_path):
    waits = Waits()
    for tick in range(100):
        waits.wait("tick", "usleep", tick * 50 * MS, 20 * MS)
    waits.wait("tick", "usleep", 6 * SECOND, 300 * MS)
    assert waits.verdicts(tmp_path) == [("tick", 1, False), ("tick", 100, True)]
    assert waits.verdicts(tmp_path, "--until", "+30ms") == [("tick", 1, True)]


def test_a_stall_that_recurs_still_stands_out_from_many_short_waits(tmp_path):
    waits = Waits()
    for tick in range(100):
        waits.wait("query", "read", tick * 100 * MS, 90 * MS if tick % 20 == 0 else 11 * MS)
    assert waits.verdicts(tmp_path) == [("query", 5, False), ("query", 95, True)]


def test_many_threads_in_one_stall_do_not_make_it_usual(tmp_path):
    waits = Waits()
    for thread in range(50):
        waits.wait("query", "read", 9 * SECOND, SECOND, thread, ongoing=True)
    assert waits.verdicts(tmp_path) == [("query", 50, False)]


@pytest.mark.parametrize("threads", [1, 1000])
@pytest.mark.parametrize("call, state, usual", [("pthread_cond_wait", "sleeping", True),
                                                ("pthread_mutex_lock", "sleeping", False),
                                                ("fsync", "io", False),
                                                ("sched_yield", "runnable", False)])
def test_waiting_all_along_is_idling_except_for_a_lock_disk_or_cpu(tmp_path, threads, call, state,
                                                                   usual):
    waits = Waits()
    for thread in range(threads):
        waits.wait("work", call, 0, 10 * SECOND, thread, state=state, ongoing=True)
    assert waits.verdicts(tmp_path) == [("work", threads, usual)]


def test_the_unusual_come_first_and_say_why(tmp_path):
    waits = Waits()
    neighbour = waits.task(200, "ffmpeg", waits.container("batch", 2))
    for thread in range(10):
        waits.wait("idle", "epoll_wait", 0, 10 * SECOND, thread + 1, ongoing=True)
    waits.wait("commit", "pthread_mutex_lock", SECOND, 400 * MS, cause="task", other=neighbour)
    waits.wait("encode", "memcpy", 2 * SECOND, 300 * MS, state="runnable", cause="task",
               other=neighbour)
    waits.wait("parse", "memcpy", 3 * SECOND, 200 * MS, state="runnable", cause="quota")
    waits.wait("render", "memcpy", 4 * SECOND, 60 * MS, state="runnable", cause="outside")
    waits.wait("render", "memcpy", 5 * SECOND, 40 * MS, state="runnable", cause="quota")
    lines = [" ".join(line.split()) for line in waits.report(tmp_path).splitlines() if line]
    assert lines[0].startswith("15 waits, 5 of them unusual")
    for line, ending in zip(lines[2:], (
            "commit pthread_mutex_lock woken by ffmpeg (200) in batch",
            "encode - CPU taken by ffmpeg (200) in batch",
            "parse - held by its own CPU quota",
            "render - partly CPU taken by a task outside",
            "Usual for their stack", "WHY", "idle epoll_wait 10 ongoing"), strict=True):
        assert line.endswith(ending)
    header = waits.report(tmp_path, "--by", "cause,ongoing", "-f", "csv").splitlines()[0].split(",")
    assert len(header) == len(set(header))


def test_a_wait_from_before_the_recording_counts_only_its_recorded_time(tmp_path):
    def output(*words):
        return lookback(words[0], tmp_path / "a.lbk", "--stream", "wait", *words[1:]).stdout

    def exported(format):
        output("export", "--format", format, "-o", tmp_path / format)
        return json.loads((tmp_path / format).read_text())

    waits = Waits()
    waits.wait("commit", "pthread_mutex_lock", -50 * SECOND, 54 * SECOND)
    assert "began before this period (54 s in all)" in waits.report(tmp_path)
    row, = json.loads(output("report", "-f", "json"))
    assert (row["longest"], row["total"]) == (54 * SECOND, 4 * SECOND)
    assert output("report", "-f", "folded").split()[-1] == "4000000"
    assert [profile["weights"] for profile in exported("speedscope")["profiles"]] == [[4 * SECOND]]
    assert [each["dur"] for each in exported("trace")["traceEvents"] if "dur" in each] == [4e6]


def test_the_longest_is_the_longest_within_the_selected_time(tmp_path):
    waits = Waits()
    waits.wait("commit", "pthread_mutex_lock", 0, 5100 * MS)
    waits.wait("commit", "pthread_mutex_lock", 5200 * MS, 200 * MS)
    waits.wait("flush", "pthread_mutex_lock", 5600 * MS, 3 * SECOND)
    period = "--since", "+5s", "--until", "+6s"
    first, second = [" ".join(line.split())
                     for line in waits.report(tmp_path, *period).splitlines()[3:]]
    assert first.startswith("400 ms") and first.endswith("outlasted this period (3 s in all)")
    assert second.startswith("200 ms") and "period" not in second
    assert [(row["longest_within"], row["longest"])
            for row in json.loads(waits.report(tmp_path, *period, "-f", "json"))] == [
        (400 * MS, 3 * SECOND), (200 * MS, 5100 * MS)]


def test_a_sample_counts_for_all_that_it_stands_for_and_by_its_selected_part(tmp_path):
    waits = Waits()
    waits.wait("poll", "usleep", SECOND, 2 * MS, weight=3 * SECOND, count=1500)
    row, = json.loads(waits.report(tmp_path, "-f", "json"))
    assert [row[key] for key in ("total", "count", "longest", "usual")] == [
        3 * SECOND, 1500, 2 * MS, True]
    half, = json.loads(waits.report(tmp_path, "-f", "json", "--until", "+1001ms"))
    assert half["total"] == pytest.approx(1500 * MS, rel=1e-3)
    assert "of 3 s in all" in waits.report(tmp_path, "-f", "tree")
    assert "nothing" in lookback("explain", tmp_path / "a.lbk").stdout.lower()


def test_samples_of_long_waits_make_a_habit_and_those_of_short_ones_break_none(tmp_path):
    waits = Waits()
    waits.wait("tick", "usleep", SECOND, 50 * MS, weight=2 * SECOND, count=40)
    waits.wait("tick", "usleep", 2 * SECOND, MS, weight=5 * SECOND, count=5000)
    waits.wait("tick", "usleep", 3 * SECOND, 60 * MS)
    assert waits.verdicts(tmp_path) == [("tick", 5041, True)]
