"""Asking a recorder that is stopped or busy, and telling one to reload."""
import contextlib
import json
import os
import signal
import socket
import subprocess

import pytest

from support.recorder import Recorder
from support.tools import LOOKBACK, lookback, running


@pytest.fixture
def recorder(tmp_path):
    (tmp_path / "conf").write_text("waits = off\n")
    with running("sleep", 600) as idle, \
            Recorder(tmp_path, "--pid", idle.pid, "--config", tmp_path / "conf") as started:
        yield started


def asking(directory, command, *flags):
    return running(LOOKBACK, command, "--dir", directory, *flags, stderr=subprocess.PIPE, text=True)


def test_every_command_gives_up_on_a_stopped_recorder_and_has_no_effect_later(recorder, tmp_path):
    commands = ["status"], ["pause"], ["reload"], ["snap", "-o", tmp_path / "a.lbk"]
    recorder.process.send_signal(signal.SIGSTOP)
    with contextlib.ExitStack() as stack:
        for client in [stack.enter_context(asking(recorder.directory, *each)) for each in commands]:
            said = client.communicate(timeout=60)[1]
            assert client.returncode == 1 and f"{recorder.directory} is stopped" in said
            assert f"kill -CONT {recorder.process.pid}" in said
    recorder.process.send_signal(signal.SIGCONT)
    status = recorder.status()
    assert (status["state"], status["snapshots"]) == ("recording", 0)
    assert "reloaded" not in recorder.log and not (tmp_path / "a.lbk").exists()


def test_snap_waits_for_as_long_as_the_recorder_answers_others(tmp_path):
    def accept(command):
        connection = stack.enter_context(server.accept()[0])
        assert json.loads(connection.recv(100))["command"] == command
        return connection

    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server, \
            contextlib.ExitStack() as stack:
        server.bind(str(tmp_path / "control"))
        server.listen()
        server.settimeout(60)
        client = stack.enter_context(asking(tmp_path, "snap", "-o", tmp_path / "a.lbk"))
        slow = accept("snap")
        accept("status").send(b"{}")
        snapshot = stack.enter_context(open(os.memfd_create("snapshot"), "wb", buffering=0))
        snapshot.write(b"worth the wait")
        socket.send_fds(slow, [b"{}"], [snapshot.fileno()])
        assert client.wait(60) == 0
    assert (tmp_path / "a.lbk").read_bytes() == b"worth the wait"


@pytest.mark.parametrize("by", ["--dir", "--pid"])
def test_reload_tells_how_it_went(recorder, tmp_path, by):
    def reload(text, status):
        (tmp_path / "conf").write_text(f"waits = off\n{text}\n")
        which = recorder.directory if by == "--dir" else recorder.process.pid
        return lookback("reload", by, which, status=status).stderr

    said = reload("histroy = 1m", 1)
    assert "line 2: there is no setting 'histroy'" in said and "did you mean 'history'?" in said
    assert "old settings" in said and recorder.status()["history"] == 300 * 10**9
    reload("history = 1m\nfrequency = 49", 0)
    assert [recorder.status()[name] for name in ("history", "frequency")] == [60 * 10**9, 49]


def test_reload_needs_a_recorder():
    with running("sleep", 600) as idle:
        assert "is not a recorder" in lookback("reload", "--pid", idle.pid, status=1).stderr
    assert "cannot look into" in lookback("reload", "--pid", 2**31 - 1, status=1).stderr
