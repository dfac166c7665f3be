"""Snapshots that the recorder saves by itself, and the config file that sets them up."""
import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.marks import scene
from support.names import assert_names
from support.rdma import set_counters
from support.recorder import Recorder, info
from support.tools import events, lookback, needs_root, program, record, wait_until


@pytest.fixture(autouse=True)
def cores_go_to_the_tests_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def burn(cgroups, name, *arguments):
    subprocess.run(cgroups.container(name, program("burn.c"), *arguments))


def triggers(recorder):
    recorder.settle()
    found = [info(path)["trigger"] for path in recorder.snapshots()]
    return [(trigger["kind"], trigger["container"]) for trigger in found]


@pytest.mark.timing
def test_a_crash_leaves_its_last_moments_and_a_clean_exit_nothing(tmp_path, cgroups):
    with Recorder(tmp_path, "--cgroup", cgroups.root, "--after", "100ms", "-F", 999) as recorder:
        burn(cgroups, "web", 10)
        burn(cgroups, "web", 10, "caught")
        assert triggers(recorder) == []
        for _ in range(20):
            burn(cgroups, "web", 20, "segv")
        burn(cgroups, "db", 1, "abort")
        assert_names({name for _, name in triggers(recorder)}, {"web", "db"})
        assert triggers(recorder) == [("crash", "web"), ("crash", "db")]
        assert recorder.status()["triggers_suppressed"] == 19
        assert "in web crashed with SIGSEGV" in recorder.ask("status").stdout
    crash = events(recorder.snapshots()[0], "event")[0]
    assert (crash["name"], crash["value"]) == ("crash", signal.SIGSEGV)
    assert crash["stack"].index("write_through_null") + 1 == crash["stack"].index("main")
    last = events(recorder.snapshots()[0], "cpu", "--pid", crash["pid"])
    assert any("burn" in sample["stack"] for sample in last)


@pytest.mark.timing
def test_a_trigger_can_be_limited_to_a_container(tmp_path, cgroups):
    with Recorder(tmp_path, "--cgroup", cgroups.root, "--after", 0, "--trigger", "crash@w*",
                  "--before", "10ms") as recorder:
        burn(cgroups, "db", 1, "segv")
        burn(cgroups, "web", 50, "segv")
        assert_names({name for _, name in triggers(recorder)}, {"web"})
        assert triggers(recorder) == [("crash", "web")]
    assert [event["container"] for event in events(recorder.snapshots()[0], "event")] == ["web"]


@pytest.mark.timing
def test_a_noisy_tenant_flushes_only_its_own_snapshots(tmp_path, cgroups):
    with Recorder(tmp_path, "--cgroup", cgroups.root, "--after", 0, "--cooldown", 0,
                  "--before", "1ms", "--quota", "12k") as recorder:
        (recorder.directory / "snapshots/mine.lbk").write_bytes(bytes(50000))
        for name in ["quiet", *["noisy"] * 14]:
            burn(cgroups, name, 1, "segv")
            recorder.settle()
        assert len(recorder.snapshots("*-crash-quiet.*")) == len(recorder.snapshots("mine*")) == 1
        assert 1 <= len(recorder.snapshots("*-crash-noisy.*")) < 14
        assert sum(path.stat().st_size for path in recorder.snapshots("*-crash-*")) <= 12 * 1024


@pytest.mark.timing
def test_a_hook_gets_the_path_without_a_shell_and_may_hang(tmp_path, cgroups):
    hook = tmp_path / "my hook"
    hook.write_text('#!/bin/sh\nprintf "%s\\n" $$ "$LOOKBACK_CONTAINER" "$@" >>heard\nsleep 600\n')
    hook.chmod(0o755)
    with Recorder(tmp_path, "--cgroup", cgroups.root, "--after", 0, "--hook", hook,
                  "--hook-timeout", "1s") as recorder:
        burn(cgroups, "$(touch pwned); x", 1, "segv")
        wait_until(lambda: "was killed" in recorder.log, "the hook is killed")
        pid, container, path = (tmp_path / "heard").read_text().splitlines()
        assert (container, [Path(path)]) == ("$(touch pwned); x", recorder.snapshots())
        wait_until(lambda: not os.path.exists(f"/proc/{pid}"), "the hook is reaped")
    assert not (tmp_path / "pwned").exists()


@needs_root
def test_run_saves_beside_its_output_on_a_tracepoint(tmp_path):
    script = "sync -f .; until [ -e out-*tracepoint* ]; do sleep 0.05; done"
    record(tmp_path, "sh", "-c", script,
           flags=["--trigger", "tracepoint:syscalls:sys_enter_syncfs", "--after", 0])
    [triggered] = tmp_path.glob("out-*.lbk")
    assert "hit syscalls:sys_enter_syncfs" in info(triggered)["trigger"]["text"]


@pytest.mark.timing
@needs_root
def test_a_snapshot_does_not_wait_for_longer_than_the_history_lasts(tmp_path):
    script = f"{program('burn.c')} 5 abort; until [ -e out-*crash* ]; do sleep 0.05; done"
    record(tmp_path, "sh", "-c", script, flags=["--history", "400ms", "--after", "1h"])
    [triggered] = tmp_path.glob("out-*.lbk")
    assert info(triggered)["trigger"]["kind"] == "crash"


@pytest.mark.timing
@needs_root
def test_a_wait_that_never_ends_triggers(tmp_path):
    script = "sleep 600 & until [ -e out-*wait* ]; do sleep 0.05; done; kill $!"
    record(tmp_path, "sh", "-c", script, flags=["--trigger", "wait:sleeping:700ms", "--after", 0])
    [triggered] = tmp_path.glob("out-*.lbk")
    assert "has been waiting for" in info(triggered)["trigger"]["text"]


def test_a_container_that_keeps_failing_triggers_and_failing_children_do_not(tmp_path, cgroups):
    def run(name, script):
        subprocess.run(cgroups.container(name, "sh", "-c", script))

    with Recorder(tmp_path, "--cgroup", cgroups.root, "--after", 0) as recorder:
        for _ in range(4):
            run("probe", "for i in 1 2 3 4; do grep -q word /dev/null; done; true")
            run("web", "exit 7")
        wait_until(recorder.snapshots, "the loop is saved")
        assert triggers(recorder) == [("crashloop", "web")]
    [snapshot] = recorder.snapshots()
    assert "3 times in a row, last with status 7" in info(snapshot)["trigger"]["text"]


def test_an_application_asks_for_a_snapshot(tmp_path, cgroups):
    with Recorder(tmp_path, "--cgroup", cgroups.root, "--after", 0) as recorder:
        with subprocess.Popen(cgroups.container("web", *scene("asks")), stdin=subprocess.PIPE):
            wait_until(recorder.snapshots, "the request is heard")
            assert triggers(recorder) == [("request", "web")]
    [snapshot] = recorder.snapshots()
    assert "queue is full" in info(snapshot)["trigger"]["text"]
    assert "queue is full" in [mark["name"] for mark in events(snapshot, "mark")]


def test_a_span_that_stays_open_triggers(tmp_path, cgroups):
    with Recorder(tmp_path, "--cgroup", cgroups.root, "--after", 0, "--trigger", "none",
                  "--trigger", "span:drain:50ms") as recorder:
        with subprocess.Popen(cgroups.container("web", *scene("asks")), stdin=subprocess.PIPE):
            wait_until(recorder.snapshots, "the span has lasted too long")
            assert triggers(recorder) == [("span", "web")]
    [snapshot] = recorder.snapshots()
    assert "drain" in info(snapshot)["trigger"]["text"]
    [span] = [mark for mark in events(snapshot, "mark") if mark["name"] == "drain"]
    assert span["ongoing"] and span["duration"] >= 50 * 10**6


def test_a_rising_rdma_error_counter_triggers(tmp_path, cgroups):
    def values(snapshot):
        return {event["value"] for event in events(snapshot, "counter")
                if event["name"] == "packet_seq_err"}

    counter = "mlx5_0/ports/1/hw_counters/packet_seq_err"
    set_counters(tmp_path, {counter: 40})
    with Recorder(tmp_path, "--cgroup", cgroups.root, "--after", 0,
                  "--sysfs", tmp_path) as recorder:
        wait_until(lambda: values(recorder.snap()), "the counter is read")
        assert triggers(recorder) == []
        set_counters(tmp_path, {counter: 47})
        wait_until(recorder.snapshots, "the rise is seen")
        assert triggers(recorder) == [("rdma", None)]
    [snapshot] = recorder.snapshots()
    assert "packet_seq_err" in info(snapshot)["trigger"]["text"]
    assert values(snapshot) == {40, 47}


@pytest.mark.parametrize("spec, complaint", [
    ("crsh", "did you mean 'crash'?"),
    ("wait", "needs a threshold"),
    ("wait:1ms", "needs --waits"),
    ("pressure:disk", "not one of cpu, memory, io"),
    ("throttling:150%", "not a percentage"),
    ("crash:5", "has no threshold"),
    ("crash@web, oom", "is a list"),
])
def test_a_bad_trigger_is_explained(spec, complaint):
    assert complaint in lookback("run", "--trigger", spec, "true", status=2).stderr


@pytest.mark.parametrize("contents", [
    b"frequency = 199\nhistory = 5min\nhistory-size = 64MiB\n",
    b"\xef\xbb\xbf# mine\r\n[lookback]\r\nHistory_Size: 64m\r\n  Frequency=199 Hz  # fast\r\n",
    b"--frequency\xc2\xa0199\rall\rdir = '/no where'",
    'frequency = "199"\n'.encode("utf-16"),
    "frequency = \u201c199\u201d\nwaits = Disabled\n".encode(),
])
def test_a_config_file_as_people_save_it(tmp_path, contents):
    (tmp_path / "conf").write_bytes(contents)
    snapshot = record(tmp_path, "true", flags=["--config", "conf"])
    assert info(snapshot)["properties"]["frequency"] == "199"


@pytest.mark.parametrize("value, complaint", [
    *((no, "what to record is missing") for no in ("0", "N", "off", "disabled")),
    ("flase", "line 1: all: 'flase' is neither yes nor no"),
])
def test_only_a_yes_chooses_the_whole_host(tmp_path, value, complaint):
    """Its directory cannot be made, so that nothing is recorded even where this fails."""
    (tmp_path / "conf").write_text(f"all = {value}\ndir = /dev/null/none\n")
    assert complaint in lookback("record", "--config", "conf", status=2).stderr


def test_a_config_file_may_name_the_home_directory(tmp_path, cgroups):
    (tmp_path / "conf").write_text("dir = ~/conf/below\n")
    assert f"cannot make {tmp_path}/conf/below" in lookback(
        "record", "--config", "conf", "--cgroup", cgroups.root, status=1,
        env={"HOME": str(tmp_path)}).stderr


def test_spaces_in_a_trigger_are_no_part_of_its_names(tmp_path, cgroups):
    with Recorder(tmp_path, "--cgroup", cgroups.root, "--after", 0, "--trigger", "none",
                  "--trigger", " crash @ web ") as recorder:
        subprocess.run(cgroups.container("web", program("burn.c"), 1, "segv"))
        wait_until(lambda: recorder.snapshots("*-crash-web*"), "the crash is saved")


def test_flags_win_over_the_config_file(tmp_path):
    (tmp_path / "conf").write_text("frequency = 199\n")
    snapshot = record(tmp_path, "true", flags=["-F", 49, "--config", "conf"])
    assert info(snapshot)["properties"]["frequency"] == "49"


@pytest.mark.parametrize("contents, complaint", [
    (b"# one\r\n\r\nfrequncy = 9\r\n", "conf, line 3: there is no setting 'frequncy'"),
    (b"stacks = fp\nhistory = soon\n", "conf, line 2: history: 'soon' is not a duration"),
    (b"[section\n", "conf, line 1"),
    (b"sysfs = " + b"x" * 5000, "conf, line 1: the line is longer"),
    (b"\x7fELF\0\0", "not a text file"),
    ("é€😀 = 1".encode("utf-16"), "there is no setting 'é€😀'"),
    ("\ufeffé€😀 = 1".encode("utf-16-be"), "there is no setting 'é€😀'"),
    ("a😀".encode("utf-16")[:-2], "not a text file"),
    (b"\xff\xfea\0\0\xdc", "not a text file"),
])
def test_a_bad_config_file_names_its_line(tmp_path, contents, complaint):
    (tmp_path / "conf").write_bytes(contents)
    assert complaint in lookback("run", "--config", "conf", "true", status=2).stderr


@pytest.mark.timing
def test_sighup_takes_a_good_config_and_leaves_a_bad_one(tmp_path, cgroups):
    def reload(text, news):
        before = recorder.log.count(news)
        (tmp_path / "conf").write_text(f"cgroup = {cgroups.root}\n{text}")
        recorder.process.send_signal(signal.SIGHUP)
        wait_until(lambda: recorder.log.count(news) > before, news)
        return recorder.status()

    (tmp_path / "conf").write_text(f"cgroup = {cgroups.root}\nfrequency = 199\n")
    with Recorder(tmp_path, "--config", "conf") as recorder, contextlib.ExitStack() as stack:
        process = stack.enter_context(
            subprocess.Popen(cgroups.container("web", program("burn.c"), 1e9)))
        stack.callback(process.kill)
        status = reload("frequency = 499\nhistory = ?\n", "conf, line 3")
        assert status["frequency"] == 199
        status = reload("frequency = 199\nhistory = 1m\n", "reloaded")
        assert (status["history"], status["gaps"]) == (60 * 10**9, 0)
        assert reload("frequency = 500\n", "reloaded")["frequency"] == 500
        wait_until(lambda: any(s["weight"] == 2_000_000 and "burn" in s["stack"]
                               for s in events(recorder.snap(), "cpu")), "the new rate is in use")
        assert "settings reloaded" in [gap["reason"] for gap in events(recorder.snap(), "gap")]
