"""The hosts and incidents that the guide's pages tell of, staged with real programs.

A host is a set of namespaces with its own name and /var/lib, so that commands run as they are
printed, without --dir. Its recorder has a cgroup for its scope, where the service has --all.
"""
import contextlib
import json
import os
import re
import shutil
import subprocess
import time
import urllib.parse
from pathlib import Path

from support.cgroups import CgroupTree, docker_id
from support.crashes import assert_sound
from support.fleet import credentials_file
from support.marks import build_flags
from support.sql import SQL
from support.storage import BUCKET, StandIn, free_ports
from support.tables import duckdb
from support.tools import BUILD, PROGRAMS, ROOT, need, program, running, wait_until

DEMO = ROOT / "examples/demo"
V1_CPU = Path("/sys/fs/cgroup/cpu")
# For light loads whose story is in their waits, so that other tests are not their neighbours.
AHEAD = ("nice", "-n", "-10")


class Host(contextlib.ExitStack):
    def __init__(self, directory, name="node-7", settings=""):
        super().__init__()
        self.directory, self.name, self.settings = directory, name, settings
        self.home = directory / "home"
        self.port, = free_ports(1)
        self.recorder = self.storage = None
        self.paged_at = "5:02am"

    def __enter__(self):
        for made in self.home, self.directory / "lib":
            made.mkdir(parents=True)
        self.cgroups = self.enter_context(CgroupTree())
        self.transcript = ""
        holder = self.enter_context(running(
            need("unshare"), "--mount", "--uts", "sh", "-c",
            'hostname "$0" && mount --bind "$1" /var/lib && echo ready && exec sleep infinity',
            self.name, self.directory / "lib", stdout=subprocess.PIPE))
        assert holder.stdout.readline() == b"ready\n"
        self.inside = [need("nsenter"), f"--target={holder.pid}", "--mount", "--uts",
                       f"--wd={self.home}", "env", f"PATH={BUILD}:{os.environ['PATH']}", "TZ=UTC",
                       "USER=root", "LC_ALL=C.UTF-8", "no_proxy=*", "DEBUGINFOD_URLS=",
                       f"HOME={self.directory}"]
        return self

    def type(self, command):
        """Runs a line in the shell, and gives its status and what a terminal would show."""
        command = command.replace("127.0.0.1:9464", f"127.0.0.1:{self.port}")
        command = command.replace("/usr/share/lookback/sql", str(SQL))
        command = re.sub("5:02am|3:12am", self.paged_at, command)
        result = subprocess.run(
            [*self.inside, "bash", "-o", "pipefail", "-c", f'sudo() {{ "$@"; }}; {command}'],
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, stdin=subprocess.DEVNULL, text=True,
            timeout=120)
        assert_sound(result.returncode, result.stdout)
        shown = result.stdout.replace(self.cgroups.name, "shop").replace(str(self.home), "/srv")
        return result.returncode, shown

    def run(self, *command):
        subprocess.run([*self.inside, *map(str, command)], check=True, timeout=120,
                       stdout=subprocess.DEVNULL)

    def status(self):
        return json.loads(subprocess.run([*self.inside, "lookback", "status", "--format", "json"],
                                         capture_output=True).stdout or "{}")

    def start_recorder(self, *flags):
        """With the page's settings. Those that name a place get one of the test's own."""
        places = {"upload": lambda: f"{self.storage.url}/prod", "metrics": lambda: self.port,
                  "upload-credentials": lambda: credentials_file(self.directory),
                  "hook": lambda: need("true")}
        config = self.directory / "lookback.conf"
        config.write_text(re.sub(rf"^({'|'.join(places)}) *=.*",
                                 lambda line: f"{line[1]} = {places[line[1]]()}", self.settings,
                                 flags=re.M))
        self.recorder = self.enter_context(running(
            *self.inside, "lookback", "record", "--config", config, "--cgroup", self.cgroups.root,
            *flags))
        self.callback(self.stop_recorder)
        wait_until(lambda: self.status() or self.recorder.poll() is not None, "it records")
        assert self.recorder.poll() is None

    def stop_recorder(self):
        self.recorder.terminate()
        assert self.recorder.wait(60) == 0

    def background(self, *command):
        return running(*command, stdout=subprocess.DEVNULL, cwd=self.directory)

    def redis(self):
        return [need("redis-server"), "--port", 0, "--unixsocket", self.directory / "redis",
                "--save", "", "--enable-debug-command", "yes", "--crash-log-enabled", "no"]

    def debug_redis(self, *words):
        subprocess.run([need("redis-cli"), "-s", self.directory / "redis", "debug", *words],
                       capture_output=True, timeout=120)

    def serve_until_a_crash(self, cache, checkout):
        """Two seconds of a service, then redis crashes. Each is given its container."""
        with self.background(*cache, *self.redis()):
            with self.background(*checkout, *self.checkout(60)):
                time.sleep(2)
            self.debug_redis("segfault")
            wait_until(lambda: "crashed" in str(self.status()["triggers"]), "the crash is saved")

    def checkout(self, seconds):
        return ["/usr/bin/python3", PROGRAMS / "guide/checkout.py", self.directory / "redis",
                seconds]

    def pod(self, pod, name, image):
        """The start of a command line, in a container with containerd's cgroup and state."""
        identity = docker_id()
        state = self.directory / "containerd/io.containerd.runtime.v2.task/k8s.io" / identity
        state.mkdir(parents=True)
        notes = {"container-type": "container", "container-name": name, "image-name": image,
                 "sandbox-name": pod, "sandbox-namespace": "shop"}
        (state / "config.json").write_text(json.dumps(
            {"annotations": {f"io.kubernetes.cri.{key}": value for key, value in notes.items()}}))
        return self.cgroups.container(f"cri-containerd-{identity}.scope")

    def serve_from_pods(self, version):
        self.start_recorder("--runtime-root", f"containerd={self.directory}/containerd",
                            "--after", 0)
        self.serve_until_a_crash(
            self.pod(f"cache-{self.name[-1]}", "redis", "redis:7.0"),
            self.pod(f"checkout-{self.name[-1]}", "checkout", f"checkout:{version}"))

    def cpu_limit(self, name):
        """The file with the quota of the container `name`, and a command line to enter it."""
        if not (V1_CPU / "cpu.cfs_quota_us").exists():
            for parent in self.cgroups.root.parent, self.cgroups.root:
                (parent / "cgroup.subtree_control").write_text("+cpu")
            return self.cgroups.make(name) / "cpu.max", self.cgroups.container(name)
        cgroup = V1_CPU / self.cgroups.name / name
        for made in cgroup.parent, cgroup:
            made.mkdir()
            self.callback(made.rmdir)
        # So that it waits for its quota alone, and not for whatever else the machine runs.
        (cgroup.parent / "cpu.shares").write_text("102400")
        return cgroup / "cpu.cfs_quota_us", [
            "sh", "-c", 'echo $$ >"$0"/cgroup.procs && exec "$@"', cgroup,
            *self.cgroups.container(name)]


def fresh_install(host):
    need("perl")


def locked_journal(host):
    """The incident of scripts/demo."""
    host.start_recorder()
    host.run(*AHEAD, DEMO / "start-containers", host.directory, host.cgroups.root)
    host.run("lookback", "snap", "-o", "demo.lbk")
    told = re.search(r"\d\d:\d\d", host.type("lookback explain demo.lbk")[1])[0]
    host.paged_at = time.strftime("%I:%M%P", time.strptime(told, "%H:%M"))


def crash(host):
    host.start_recorder("--after", 0)
    host.serve_until_a_crash(host.cgroups.container("cache"), host.cgroups.container("checkout"))


def node(host):
    host.serve_from_pods("2.4")
    host.run("lookback", "snap", "-o", "incident.lbk")


def fleet(host):
    """Two hosts upload a crash each, and uploads/ is a copy of what the storage got."""
    need("curl")
    host.inside.append(f"PATH={BUILD}:{Path(duckdb()).parent}:{os.environ['PATH']}")
    host.storage = host.enter_context(StandIn())
    other = host.enter_context(Host(host.directory / "other", "node-8", host.settings))
    other.storage = host.storage
    for each, version in (host, "2.4"), (other, "2.5"):
        each.serve_from_pods(version)
        wait_until(lambda: each.status()["uploads"]["uploaded"], "the snapshot is uploaded")
    for request in host.storage.requests:
        key = urllib.parse.unquote(request.path).removeprefix(f"/{BUCKET}/prod/")
        (host.home / "uploads" / key).parent.mkdir(parents=True, exist_ok=True)
        (host.home / "uploads" / key).write_bytes(request.body)


@contextlib.contextmanager
def recording(host, file):
    host.start_recorder()
    yield
    host.run("lookback", "snap", "-o", file)
    host.stop_recorder()


def record_alone(host, file, enter, *command):
    """It has started before the recorder does, so that no event is that of a wrapper."""
    with host.background(*enter, *command) as process:
        started = Path(f"/proc/{process.pid}/cmdline")
        wait_until(lambda: started.read_text().startswith(f"{command[0]}\0"), "it has started")
        with recording(host, file):
            assert process.wait(120) == 0


def slow_services(host):
    need("node"), need("perf")
    orders = program("guide/orders.c", "-g", f"-ffile-prefix-map={PROGRAMS}/guide=/src",
                     *build_flags("--cflags", "--libs"))
    (host.home / "symbols").mkdir()
    shutil.copy(orders, host.home / "symbols")
    shutil.copy(PROGRAMS / "guide/search.js", host.home)
    record_alone(host, "orders.lbk", host.cgroups.container("orders", *AHEAD), orders)

    quota, enter = host.cpu_limit("archive")
    quota.write_text("20000")
    record_alone(host, "archive.lbk", enter, need("sh"), "-c",
                 'sleep 2.5; timeout 1.5 "$0" -1 </dev/urandom; sleep 1.2', need("xz"))

    with host.background(*host.cgroups.container("cache", *host.redis())), \
            recording(host, "cache.lbk"), \
            host.background(*host.cgroups.container("checkout", *host.checkout(60))):
        time.sleep(3)
        host.debug_redis("populate", "500000", "product", "300")
        time.sleep(1)
