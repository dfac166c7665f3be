"""The staged runs, each with its planted cause. The labels are model-labelled."""
import dataclasses
import time
from collections.abc import Callable

from incident_stage import Stage


@dataclasses.dataclass
class Run:
    name: str
    server: str  # a final "!" asks for a load that saturates it
    trouble: Callable[[Stage, float], object] | None = None  # is given a number of seconds
    kind: str | None = None
    container: str | None = None
    # A finding must name one of these or something that they called. None where stacks of C
    # functions cannot tell, as when Python sleeps.
    functions: tuple[str, ...] = ()
    before: Callable[[Stage], object] | None = None
    whole_life: bool = False  # the server's start and end are recorded too


def lua_loop(stage: Stage, seconds: float) -> None:
    stage.ask_redis("eval", "local x = 0 for i = 1, 1e7 do x = x + i % 7 end", "0", seconds=seconds)


def heavyweight(stage: Stage) -> None:
    stage.favour("batch")


def neighbour(*command: str, heavy: bool = False) -> Callable[[Stage], None]:
    def start(stage: Stage) -> None:
        if heavy:
            heavyweight(stage)
        stage.servers["batch"] = stage.start("batch", command)
    return start


def rdma_errors(counter: str, each: int) -> Callable[[Stage, float], None]:
    def count(stage: Stage, seconds: float) -> None:
        for _ in range(3):
            stage.count(counter, each)
            time.sleep(seconds / 3)
    return count


def table_lock(table: str) -> Callable[[Stage, float], None]:
    return lambda stage, seconds: stage.ask_postgres(
        f"begin; lock table {table}; select pg_sleep({seconds}); commit")


def python(deed: str) -> Callable[[Stage, float], None]:
    return lambda stage, seconds: stage.ask_python(deed, seconds)


def postgres(sql: str) -> Callable[[Stage, float], None]:
    return lambda stage, seconds: stage.ask_postgres(sql, seconds)


def redis(*words: str) -> Callable[[Stage, float], None]:
    return lambda stage, seconds: stage.ask_redis(*words, seconds=seconds)


def intruder(*command: str) -> Callable[[Stage, float], None]:
    return lambda stage, seconds: stage.intrude(command, seconds)


def calm(*servers: str) -> list[Run]:
    """Every third one has its server's start and end in it."""
    return [Run(f"calm-{index}-{server.rstrip('!')}", server, whole_life=index % 3 == 2)
            for index, server in enumerate(servers)]


XZ = ("xz", "-1", "-c", "/dev/urandom")
BZ2 = ("/usr/bin/python3", "-c", "import bz2, os\nwhile 1: bz2.compress(os.urandom(99999))")
ZLIB = ("/usr/bin/python3", "-c",
        "import os, zlib\nd = os.urandom(99999)\nwhile 1: zlib.compress(d)")
PERL_SORT = ("perl", "-e", "@a = map rand, 1..20000; sub rank { @b = sort @a } rank while 1")
PERL_MATCH = ("perl", "-e", "$s = 'ab' x 3000; sub scan { $s =~ /(a|b)*[cd]/ } scan while 1")

TUNING = [
    Run("redis-keys", "cache!", redis("-r", "4", "keys", "*nothing*"), "cpu", "cache",
        ("keysCommand",)),
    Run("redis-lua", "cache", lua_loop, "cpu", "cache", ("evalGenericCommand",)),
    Run("postgres-factorial", "db", postgres("select length(factorial(15000)::text)"), "cpu", "db",
        ("numeric_fac",)),
    Run("python-zlib", "app", python("zlib"), "cpu", "app", ("deflate",)),
    Run("nginx-gzip", "web", Stage.ask_nginx, "cpu", "web", ("deflate",), whole_life=True),
    Run("redis-sleep", "cache", lambda stage, t: stage.ask_redis("debug", "sleep", str(t)),
        "wait", "cache", ("debugCommand",)),
    Run("postgres-lock", "db", table_lock("pgbench_branches"), "wait", "db",
        ("pg_sleep", "ProcSleep")),
    Run("python-deadlock", "app", python("deadlock"), "wait", "app",
        ("PyThread_acquire_lock_timed",)),
    Run("nginx-stopped", "web", lambda stage, t: stage.freeze("web", t), "wait", "web"),
    Run("xz-starves-redis", "cache!", intruder(*XZ), "contention", "batch", ("lzma_code",)),
    Run("perl-starves-postgres", "db!", intruder(*PERL_SORT), "contention", "batch",
        ("main::rank",), whole_life=True),
    Run("zlib-moves-in-on-python", "app", lambda stage, t: stage.move_in("batch", t),
        "contention", "batch", ("deflate",), before=neighbour(*ZLIB, heavy=True)),
    Run("redis-quota-cut", "cache!", lambda stage, t: stage.throttle("cache", 20, t),
        "throttling", "cache"),
    Run("python-hits-quota", "app", python("pbkdf2"), "throttling", "app",
        ("PKCS5_PBKDF2_HMAC",), before=lambda stage: stage.limit("app", 55)),
    Run("postgres-quota-cut", "db", lambda stage, t: stage.throttle("db", 4, t),
        "throttling", "db"),
    Run("python-touch", "app", python("touch"), "faults", "app"),
    Run("redis-setrange", "cache", lambda stage, _: stage.ask_redis(
        "setrange", "big", "300000000", "x"), "faults", "cache", ("setrangeCommand",)),
    Run("python-retries", "app", python("retry"), "span", "app"),
    Run("rdma-receive-errors", "web", rdma_errors("counters/port_rcv_errors", 40), "rdma"),
    Run("rdma-link-down", "db", rdma_errors("counters/link_downed", 1), "rdma"),
    *calm("cache", "db", "web", "app", "cache!", "db!", "web", "db", "app", "cache"),
]

HELD_OUT = [
    Run("redis-digest", "cache!", redis("debug", "digest"), "cpu", "cache", ("debugCommand",)),
    Run("redis-sha1", "cache", redis("eval", "for i = 1, 1e5 do redis.sha1hex(i) end", "0"), "cpu",
        "cache", ("evalGenericCommand",), whole_life=True),
    Run("postgres-md5", "db", postgres(
        "select count(md5(repeat(filler, 20) || aid)) from pgbench_accounts"), "cpu", "db",
        ("ExecutePlan", "standard_ExecutorRun")),
    Run("python-pbkdf2", "app", python("pbkdf2"), "cpu", "app", ("PKCS5_PBKDF2_HMAC",)),
    Run("python-sleep", "app", python("sleep"), "wait", "app"),
    Run("postgres-lock", "db!", table_lock("pgbench_accounts"), "wait", "db",
        ("pg_sleep", "ProcSleep"), whole_life=True),
    Run("redis-sleep", "cache!", lambda stage, t: stage.ask_redis("debug", "sleep", str(t / 2)),
        "wait", "cache", ("debugCommand",)),
    Run("redis-stopped", "cache", lambda stage, t: stage.freeze("cache", t), "wait", "cache"),
    Run("bz2-starves-postgres", "db", intruder(*BZ2), "contention", "batch", ("BZ2_bzCompress",),
        before=heavyweight),
    Run("perl-starves-nginx", "web", intruder(*PERL_MATCH), "contention", "batch",
        ("main::scan",), before=heavyweight),
    Run("xz-moves-in-on-redis", "cache!", lambda stage, t: stage.move_in("batch", t),
        "contention", "batch", ("lzma_code",), before=neighbour(*XZ)),
    Run("nginx-quota-cut", "web", lambda stage, t: stage.throttle("web", 2, t),
        "throttling", "web"),
    Run("postgres-hits-quota", "db", postgres("select length(factorial(12000)::text)"),
        "throttling", "db", ("numeric_fac",), before=lambda stage: stage.limit("db", 50)),
    Run("python-quota-cut", "app", lambda stage, t: stage.throttle("app", 5, t),
        "throttling", "app", whole_life=True),
    Run("postgres-repeat", "db", lambda stage, _: stage.ask_postgres(
        "select octet_length(repeat(repeat('x', 4000), 60000 + aid)) from pgbench_accounts "
        "where aid = 1"), "faults", "db", ("repeat",)),
    Run("redis-setbit", "cache!", lambda stage, _: stage.ask_redis(
        "setbit", "big", "2000000000", "1"), "faults", "cache", ("setbitCommand",)),
    Run("python-flaky-backend", "app", python("flaky"), "span", "app"),
    Run("python-retries", "app", python("retry"), "span", "app", whole_life=True),
    Run("rdma-out-of-sequence", "cache", rdma_errors("hw_counters/out_of_sequence", 900), "rdma"),
    Run("rdma-timeouts", "app", rdma_errors("hw_counters/local_ack_timeout_err", 4), "rdma"),
    *calm("db", "app", "cache", "web", "db!", "app", "cache!", "app", "db", "web"),
]

SETS = {"tuning": TUNING, "held-out": HELD_OUT}
