"""A small recording with something of every kind in it, and every way to read one."""
from support.composer import ABSENT, MS, SECOND
from support.scene import Scene

# FILE is the recording, and OUT a file that the command writes.
READINGS = [
    "top FILE --at +2s -i 4s -f json", "report FILE --by time",
    "report FILE --stream counter --by time",
    "info FILE", "info FILE -f json", "events FILE", "events FILE --container nobody",
    "events FILE --comm nobody", "events FILE --span nobody",
    *(f"report FILE --by host,image,pod,container,cgroup,process,thread,span -f {name}"
      for name in ("table", "json", "csv")),
    "report FILE --by host,image,container,process,span -f folded",
    *(f"report FILE --by container,binary,function,line -f {name}"
      for name in ("table", "tree", "json", "csv", "svg")),
    *(f"report FILE --stream {stream} -f {name}" for name in ("table", "csv")
      for stream in ("wait", "fault", "mark", "counter", "event", "region", "gap")),
    "report FILE --stream fault --by mapping,name -f folded", "report FILE --huge-pages",
    *(f"report FILE FILE --stream {stream}" for stream in ("cpu", "wait", "counter", "gap")),
    *(f"export FILE FILE --by image -f {name} -o OUT" for name in ("pprof", "speedscope")),
    "explain FILE", "explain FILE -f json",
    *(f"diff FILE --before ..+4s --after +4s..+5s -f {name}" for name in ("table", "json", "csv")),
    *(f"export FILE -f {name} -o OUT" for name in ("pprof", "perf", "trace", "speedscope")),
    "export FILE --stream cpu,wait,event -f otlp -o OUT",
    "extract FILE -o OUT", "extract FILE --container *shop* -o OUT", "view FILE -o OUT",
    "view FILE --container *shop* -o OUT",
    "export FILE FILE --container *shop* -f trace -o OUT",
]


def words_of(reading, file, out):
    return [{"FILE": file, "OUT": out}.get(word, word) for word in reading.split()]


def everything(named=str):
    """From 4 s to 5 s, batch takes shop's CPU and all else goes wrong. `named` makes each name."""
    it = Scene(seconds=8, host=named("host"), command=named("command"), kernel=named("kernel"),
               scope=named("scope"), **{named("key"): named("value")})

    def frame(name):
        return it.frame(named(name), "/" + named("binary"), source_file=named("file"), line=7)

    def thread(name, pid):
        cgroup = "/" + named(name)
        details = {field: named(field)
                   for field in ("image", "pod", "pod_namespace", "runtime", "runtime_id")}
        it.made[name] = it.container(named(name), pid, cgroup=cgroup, **details)
        it.counter(name, "memory.bytes", [(0, 1), (8, 1)])
        return it.task(pid, named("comm"), it.made[name], cgroup=cgroup,
                       process_name=named("process"))

    shop, batch = thread("shop", 10), thread("batch", 20)
    it.run(shop, 0, 8, frame("serve"), it.kernel(named("copy")), share=0.4, away=[(4, 5)])
    it.run(batch, 4, 5, frame("compact"))
    it.queue(shop, 4, 5, cause="task", other=batch)
    it.wait(it.task(10, named("helper"), it.made["shop"], tid=11), 4, 5, frame("sync"), state="io")
    for tenth in range(0, 80, 2):
        it.span(shop, named("request"), tenth / 10, tenth / 10 + (0.9 if tenth == 40 else 0.01))
    it.event("mark", SECOND, task=shop, kind="mark", name=named("ready"), value=1)
    it.samples(200, batch, frame("grow"), stream="fault", time=4 * SECOND, name=named("minor"),
               page_size=4096, address=1 << 30, mapping=named("mapping"))
    it.samples(2, batch, frame("grow"), stream="event", name=named("event"))
    it.samples(1, batch, frame("compact"), stream="event", time=5 * SECOND, name="crash", value=11)
    it.event("region", 5 * SECOND, task=batch, address=1 << 30, size=64 << 20,
             mapping=named("mapping"), small_bytes=60 << 20, huge_bytes=4 << 20,
             huge_page_size=2 << 20)
    for second in range(8):
        for name in named("counter"), "symbol_error":
            it.event("counter", second * SECOND, source="rdma", device=named("device"), port=1,
                     name=name, value=9 * (second > 4))
    it.event("counter", 0, source=named("source"), port=ABSENT, name=named("counter"), task=shop)
    it.gap(4 * SECOND, 200 * MS, named("reason"), lost="cpu", count=12)
    it.gap(2 * SECOND, MS, named("reason"), lost=named("lost"), task=shop)
    it.note(named("note"))
    it.trigger(5 * SECOND, named("kind"), named("text"), named("shop"), "/" + named("shop"))
    return it
