#!/usr/bin/python3
"""What `lookback top` costs while it follows a recorder, how far it lags, and how fast keys answer.

The cost is that of top, of its readers, and what the recorder uses beyond what it does alone.
A key's latency is the time until the terminal gets the first byte. Needs root and cgroup v2.
"""
import argparse
import contextlib
import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from pathlib import Path

import harness
from recording import container, own_cgroup, recorder, started

LEFT, DOWN, UP = b"\x1bOD", b"\x1bOB", b"\x1bOA"
SPIN = ["sh", "-c", "while :; do :; done"]
# A thread pool that mostly sleeps, as most of a host's do.
SERVICE = """
import threading, time
for _ in range(10):
    threading.Thread(target=time.sleep, args=[1e6], daemon=True).start()
while True:
    sum(range(20000))
    time.sleep(0.1)
"""


class Top:
    def __init__(self, *arguments: str | Path) -> None:
        self.fd, other = pty.openpty()
        fcntl.ioctl(other, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
        self.process = subprocess.Popen([harness.LOOKBACK, "top", *arguments], stdin=other,
                                        stdout=other, env={**os.environ, "TERM": "xterm-256color"})
        os.close(other)
        self.read_until(b"CONTAINER")

    def read(self, seconds: float) -> bytes:
        return os.read(self.fd, 1 << 16) if select.select([self.fd], [], [], seconds)[0] else b""

    def read_until(self, text: bytes) -> float:
        start, seen = time.monotonic(), b""
        while text not in seen:
            seen += self.read(1)
            if time.monotonic() > start + 30:
                sys.exit(f"top never showed {text!r}")
        return time.monotonic() - start

    def idle(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.read(left)

    def press(self, key: bytes) -> float:
        while self.read(0):
            pass
        start = time.monotonic()
        os.write(self.fd, key)
        self.read(5)
        latency = time.monotonic() - start
        self.idle(0.03)
        return latency

    def close(self) -> None:
        self.process.terminate()
        while self.process.poll() is None:
            with contextlib.suppress(OSError):
                self.read(0.01)
        os.close(self.fd)


def cpu_with_children(pid: int) -> float:
    children = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    return harness.cpu_seconds(pid) + sum(map(int, children)) / os.sysconf("SC_CLK_TCK")


def run_in(cgroup: Path, *command: str) -> contextlib.AbstractContextManager[object]:
    """Joining a cgroup can take seconds on a busy machine, so this waits for that."""
    return started([*container(cgroup), *command], (cgroup / "cgroup.procs").read_text)


@contextlib.contextmanager
def host(containers: int) -> Iterator[tuple[Path, Path, int]]:
    """Gives its cgroup, and its recorder's directory and pid."""
    with contextlib.ExitStack() as stack:
        root = stack.enter_context(own_cgroup())
        for number in range(containers):
            stack.enter_context(run_in(root / f"app-{number}", sys.executable, "-S", "-c", SERVICE))
        stack.enter_context(run_in(root / "busy", *SPIN))
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        yield root, directory, stack.enter_context(recorder(directory, "--cgroup", root)).pid


def judge_keys(top: Top, what: str) -> bool:
    """Each step through time begins a read, and the explanation runs beside it."""
    latencies = [top.press(key) for key in [LEFT, DOWN, b"e", b"q", UP, b"?", b"q"] * 8]
    print(f"keys, {what}: median {statistics.median(latencies) * 1e3:.1f} ms, "
          f"slowest of {len(latencies)} {max(latencies) * 1e3:.1f} ms")
    return harness.verdict("a key answers in 50 ms", max(latencies) < 0.05)


def judge_cost(top: Top, recorder_pid: int, seconds: float) -> bool:
    def use() -> list[float]:
        before = cpu_with_children(top.process.pid), harness.cpu_seconds(recorder_pid)
        top.idle(seconds)
        after = cpu_with_children(top.process.pid), harness.cpu_seconds(recorder_pid)
        return [100 * (end - start) / seconds for start, end in zip(before, after)]

    own, asked = use()
    top.press(b" ")
    top.idle(0.5)
    _, alone = use()
    top.press(b"n")
    print(f"top and its readers {own:.2f}% of a CPU; the recorder {asked:.2f}%, and {alone:.2f}% "
          f"alone; in all {own + asked - alone:.2f}% more")
    return harness.verdict("following costs under 1% of a CPU", own + asked - alone < 1)


def judge_lag(top: Top, root: Path) -> bool:
    lags: list[float] = []
    for name in "@@@@", "&&&&", "====", "::::":
        top.read(2)  # the worst moment is just after a refresh
        with run_in(root / name, *SPIN):
            lags.append(top.read_until(name.encode()))
        top.idle(0.1)
    print("a new container shows after " + ", ".join(f"{lag:.2f}" for lag in lags) + " s")
    return harness.verdict("it follows within 2 s", max(lags) < 2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--containers", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=18, help="of each measurement of CPU")
    parser.add_argument("--record", type=Path, help="a long record, for keys during slow reads")
    parser.add_argument("--no-build", action="store_true")
    options = parser.parse_args()
    if not options.no_build:
        harness.build()
    with host(options.containers) as (root, directory, pid):
        with contextlib.closing(Top("--dir", directory)) as top:
            top.idle(5)
            met = [judge_cost(top, pid, options.seconds), judge_lag(top, root),
                   judge_keys(top, "with a recorder")]
    if options.record:
        with contextlib.closing(Top(options.record, "--interval", "1m")) as top:
            met.append(judge_keys(top, f"on {options.record}"))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
