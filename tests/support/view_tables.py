"""Snapshots for the page's tables. As a program it writes them into a directory."""
import sys
from pathlib import Path

from support.composer import ABSENT, MS, SECOND, Composer

MIB = 1 << 20
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
LONG = "com.example.shop.checkout.handlers.PaymentRequestHandlerAdapterFactory.handle"
SOURCE_MODULE, PYTHON_FRAME = 4, 1 << 4
EXEC, EXIT = READ, WRITE = range(2)
START, END, REPLACE = range(3)
RETRANSMIT, FAILED_CONNECT = 0, 3


def python(it: Composer, function: str, line: int) -> int:
    module = it.row("module", path="/srv/store.py", kind=SOURCE_MODULE)
    return it.row("frame", function=function, module=module, source_file="/srv/store.py",
                  line=line, flags=PYTHON_FRAME)


def add_waits(it: Composer, server: int, store: int, db: int) -> None:
    """web waits for db, which waits for its disk. An idle thread sleeps throughout."""
    replying = it.stack(python(it, "serve", 12), python(it, "reply", 40),
                        it.frame("send_all", source_file="net.c", line=7),
                        it.frame("tcp_sendmsg", kernel=True))
    for start, length in (10_000, 900), (12_000, 300):
        it.event("wait", start * MS, task=server, duration=length * MS, cause="task", other=store,
                 stack=it.stack("main", "checkout"), other_stack=replying, target_kind="socket",
                 target="10.0.0.5:5432", connection="opened", peer=db)
    it.event("wait", 10_010 * MS, task=store, duration=850 * MS, state="io", cause="interrupt",
             stack=it.stack(python(it, "serve", 11), python(it, "commit", 77)),
             target_kind="file", target="/data/wal")
    idler = it.task(21, "idler", db)
    for start in range(0, 20 * SECOND, 2 * SECOND):
        it.event("wait", start, task=idler, duration=1990 * MS, stack=it.stack("main", "nap"),
                 target_kind="timer", weight=20 * SECOND, count=10)


def add_counters(it: Composer, web: int, db: int, server: int) -> None:
    """web swings, and ends 100 MiB up. db leaks 38 MiB."""
    in_web, in_db = it.task(-1, "", web, cgroup="/web"), it.task(-1, "", db, cgroup="/db")
    worker = it.task(12, "worker", web)
    for second in range(20):
        for task, name, value in ((in_web, "memory.bytes", (100 + second % 2 * 100) * MIB),
                                  (in_db, "memory.bytes", (50 + 2 * second) * MIB),
                                  (server, "process.anon_bytes", 40 * MIB),
                                  (worker, "process.anon_bytes", 33 * MIB),
                                  (in_web, "cpu.usage_ns", second * 500 * MS),
                                  (in_db, "io.write_bytes", second * 4096)):
            it.event("counter", second * SECOND, task=task, name=name, value=value, port=ABSENT,
                     source="process" if name.startswith("process") else "cgroup")


def add_devices(it: Composer, server: int, store: int, db: int) -> None:
    for second in range(1, 20):
        time = second * SECOND
        it.event("disk", time, task=store, device="vda", direction=WRITE, weight=second * MIB,
                 operations=second, latency=second * 3 * MS, longest=second * MS)
        it.event("disk", time, task=server, device="vda", direction=READ, weight=4096, operations=1)
        it.event("network", time, task=server, kind=RETRANSMIT, weight=second,
                 target="10.0.0.5:5432", peer=db)
    it.event("network", 9 * SECOND, task=server, kind=FAILED_CONNECT, weight=3, reason="refused",
             target="10.0.0.9:80")


def add_lives(it: Composer, web: int) -> None:
    child = it.task(13, "convert", web)
    ended = {"task": child, "name": "convert", "duration": ABSENT}
    it.event("process", 6 * SECOND, kind=EXEC, weight=40, status=ABSENT, signal=ABSENT, **ended)
    it.event("process", 7 * SECOND, kind=EXIT, weight=38, status=0, signal=ABSENT, **ended)
    it.event("process", 8 * SECOND, kind=EXIT, weight=2, status=ABSENT, signal=11, **ended)
    it.event("memory", 8 * SECOND, task=child, weight=64 * MIB, stack=it.stack("hoard"))
    it.event("event", 8 * SECOND, task=child, name="oom")
    old, new = (it.task(-1, "", it.container("job", number)) for number in (3, 4))
    it.event("lifecycle", 14 * SECOND, task=old, kind=END, duration=90 * SECOND)
    it.event("lifecycle", 15 * SECOND, task=new, kind=START, duration=ABSENT)
    it.event("lifecycle", 15 * SECOND, task=new, kind=REPLACE, other=old, duration=ABSENT)


def everything() -> Composer:
    """Something for every tab."""
    it = Composer(20 * SECOND, frequency="100")
    web, db = it.container("web", 1), it.container("db", 2)
    server, store = it.task(10, "server", web), it.task(20, "store", db)
    for ending in "Get(HttpServletRequest, HttpServletResponse)", "Put", "Post":
        it.samples(5, server, "main", LONG + ending, time=10 * SECOND)
    for stream in "fault", "event":
        it.samples(1, server, "main", stream=stream, name="minor")
    it.event("memory", 19 * SECOND, task=server, weight=MIB, stack=it.stack("main"))
    it.event("mark", 3 * SECOND, task=server, kind="span", name="request", duration=20 * MS)
    it.event("mark", 9900 * MS, task=it.task(10, "helper", web, tid=11), kind="span",
             name="request", duration=1100 * MS, trace_id=TRACE)
    it.event("mark", 10 * SECOND, task=store, kind="span", name="request", duration=890 * MS)
    add_waits(it, server, store, db)
    add_counters(it, web, db, server)
    add_devices(it, server, store, db)
    add_lives(it, web)
    return it


def only_spans() -> Composer:
    it = Composer()
    it.event("mark", SECOND, task=it.task(10, "server"), kind="span", name="request", duration=MS)
    return it


if __name__ == "__main__":
    everything().save(Path(sys.argv[1]) / "everything.lbk")
    only_spans().save(Path(sys.argv[1]) / "spans.lbk")
