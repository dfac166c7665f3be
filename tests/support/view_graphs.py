"""Snapshots for the page's flame graph. As a program it writes them into a directory."""
import sys
from pathlib import Path

from support.composer import MS, SECOND, Composer

MIB = 1 << 20
LANGUAGES = ["python", "java", "javascript", "php", "ruby", "perl"]
SOURCE_MODULE = 4


def source_frame(composer, language, function, file, line):
    return composer.row("frame", function=function, source_file=file, line=line,
                        module=composer.row("module", path=file, kind=SOURCE_MODULE),
                        flags=LANGUAGES.index(language) + 1 << 4)


def add_runtimes(composer):
    """The process 11 is Python's, and 12 to 16 are one other language's each."""
    container = composer.container("runtimes", 1)
    python = composer.task(11, "python", container)
    copy = composer.frame("memcpy", binary="/lib/libc.so.6")
    for count, line in (90, 12), (30, 20):
        composer.samples(count, python, source_frame(composer, "python", "view", "/srv/app.py", 5),
                         source_frame(composer, "python", "render", "/srv/app.py", line), copy)
    composer.samples(5, python, source_frame(composer, "python", "view", "/srv/app.py", 5),
                     composer.frame("inflate", binary="/lib/libz.so.1"), copy, stream="fault")
    for pid, language in enumerate(LANGUAGES[1:], 12):
        composer.samples(60 - pid, composer.task(pid, language, container),
                         source_frame(composer, language, f"in_{language}", f"/srv/{language}", 7))


def add_shapes(composer):
    """Containers whose graphs are deep, made of slivers, and full of namesakes."""
    deep = composer.task(20, "deep", composer.container("deep", 2))
    levels = [f"level{number}" for number in range(400)]
    composer.samples(900, deep, *levels[:60])
    composer.samples(1, deep, *levels, "needle")
    composer.samples(2, deep, "level0", "needle")
    stripped = composer.task(30, "stripped", composer.container("stripped", 3))
    composer.samples(1000, stripped, "main", "named")
    for number in range(2000):
        composer.samples(1, stripped, "main", f"app+{0x1000 + number:#x}")
    twins = composer.task(40, "twins", composer.container("twins", 4))
    composer.samples(60, twins, "main", "first", "parse", "scan")
    composer.samples(40, twins, "main", "second", "parse", "scan")
    composer.event("wait", SECOND, task=twins, stack=composer.stack("main", "first", "commit"),
                   duration=SECOND, state="io")
    composer.event("wait", 3 * SECOND, task=twins, stack=composer.stack("main", "second"),
                   duration=SECOND, state="runnable", cause="task", other=deep)


def add_stopping(composer):
    """consume() runs until 6 s, and serve() throughout."""
    task = composer.task(50, "queue", composer.container("queue", 5))
    for time in range(0, 10 * SECOND, 20 * MS):
        composer.samples(1, task, "main", "serve", time=time)
        composer.samples(time < 6 * SECOND, task, "main", "consume", "decode", time=time)


def graphs():
    composer = Composer(frequency="100")
    for add in add_runtimes, add_shapes, add_stopping:
        add(composer)
    return composer


def censuses(length, stacks):
    """Of a process that grows, one that exits at 5 s, and an old one that is first seen at 6 s."""
    composer = Composer(length * SECOND)
    web = composer.container("web", 1)
    grows, exits = composer.task(10, "grows", web), composer.task(11, "exits", web)
    held = [composer.stack("main", f"hold{number}") for number in range(stacks)]
    for second in range(1, length):
        for number, stack in enumerate(held):
            composer.event("memory", second * SECOND, task=grows, stack=stack,
                           weight=(8 + (number == 0) * 10 * second) * MIB)
        if second <= 5:
            composer.event("memory", second * SECOND, task=exits, weight=(second < 5) * 30 * MIB,
                           stack=composer.stack("main", "load"))
        if second == 6:
            composer.event("memory", second * SECOND, task=composer.task(12, "old", web),
                           stack=composer.stack("cache"), weight=20 * MIB)
    return composer


if __name__ == "__main__":
    for name, composed in {"graphs": graphs(), "censuses": censuses(10, 2),
                           "many_censuses": censuses(8400, 24)}.items():
        composed.save(Path(sys.argv[1]) / f"{name}.lbk")
