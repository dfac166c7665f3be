"""Files and replies that are well-formed but that no recorder would give."""
import json
import signal
import socket
import subprocess
import threading

import pytest

from support.composer import SECOND, START, Composer
from support.tools import LOOKBACK, lookback


def test_a_recording_that_ends_before_it_starts_covers_no_time(tmp_path):
    path = Composer(length=-5 * SECOND).save(tmp_path / "a.lbk")
    info = json.loads(lookback("info", path, "-f", "json").stdout)
    assert (info["start"], info["duration"]) == (START - 5 * SECOND, 0)


@pytest.mark.parametrize("form", ["table", "json", "csv"])
def test_a_reply_from_the_control_socket_cannot_steer_the_terminal(tmp_path, form):
    hostile = "\x1b[2J\x9b\x7f"
    reply = {"state": "recording", "scope": hostile, "covered": 1,
             "warnings": [{"text": hostile, "container": hostile}, 5],
             "streams": {hostile: {}}, "triggers": [{"text": hostile}]}

    def answer():
        with server.accept()[0] as connection:
            connection.recv(100)
            connection.send(json.dumps(reply).encode())

    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        server.bind(str(tmp_path / "control"))
        server.listen()
        threading.Thread(target=answer, daemon=True).start()
        output = lookback("status", "--dir", tmp_path, "-f", form).stdout
    assert not set(output) & set("\x1b\x9b\x7f") and "(null)" not in output
    assert output.count("x1b[2J") == (1 if form == "csv" else 5)


def test_a_recorder_that_cannot_read_the_request_still_gives_its_reason(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        server.bind(str(tmp_path / "control"))
        server.listen()
        server.settimeout(30)
        with subprocess.Popen([LOOKBACK, "status", "--dir", tmp_path], stderr=subprocess.PIPE,
                              text=True) as client:
            with server.accept()[0] as connection:
                connection.recv(1, socket.MSG_PEEK)
                client.send_signal(signal.SIGSTOP)
                connection.send(b'{"error": "out of memory"}')
            client.send_signal(signal.SIGCONT)
            assert "out of memory" in client.communicate(timeout=30)[1]
