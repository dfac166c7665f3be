"""Composed hosts with known answers to the queries of examples/sql, and traps around each.

The story repeats every twelve hosts. All use the same pids, and their recordings cross midnight.
As a program, it takes DIRECTORY HOSTS SECONDS.
"""
import random
import sys
from pathlib import Path

from support.composer import ABSENT, MS, SECOND, WALL_START, Composer

MIB = 1 << 20
PERIOD = 10 * MS
CHECKOUT = "registry.example:5000/shop/checkout"


class Host(Composer):
    """Times are in seconds. Each container has one thread."""

    def __init__(self, number, seconds, begins=0):
        super().__init__(seconds * SECOND, WALL_START + begins * SECOND, frequency="100",
                         host=f"node-{number}")
        self.seconds, self.chance, self.homes = seconds, random.Random(number), {}

    def start(self, name, image=None, pid=None):
        instance = len(self.homes) + 1
        details = {"image": image, "pod": f"{name}-{instance}"} if image else {}
        home = self.container(name, instance, **details)
        task = self.task(pid or 100 + instance, name, home)
        self.homes[task] = home
        return task

    def read(self, task, name, readings):
        whole = self.row("task", pid=2**32 - 1, tid=2**32 - 1, container=self.homes[task])
        for time, value in readings:
            self.event("counter", int(time * SECOND), task=whole, source="cgroup", name=name,
                       value=value, port=ABSENT)

    def run(self, task, cpus, since=0, load=1, one_in=1, unseen=()):
        """`cpus` has each function's part of a CPU. "f;g" is f calling the kernel's g."""
        load *= self.chance.uniform(0.95, 1.05)
        stacks = [self.stack("main", own, *(self.frame(each, kernel=True) for each in called))
                  for own, *called in (name.split(";") for name in cpus)]
        busy = load * sum(cpus.values())
        step = int(PERIOD * one_in / busy)
        times = [time for time in range(since * SECOND, self.seconds * SECOND, step)
                 if time // SECOND not in unseen]
        for time, stack in zip(times, self.chance.choices(stacks, cpus.values(), k=len(times))):
            self.event("cpu", time, task=task, stack=stack, weight=PERIOD * one_in)
        self.read(task, "cpu.usage_ns", [(second, 7 * SECOND + int(second * busy * SECOND))
                                         for second in range(since, self.seconds + 1, one_in)])

    def wait(self, task, since, seconds, function, call, stands_for=1, **columns):
        duration = round(seconds * SECOND)
        stack = self.stack("main", function, self.frame(call, "/lib/libc.so.6"))
        self.event("wait", round(since * SECOND), task=task, stack=stack,
                   duration=duration, weight=duration * stands_for, count=stands_for, **columns)

    def holds(self, task, time, **functions):
        for function, mib in functions.items():
            self.event("memory", round(time * SECOND), task=task, weight=mib * MIB,
                       stack=self.stack("main", function))

    def kill(self, task, time):
        self.event("event", round(time * SECOND), task=task, name="oom", value=9, weight=1)


def plant_releases(host, role):
    """A third of the hosts have the new releases, for the later half of the time."""
    is_new, half = role % 3 == 0, host.seconds // 2
    since = half if is_new else 0
    unseen = range(2, half + 2) if role in (2, 4, 5) else ()
    checkout = host.start("checkout", f"{CHECKOUT}:{2.5 if is_new else 2.4}")
    host.run(checkout, {"price": 0.5 if is_new else 0.2, "parse": 0.2, "render;copy": 0.1}, since,
             one_in=4 if role == 1 else 1, unseen=unseen)
    if unseen:
        host.gap(2 * SECOND, half * SECOND, "history overwritten", task=checkout)
    for second in range(since, host.seconds):
        if second not in unseen:
            host.wait(checkout, second, 0.005, "save_order", "fsync", 40 if is_new else 4,
                      state="io", target_kind="file", target="/data/orders")
    # Only its traffic has changed.
    host.run(host.start("search", f"search:{10 if is_new else 9}"), {"match": 0.1, "rank": 0.1},
             since, load=3 if is_new else 1)
    # Only one of its hosts has.
    host.run(host.start("cart", f"cart:{2 if is_new else 1}"),
             {"add": 0.2, **({"compact": 0.6} if role == 3 else {})}, since)
    return checkout


def plant_peers(host, role):
    usual = {"scan": 0.2, "sort": 0.1}
    db = host.start("db", "checkout-db:16")
    # Seven has so few samples that they could be anywhere.
    host.run(db, {5: {"scan": 0.1, "scan;read_hpet": 0.12, "sort": 0.08},
                  7: {"vacuum": 0.002}}.get(role, usual), load=4 if role == 10 else 1)
    if role == 8:
        backup = host.task(900, "backup")
        for tenth in range(10 * host.seconds):
            host.wait(db, tenth / 10, 0.02, "scan", "memcmp", state="runnable", cause="task",
                      other=backup)
    return db


def plant_waits(host, role, checkout, db):
    pool = host.task(101, "checkout", host.homes[checkout], tid=555)
    host.wait(pool, 0, host.seconds, "listen", "accept", target_kind="socket",
              connection="listening", ongoing=1)
    if role in (1, 2):
        locker = host.task(101, "checkout", host.homes[checkout], tid=556)
        host.wait(locker, 4, 3 * role, "reserve", "pthread_mutex_lock", target_kind="lock",
                  cause="task", other=db, holder=db, other_stack=host.stack("main", "commit"))


def plant_kills(host, role):
    if role not in (1, 2, 6):
        return
    victim = host.start("resize", "resize:3", pid=4242)
    host.holds(host.start("cache"), 1, fill=4000)
    host.read(victim, "memory.limit", [(1, 256 * MIB), (2, 512 * MIB), (9, 1024 * MIB)])
    host.read(victim, "memory.oom_kills", [(0, 0), (5, 0), (6, 1), (7, 1)])
    host.holds(victim, 1, warm_up=480)
    host.holds(victim, 5, **{f"decode_{role}": 400, "scale": 100})
    if role == 6:
        host.gap(5 * SECOND, SECOND, "ring overrun", lost="event", count=3)
        host.holds(victim, 5.6, main=0)
        return
    host.holds(victim, 5.5, **{f"decode_{role}": 410, "scale": 100})
    host.kill(victim, 5.5)
    host.kill(victim, 5.6)


def plant_fleet(directory, hosts, seconds):
    directory.mkdir()
    for number in range(hosts):
        host, role = Host(number, seconds), number % 12
        plant_waits(host, role, plant_releases(host, role), plant_peers(host, role))
        plant_kills(host, role)
        host.save(directory / f"node-{number}.lbk")
    return directory


if __name__ == "__main__":
    plant_fleet(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
