"""Snapshots for the page's pane of findings. As a program it writes them into a directory."""
import sys
from pathlib import Path

from support.composer import SECOND
from support.scene import Scene

ADDRESS = "10.0.0.2:5432"
SOCKET = {"target_kind": "socket", "cause": "task"}


class Calls(Scene):
    """web calls db four times a second, but for the time from 12 s to 16 s."""

    def __init__(self):
        super().__init__(20)
        self.web, self.db = self.thread("web", 10), self.thread("db", 20)
        for start in (tick / 4 for tick in range(80) if not 47 <= tick < 64):
            self.call(start, start + 0.011)
            self.await_call(start + 0.012, start + 0.249)

    def call(self, start, end):
        self.wait(self.web, start, end, "work", "query", self.libc("recv"), connection="opened",
                  target=ADDRESS, peer=self.made["db"], other=self.db, **SOCKET)

    def await_call(self, start, end):
        self.wait(self.db, start, end, "backend", self.libc("recv"), connection="accepted",
                  peer=self.made["web"], other=self.web, **SOCKET)


def slow_replies(retransmits):
    """db is idle while web waits for it, so only web's events show the trouble."""
    scene = Calls()
    for second in range(12, 16):
        scene.call(second, second + 0.9)
        scene.await_call(second + 0.001, second + 0.899)
        if retransmits:
            scene.event("network", (second + 1) * SECOND, kind=0, weight=retransmits,
                        target=ADDRESS, task=scene.web, connection="opened")
    return scene


def incidents():
    """batch and cron burst at 2 s. From 12 s, past midnight in UTC, web waits for a lock in db."""
    scene = Calls()
    holder = scene.thread("db", 20, 29)
    scene.call(12, 16.001)
    scene.wait(holder, 12, 16, "reload", scene.libc("nanosleep"))
    scene.wait(scene.db, 12, 16, "backend", "read_row", scene.libc("pthread_mutex_lock"),
               cause="task", other=holder)
    for cpu, (name, end) in enumerate([("batch", 4.5), ("cron", 4)], 1):
        task = scene.thread(name, 30 + cpu)
        scene.run(task, 0, 20, share=0.1, away=[(2, end)], cpu=cpu)
        scene.run(task, 2, end, *(f"step{depth}" for depth in range(20)), f"{name}_job", cpu=cpu)
    scene.gap(13 * SECOND, SECOND // 100, "ring overrun", lost="cpu", cpu=1)
    for number in range(15):
        scene.note(f"library {number} has no symbols")
    return scene


if __name__ == "__main__":
    for title, composed in {"incidents": incidents(), "unanswered": slow_replies(0),
                            "retransmits": slow_replies(9)}.items():
        composed.save(Path(sys.argv[1]) / f"{title}.lbk")
