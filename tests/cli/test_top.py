"""`lookback top`: its figures as a printed table, and its screen in tmux."""
import csv
import json
import os
import re
import signal
import time
from pathlib import Path

import pytest

from support.composer import ABSENT, MS, SECOND, START
from support.recorder import Recorder
from support.scene import Scene
from support.terminal import Terminal
from support.tools import LOOKBACK, lookback, program, running, wait_until

MIB = 2**20
UTC = {**os.environ, "TZ": "UTC"}
HOSTILE = "\x1b]2;owned\x07\x1b[2J\u202e\n"
WHOLE = 2**32 - 1


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """It runs from 23:59:55 to 00:00:25. Things go wrong in the two seconds from 00:00:15."""
    scene = Scene(30, host="node-7")
    web, db = scene.thread("web", 10), scene.thread("db", 20, tid=21)
    scene.thread("idle", 30)
    pace = {"period": 10 * MS}
    scene.run(web, 0, 20, "serve", "render", period=40 * MS)
    scene.run(web, 20, 22, "serve", "compress", scene.libc("memcpy"), scene.kernel("fault"), **pace)
    scene.run(web, 22, 30, "serve", "render", period=40 * MS, away=[(24, 26)])
    scene.gap(24 * SECOND, 2 * SECOND, "rate limit", lost="cpu", task=web)
    for start in range(0, 30_000, 100):
        scene.run(db, start / 1000, start / 1000 + 0.005, "vacuum", **pace)
    seconds = range(31)
    scene.counter("web", "memory.bytes", [(at + 0.5, (100 + at) * MIB) for at in range(29)])
    scene.counter("web", "memory.limit", [(at, 128 * MIB) for at in seconds])
    scene.counter("web", "cpu.throttled_ns", [(at, at * 200 * MS) for at in seconds])
    scene.counter("web", "pressure.cpu.some_ns", [(at, at * 500 * MS) for at in seconds])
    scene.wait(db, 20.5, 21, "main", state="runnable")
    scene.wait(web, 19, 21.5, "main", "ask_database", scene.libc("read"), target="10.0.0.7:5432",
               target_kind=3, peer=scene.made["db"])
    moment = 21 * SECOND
    scene.event("disk", moment, task=db, weight=8 * MIB, device="vda", direction=1, operations=4,
                latency=20 * MS, longest=11 * MS)
    scene.event("network", moment, task=db, weight=7, kind=3, reason="refused",
                target="10.0.0.9:443")
    for kind, status, signal_number, weight in (0, ABSENT, ABSENT, 9), (1, 0, ABSENT, 4), (
            1, 2, ABSENT, 2), (1, ABSENT, 9, 1):
        scene.event("process", moment, task=web, kind=kind, name="convert", weight=weight,
                    status=status, signal=signal_number)
    for at, size in (5, 7), (18, 90), (28, 3):
        scene.event("memory", at * SECOND, task=web, weight=size * MIB,
                    stack=scene.stack("main", "fill_cache", scene.libc("memset")))
    return scene.save(tmp_path_factory.mktemp("top") / "shop.lbk")


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    scene = Scene(4)
    for number, name in enumerate([HOSTILE, "数据库", "=cmd()", "x" * 300, "%n%s"]):
        scene.run(scene.thread(name, 10 + number), 0, 4, name + "()", share=1 - number / 8)
    return scene.save(tmp_path_factory.mktemp("top") / "odd.lbk")


def table(*arguments, **options):
    rows = json.loads(lookback("top", *arguments, "--format", "json", env=UTC, **options).stdout)
    return {row["container"]: row for row in rows}


def picked(row, *keys):
    return [row[key] for key in keys]


def test_the_figures_of_a_moment(shop):
    rows = table(shop, "--at", "00:00:16")
    assert list(rows) == ["web", "db", "idle"]
    assert picked(rows["web"], "cpu_percent", "function", "memory", "memory_limit") == [
        100, "compress", 121 * MIB, 128 * MIB]
    assert picked(rows["web"], "throttled_percent", "queued_percent") == [20, 30]
    assert picked(rows["web"], "execs", "failed_exits", "network_errors", "gap") == [9, 3, 0, False]
    assert picked(rows["db"], "cpu_percent", "queued_percent", "throttled_percent") == [
        10, 25, None]
    assert picked(rows["db"], "disk_bytes_per_second", "disk_latency", "network_errors") == [
        4 * MIB, 5 * MS, 7]
    assert picked(rows["idle"], "cpu_percent", "function", "memory") == [0, None, 1]


def test_the_ways_to_choose_a_time(shop):
    assert picked(table(shop)["web"], "until", "cpu_percent", "function") == [
        "2026-03-02T00:00:25.000+00:00", 100, "render"]
    wanted = table(shop, "--at", "+21s", "--interval", "6s")
    assert wanted["db"]["since"] == "2026-03-02T00:00:13.000+00:00"
    assert table(shop, "--since", "+18s", "--until", "+24s") == wanted
    with open(shop) as file:
        assert table("-", "--since", "+18s", "--until", "+24s", stdin=file) == wanted
    assert table(shop.parent, "--at", "+21s", "--interval", "6s") == wanted
    assert "nothing at that time" in lookback("top", shop, "--at", "5am", status=1, env=UTC).stderr


def test_what_was_lost_or_not_recorded_is_not_zero(shop, odd):
    result = lookback("top", shop, "--at", "+25s")
    assert re.search(r"^web +\? ", result.stdout, re.M) and "rate limit" in result.stderr
    rows = table(shop, "--at", "+25s")
    assert picked(rows["web"], "cpu_percent", "gap") == [None, True]
    assert picked(rows["db"], "cpu_percent", "gap") == [10, False]
    assert picked(table(odd)["数据库"], "disk_bytes_per_second", "execs") == [None, None]
    assert " off " in lookback("top", odd).stdout


def test_thinned_time_has_its_cpu_from_the_counter(tmp_path):
    scene = Scene(60, thinned=f"{START} {START + 60 * SECOND} 300 {30 * SECOND};")
    scene.run(scene.thread("thin", 10), 0, 60, "serve", period=3 * SECOND)
    scene.run(scene.thread("whole", 20), 29, 31, "spike", period=10 * MS)
    for name, share in ("thin", 0.97), ("whole", 0.03):
        scene.counter(name, "cpu.usage_ns", [(at, int(at * share * SECOND)) for at in (0, 30, 60)])
    rows = table(scene.save(tmp_path / "old.lbk"), "--at", "+30s")
    assert picked(rows["thin"], "cpu_percent", "rough") == [97, True]
    assert picked(rows["whole"], "cpu_percent", "rough") == [100, False]


def test_printed_names_stay_text(odd):
    assert HOSTILE in table(odd)
    assert not re.search("[\x1b\x07\u202e]", lookback("top", odd).stdout)
    rows = csv.DictReader(lookback("top", odd, "--format", "csv").stdout.splitlines())
    assert "'=cmd()" in [row["container"] for row in rows]


def first_words(screen):
    return [line.split()[0] for line in screen.splitlines()[3:21] if line]


def test_moving_through_time_and_rows(shop):
    with Terminal() as terminal:
        terminal.run(LOOKBACK, "top", shop)
        screen = terminal.shows("00:00:23 to 00:00:25", "node-7", "render", "vacuum")
        assert first_words(screen) == ["web", "db", "idle"]
        terminal.press("Left", "Left", "Left", "Left")
        screen = terminal.shows("00:00:15 to 00:00:17", "compress")
        assert re.search(r"^web +100% [▁-█]{10} +30% +20% +121M +128M ", screen, re.M)
        assert "NETERR 7 in db" in screen and "EXECS 9" in screen
        terminal.press("r")
        wait_until(lambda: first_words(terminal.screen()) == ["idle", "db", "web"], "it reverses")
        terminal.press("s")
        wait_until(lambda: first_words(terminal.screen())[:2] == ["web", "db"], "it sorts")
        terminal.enter("/VAC")
        assert first_words(terminal.shows("/VAC")) == ["db"]
        terminal.press("Escape")
        terminal.shows("compress", without="/VAC")
        terminal.press("e")
        assert "compress" in terminal.shows("1. ", "See: lookback", without="CONTAINER")
        terminal.press("q", "?")
        terminal.shows("explain this moment")
        terminal.press("End")
        terminal.shows("hottest own function")
        terminal.press("q")
        terminal.enter("g5am")
        terminal.shows("nothing at that time", "00:00:15 to 00:00:17")
        terminal.enter("g00:00:20")
        terminal.shows("00:00:19 to 00:00:21", "rate limit")
        terminal.press("b", "+")
        terminal.shows("(5 s)", "23:59:55 to 00:00:00")
        terminal.press("n")
        terminal.shows("00:00:20 to 00:00:25", "the end")


def test_a_container_opens(shop):
    with Terminal() as terminal:
        terminal.run(LOOKBACK, "top", shop, "--at", "00:00:16")
        terminal.shows("compress")
        for key, *texts in [("Enter", "PROCESS", "web (10)", "compress"), ("Tab", "THREAD"),
                            ("Tab", "MOSTLY IN", "compress", "fault"),
                            ("Tab", "2.5s", "ask_database", "10.0.0.7:5432  db"),
                            ("Tab", "90M", "fill_cache"), ("Tab", "No disk was used"),
                            ("8", "9     7     3  convert")]:
            terminal.press(key)
            assert "vacuum" not in terminal.shows(*texts)
        terminal.press("Escape")
        terminal.shows("vacuum")
        terminal.press("Down", "6")
        terminal.shows("vda", "write", "4.0M", "5.0ms", "11ms")
        terminal.press("Tab")
        terminal.shows("failed_connect", "refused", "10.0.0.9:443")


def test_names_colours_and_sizes(odd):
    colour = re.compile(r"\x1b\[(\d+;)*3[0-8][;m]")
    with Terminal() as terminal:
        title = terminal.state("pane_title")
        terminal.run(LOOKBACK, "top", odd)
        lines = terminal.shows("\\x1b]2;owned", "数据库()", "%n%s()", "x…").splitlines()
        assert terminal.state("pane_title") == title and lines[-1].startswith("? help")
        wide, narrow = (next(line for line in lines if name in line) for name in ("数据库", "=cmd"))
        assert wide.rindex("数据库") + len("数据库") == narrow.rindex("=cmd")
        assert colour.search(terminal.screen("-e")) and "NETERR" not in lines[2]
        terminal.tmux("resize-window", "-x", "200", "-y", "40")
        wait_until(lambda: "NETERR" in terminal.screen().split("\n")[2], "more columns fit")
        assert terminal.shows("quit").splitlines()[39].startswith("? help")
        for width, height in (1, 1), (12, 5), (80, 24):
            terminal.tmux("resize-window", "-x", str(width), "-y", str(height))
            terminal.press("Down", "?", "q", "i", "q")
        terminal.press("6")
        terminal.shows("The disk stream was not recorded")
        terminal.press("q")
        terminal.shows("$", without="quit")
        terminal.run("env", "NO_COLOR=1", LOOKBACK, "top", odd)
        terminal.shows("数据库()")
        assert not colour.search(terminal.screen("-e"))


def test_the_terminal_is_restored_on_any_exit(shop, tmp_path):
    with Terminal() as terminal:
        terminal.enter("ulimit -c 0")
        before = terminal.modes()

        def start(*command):
            terminal.run(*command or (LOOKBACK, "top", shop))
            terminal.shows("vacuum")
            assert terminal.modes() != before

        def ends_with(status):
            wait_until(lambda: terminal.modes() == before, "the terminal is restored")
            terminal.enter("clear=$?; clear; echo status $clear.")
            terminal.shows(f"status {status}.")

        for key, status in ("q", 0), ("C-c", 130), ("C-z", 148):
            start()
            terminal.press(key)
            ends_with(status)
        start("fg")
        terminal.press("Left")
        terminal.shows("00:00:21 to 00:00:23")
        terminal.press("q")
        ends_with(0)
        for number in signal.SIGTERM, signal.SIGHUP, signal.SIGABRT:
            start()
            os.kill(terminal.program(), number)
            ends_with(128 + number)
        terminal.run(LOOKBACK, "top", "--dir", tmp_path)
        terminal.shows("lookback record")
        ends_with(1)
        start("env", "--ignore-signal=HUP", LOOKBACK, "top", shop)
        state = Path(f"/proc/{terminal.program()}/cmdline")
        terminal.close()
        wait_until(lambda: not state.exists() or not state.read_text(), "it ends with its terminal")


def test_keys_answer_while_a_read_is_stuck(shop, tmp_path):
    path = tmp_path / "shop.lbk"
    path.symlink_to(shop)
    with Terminal() as terminal:
        terminal.run(LOOKBACK, "top", path)
        terminal.shows("vacuum")
        path.unlink()
        os.mkfifo(path)
        terminal.press("Left")
        terminal.shows("reading…", "00:00:21 to 00:00:23")
        terminal.press("e")
        terminal.shows("Explaining…")
        terminal.press("q", "?")
        terminal.shows("explain this moment")
        terminal.press("q", "q")
        terminal.shows("$", without="quit")


def test_it_follows_a_recorder(cgroups, tmp_path):
    def burner(name):
        return running(*cgroups.container(name, program("burn.c"), "30000"))

    with Terminal(120) as terminal, Recorder(tmp_path, "--cgroup", cgroups.root) as recorder:
        terminal.run(LOOKBACK, "top", "--dir", recorder.directory)
        terminal.shows("LIVE")
        with burner("late"):
            assert re.search(r"^late +\d.* burn$", terminal.shows("late", "burn"), re.M)
            row = table("--dir", recorder.directory, "--interval", "500ms")["late"]
            assert row["function"] == "burn" and 0 < row["cpu_percent"] < 130
        terminal.press("Space")
        paused = terminal.shows("PAUSED").split("\n")[0]
        recorder.process.terminate()
        recorder.process.wait()
        time.sleep(0.2)
        assert terminal.screen().startswith(paused)
        assert "late" in table("--dir", recorder.directory, "--interval", "1m")
