"""Cgroups, and containers made of nothing but a cgroup and namespaces."""
import json
import os
import shlex
import uuid
from pathlib import Path

from support.tools import wait_until


def unified_mount():
    for line in Path("/proc/mounts").read_text().splitlines():
        _, path, kind = line.split()[:3]
        if kind == "cgroup2":
            return Path(path)
    return None


def docker_id():
    return uuid.uuid4().hex + uuid.uuid4().hex


def write_docker_state(root, container_id, name):
    (root / "containers" / container_id).mkdir(parents=True)
    (root / "containers" / container_id / "config.v2.json").write_text(json.dumps(
        {"Name": f"/{name}", "Config": {"Image": "shop:7", "Env": ["PASSWORD=hunter2"]}}))


class CgroupTree:
    """A cgroup v2 subtree of the test's own. Leaving it ends whatever still runs there."""

    def __init__(self):
        self.name = f"lookback-test-{uuid.uuid4().hex[:8]}"
        self.root = unified_mount() / self.name

    def __enter__(self):
        self.root.mkdir()
        return self

    def __exit__(self, *_):
        if not self.root.exists():
            return
        (self.root / "cgroup.kill").write_text("1")
        wait_until(lambda: "populated 0" in (self.root / "cgroup.events").read_text(),
                   "the cgroup is empty")
        for directory, _, _ in os.walk(self.root, topdown=False):
            os.rmdir(directory)

    def make(self, name):
        (self.root / name).mkdir(parents=True, exist_ok=True)
        return self.root / name

    def enter(self, name, *command):
        """A command line that runs `command` in the cgroup `name`."""
        procs = shlex.quote(str(self.make(name) / "cgroup.procs"))
        return ["sh", "-c", f'echo $$ >{procs} && exec "$@"', "sh", *map(str, command)]

    def container(self, name, *command, unshare=()):
        """The same in a cgroup namespace of its own, which makes it the container `name`."""
        return self.enter(name, "unshare", "--cgroup", *unshare, *command)
