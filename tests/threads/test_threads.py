"""Gives each kind of thread work, for scripts/test-threads. The helpers fail on any report."""
import contextlib
import json
import os
import signal
import subprocess

import pytest

from support.fleet import Host
from support.rdma import set_counters
from support.scene import crowd
from support.storage import StandIn
from support.tools import LOOKBACK, ROOT, events, lookback, program, wait_until


@pytest.fixture(autouse=True)
def sanitized_and_without_proxies(monkeypatch):
    assert b"__tsan_init" in LOOKBACK.read_bytes(), "run scripts/test-threads"
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


def racing_marks():
    """With the library's sources in it, since the library itself is never built sanitized."""
    return program("marks_race.c", "-fsanitize=thread", "-g", "-Wno-tsan", f"-I{ROOT}/include",
                   f"-I{ROOT}/src", *sorted((ROOT / "src/marks").glob("*.c")))


def test_a_race_is_reported():
    result = subprocess.run([racing_marks(), "race"], capture_output=True, text=True)
    assert "ThreadSanitizer: data race" in result.stderr


@pytest.mark.timing
def test_marks(tmp_path):
    lookback("run", "--waits", "off", "--trigger", "crash", "-o", tmp_path / "out", "--",
             racing_marks(), env={**os.environ, "LOOKBACK_MARKS_WAIT_MS": "10000"})
    assert sum(mark["name"] == "step" for mark in events(tmp_path / "out", "mark")) == 8000


@pytest.mark.timing
def test_a_recorder_with_every_thread_at_work(tmp_path, cgroups):
    def start(name, *command):
        process = stack.enter_context(subprocess.Popen(
            cgroups.container(name, *command, unshare=["--mount"]), stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL))
        stack.callback(process.kill)

    def work_of_threads():
        """What a snapshot shows of it, while others are being saved and uploaded."""
        host.process.send_signal(signal.SIGUSR2)
        host.scrape()
        for event in events(host.snap()):
            seen.update([event["stream"], event.get("source"), *event.get("stack", [])])
            if event.get("ongoing") and "main" in event.get("stack", []):
                seen.add("peeked")
        return {"region", "rdma", "burn", "generated", "peeked"} <= seen

    sysfs = set_counters(tmp_path / "sys", {"mlx5_0/ports/1/counters/symbol_error": 1})
    (tmp_path / "conf").write_text("frequency = 199\nkeep = 8s\n")
    jit, seen = program("languages/jit.c"), set()
    with StandIn() as storage, contextlib.ExitStack() as stack, Host(
            tmp_path, cgroups, "--config", tmp_path / "conf", "--waits", "10ms", "--arguments",
            "--sysfs", sysfs, "--metrics", 0, upload=storage.url) as host:
        start("pages", program("touch_pages.c"), "small", "hold")
        start("jit", "sh", "-c", f"exec 3<{jit}; mount -t tmpfs tmpfs /tmp && "
              "echo 10000000 1000 generated >/tmp/perf-$$.map && exec /proc/self/fd/3 1000")
        start("burn", program("burn.c"), 300, "sleep")
        host.crash()
        wait_until(work_of_threads, "every kind of thread has done its work", 90)
        wait_until(lambda: host.status()["archive"]["files"] > 1, "stretches are sealed")
        # Threads are taken down and started anew, and then again under way at the exit.
        (tmp_path / "conf").write_text("frequency = 299\nkeep = 9s\n")
        host.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "reloaded" in host.log, "the config is reloaded")
        host.crash("db")
        wait_until(lambda: any("-crash-db" in put.path for put in storage.requests),
                   "the crash is uploaded")
        host.process.send_signal(signal.SIGUSR2)


def test_explain_searches_containers_side_by_side(tmp_path):
    assert "compact_" in lookback("explain", crowd().save(tmp_path / "scene.lbk")).stdout


def test_a_report_shares_an_archives_files(tmp_path):
    subprocess.run([ROOT / "build/bench/simulated_day", tmp_path, "seconds=30", "whole=30",
                    "sealed=10"], check=True, stdout=subprocess.DEVNULL)
    assert sum(path.stat().st_size for path in tmp_path.glob("archive/*")) > 4.2 * 2**20
    assert "shop-3" in lookback("report", tmp_path / "archive", "--stream", "fault", "-n", 0).stdout


def test_large_output_is_written_while_more_is_made(tmp_path):
    printed = lookback("events", crowd().save(tmp_path / "scene.lbk")).stdout
    times = [json.loads(line)["time"] for line in printed.splitlines()]
    assert len(printed) > 3 * 2**20 and times == sorted(times)
