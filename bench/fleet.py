#!/usr/bin/python3
"""What uploads and metrics cost a recorder, and what a flood of clients can add to that.

    bench/fleet.py

Three recorders watch one busy process at once: a plain one; one that is scraped each second and
has a snapshot queued for a server that never answers; and one whose /metrics is flooded.
"""
import contextlib
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from harness import LOOKBACK, build, cpu_seconds, status_bytes, verdict

SECONDS = 15
FLOODERS = 16
KEYS = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret", "no_proxy": "*"}
BUSY = "read go; sh -c 'ulimit -c 0; kill -SEGV $$'; while :; do :; done"


class Recorder:
    def __init__(self, stack: contextlib.ExitStack, pid: int, *flags: str) -> None:
        self.directory = stack.enter_context(tempfile.TemporaryDirectory())
        self.process = stack.enter_context(subprocess.Popen(
            [LOOKBACK, "record", "--pid", str(pid), "-d", self.directory, "--after", "0", *flags],
            stderr=subprocess.PIPE, text=True, env={**os.environ, **KEYS}))
        stack.callback(self.process.terminate)
        self.port = self.answers = 0
        for line in self.process.stderr or ():
            if served := re.search(r":(\d+)/metrics", line):
                self.port = int(served[1])
            if line.startswith("lookback: recording"):
                break
        else:
            sys.exit("a recorder did not start")

    def companions(self) -> dict[str, int]:
        lists = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return {Path(f"/proc/{pid}/comm").read_text().strip(): int(pid)
                for path in lists for pid in path.read_text().split()}

    def scrape(self, until: float, pause: float) -> None:
        while time.monotonic() < until:
            with socket.create_connection(("127.0.0.1", self.port)) as client:
                client.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
                answered = b"lookback_paused 0" in client.makefile("rb").read()
                self.answers += answered
            time.sleep(pause)

    def lost_nothing(self) -> bool:
        return "lost       nothing" in subprocess.run(
            [LOOKBACK, "status", "--dir", self.directory], capture_output=True, text=True).stdout


def main() -> int:
    build("lookback", "lookback-upload", "lookback-metrics")
    with contextlib.ExitStack() as stack:
        silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        busy = stack.enter_context(subprocess.Popen(["sh", "-c", BUSY], stdin=subprocess.PIPE,
                                                    stderr=subprocess.DEVNULL, bufsize=0))
        stack.callback(busy.kill)
        plain = Recorder(stack, busy.pid)
        scraped = Recorder(stack, busy.pid, "--metrics", "0", "--upload",
                           f"http://127.0.0.1:{silent.getsockname()[1]}/bucket")
        flooded = Recorder(stack, busy.pid, "--metrics", "0")
        assert busy.stdin
        busy.stdin.write(b"\n")
        silent.settimeout(30)
        stack.enter_context(silent.accept()[0])
        time.sleep(2)

        pids = {"plain: recorder": plain.process.pid}
        for name, recorder in ("scraped", scraped), ("flooded", flooded):
            pids[f"{name}: recorder"] = recorder.process.pid
            pids |= {f"{name}: {program}": pid for program, pid in recorder.companions().items()}
        before, start = {name: cpu_seconds(pid) for name, pid in pids.items()}, time.monotonic()
        clients = [threading.Thread(target=recorder.scrape, args=(start + SECONDS, pause))
                   for recorder, pause in [(scraped, 1), *[(flooded, 0)] * FLOODERS]]
        for client in clients:
            client.start()
        for client in clients:
            client.join()
        shares = {name: (cpu_seconds(pid) - before[name]) / (time.monotonic() - start)
                  for name, pid in pids.items()}
        for name, pid in pids.items():
            print(f"{name:26} {shares[name]:7.3%} of a CPU"
                  f" {status_bytes(pid, 'RssAnon') / 1e6:5.1f} MB of heap")
        print(f"answers: {scraped.answers} scraped, {flooded.answers:,} flooded")
        whole = all(recorder.lost_nothing() for recorder in (plain, scraped, flooded))
    return not all([
        verdict("a flood gets about 2% of a CPU", shares["flooded: lookback-metric"] < 0.025),
        verdict("nothing is lost", whole)])


if __name__ == "__main__":
    sys.exit(main())
