"""Python programs for incidents.py: a service that misbehaves on request, and an HTTP client.

    incident_service.py serve SEED MARKS_LIBRARY    obeys lines of "DEED SECONDS" on standard input
    incident_service.py fetch SEED SOCKET
"""
import bz2
import contextlib
import ctypes
import hashlib
import json
import lzma
import mmap
import random
import socket
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterator

NOISE = random.Random(0).randbytes(60_000)


class Span(ctypes.Structure):
    _fields_ = [("opaque", ctypes.c_uint64 * 16)]


def touch_memory() -> None:
    with mmap.mmap(-1, 16 << 20, flags=mmap.MAP_PRIVATE) as memory:
        for offset in range(0, len(memory), mmap.PAGESIZE):
            memory[offset] = 1


STEPS: dict[str, Callable[[], object]] = {
    "zlib": lambda: zlib.compress(NOISE),
    "bz2": lambda: bz2.compress(NOISE),
    "lzma": lambda: lzma.compress(NOISE, preset=1),
    "pbkdf2": lambda: hashlib.pbkdf2_hmac("sha512", b"secret", b"salt", 5000),
    "touch": touch_memory,
    "retry": lambda: time.sleep(0.002),
}


def repeat(step: str, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        STEPS[step]()


class Service:
    """Two workers serve requests that come at random and vary in size."""

    def __init__(self, seed: int, library: str) -> None:
        self.seed = seed
        self.marks = ctypes.CDLL(library)
        self.marks.lookback_begin.restype = Span
        self.locks = [threading.Lock(), threading.Lock()]
        self.deeds: list[list[tuple[str, float]]] = [[], []]
        self.retries = 0

    @contextlib.contextmanager
    def span(self, name: bytes) -> Iterator[None]:
        span = self.marks.lookback_begin(name)
        yield
        self.marks.lookback_end(span)

    def misbehave(self, worker: int, deed: str, seconds: float) -> None:
        if deed == "deadlock":
            with self.locks[worker]:
                time.sleep(0.05)
                self.locks[1 - worker].acquire()
        elif deed == "sleep":
            time.sleep(seconds)
        elif deed == "flaky":
            self.retries = 15
            threading.Timer(seconds, setattr, (self, "retries", 0)).start()
        else:
            repeat(deed, seconds)

    def work(self, worker: int) -> None:
        chance = random.Random(self.seed + worker)
        while True:
            time.sleep(chance.expovariate(150))
            with self.span(b"request"):
                orders = [{"id": i} for i in range(int(chance.lognormvariate(6.8, 0.5)))]
                json.loads(json.dumps(orders))
                for _ in range(self.retries):
                    time.sleep(0.006)
                if self.deeds[worker]:
                    self.misbehave(worker, *self.deeds[worker].pop())

    def run(self) -> None:
        for worker in range(2):
            threading.Thread(target=self.work, args=(worker,), daemon=True).start()
        for line in sys.stdin:
            deed, seconds = line.split()
            for deeds in self.deeds[:2 if deed == "deadlock" else 1]:
                deeds.append((deed, float(seconds)))


def fetch(seed: int, path: str) -> None:
    chance = random.Random(seed)
    while True:
        time.sleep(chance.expovariate(200))
        for _ in range(chance.randint(1, 30)):
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(path)
                connection.sendall(b"GET /page HTTP/1.0\r\n\r\n")
                while connection.recv(1 << 16):
                    pass


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        Service(int(sys.argv[2]), sys.argv[3]).run()
    else:
        fetch(int(sys.argv[2]), sys.argv[3])
