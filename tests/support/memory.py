"""Reading the memory stream, and the programs that it is tried on."""
import contextlib
import re
import subprocess
import uuid
from pathlib import Path

import pytest

from support.tools import wait_until

MIB = 1 << 20
FREED = ["unmapped", "discarded", "trimmed", "first_owner", "exited", "replaced", "churn"]


def held_by(rows, function):
    return sum(row["weight"] for row in rows if function in row["stack"])


def claims(lines):
    """What a program says that its functions hold, up to its line "ready"."""
    found = {}
    for line in lines:
        if line.strip() == "ready":
            break
        function, size = line.split()
        found[function] = int(size)
    return found


def status_bytes(pid, key):
    return int(re.search(rf"{key}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


@contextlib.contextmanager
def limited(tree, name, limit):
    """Gives the start of a command line that runs as the container `name`, under that limit."""
    own = re.search(r":memory:(.*)", Path("/proc/self/cgroup").read_text())
    if not own:
        if "memory" not in (tree.root / "cgroup.controllers").read_text():
            pytest.skip("the memory controller is not enabled")
        (tree.root / "cgroup.subtree_control").write_text("+memory")
        (tree.make(name) / "memory.max").write_text(str(limit))
        with contextlib.suppress(FileNotFoundError):
            (tree.make(name) / "memory.swap.max").write_text("0")
        yield tree.container(name)
        return
    cgroup = Path(f"/sys/fs/cgroup/memory{own[1]}/lookback-test-{uuid.uuid4().hex[:8]}")
    cgroup.mkdir()
    try:
        (cgroup / "memory.limit_in_bytes").write_text(str(limit))
        (cgroup / "memory.swappiness").write_text("0")
        yield ["sh", "-c", f'echo $$ >{cgroup}/cgroup.procs && exec "$@"', "sh",
               *tree.container(name)]
    finally:
        wait_until(lambda: not (cgroup / "cgroup.procs").read_text(), "the cgroup is empty")
        cgroup.rmdir()


@contextlib.contextmanager
def started(*command):
    """It ends when its input does."""
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as process:
        yield process
