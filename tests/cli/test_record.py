"""`lookback record` and the commands that talk to it."""
import contextlib
import os
import random
import signal
import socket
import stat
import subprocess
import sys
import time

import pytest

from support.names import assert_names
from support.recorder import Recorder, info
from support.tools import (LOOKBACK, events, gaps, lookback, needs_root, program, running, share,
                           wait_until)

SECOND = 10**9


def forever(name="burn"):
    return [program("burn.c", f"-DWORK={name}"), 1e9]


def wait_for_samples(recorder, function, last="5m"):
    def find():
        samples = events(recorder.snap("--last", last), "cpu")
        return [s for s in samples if function in s["stack"]]
    return wait_until(find, f"{function} is sampled")


@pytest.mark.timing
def test_a_process_from_before_and_only_its_family(tmp_path):
    family = f"{program('burn.c', '-DWORK=older')} 1e9 & read line; " \
             f"{program('burn.c', '-DWORK=younger')} 50; kill $!"
    with subprocess.Popen(["sh", "-c", family], stdin=subprocess.PIPE) as parent, \
            running(*forever("stranger")), Recorder(tmp_path, "--pid", parent.pid) as recorder:
        wait_for_samples(recorder, "older")
        parent.communicate(b"\n")
        samples = events(recorder.snap(), "cpu")
    assert_names({"older", "younger", "stranger"} & {n for s in samples for n in s["stack"]},
                 {"older", "younger"})


def test_a_reload_keeps_recording_the_orphans_of_a_process(tmp_path):
    config = tmp_path / "config"
    config.write_text("frequency = 99")
    family = f"read line; ({forever('orphan')[0]} 20000 >/dev/null & echo $!); read line"
    with subprocess.Popen(["sh", "-c", family], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          bufsize=0) as parent, \
            Recorder(tmp_path, "--pid", parent.pid, "-c", config, "--waits", "off") as recorder:
        parent.stdin.write(b"\n")
        orphan = int(parent.stdout.readline())
        try:
            wait_for_samples(recorder, "orphan")
            config.write_text("frequency = 1000")
            recorder.process.send_signal(signal.SIGHUP)
            wait_until(lambda: any(s["weight"] == SECOND // 1000 and s["pid"] == orphan
                                   for s in events(recorder.snap(), "cpu")), "it is sampled again")
        finally:
            os.kill(orphan, signal.SIGKILL)


@needs_root
def test_without_bpf_many_threads_leave_descriptors_to_spare(tmp_path):
    server = "import threading as t, time\n" \
             "for _ in range(50): t.Thread(target=time.sleep, args=(60,)).start()"
    with running(sys.executable, "-c", server) as process:
        wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) > 50, "it has its threads")
        # Three events are required and faults take two, which would only just fit.
        limit = 51 * os.cpu_count() * 5 * 9 // 8
        wrapper = ["prlimit", f"--nofile={limit}", "setpriv", "--bounding-set",
                   "-sys_resource,-bpf,-sys_admin"]
        with Recorder(tmp_path, "--pid", process.pid, "--waits", "off",
                      wrapper=wrapper) as recorder:
            assert "faults are off" in recorder.log
            assert len(os.listdir(f"/proc/{recorder.process.pid}/fd")) < limit * 7 // 8


@pytest.mark.timing
def test_snapshots_in_a_row_consume_nothing_and_reach_the_last_instant(tmp_path, cgroups):
    with running(*cgroups.container("web", *forever())), \
            Recorder(tmp_path, "--cgroup", cgroups.root, "-F", 999) as recorder:
        wait_for_samples(recorder, "burn")
        snapshots = [recorder.snap() for _ in range(6)]
        subprocess.run(cgroups.container("late", program("burn.c", "-DWORK=last"), 20))
        final = recorder.snap()
    series = [events(path, "cpu") for path in [*snapshots, final]]
    for earlier, later in zip(series, series[1:]):
        assert later[:len(earlier)] == earlier
    assert_names({s["container"] for s in series[-1] if "last" in s["stack"]}, {"late"})
    assert not gaps(final, "cpu")


def test_everything_is_private_and_one_recorder_owns_the_directory(tmp_path, cgroups):
    (tmp_path / "recorder").mkdir(0o755)
    with Recorder(tmp_path, "--cgroup", cgroups.root, "--history-size", "1MiB") as recorder:
        recorder.process.send_signal(signal.SIGUSR2)
        wait_until(recorder.snapshots, "SIGUSR2 saves a snapshot")
        for path in [recorder.directory, *recorder.directory.rglob("*")]:
            assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path
        history = (recorder.directory / "history").stat()
        assert history.st_size == 2**20 <= history.st_blocks * 512
        assert "already running" in recorder.ask("record", "--cgroup", cgroups.root,
                                                 status=1).stderr
        assert "recording: cgroup /" + cgroups.name in recorder.ask("status").stdout
    assert "no recorder is running" in recorder.ask("status", status=1).stderr


def test_a_shared_directory_is_refused_not_closed(tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / "theirs").touch()
    assert "open to other users" in lookback("record", "--pid", os.getpid(), "--dir", tmp_path,
                                             status=1).stderr
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o755


def test_files_that_only_have_our_names_are_not_destroyed(tmp_path):
    tmp_path.chmod(0o700)
    for name in "history", "control":
        (tmp_path / name).write_text(f"my {name}")
    assert "cannot listen" in lookback("record", "--pid", os.getpid(), "--dir", tmp_path,
                                       "--waits", "off", status=1).stderr
    assert (tmp_path / "history.unreadable").read_text() == "my history"
    assert (tmp_path / "control").read_text() == "my control"


def test_a_removed_directory_of_snapshots_is_made_again(tmp_path):
    with running("sleep", 60) as idle, Recorder(tmp_path, "--pid", idle.pid) as recorder:
        (recorder.directory / "snapshots").rmdir()
        recorder.process.send_signal(signal.SIGUSR2)
        wait_until(recorder.snapshots, "a snapshot is saved")


def test_a_missing_scope_is_explained_before_anything_is_made(tmp_path):
    def complaint(*flags, status):
        return lookback("record", "--dir", tmp_path / "new", *flags, status=status).stderr

    assert "--all" in complaint(status=2)
    assert "only one scope" in complaint("--pid", 1, "--container", "web", status=2)
    assert "no process 2147483647" in complaint("--pid", 2**31 - 1, status=1)
    assert str(tmp_path) in complaint("--cgroup", tmp_path, status=None)
    assert not os.listdir(tmp_path)


@pytest.mark.timing
def test_a_pause_is_a_gap_with_nothing_in_it(tmp_path, cgroups):
    with running(*cgroups.enter("a", *forever())), \
            Recorder(tmp_path, "--cgroup", cgroups.root, "-F", 999) as recorder:
        recorder.ask("pause")
        assert "paused" in recorder.ask("status", status=1).stdout
        subprocess.run(cgroups.enter("a", program("burn.c", "-DWORK=unseen"), 100))
        assert [gap["reason"] for gap in gaps(recorder.snap())] == ["paused"]
        recorder.ask("resume")
        subprocess.run(cgroups.enter("a", program("burn.c", "-DWORK=seen"), 50))
        snapshot = recorder.snap()
    [gap] = gaps(snapshot)
    assert gap["reason"] == "paused" and gap["duration"] > SECOND // 10
    assert_names({"seen", "unseen"} & {n for s in events(snapshot, "cpu") for n in s["stack"]},
                 {"seen"})


@pytest.mark.timing
def test_recover_and_a_restart_save_what_a_killed_recorder_left(tmp_path, cgroups):
    moments = random.Random(3)
    with running(*cgroups.container("web", *forever())):
        for number in range(3):
            with Recorder(tmp_path, "--cgroup", cgroups.root, "-F", 499) as recorder:
                assert len(recorder.snapshots("*-recovered.*")) == number
                wait_for_samples(recorder, "burn")
                time.sleep(moments.uniform(0, 1.5))
                killed = time.monotonic_ns()
                recorder.kill()
            assert "has died" in recorder.ask("snap", "-o", tmp_path / "x", status=1).stderr
            recorder.ask("recover", "-o", tmp_path / f"{number}.lbk")
            samples = events(tmp_path / f"{number}.lbk", "cpu")
            assert killed - samples[-1]["time"] < 2 * SECOND
    assert events(recorder.snapshots()[0]) == events(tmp_path / "0.lbk")


@pytest.mark.timing
def test_an_old_process_keeps_its_names_after_the_history_wraps(tmp_path, cgroups):
    with running(*cgroups.container("web", *forever())), \
            Recorder(tmp_path, "--cgroup", cgroups.root, "-F", 20000, "--stacks", "fp",
                     "--history-size", "256k") as recorder:
        def wrapped():
            status = recorder.status()
            return status["uptime"] > 2.5 * status["streams"]["cpu"]["covered"]

        wait_until(wrapped, "the history has wrapped", 120)
        snapshot = recorder.snap()
    assert share(events(snapshot, "cpu"), lambda s: (s["comm"], s["container"]) == ("burn", "web")
                 and "burn" in s["stack"]) > 0.8
    assert "cpu" in [gap["lost"] for gap in events(snapshot, "gap")]


def test_follows_a_container_across_restarts_and_a_removed_cgroup(tmp_path, cgroups):
    name = cgroups.name + "-web"
    with running(*cgroups.container("other", *forever("stranger"))), \
            Recorder(tmp_path, "--container", name) as recorder:
        for life in ["first", "second"]:
            with running(*cgroups.container(name, *forever(life))):
                assert wait_for_samples(recorder, life)[0]["container"] == name
            (cgroups.root / name).rmdir()
        assert {s["container"] for s in events(recorder.snap(), "cpu")} == {name}


def test_a_cgroup_that_is_removed_and_made_again(tmp_path, cgroups):
    with Recorder(tmp_path, "--cgroup", cgroups.make("job")) as recorder:
        (cgroups.root / "job").rmdir()
        with running(*cgroups.enter("job", *forever())):
            wait_for_samples(recorder, "burn")
        assert "cgroup appeared" in [gap["reason"] for gap in events(recorder.snap(), "gap")]


@pytest.mark.timing
def test_clients_that_hang_or_babble_hold_up_nobody(tmp_path, cgroups):
    with Recorder(tmp_path, "--cgroup", cgroups.root) as recorder, contextlib.ExitStack() as stack:
        directory = os.open(recorder.directory, os.O_RDONLY)
        stack.callback(os.close, directory)
        for message in [None] * 50 + [b"\xff{", b"[]", b'{"command":"x"}', b'{"command":"snap"}']:
            client = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            client.connect(f"/proc/self/fd/{directory}/control")
            if message:
                client.send(message)
        subprocess.run(cgroups.enter("a", program("burn.c"), 50))
        assert wait_for_samples(recorder, "burn")


@pytest.mark.timing
def test_a_dead_containers_files_are_let_go(tmp_path, cgroups):
    def held():
        directory = f"/proc/{recorder.process.pid}/fd"
        with contextlib.suppress(FileNotFoundError):
            return [os.readlink(f"{directory}/{fd}") for fd in os.listdir(directory)]
        return held()

    app = program("burn.c", name="held-app")
    with Recorder(tmp_path, "--cgroup", cgroups.root) as recorder:
        with running(*cgroups.container("web", app, 1e9)):
            wait_until(lambda: str(app) in held(), "the binary is caught")
        wait_until(lambda: str(app) not in held(), "the binary is let go", 10)


def test_on_a_full_disk_recording_goes_on(tmp_path, cgroups):
    (tmp_path / "disk").mkdir()
    script = f"""
        mount -t tmpfs -o size=16k tmpfs disk; mkdir -p disk/d/snapshots
        cat /dev/zero >disk/filler 2>/dev/null
        {LOOKBACK} record --cgroup {cgroups.make("a")} --dir disk/d --after 0 -F 999 2>log &
        until {LOOKBACK} status --dir disk/d >/dev/null 2>&1; do kill -0 $! || exit; done
        sh -c 'echo $$ >{cgroups.root}/a/cgroup.procs; exec {program("burn.c")} 50 segv'
        {LOOKBACK} snap --dir disk/d -o a.lbk
        kill $!; wait $!
    """
    subprocess.run(["unshare", "--mount", "sh", "-c", script], cwd=tmp_path, check=True, timeout=60)
    assert "but there is no snapshot" in (tmp_path / "log").read_text()
    assert any("kept in memory" in note for note in info(tmp_path / "a.lbk")["notes"])
    assert any("burn" in s["stack"] for s in events(tmp_path / "a.lbk", "cpu"))
