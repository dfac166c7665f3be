"""The snapshots for the timeline's rows. As a program it writes them into a directory."""
import sys
from pathlib import Path

from support.composer import ABSENT, MS, SECOND
from support.scene import Scene

MIB = 2**20
HOUR = 3600
START, END, REPLACE = range(3)
EXIT, WRITE, FAILED_CONNECT = 1, 1, 3


def whole(scene: Scene, container: int) -> int:
    return scene.row("task", pid=2**32 - 1, tid=2**32 - 1, container=container)


def memory(scene: Scene, container: int, anon: dict[int, int], cache: int = 0) -> None:
    """`anon` has MiB by the second. The limit is 100 MiB."""
    for second, held in anon.items():
        for name, value in ("bytes", held + cache), ("anon", held), ("limit", 100):
            scene.event("counter", second * SECOND, task=whole(scene, container), source="cgroup",
                        name=f"memory.{name}", value=value * MIB, port=ABSENT)


def add_chain(scene: Scene) -> None:
    """From 10 s to 14 s web waits for db, whose lock migrate's transaction holds."""
    web = [scene.thread("web", 10, 11 + number) for number in range(3)]
    db = [scene.thread("db", 20, 21 + number) for number in range(3)]
    migrate = scene.thread("migrate", 30, born=9.9)

    def call(number: int, start: float, end: float) -> None:
        scene.wait(web[number], start, end, "work", "checkout", "query", scene.libc("recv"),
                   target_kind="socket", connection="opened", target="10.0.0.2:5432",
                   peer=scene.made["db"], cause="task", other=db[number])

    def serve(number: int, start: float, end: float, client: int, container: str) -> None:
        scene.wait(db[number], start, end, "backend", scene.libc("recv"), target_kind="socket",
                   connection="accepted", peer=scene.made[container], cause="task", other=client)

    for number in range(3):
        for time in (tick / 4 for tick in range(80) if not 38 < tick < 57):
            call(number, time, time + 0.011)
            scene.wait(web[number], time + 0.012, time + 0.249, "work",
                       scene.libc("pthread_cond_wait"), cause="outside")
            serve(number, time + 0.012, time + 0.249, web[number], "web")
    scene.wait(migrate, 10, 14, "main", "backfill", scene.libc("nanosleep"))
    serve(0, 10, 14, migrate, "migrate")
    for number in 1, 2:
        call(number, 10, 14.001)
        scene.wait(db[number], 10, 14, "backend", "read_row", scene.libc("pthread_mutex_lock"),
                   cause="task", other=db[0])
    # An event loop, which is idle while web's replies are late.
    gate = scene.thread("gate", 40)
    for tick in range(1, 200):
        late = 100 < tick <= 140
        reply = {"target_kind": "socket", "connection": "opened", "peer": scene.made["web"],
                 "target": "10.0.0.1:80", "since_request": (4000 if late else 12) * MS,
                 "cause": "task", "other": web[1]}
        scene.wait(gate, tick / 10 - 0.099, tick / 10, "main", scene.libc("epoll_wait"),
                   **{"cause": "outside"} if late and tick < 140 else reply)
    scene.wait(web[0], 11, 11.3, "work", "render", state="runnable", cause="outside")


def add_crash_loop(scene: Scene) -> None:
    """worker is killed at its limit every five seconds."""
    for number in range(4):
        container, born = scene.container("worker", 100 + number), 5 * number
        task = scene.task(100 + number, "python3", container)
        scene.run(task, born + 1, born + 2, "load")
        memory(scene, container, {born + second: 20 + 26 * second for second in range(4)})
        for kind in (START, REPLACE) if number else ():
            scene.event("lifecycle", born * SECOND, task=whole(scene, container), kind=kind,
                        duration=ABSENT)
        if number < 3:
            scene.event("event", (born + 4) * SECOND, task=task, name="oom", value=9, weight=1)
            scene.event("lifecycle", (born + 4) * SECOND + MS, task=whole(scene, container),
                        kind=END, duration=ABSENT)


def add_healthy(scene: Scene) -> None:
    """Its cache fills its limit. It has a little of everything, and idle threads."""
    container = scene.made["healthy"] = scene.container("healthy", 200)
    task = scene.task(200, "java", container)
    scene.run(task, 0, 20, share=0.5)
    scene.run(task, 0, 20, "collect", share=0.02)
    memory(scene, container, dict.fromkeys(range(20), 30), cache=69)
    scene.wait(task, 2, 2.015, "main", "log", state="io")
    collector = scene.task(200, "GC", container, tid=201)
    for tick in range(50):
        scene.event("cpu", 17 * SECOND + tick * SECOND // 99, task=collector,
                    stack=scene.stack("mark"), weight=SECOND // 99, activity="gc")
    for tid in range(202, 205):
        idle = scene.task(200, "pool", container, tid=tid)
        for start, end in (0, 1), (1.1, 1.5), (1.6, 2), (2.1, 3), (3.1, 4), (4.1, 20):
            scene.wait(idle, start, end, "pool", scene.libc("pthread_cond_wait"), cause="outside")
    scene.event("disk", 5 * SECOND, task=task, device="sda", direction=WRITE, weight=8 * MIB,
                operations=2, latency=5 * MS, longest=4 * MS)
    scene.event("network", 5 * SECOND, task=task, kind=FAILED_CONNECT, reason="refused", weight=2,
                target="10.0.0.9:80")
    scene.event("process", 5 * SECOND, task=scene.task(210, "grep", container), kind=EXIT,
                name="grep", status=1, signal=ABSENT, duration=MS, weight=1)


def troubles() -> Scene:
    scene = Scene(20)
    add_healthy(scene)
    add_chain(scene)
    add_crash_loop(scene)
    scene.made["crowded"] = scene.container("crowded", 300)
    memory(scene, scene.made["crowded"], dict.fromkeys(range(20), 93))
    scene.event("process", 15 * SECOND, task=scene.task(300, "perl", scene.made["crowded"]),
                kind=EXIT, name="perl sync.pl", status=2, signal=ABSENT, duration=HOUR * SECOND,
                weight=1)
    for team in "blue", "green":
        scene.thread(f"production/checkout-frontend-deployment-{team}/app", 400 + len(team))
    # 380 ms in slices too short to be events.
    scene.run(scene.thread("victim", 500), 0, 20, share=0.1)
    rises = [(4 + step / 10, 38 * MS * step) for step in range(1, 11)]
    scene.counter("victim", "cpu.wait_ns", [(0, 0), *rises])
    return scene


def days() -> Scene:
    """Without CPU samples. It starts just before midnight in UTC."""
    scene = Scene(30 * HOUR)
    task = scene.thread("web", 10)
    for minute in range(0, 30 * 60, 5):
        scene.span(task, "request", 60 * minute, 60 * minute + 0.01)
    scene.wait(task, 20 * HOUR, 20 * HOUR + 3, "main", "commit", state="io")
    scene.trigger((20 * HOUR + 3) * SECOND, "manual", "somebody asked")
    return scene


if __name__ == "__main__":
    for compose in troubles, days:
        compose().save(Path(sys.argv[1]) / f"{compose.__name__}.lbk")
