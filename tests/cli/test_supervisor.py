"""What `record` tells a service manager. tests/package runs it under a real one."""
import os
import signal
import socket
import subprocess

import pytest

from support.recorder import Recorder
from support.tools import lookback, program, wait_until


@pytest.fixture(params=["path", "abstract"])
def manager(request, tmp_path, monkeypatch):
    name = f"{tmp_path}/notify" if request.param == "path" else f"@lookback-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind("\0" + name[1:] if name.startswith("@") else name)
        listener.settimeout(30)
        monkeypatch.setenv("NOTIFY_SOCKET", name)
        yield listener


def test_it_tells_of_its_start_reloads_and_end(manager, tmp_path, cgroups, monkeypatch):
    monkeypatch.setenv("WATCHDOG_USEC", "1000")
    monkeypatch.setenv("WATCHDOG_PID", str(os.getpid()))  # so the watchdog is not the recorder's
    config = tmp_path / "a\nSTOPPING=1"
    config.write_text("waits = off\n")
    with Recorder(tmp_path, "--cgroup", cgroups.root, "--config", config) as recorder:
        assert manager.recv(4096) == b"READY=1\nSTATUS=recording"
        recorder.ask("status")
        config.write_text("history = soon\n")
        recorder.process.send_signal(signal.SIGHUP)
        assert manager.recv(4096).startswith(b"RELOADING=1\nMONOTONIC_USEC=")
        ready, status = manager.recv(4096).decode().split("\n")
        assert ready == "READY=1" and "old settings" in status and "line 1: history" in status
    assert manager.recv(4096) == b"STOPPING=1"


def test_it_feeds_the_watchdog_even_while_paused(manager, tmp_path, cgroups, monkeypatch):
    monkeypatch.setenv("WATCHDOG_USEC", "200000")
    with Recorder(tmp_path, "--cgroup", cgroups.root, "--waits", "off") as recorder:
        assert manager.recv(4096).startswith(b"READY=1")
        recorder.ask("pause")
        # More than the socket's queue can hold from before the pause.
        for _ in range(15):
            assert manager.recv(4096) == b"WATCHDOG=1"


def test_a_hook_cannot_speak_for_the_recorder(manager, tmp_path, cgroups):
    hook = tmp_path / "hook"
    hook.write_text(f"#!/bin/sh\nenv >{tmp_path}/part; mv {tmp_path}/part {tmp_path}/env\n")
    hook.chmod(0o755)
    with Recorder(tmp_path, "--cgroup", cgroups.root, "--waits", "off", "--after", "0",
                  "--hook", hook):
        subprocess.run(cgroups.container("job", program("burn.c"), 1, "segv"))
        wait_until((tmp_path / "env").exists, "the hook has run")
    assert "NOTIFY_SOCKET" not in (tmp_path / "env").read_text()


def test_a_socket_that_it_cannot_use_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("NOTIFY_SOCKET", "notify")
    result = lookback("record", "--pid", os.getpid(), "--dir", tmp_path / "dir", status=1)
    assert "NOTIFY_SOCKET is not the name of a local socket: notify" in result.stderr
