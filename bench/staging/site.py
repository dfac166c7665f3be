"""A host of our own: containers that look like Docker's, on a bridge in a network namespace."""
import contextlib
import dataclasses
import json
import os
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from harness import Words
from recording import Process, own_cgroup

V1 = Path("/sys/fs/cgroup")
CONTROLLERS = ["cpu", "cpuacct", "memory", "blkio"]
HUB = "10.77.0.1"
ENTER = 'for each in $0; do echo $$ >"$each"/cgroup.procs; done; exec "$@"'
RESOLVE = 'mount --bind "$0" /etc/resolv.conf && exec "$@"'


def sh(*words: str | Path, text: str | None = None) -> None:
    subprocess.run(words, check=True, input=text, text=True)


@dataclasses.dataclass
class Container:
    process: Process
    cgroup: Path
    v1: dict[str, Path]  # by controller; empty on a host with only cgroup v2

    def set(self, controller: str, v1_file: str, v1_value: object, file: str,
            value: object) -> None:
        if self.v1:
            (self.v1[controller] / v1_file).write_text(str(v1_value))
        else:
            (self.cgroup / file).write_text(str(value))

    def limit_cpu(self, percent: int | None) -> None:
        quota = (percent or 0) * 1000
        self.set("cpu", "cpu.cfs_quota_us", quota or -1, "cpu.max", quota or "max")

    def limit_memory(self, mib: int) -> None:
        self.set("memory", "memory.limit_in_bytes", mib << 20, "memory.max", mib << 20)

    def weigh(self, times: int) -> None:
        self.set("cpu", "cpu.shares", 1024 * times, "cpu.weight", 100 * times)

    def signal(self, number: signal.Signals) -> None:
        for pid in (self.cgroup / "cgroup.procs").read_text().split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), number)

    def remove(self) -> None:
        if not self.cgroup.exists():
            return
        (self.cgroup / "cgroup.kill").write_text("1")
        self.process.wait()
        while "populated 1" in (self.cgroup / "cgroup.events").read_text():
            time.sleep(0.01)
        for directory in {self.cgroup, *self.v1.values()}:
            directory.rmdir()


class Site:
    """All of its containers share one CPU, and outweigh the host's other work there."""

    def __init__(self, directory: Path, cgroup: Path, cpu: int) -> None:
        self.directory, self.cgroup, self.cpu = directory, cgroup, cpu
        self.v1 = {name: (V1 / name).resolve() / cgroup.name for name in CONTROLLERS
                   if (V1 / "cpu/cpu.shares").exists()}
        self.namespaces: dict[str, Process] = {}
        self.addresses = {"hub": HUB}
        self.containers: dict[str, Container] = {}
        self.started: list[Container] = []
        self.environment: dict[str, str] = {}
        self.resolver: Path | None = None

    @property
    def recorder_flags(self) -> Words:
        return ["--cgroup", self.cgroup, "--runtime-root", f"docker={self.directory}/docker"]

    def open(self) -> None:
        for directory in self.v1.values():
            directory.mkdir(exist_ok=True)
        if self.v1:
            (self.v1["cpu"] / "cpu.shares").write_text("262144")
        else:
            (self.cgroup / "cgroup.subtree_control").write_text("+cpu +memory +io")
            (self.cgroup / "cpu.weight").write_text("10000")
        self.add_namespace("hub", f"link add hub type bridge\naddress add {HUB}/24 dev hub\n"
                                  "link set hub up")

    def close(self) -> None:
        for container in self.started:
            container.remove()
        for holder in self.namespaces.values():
            holder.kill()
            holder.communicate()
        for directory in set(self.v1.values()):
            directory.rmdir()

    def in_network(self, name: str) -> list[str]:
        return ["nsenter", f"--net=/proc/{self.namespaces[name].pid}/ns/net"]

    def add_namespace(self, name: str, commands: str) -> None:
        # It lasts as long as our end of the pipe.
        holder = subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; exec cat"],
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert holder.stdout and holder.stdout.readline()
        self.namespaces[name] = holder
        sh(*self.in_network(name), "ip", "-batch", "-", text=f"link set lo up\n{commands}\n")

    def address(self, name: str) -> str:
        """Containers of one name share a network namespace, as those of a pod do."""
        if name not in self.addresses:
            number = len(self.addresses) + 1
            self.addresses[name] = f"10.77.0.{number}"
            self.add_namespace(name, f"link add eth0 type veth peer name v{number} netns "
                                     f"{self.namespaces['hub'].pid}\nlink set eth0 up\n"
                                     f"address add {self.addresses[name]}/24 dev eth0")
            sh(*self.in_network("hub"), "ip", "link", "set", f"v{number}", "master", "hub", "up")
        return self.addresses[name]

    def start(self, name: str, *command: str | Path, version: int = 1,
              memory_mib: int | None = None) -> Container:
        identity = uuid.uuid4().hex + uuid.uuid4().hex
        state = self.directory / "docker/containers" / identity
        state.mkdir(parents=True)
        (state / "config.v2.json").write_text(
            json.dumps({"Name": f"/{name}", "Config": {"Image": f"{name}:{version}"}}))
        scope = f"docker-{identity}.scope"
        v1 = {controller: root / scope for controller, root in self.v1.items()}
        cgroups = dict.fromkeys([*v1.values(), self.cgroup / scope])
        for directory in cgroups:
            directory.mkdir()
        self.address(name)
        resolve: Words = ["sh", "-c", RESOLVE, self.resolver] if self.resolver else []
        with (self.directory / f"{name}.log").open("a") as log:
            process = subprocess.Popen(
                ["taskset", "-c", str(self.cpu), *self.in_network(name), "unshare", "--mount",
                 *resolve, "sh", "-c", ENTER, " ".join(map(str, cgroups)), *command],
                cwd=self.directory, env=os.environ | self.environment | {"VERSION": str(version)},
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        container = self.containers[name] = Container(process, self.cgroup / scope, v1)
        self.started.append(container)
        if memory_mib:
            container.limit_memory(memory_mib)
        return container

    def run_for(self, seconds: float, name: str, *command: str | Path, weight: int = 1,
                memory_mib: int | None = None) -> None:
        """A container that is removed when it ends, or after that long."""
        container = self.start(name, *command, memory_mib=memory_mib)
        container.weigh(weight)
        with contextlib.suppress(subprocess.TimeoutExpired):
            container.process.wait(seconds)
        container.remove()

    def get(self, name: str, path: str, port: int = 80) -> bool:
        curl = ["curl", "-fso/dev/null", "--noproxy", "*", "--max-time", "60"]
        url = f"http://{self.address(name)}:{port}{path}"
        return not subprocess.run([*self.in_network("hub"), *curl, url]).returncode

    def wait_for(self, name: str, path: str) -> None:
        deadline = time.monotonic() + 90
        while not self.get(name, path):
            if time.monotonic() > deadline:
                sys.exit(f"{name} did not start:\n{(self.directory / f'{name}.log').read_text()}")
            time.sleep(0.2)

    @contextlib.contextmanager
    def dropping(self, name: str, match: str) -> Iterator[None]:
        """Drops the packets that come to a container and fit an nftables expression."""
        sh(*self.in_network(name), "nft", "-f", "-", text="table ip loss { chain in {\n"
           f"type filter hook input priority 0\n{match} drop\n}}\n}}\n")
        try:
            yield
        finally:
            sh(*self.in_network(name), "nft", "delete", "table", "ip", "loss")


@contextlib.contextmanager
def site_in(directory: Path, cpu: int) -> Iterator[Site]:
    with own_cgroup() as cgroup, contextlib.closing(Site(directory, cgroup, cpu)) as site:
        site.open()
        yield site
