"""An archive that is too long for a small page. As a program it writes that into a directory."""
import random
import sys
from pathlib import Path

from support.composed_archive import MIDNIGHT, MINUTE, Run
from support.composer import ABSENT, MS, SECOND, START, Composer, in_hex

WALL = MIDNIGHT - 20 * MINUTE
# Daylight saving begins ten minutes after that midnight.
ZONE = "WIN0SUM,J61/0:10,J300"
BURST = 14 * MINUTE + 40 * SECOND
WEB = 4025927491878190252  # XXH3 of its cgroup's path
SLOW_SPAN = 29 * MINUTE + 30 * SECOND


def add_database(it, since, until, instance):
    choose = random.Random(since + instance)
    db = it.container("db", 10 + instance, runtime_id=str(instance) * 64)
    threads = [it.task(20, "postgres", db, tid=tid) for tid in (20, 21)]
    whole = it.task(-1, "", db, cgroup="/db")
    for second in range(since * 60, until * 60):
        time = second * SECOND + 5 * MS
        for part in range(3):
            it.samples(1, choose.choice(threads), "main", choose.choice(["scan", "scan", "sort"]),
                       time=time + part * 300 * MS, weight=10 * MS + choose.randrange(MS))
        if second % 7 == 0 and second + 7 <= until * 60:
            it.event("wait", time, task=threads[1], stack=it.stack("main", "epoll_wait"),
                     duration=6 * SECOND + choose.randrange(500 * MS), state="sleeping")
        it.event("mark", time, task=threads[0], kind="span", name="query",
                 duration=(80 if second * SECOND == SLOW_SPAN else choose.randrange(5, 30)) * MS)
        if second % 2 == 0:
            for name, value in (("cpu.usage_ns", second * 30 * MS),
                                ("memory.bytes", (150 if second == 250 else 100) << 20)):
                it.event("counter", time, task=whole, name=name, value=value, port=ABSENT)


def night(directory):
    """23:40 to 00:20 UTC, with a burst in web at 23:54:40; after a reboot, 00:24 to 00:40."""
    first, second = Run(directory, WALL), Run(directory, WALL + 44 * MINUTE, 11, "second", 2)
    for run, minutes in (first, 40), (second, 16):
        for minute in range(0, minutes, 4):
            with run.stretch(minute, minute + 4) as it:
                add_database(it, minute, minute + 4, run.instance)
                if run is first and minute == 12:
                    # As thinning would list it. No counter shows the burst.
                    stretch = f"{WEB} {START + BURST - 2 * SECOND} {START + BURST + 3 * SECOND} 20;"
                    it.lines.append(f"property {in_hex('thinned_whole', stretch)}")
                    for sample in range(200):
                        it.samples(1, it.web, "main", "compact", time=BURST + sample * 10 * MS,
                                   weight=10 * MS)
                    it.event("wait", BURST, task=it.task(11, "worker", it.container("web", 1)),
                             duration=1500 * MS, state="runnable", cause="task", other=it.web)
    return directory


def steady():
    """Sixty functions share a CPU by chance, and nothing ever changes."""
    it, choose = Composer(200 * SECOND, frequency="100"), random.Random(1)
    task = it.task(10, "app")
    for time in range(MS, 200 * SECOND, 10 * MS):
        it.samples(1, task, "main", f"f{choose.randrange(60)}", time=time, weight=10 * MS)
    return it


if __name__ == "__main__":
    steady().save(Path(sys.argv[1]) / "steady.lbk")
    night(Path(sys.argv[1]) / "night")
