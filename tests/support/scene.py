"""Composed recordings of programs that behave like real ones, with seeded noise."""
import random

from support.composer import ABSENT, MS, SECOND, Composer

PERIOD = SECOND // 99
CHORES = ["parse_request", "look_up", "render", "write_log"]


class Scene(Composer):
    """Times are in seconds. `away` lists stretches to leave out."""

    def __init__(self, seconds=10, seed=1, **properties):
        super().__init__(int(seconds * SECOND), **{"frequency": "99", **properties})
        self.seconds, self.chance, self.made = seconds, random.Random(seed), {}
        # A recording without any wait would count as one in which they were not recorded.
        self.wait(self.task(1, "init"), 0, seconds, "main", self.libc("pause"), ongoing=1)

    def libc(self, name):
        return self.frame(name, "/lib/libc.so.6")

    def kernel(self, name):
        return self.frame(name, kernel=True)

    def thread(self, container, pid, tid=None, born=0):
        """Its container lives from `born` to the end."""
        if container not in self.made:
            self.made[container] = self.container(container, len(self.made) + 1)
            self.counter(container, "memory.bytes", [(born, 1), (self.seconds, 1)])
        return self.task(pid, container, self.made[container], tid=tid or pid)

    def run(self, task, start, end, *frames, share=1.0, away=(), cpu=0, period=PERIOD):
        """Without frames it does its usual chores."""
        for time in range(int(start * SECOND), int(end * SECOND), period):
            if self.chance.random() < share and not any(a <= time / SECOND < b for a, b in away):
                stack = frames or ("serve", self.chance.choice(CHORES))
                self.event("cpu", time, task=task, stack=self.stack("main", *stack), cpu=cpu,
                           weight=period)

    def wait(self, task, start, end, *frames, state="sleeping", **columns):
        self.event("wait", int(start * SECOND), duration=int((end - start) * SECOND), task=task,
                   stack=self.stack(*frames), state=state, **columns)

    def queue(self, task, start, end, **columns):
        """Runnable for 20 ms in every 40."""
        for time in range(int(start * 1000), int(end * 1000), 40):
            self.wait(task, time / 1000, time / 1000 + 0.02, "main", state="runnable", **columns)

    def span(self, task, name, start, end):
        self.event("mark", int(start * SECOND), duration=int((end - start) * SECOND), task=task,
                   name=name, kind="span")

    def faults(self, task, start, end, *frames, every=4 * MS):
        for time in range(int(start * SECOND), int(end * SECOND), every):
            self.event("fault", time, task=task, stack=self.stack("main", *frames), weight=1000)

    def counter(self, container, name, readings):
        task = self.row("task", pid=2**32 - 1, tid=2**32 - 1, container=self.made[container])
        for time, value in readings:
            self.event("counter", int(time * SECOND), task=task, source="cgroup", name=name,
                       value=value, port=ABSENT)

    def rdma(self, name, values):
        for time, value in enumerate(values):
            self.event("counter", time * SECOND, source="rdma", device="mlx5_0", port=1, name=name,
                       value=value)


def crowd():
    """Enough samples for explain's threads. Each finds a burst, whichever containers it takes."""
    scene = Scene()
    for number in range(24):
        task = scene.thread(f"app-{number}", 100 + number)
        scene.run(task, 0, scene.seconds, away=[(4, 4.4)])
        scene.run(task, 4, 4.4, "serve", f"compact_{number}")
    return scene
