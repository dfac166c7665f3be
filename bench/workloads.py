"""Debian's redis-server, PostgreSQL, python3 and perl under load, for tests and benchmarks.

To record one from its start to its end, give its command() to a profiler:

    with prepared("redis") as redis:
        subprocess.run(["lookback", "run", "--", *redis.command(seconds=2)])

To measure what a recorder costs one that is already running:

    with prepared("redis") as redis, redis.running():
        operations_per_second = redis.load(seconds=2)

The servers listen on Unix sockets in a private directory, and nowhere else.
"""
import abc
import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

Words = Sequence[str | Path]


def output_of(command: Words) -> str:
    result = subprocess.run(command, capture_output=True, text=True, cwd="/")
    if result.returncode:
        raise RuntimeError(f"{command[0]} failed: {result.stderr}{result.stdout}")
    return result.stdout


class Workload(abc.ABC):
    name: str
    comm: str  # of the processes that do the work
    program: str  # which must be installed

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.prefix: Words = ()
        self.pid = 0  # the server's, while there is one

    def prepare(self) -> None:
        """Does the set-up that is no part of the work."""

    @contextlib.contextmanager
    def running(self, prefix: Words = ()) -> Iterator[None]:
        """`prefix` is a command that execs the program: into a cgroup, say."""
        self.prefix = prefix
        yield

    @abc.abstractmethod
    def load(self, seconds: float) -> float:
        """Keeps the program busy for about that long. Returns its operations a second."""

    def command(self, seconds: float) -> list[str]:
        """A command that starts the program, loads it and stops it."""
        return ["/usr/bin/python3", __file__, self.name, str(self.directory), str(seconds)]


class Server(Workload):
    @abc.abstractmethod
    def server_command(self) -> Words: ...

    @abc.abstractmethod
    def is_ready(self) -> bool: ...

    @abc.abstractmethod
    def endless_client(self) -> Words:
        """One process that keeps the server busy until it is ended."""

    @contextlib.contextmanager
    def running(self, prefix: Words = ()) -> Iterator[None]:
        log = self.directory / "log"
        with log.open("w") as output:
            server = subprocess.Popen([*prefix, *self.server_command()], cwd=self.directory,
                                      stdout=output, stderr=output)
        try:
            deadline = time.monotonic() + 60
            while not self.is_ready():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{self.name} did not start: {log.read_text()}")
                time.sleep(0.02)
            self.pid = server.pid
            yield
        finally:
            self.pid = 0
            server.send_signal(signal.SIGINT)
            server.wait()


class Redis(Server):
    name, comm, program = "redis", "redis-server", "/usr/bin/redis-server"
    COMMANDS = ("set", "get", "incr", "lpush", "rpop", "sadd", "hset", "zadd")
    BATCH = 5000

    @property
    def socket(self) -> Path:
        return self.directory / "redis.sock"

    def server_command(self) -> Words:
        return [self.program, "--port", "0", "--unixsocket", self.socket, "--save", ""]

    def is_ready(self) -> bool:
        ping = subprocess.run(["redis-cli", "-s", str(self.socket), "ping"], capture_output=True)
        return ping.stdout.startswith(b"PONG")

    def benchmark(self) -> Words:
        return ["redis-benchmark", "-s", self.socket, "-q", "-c", "8", "-P", "8", "-r", "10000",
                "-n", str(self.BATCH), "-t", ",".join(self.COMMANDS)]

    def endless_client(self) -> Words:
        return [*self.benchmark(), "-l"]

    def load(self, seconds: float) -> float:
        start, done = time.monotonic(), 0
        while (elapsed := time.monotonic() - start) < seconds or not done:
            output_of(self.benchmark())
            done += self.BATCH * len(self.COMMANDS)
        return done / elapsed


def postgres_directory() -> Path:
    versions = Path("/usr/lib/postgresql").glob("*/bin")
    return max(versions, key=lambda path: float(path.parent.name), default=Path("/usr/bin"))


class Postgres(Server):
    name, comm, program = "postgres", "postgres", str(postgres_directory() / "postgres")

    def tool(self, name: str, *arguments: str | Path) -> Words:
        # PostgreSQL refuses to run as root.
        unprivileged = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        return [*(unprivileged if os.geteuid() == 0 else []), postgres_directory() / name,
                *arguments]

    def client(self, name: str, *arguments: str) -> Words:
        return [postgres_directory() / name, "-h", self.directory, "-p", "5432", "-U", "postgres",
                *arguments]

    def prepare(self) -> None:
        if os.geteuid() == 0:
            shutil.chown(self.directory, "nobody")
        output_of(self.tool("initdb", "-D", self.directory / "data", "-U", "postgres", "--no-sync",
                            "--auth=trust", "--locale=C"))
        with self.running():
            output_of(self.client("pgbench", "--initialize", "--quiet", "postgres"))

    def server_command(self) -> Words:
        return self.tool("postgres", "-D", self.directory / "data", "-k", self.directory,
                         "-p", "5432", "-c", "listen_addresses=", "-c", "fsync=off")

    def is_ready(self) -> bool:
        return subprocess.run(self.client("pg_isready", "--quiet")).returncode == 0

    def endless_client(self) -> Words:
        return self.client("pgbench", "--no-vacuum", "--client=2", "--time=1000000", "postgres")

    def load(self, seconds: float) -> float:
        report = output_of(self.client("pgbench", "--no-vacuum", "--client=2",
                                       f"--time={max(1, round(seconds))}", "postgres"))
        return float(re.findall(r"tps = ([\d.]+)", report)[0])


class Script(Workload):
    """Runs for some CPU time, however busy the machine is, and prints its rounds a second."""
    flag: str
    source: str

    def script_command(self, seconds: float) -> list[str]:
        return [self.program, self.flag, self.source, str(seconds)]

    def command(self, seconds: float) -> list[str]:
        return self.script_command(seconds)

    def load(self, seconds: float) -> float:
        return float(output_of([*self.prefix, *self.script_command(seconds)]))


class Python(Script):
    name, comm, program, flag = "python", "python3", "/usr/bin/python3", "-c"
    source = r"""
import hashlib, json, re, sys, time, zlib
rounds = 0
while time.process_time() < float(sys.argv[1]) or not rounds:
    orders = [{"id": i, "item": f"item-{i * 7919 % 1000}", "price": i / 7} for i in range(500)]
    text = json.dumps(sorted(orders, key=lambda order: order["item"]))
    assert len(json.loads(text)) == len(re.findall(r"item-\d+", text))
    hashlib.sha256(zlib.compress(text.encode())).digest()
    rounds += 1
print(rounds / time.process_time())
"""


class Perl(Script):
    name, comm, program, flag = "perl", "perl", "/usr/bin/perl", "-e"
    source = r"""
sub cpu { my ($user, $system) = times; $user + $system }
my $rounds = 0;
do {
    my %count;
    my $text = join " ", map { sprintf "word%x", $_ * 7919 % 1000 } 1 .. 5000;
    $count{$1}++ while $text =~ /(\w+)/g;
    my @ranked = sort { $count{$b} <=> $count{$a} or $a cmp $b } keys %count;
    $rounds++;
} while (cpu() < $ARGV[0]);
print $rounds / cpu(), "\n";
"""


WORKLOADS: dict[str, type[Workload]] = {
    "redis": Redis, "postgres": Postgres, "python": Python, "perl": Perl,
}


@contextlib.contextmanager
def prepared(name: str) -> Iterator[Workload]:
    # Not under TMPDIR: a socket's path must be short, and within reach of the server's user.
    with tempfile.TemporaryDirectory(prefix=f"lookback-{name}-", dir="/tmp") as directory:
        workload = WORKLOADS[name](Path(directory))
        workload.prepare()
        yield workload


def main(name: str, directory: str, seconds: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the server is stopped
    workload = WORKLOADS[name](Path(directory))
    with workload.running():
        print(workload.load(float(seconds)))


if __name__ == "__main__":
    main(*sys.argv[1:])
