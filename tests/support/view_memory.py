"""Records limited.lbk for the page's tests, into the directory that it is given. It needs root.

The container `cache` has a real memory cgroup with a limit of 160 MiB. Its Python holds 24 MiB in
remember() and 64 MiB in borrow() for a second; then it frees those 64, and remember() takes 24
more. The container `idle` has a Python that takes nothing. limited.json has `peak`, the second of
the recording at which both functions held their memory.
"""
import json
import shutil
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from support.cgroups import CgroupTree
from support.memory import MIB, claims, limited, started
from support.recorder import Recorder, info
from support.tools import PROGRAMS

LIMIT = 160 * MIB
SWING = [sys.executable, PROGRAMS / "languages/python/swing.py"]
COUNTER_PERIOD = 1.1


def record(directory):
    (directory / "limited").mkdir()
    with ExitStack() as stack:
        tree = stack.enter_context(CgroupTree())
        in_cache = stack.enter_context(limited(tree, "cache", LIMIT))
        cache = stack.enter_context(started(*in_cache, *SWING))
        idle = stack.enter_context(started(*tree.container("idle", *SWING)))
        stack.callback(idle.kill)
        claims(cache.stdout)
        claims(idle.stdout)
        recorder = stack.enter_context(Recorder(directory / "limited", "--cgroup", tree.root))
        snapshots = []
        for pause in 0, COUNTER_PERIOD, COUNTER_PERIOD:
            print(file=cache.stdin, flush=True)
            claims(cache.stdout)
            time.sleep(pause)
            # A snapshot has a census taken.
            snapshots.append(recorder.snap())
    shutil.copy(snapshots[2], directory / "limited.lbk")
    peak = (info(snapshots[1])["end"] - info(snapshots[2])["start"]) / 1e9
    (directory / "limited.json").write_text(json.dumps({"peak": peak}))


if __name__ == "__main__":
    record(Path(sys.argv[1]))
