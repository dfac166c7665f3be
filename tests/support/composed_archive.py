"""Archives with exactly the files and events that a test wants."""
import contextlib
from datetime import datetime, timezone

from support.composer import MS, SECOND, START, Composer

MINUTE = 60 * SECOND
MIDNIGHT = 1772409600 * SECOND  # 2026-03-02


class Run:
    """One recorder's files. Minutes count from `wall`, at which the clock read START."""

    def __init__(self, directory, wall, number=1, boot="first", instance=1):
        self.archive = directory / "archive"
        self.archive.mkdir(parents=True, exist_ok=True)
        self.wall, self.number, self.boot, self.instance = wall, number, boot, instance
        self.started = None

    @contextlib.contextmanager
    def stretch(self, since, until, suffix=""):
        """web has a sample each second."""
        it = Composer(wall=None, host="node-1", boot_id=self.boot, frequency="100")
        self.started = since * MINUTE if self.started is None else self.started
        it.lines[0] = f"covered {START + since * MINUTE} {START + until * MINUTE}"
        it.lines.append(f"clock {START + self.started} {self.wall + self.started}")
        it.web = it.task(10, "nginx", it.container("web", self.instance))
        for second in range(since * 60, until * 60):
            it.samples(1, it.web, "main", "serve", time=second * SECOND + MS, weight=10 * MS)
        yield it
        first, last = (f"{moment(self.wall + minute * MINUTE):%Y%m%dT%H%M%S.%f}"[:-3] + "Z"
                       for minute in (since, until))
        it.save(self.archive / f"{self.number:08}-{self.number:08}_{first}-{last}_"
                f"{(until - since) * 60000}ms_{self.instance:08x}_whole1{suffix}.lbk")
        self.number += 1

    def quiet(self, since, until):
        for minute in range(since, until, 4):
            with self.stretch(minute, minute + 4):
                pass
        return self


def moment(wall, zone=timezone.utc):
    return datetime.fromtimestamp(wall // SECOND, zone)
