"""Snapshots with exactly the events that a test wants, written by the real store."""
import os
import subprocess

from support.tools import BUILD

MS = 10**6
SECOND = 10**9
ABSENT = 2**64 - 1
START = 1000 * SECOND
# 2026-03-01T23:59:55Z, so that the recording crosses midnight.
WALL_START = 1772409595 * SECOND

CHOICES = {
    "stack_end": ["unknown", "root", "stack_copy_ended"],
    "state": ["sleeping", "io", "runnable"],
    "cause": ["unknown", "task", "outside", "interrupt", "quota"],
    "kind": ["mark", "span", "trigger"],
    "activity": ["none", "gc", "safepoint", "gil", "monitor"],
    "target_kind": ["unknown", "lock", "file", "socket", "pipe", "child", "timer", "poll",
                    "memory"],
    "connection": ["unknown", "opened", "accepted", "listening"],
}


def in_hex(*texts):
    return " ".join(os.fsencode(text).hex() for text in texts)


class Composer:
    """Rows come back as numbers to refer to them by. Times count from the recording's start."""

    def __init__(self, length=10 * SECOND, wall=WALL_START, **properties):
        self.lines = [f"covered {START} {START + length}"]
        self.rows = {}
        self.counts = {}
        if wall:
            self.lines.append(f"clock {START} {wall}")
        self.lines += [f"property {in_hex(key, value)}" for key, value in properties.items()]

    def _intern(self, table, words):
        if (table, words) not in self.rows:
            self.rows[table, words] = self.counts[table] = self.counts.get(table, 0) + 1
            self.lines.append(f"{table} {words}")
        return self.rows[table, words]

    def _words(self, fields):
        def number(name, value):
            if not isinstance(value, str):
                return int(value) % 2**64
            if name in CHOICES:
                return CHOICES[name].index(value)
            return self._intern("string", in_hex(value))
        return " ".join(f"{name}={number(name, value)}" for name, value in fields.items())

    def row(self, table, **fields):
        return self._intern(table, self._words(fields))

    def container(self, name, instance, **fields):
        return self.row("container", **{"name": name, "instance": instance,
                                        "cgroup": f"/{name}", **fields})

    def task(self, pid, comm, container=0, **fields):
        return self.row("task", **{"pid": pid, "tid": pid, "comm": comm, "process_name": comm,
                                   "container": container, **fields})

    def frame(self, function, binary="/bin/app", kernel=False, **fields):
        module = self.row("module", path="[kernel]" if kernel else binary, kind=int(kernel))
        return self.row("frame", function=function, module=module, **fields)

    def stack(self, *frames):
        """Root first. A frame is a row, or just a function's name."""
        stack = 0
        for frame in frames:
            stack = self.row("stack", caller=stack,
                             frame=self.frame(frame) if isinstance(frame, str) else frame)
        return stack

    def event(self, stream, time, **columns):
        self.lines.append(f"{stream} {self._words({'time': START + time, **columns})}")

    def samples(self, count, task, *frames, time=0, stream="cpu", **columns):
        """`count` of them, a millisecond apart."""
        columns = {"task": task, "stack": self.stack(*frames), "weight": 1000,
                   "stack_end": "root", **columns}
        for index in range(count):
            self.event(stream, time + index * MS, **columns)

    def gap(self, time, duration, reason, **columns):
        self.event("gap", time, **{"duration": duration, "reason": reason, "count": ABSENT,
                                   "cpu": ABSENT, **columns})

    def note(self, text):
        self.lines.append(f"note {in_hex(text)}")

    def trigger(self, time, kind, text, *container_and_cgroup):
        self.lines.append(f"trigger {START + time} {in_hex(kind, text, *container_and_cgroup)}")

    def save(self, path, compose=BUILD / "tests/unit/compose"):
        with open(path, "wb") as file:
            subprocess.run([compose], stdout=file, check=True,
                           input="\n".join(self.lines).encode() + b"\n")
        return path
