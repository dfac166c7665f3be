"""Containers with real servers in them, on which incidents.py stages trouble.

Servers run on the first CPU and their clients on the second. All listen on Unix sockets only.
"""
import contextlib
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import BUILD, Words
from recording import container
from workloads import Postgres, Redis

SERVER_CPU, CLIENT_CPU = sorted(os.sched_getaffinity(0))[:2]
SERVICE = Path(__file__).with_name("incident_service.py")
V1_CPU = Path("/sys/fs/cgroup/cpu")
RDMA_COUNTERS = ["counters/port_rcv_errors", "counters/link_downed", "counters/port_xmit_data",
                 "hw_counters/out_of_sequence", "hw_counters/local_ack_timeout_err"]
NGINX_CONFIG = """
daemon off; master_process off; pid {0}/nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off; gzip on; gzip_types *; gzip_comp_level 9;
    client_body_temp_path {0}; proxy_temp_path {0}; fastcgi_temp_path {0};
    uwsgi_temp_path {0}; scgi_temp_path {0};
    server {{ listen unix:{0}/nginx.sock; root {0}; }}
}}
"""


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("a server did not start")
        time.sleep(0.01)


@contextlib.contextmanager
def favoured() -> Iterator[Path | None]:
    """On cgroup v1, a cpu cgroup that outweighs the host's other work, with this process in it."""
    if not (V1_CPU / "cpu.shares").exists():
        yield None
        return
    lines = [line.split(":") for line in Path("/proc/self/cgroup").read_text().splitlines()]
    home = next(V1_CPU / path[1:] for _, names, path in lines if "cpu" in names.split(","))
    root = Path(tempfile.mkdtemp(prefix="lookback-bench-", dir=V1_CPU))
    try:
        (root / "cpu.shares").write_text("262144")
        (root / "cgroup.procs").write_text(str(os.getpid()))
        yield root
    finally:
        (home / "cgroup.procs").write_text(str(os.getpid()))
        for directory, _, _ in os.walk(root, topdown=False):
            os.rmdir(directory)


class Stage:
    """One run. Removing its cgroup ends whatever it left running."""

    def __init__(self, cgroup: Path, v1_cpu: Path | None, directory: Path, postgres: Postgres,
                 chance: random.Random) -> None:
        self.cgroup, self.v1_cpu, self.directory, self.chance = cgroup, v1_cpu, directory, chance
        self.postgres, self.redis = postgres, Redis(directory)
        self.servers: dict[str, subprocess.Popen[bytes]] = {}
        self.started: list[subprocess.Popen[bytes]] = []
        self.sysfs = directory / "sys"
        self.counters = dict.fromkeys(RDMA_COUNTERS, 7)
        for name in RDMA_COUNTERS:
            self.count(name, 0)
        if not v1_cpu:
            (cgroup / "cgroup.subtree_control").write_text("+cpu")

    def start(self, name: str, command: Words, cpu: int = CLIENT_CPU) -> "subprocess.Popen[bytes]":
        join: Words = []
        if self.v1_cpu:
            (self.v1_cpu / name).mkdir(exist_ok=True)
            join = ["sh", "-c", 'echo $$ >"$0"/cgroup.procs && exec "$@"', self.v1_cpu / name]
        words = ["taskset", "-c", str(cpu), *join, *container(self.cgroup / name), *command]
        self.started.append(subprocess.Popen(words, cwd="/", stdin=subprocess.PIPE, bufsize=0,
                                             stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        return self.started[-1]

    def serve(self, name: str, busy: bool = False) -> None:
        """Starts a server with its steady load: one that saturates it, or else one at random."""
        seed = str(self.chance.randrange(10**6))
        if name == "cache":
            command = [*self.redis.server_command(), "--enable-debug-command", "yes"]
            self.servers[name] = self.start(name, command, SERVER_CPU)
            wait_until(self.redis.is_ready)
            self.start("client", ["redis-benchmark", "-s", self.redis.socket, "-r", "200000", "-n",
                                  "2000000000", *(["-P", "64"] if busy else ["-c", "1"]),
                                  "set", "key:__rand_int__", "value"])
        elif name == "db":
            self.servers[name] = self.start(name, self.postgres.server_command(), SERVER_CPU)
            wait_until(self.postgres.is_ready)
            pace = [] if busy else ["--rate=400", f"--random-seed={seed}"]
            self.start("client", self.postgres.client("pgbench", "-n", "-c2", "-T60", *pace,
                                                      "postgres"))
        elif name == "web":
            (self.directory / "nginx.conf").write_text(NGINX_CONFIG.format(self.directory))
            (self.directory / "page").write_text("hello\n" * 2000)
            (self.directory / "large").write_text(self.chance.randbytes(500_000).hex())
            self.servers[name] = self.start(name, ["/usr/sbin/nginx", "-e", "stderr", "-c",
                                                   self.directory / "nginx.conf"], SERVER_CPU)
            wait_until((self.directory / "nginx.sock").exists)
            self.start("client", [sys.executable, SERVICE, "fetch", seed,
                                  self.directory / "nginx.sock"])
        else:
            library = BUILD / "src/marks/liblookback-marks.so"
            self.servers[name] = self.start(name, [sys.executable, SERVICE, "serve", seed, library],
                                            SERVER_CPU)

    def stop(self) -> None:
        for process in reversed(self.started):
            process.send_signal(signal.SIGINT if process is self.servers.get("db") else
                                signal.SIGKILL)
            process.communicate()
        self.started.clear()

    def repeat(self, command: Words, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if self.start("client", command).wait():
                sys.exit(f"{command} failed")

    def ask_redis(self, *words: str, seconds: float = 1e-3) -> None:
        self.repeat(["redis-cli", "-e", "-s", self.redis.socket, *words], seconds)

    def ask_postgres(self, sql: str, seconds: float = 1e-3) -> None:
        self.repeat(self.postgres.client("psql", "-X", "-c", sql), seconds)

    def ask_nginx(self, seconds: float) -> None:
        self.repeat(["curl", "-sf", "--compressed", "--unix-socket", self.directory / "nginx.sock",
                     "http://localhost/large?[1-4]"], seconds)

    def ask_python(self, deed: str, seconds: float) -> None:
        pipe = self.servers["app"].stdin
        assert pipe
        pipe.write(f"{deed} {seconds}\n".encode())

    def freeze(self, name: str, seconds: float) -> None:
        self.servers[name].send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        self.servers[name].send_signal(signal.SIGCONT)

    def intrude(self, command: Words, seconds: float) -> None:
        """A new container on the servers' CPU."""
        process = self.start("batch", command, SERVER_CPU)
        time.sleep(seconds)
        process.kill()

    def move_in(self, name: str, seconds: float) -> None:
        """Brings a container that was busy on the other CPU to the servers'."""
        os.sched_setaffinity(self.servers[name].pid, {SERVER_CPU})
        time.sleep(seconds)
        os.sched_setaffinity(self.servers[name].pid, {CLIENT_CPU})

    def favour(self, name: str) -> None:
        """A lightly loaded server is served at once unless its neighbour outweighs it."""
        if self.v1_cpu:
            (self.v1_cpu / name).mkdir(exist_ok=True)
            (self.v1_cpu / name / "cpu.shares").write_text("20480")
        else:
            (self.cgroup / name).mkdir(exist_ok=True)
            (self.cgroup / name / "cpu.weight").write_text("2000")

    def limit(self, name: str, percent: int | None) -> None:
        if self.v1_cpu:
            (self.v1_cpu / name / "cpu.cfs_quota_us").write_text(str((percent or 0) * 1000 or -1))
        else:
            (self.cgroup / name / "cpu.max").write_text(str((percent or 0) * 1000 or "max"))

    def throttle(self, name: str, percent: int, seconds: float) -> None:
        self.limit(name, percent)
        time.sleep(seconds)
        self.limit(name, None)

    def count(self, name: str, more: int) -> None:
        self.counters[name] += more
        path = self.sysfs / "class/infiniband/mlx5_0/ports/1" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        (self.directory / "next").write_text(f"{self.counters[name]}\n")
        os.replace(self.directory / "next", path)
