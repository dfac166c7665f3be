"""The snapshots that the page is tested on. As a program it writes them into a directory."""
import random
import sys
from pathlib import Path

from support.composer import ABSENT, MS, SECOND, Composer

PERIOD = 10 * MS
HOSTILE = {
    "container": '"><img src=x onerror=alert(1)>',
    "thread": "<b>thread</b>",
    "function": "</script><script>alert(2)</script>",
    "caller": "<!--<script>&amp;%s%n<!--@data-->",
    "mark": "<iframe src=mark>",
    "other": "</title><svg onload=alert(3)>",
}


def steady(composer, task, stacks, since, until, step=PERIOD):
    choose = random.Random(task)
    for time in range(since + choose.randrange(MS), until, step):
        composer.event("cpu", time, task=task, stack=choose.choice(stacks), stack_end="root",
                       weight=PERIOD + choose.randrange(MS))


def add_waits(composer, task, culprit):
    idle = composer.stack("main", "poll_queue")
    for time in range(0, 19 * SECOND, 200 * MS):
        composer.event("wait", time, task=task, stack=idle, duration=150 * MS, state="sleeping")
    composer.event("wait", 12 * SECOND, task=task, stack=composer.stack("main", "serve"),
                   duration=600 * MS, state="runnable", cause="task", other=culprit)


def add_memory(composer, task):
    for size, count in (4096, 40), (2 << 20, 7):
        composer.samples(count, task, "main", "grow_cache", stream="fault", time=4 * SECOND,
                         name="minor", page_size=size, mapping="[heap]", address=1 << 30)


def shop():
    """batch bursts in compact_logs from 12 s to 13 s, while web queues for a CPU."""
    composer = Composer(20 * SECOND, frequency="100", host="shop-1")
    web, batch = composer.container("web", 1), composer.container("batch", 2)
    sidecar = composer.container("sidecar", 3, cgroup="/web/sidecar", owner=web)
    server, helper = composer.task(10, "server", web), composer.task(10, "helper", web, tid=11)
    compactor = composer.task(20, "compactor", batch)
    serving = [composer.stack("main", "serve", "parse"), composer.stack("main", "serve"),
               composer.stack("main", "serve", "walk", "walk", "walk"),
               composer.stack("main", "serve", "walk", "parse"), 0]
    steady(composer, server, serving, 0, 20 * SECOND, 2 * PERIOD)
    steady(composer, helper, [composer.stack("main", "tidy", "parse")], 0, 20 * SECOND, 9 * PERIOD)
    steady(composer, composer.task(30, "proxy", sidecar), [composer.stack("main", "relay")],
           0, 20 * SECOND, 7 * PERIOD)
    steady(composer, compactor, [composer.stack("main", "compact_logs")], 12 * SECOND, 13 * SECOND)
    add_waits(composer, helper, compactor)
    add_memory(composer, server)
    whole = composer.task(-1, "", web, cgroup="/web")
    for second in range(20):
        composer.event("mark", second * SECOND, task=server, kind="span", name="request",
                       duration=(100 + second) * MS)
        composer.event("counter", second * SECOND, task=whole, source="cgroup", port=ABSENT,
                       name="cpu.periods", value=second * second)
    composer.gap(2 * SECOND, 100 * MS, "ring overrun", lost="cpu", cpu=1)
    composer.trigger(13 * SECOND, "manual", "somebody asked")
    return composer


def hostile():
    composer = Composer(20 * SECOND, frequency="100", host=HOSTILE["other"])
    container = composer.container(HOSTILE["container"], 1)
    task = composer.task(10, HOSTILE["thread"], container)
    frames = HOSTILE["caller"], composer.frame(HOSTILE["function"], binary="/<i>binary")
    unprintable = b"\xff\x1b[2J".decode(errors="surrogateescape")
    steady(composer, task, [composer.stack("main", unprintable)], 0, 20 * SECOND, 10 * PERIOD)
    steady(composer, task, [composer.stack(*frames)], 12 * SECOND, 13 * SECOND)
    composer.samples(9, task, *frames, stream="fault", page_size=4096, mapping=HOSTILE["other"])
    composer.event("mark", 12 * SECOND, task=task, kind="span", name=HOSTILE["mark"],
                   duration=SECOND)
    composer.gap(12 * SECOND, MS, HOSTILE["other"])
    composer.note(HOSTILE["other"])
    composer.trigger(13 * SECOND, "manual", HOSTILE["other"])
    return composer


def stuck():
    """A wait that began long before the recording."""
    composer = Composer()
    composer.event("wait", -50 * SECOND, task=composer.task(10, "server"), state="io",
                   stack=composer.stack("main", "commit"), duration=54 * SECOND)
    return composer


def borderline():
    """Functions that change at 12 s by every degree, some steady and some in bursts."""
    composer = Composer(20 * SECOND, frequency="100")
    task = composer.task(10, "server", composer.container("web", 1))
    choose = random.Random(1)
    for number in range(90):
        # Every fifth also runs under a second caller, and within itself.
        name = f"work{number}"
        stacks = [composer.stack("main", f"caller{number % 7}", name),
                  composer.stack("main", name, name)][:1 + (number % 5 == 0)]
        burst = choose.choice([1, 1, 4, 12])
        rate = choose.uniform(10, 30) / burst
        for since, until, factor in (0, 12, 1), (12, 20, 4 ** choose.uniform(-1, 1)):
            for _ in range(int(rate * factor * (until - since))):
                time = choose.uniform(since, until - 0.02)
                if not 2.98 < time < 4:
                    composer.samples(burst, task, stack=choose.choice(stacks),
                                     time=int(time * SECOND))
    composer.gap(3 * SECOND, SECOND, "paused")
    composer.gap(14 * SECOND, 2 * SECOND, "ring overrun", count=5)
    return composer


if __name__ == "__main__":
    for name, composed in {"shop": shop(), "hostile": hostile(), "stuck": stuck(),
                           "borderline": borderline(), "empty": Composer()}.items():
        composed.save(Path(sys.argv[1]) / f"{name}.lbk")
