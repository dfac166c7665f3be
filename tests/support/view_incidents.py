"""A snapshot for the page's pane of findings. As a program it writes it into a directory."""
import sys
from pathlib import Path

from support.composer import SECOND
from support.scene import Scene


def incidents():
    """batch and cron burst at 2 s. From 12 s, past midnight in UTC, web waits for a lock in db."""
    scene = Scene(20)
    web, db, holder = scene.thread("web", 10), scene.thread("db", 20), scene.thread("db", 20, 29)
    socket = {"target_kind": "socket", "cause": "task"}

    def call(start, end):
        scene.wait(web, start, end, "work", "query", scene.libc("recv"), connection="opened",
                   target="10.0.0.2:5432", peer=scene.made["db"], other=db, **socket)

    for start in (tick / 4 for tick in range(80) if not 47 <= tick < 64):
        call(start, start + 0.011)
        scene.wait(db, start + 0.012, start + 0.249, "backend", scene.libc("recv"),
                   connection="accepted", peer=scene.made["web"], other=web, **socket)
    call(12, 16.001)
    scene.wait(holder, 12, 16, "reload", scene.libc("nanosleep"))
    scene.wait(db, 12, 16, "backend", "read_row", scene.libc("pthread_mutex_lock"), cause="task",
               other=holder)
    for cpu, (name, end) in enumerate([("batch", 4.5), ("cron", 4)], 1):
        task = scene.thread(name, 30 + cpu)
        scene.run(task, 0, 20, share=0.1, away=[(2, end)], cpu=cpu)
        scene.run(task, 2, end, *(f"step{depth}" for depth in range(20)), f"{name}_job", cpu=cpu)
    scene.gap(13 * SECOND, SECOND // 100, "ring overrun", lost="cpu", cpu=1)
    for number in range(15):
        scene.note(f"library {number} has no symbols")
    return scene


if __name__ == "__main__":
    incidents().save(Path(sys.argv[1]) / "incidents.lbk")
