"""explain, on composed services that call each other: the cause, the chain, and no bystander."""
import json
import shlex
import signal

import pytest

from support.composer import ABSENT, MS, SECOND
from support.scene import Scene
from support.tools import lookback

MIB = 2**20
TROUBLE = (10, 14)
OVERFLOW, RETRANSMIT = 4, 0
STARTED, REPLACED = 0, 2


class Shop(Scene):
    """web's threads call db, which has a thread for each. bystander is busy during the trouble."""

    def __init__(self, seconds=20, calm_except=(TROUBLE,)):
        super().__init__(seconds)
        self.web = [self.thread("web", 10, 11 + number) for number in range(3)]
        self.db = [self.thread("db", 20, 21 + number) for number in range(3)]
        for number in range(3):
            for tick in range(seconds * 4):
                if not any(a - 0.3 < tick / 4 < b for a, b in calm_except):
                    self.call(number, tick / 4, tick / 4 + 0.011)
                    self.idle(number, tick / 4 + 0.012, tick / 4 + 0.249)
        for start, end in calm_except[:1]:
            self.run(self.thread("bystander", 90), start, end, "crunch", cpu=3, share=0.6)

    def call(self, number, start, end, **columns):
        self.wait(self.web[number], start, end, "work", "checkout", "query", self.libc("recv"),
                  **{"target_kind": "socket", "connection": "opened", "target": "10.0.0.2:5432",
                     "peer": self.made["db"], "cause": "task", "other": self.db[number], **columns})

    def idle(self, number, start, end):
        self.wait(self.web[number], start, end, "work", self.libc("pthread_cond_wait"),
                  cause="outside")
        self.await_client(number, start, end, self.web[number], "web")

    def await_client(self, number, start, end, client, container):
        self.wait(self.db[number], start, end, "backend", self.libc("recv"), target_kind="socket",
                  connection="accepted", peer=self.made[container], cause="task", other=client)

    def lock(self, number, start, end, holder):
        self.call(number, start, end + 0.001)
        self.wait(self.db[number], start, end, "backend", "read_row",
                  self.libc("pthread_mutex_lock"), cause="task", other=holder)

    def exit(self, task, time, lifetime, status=0, name="worker", weight=1):
        self.event("process", int(time * SECOND), task=task, kind=1, name=name, status=status,
                   signal=ABSENT, duration=int(lifetime * SECOND), weight=weight)


@pytest.fixture
def explain(tmp_path):
    def run(scene, *flags):
        path = scene.save(tmp_path / "scene.lbk")
        return json.loads(lookback("explain", path, "--format", "json", *flags).stdout)["findings"]
    return run


def gist(finding):
    return finding["kind"], finding["container"], finding["function"], finding["chain"]


def alone(findings):
    """The bystander has a burst of its own, but no part in anybody's trouble."""
    assert findings[0]["container"] != "bystander"
    [finding] = [each for each in findings if each["container"] != "bystander"]
    assert "bystander" not in json.dumps(finding)
    return finding


@pytest.mark.parametrize("stretches", [[(10, 10.25)], [TROUBLE],
                                       [(2 + 2 * n, 2.7 + 2 * n) for n in range(8)]])
def test_a_lock_held_once_or_again_and_again(explain, tmp_path, stretches):
    shop = Shop(calm_except=stretches)
    holder = shop.thread("db", 20, 29)
    for start, end in stretches:
        shop.wait(holder, start, end, "reload", shop.libc("nanosleep"))
        # Each passes the lock to the next.
        for number, waker in enumerate([holder, *shop.db[:2]]):
            shop.lock(number, start, end + number * 0.002, waker)
    finding = alone(explain(shop))
    assert gist(finding) == ("wait", "db", "reload", ["web", "db"])
    assert "held a lock while it slept" in finding["summary"]
    assert "for db in query" in finding["detail"] and "usually 11 ms" in finding["detail"]
    assert "reload" in lookback(*shlex.split(finding["command"])[1:]).stdout
    rows = json.loads(lookback("report", tmp_path / "scene.lbk", "--stream", "wait", "--format",
                               "json").stdout)
    assert {row["usual"] for row in rows if row["function"] == "read_row"} == {False}
    assert {row["usual"] for row in rows if row["function"] in ("work", "backend")} == {True}


def test_a_server_that_is_never_idle_does_no_chores(explain):
    scene = Scene(30)
    server, client = scene.thread("cache", 10), scene.thread("client", 20, born=14.99)
    scene.run(server, 0, 15, "serve")
    scene.wait(server, 15, 15.45, "serve", "debug", scene.libc("nanosleep"))
    scene.run(server, 15.45, 30, "serve")
    scene.wait(client, 15, 15.451, "ask", scene.libc("recv"), target_kind="socket", cause="task",
               connection="opened", target="10.0.0.2:6379", peer=scene.made["cache"], other=server)
    assert [gist(finding)[:3] for finding in explain(scene)] == [("wait", "cache", "debug")]


def test_an_open_transaction_leads_to_the_client(explain):
    shop = Shop()
    migrate = shop.thread("migrate", 30, born=9.9)
    shop.wait(migrate, *TROUBLE, "main", "backfill", shop.libc("nanosleep"))
    shop.await_client(0, *TROUBLE, migrate, "migrate")
    for number in 1, 2:
        shop.lock(number, *TROUBLE, shop.db[0])
    assert gist(alone(explain(shop))) == ("wait", "migrate", "backfill", ["web", "db", "migrate"])


def test_an_exhausted_pool_is_no_idleness(explain):
    shop = Shop()
    shop.wait(shop.web[0], *TROUBLE, "work", "export", shop.libc("nanosleep"))
    for task in shop.web[1:]:
        shop.wait(task, 10.1, 14, "work", "checkout", "borrow", shop.libc("pthread_cond_wait"),
                  cause="task", other=shop.web[0])
    finding = alone(explain(shop))
    assert gist(finding) == ("wait", "web", "export", ["web"])
    assert "for another thread in borrow" in finding["detail"]
    assert "held a lock or pool slot while it slept" in finding["summary"]


def slow_replies(**options):
    shop = Shop(**options)
    for number in range(3):
        shop.call(number, *TROUBLE)
    return shop


def test_the_chain_stops_where_nothing_is_seen(explain, tmp_path):
    finding = alone(explain(slow_replies()))
    assert gist(finding) == ("wait", "db", None, ["web", "db"])
    assert "mostly idle" in finding["detail"]
    lookback("extract", tmp_path / "scene.lbk", "--container", "web", "-o", tmp_path / "own.lbk")
    [own] = json.loads(lookback("explain", tmp_path / "own.lbk", "-f", "json").stdout)["findings"]
    assert gist(own) == ("wait", "web", "query", ["web"])
    assert "not in this recording" in own["detail"]


@pytest.mark.parametrize("kind", ["cpu", "gc"])
def test_a_server_that_is_busy(explain, kind):
    shop = slow_replies()
    for tick in range(400):
        shop.samples(1, shop.db[tick % 3], "backend", "sort_rows", time=(1000 + tick) * 10 * MS,
                     weight=10 * MS, activity="gc" if kind == "gc" else "none")
    assert gist(alone(explain(shop))) == (kind, "db", "sort_rows", ["web", "db"])


def test_a_backup_that_fills_the_disk(explain):
    shop = slow_replies()
    backup = shop.thread("backup", 40, born=10)
    for task in shop.db:
        shop.wait(task, *TROUBLE, "backend", "commit", shop.libc("fsync"), state="io")
    shop.wait(backup, *TROUBLE, "main", "copy_volume", shop.libc("write"), state="io")
    for second in range(11, 15):
        shop.event("disk", second * SECOND, task=backup, weight=300 * MIB, device="vda",
                   direction=1, operations=300)
    finding = alone(explain(shop))
    assert gist(finding) == ("disk", "backup", "copy_volume", ["web", "db", "backup"])
    assert "MiB a second to vda" in finding["summary"]


@pytest.mark.parametrize("kind, said", [(RETRANSMIT, "were lost"), (OVERFLOW, "listen queue")])
def test_the_network(explain, kind, said):
    shop = slow_replies()
    for second in 11, 12, 14:
        shop.event("network", second * SECOND, kind=kind, weight=9, target="10.0.0.2:5432",
                   task=(shop.db if kind == OVERFLOW else shop.web)[0],
                   connection="listening" if kind == OVERFLOW else "opened")
    finding = alone(explain(shop))
    assert gist(finding) == ("network", "db", None, ["web", "db"]) and said in finding["summary"]


def test_memory_that_grows_until_the_kill(explain):
    shop = Shop(calm_except=())
    task = shop.thread("mailer", 50)
    shop.counter("mailer", "memory.limit", [(0, 200 * MIB)])
    shop.counter("mailer", "memory.anon", [(t, (20 + 15 * max(t - 4, 0)) * MIB) for t in range(17)])
    for second, function, size in (0, "load", 20), (16, "load", 20), (16, "remember", 180):
        shop.event("memory", second * SECOND, task=task, weight=size * MIB,
                   stack=shop.stack("main", function))
    assert list(map(gist, explain(shop))) == [("memory", "mailer", "remember", ["mailer"])]
    shop.event("event", 16 * SECOND, task=task, name="oom", value=9)
    [finding] = explain(shop)
    assert "grew from 20 MiB to 200 MiB in 12 s; remember took" in finding["summary"]
    assert "killed" in finding["summary"] and "Its limit is 200 MiB" in finding["detail"]


@pytest.mark.parametrize("first_lived, found", [(600, True), (0.002, False)])
def test_a_restart_loop_but_not_a_script_that_tests(explain, first_lived, found):
    shop = Shop(calm_except=())
    for number in range(14):
        shop.exit(shop.thread("mailer", 100 + number), 8 + number / 2,
                  0.002 if number else first_lived, status=3)
    assert [each["summary"] for each in explain(shop)] == [
        "worker of mailer exited 14 times in 6.5 s, with status 3."] * found


def test_two_unrelated_incidents_and_the_harmful_one_first(explain):
    shop = slow_replies()
    for second in range(3, 7):
        shop.exit(shop.thread("cleanup", 60), second, 0.001, name="ls", weight=600)
    findings = [each for each in explain(shop) if each["container"] != "bystander"]
    assert [gist(each)[:2] for each in findings] == [("wait", "db"), ("process", "cleanup")]
    assert "about 2,400 processes, mostly ls" in findings[1]["summary"]


@pytest.mark.parametrize("share, function", [(0.7, "sanitize"), (0, None)])
def test_a_deploy_has_its_predecessor_as_baseline(explain, share, function):
    scene = Scene(40)
    old, new = (scene.task(10 + version, "app", scene.container("app", version, image=image))
                for version, image in ((1, "app:1"), (2, "app:2")))
    scene.run(old, 0, 8, share=0.1)
    scene.run(new, 8, 40, share=0.1)
    scene.run(new, 8, 40, "serve", "sanitize", share=share)
    findings = explain(scene)
    assert [each["function"] for each in findings] == [function] * bool(share)
    assert all("app:2 replaced app:1" in each["detail"] for each in findings)


def test_a_cost_that_ramps_up(explain):
    scene = Scene(60)
    task = scene.thread("app", 10)
    scene.run(task, 0, 60, share=0.1)
    for second in range(10, 60):
        scene.run(task, second, second + 1, "serve", "scan", share=(second - 10) / 100)
    [finding] = explain(scene)
    assert finding["function"] == "scan" and "grew over that time" in finding["detail"]


def test_a_new_container_that_takes_a_cpu(explain):
    shop = Shop(calm_except=())
    shop.run(shop.thread("thumbnails", 70, born=12), 12, 20, "transcode", share=0.9)
    assert list(map(gist, explain(shop))) == [("cpu", "thumbnails", "transcode", ["thumbnails"])]


def test_idle_threads_are_no_finding_however_long_they_wait(explain):
    shop = Shop(calm_except=())
    main = shop.thread("web", 10)
    shop.run(main, 0, 3, share=0.1)
    shop.wait(main, 3, 20, "main", shop.libc("nanosleep"), ongoing=1)
    assert explain(shop) == []
    shop = Shop(calm_except=[(10, 18)])
    for number in range(3):
        shop.idle(number, 10, 18)
    assert [each["container"] for each in explain(shop)] == ["bystander"]


def test_a_long_record_has_the_present_first_and_then_the_worst(explain):
    scene = Scene(3000)
    task = scene.thread("db", 10)
    scene.run(task, 0, 3000, period=SECOND // 5)
    scene.wait(task, 900, 930, "main", "checkpoint", scene.libc("fsync"), state="io")
    scene.wait(task, 2990, 2995, "main", "read_row", scene.libc("pthread_mutex_lock"))
    assert [each["function"] for each in explain(scene)] == ["read_row", "checkpoint"]


def stretches(busy, lull=TROUBLE, seconds=20):
    """The waits of a consumer that has four jobs a second, but for a lull."""
    return [lull] + [(tick / 4, (tick + 1 - busy) / 4 - 0.001) for tick in range(seconds * 4)
                     if not lull[0] <= tick / 4 < lull[1]]


def consume(shop, task, start, end, *frames, **columns):
    shop.wait(task, start, end, "main", *frames, **{
        "target_kind": "socket", "connection": "opened", "target": "queue.sock", "cause": "task",
        "peer": shop.made["queue"], "other": shop.thread("queue", 80), **columns})


def await_message(shop, start, end, sender):
    shop.wait(shop.thread("queue", 80), start, end, "loop", shop.libc("epoll_wait"),
              target_kind="socket", connection="accepted", cause="task", other=sender)


def with_a_queue(**options):
    shop = Shop(**options)
    shop.thread("queue", 80)
    return shop, shop.thread("worker", 70)


@pytest.mark.parametrize("busy, cut", [(0.7, False), (0.1, True)])
def test_the_reader_of_a_quiet_pipe_is_idle(explain, busy, cut):
    shop = Shop(calm_except=())
    shipper = shop.thread("shipper", 70)
    for start, end in stretches(busy):
        is_cut = cut and start == TROUBLE[0]
        shop.wait(shipper, start, end, *["main"] * (not is_cut), "run", "ship", "next_line",
                  shop.libc("getc" if is_cut else "getline"), shop.libc("read"), target_kind="pipe",
                  target="pipe:[7]", cause="task", other=shop.web[0],
                  stack_end="stack_copy_ended" if is_cut else "root")
    assert explain(shop) == []


def test_a_full_pipe_leads_to_what_its_reader_did(explain):
    shop = Shop()
    shipper, pipe = shop.thread("shipper", 70), {"target_kind": "pipe", "target": "pipe:[7]"}
    for start, end in stretches(0.1)[1:] + [(13.98, 13.995)]:
        shop.wait(shipper, start, end, "ship", shop.libc("read"), cause="task", other=shop.web[0],
                  **pipe)
    shop.wait(shipper, 10, 13.97, "ship", "upload", shop.libc("nanosleep"))
    for task in shop.web:
        shop.wait(task, *TROUBLE, "work", "log", shop.libc("write"), cause="task", other=shipper,
                  **pipe)
    finding = alone(explain(shop))
    assert gist(finding) == ("wait", "shipper", "upload", ["web", "shipper"])
    assert "web stalled" in finding["detail"]


def test_a_worker_that_pops_a_remote_queue_through_a_deep_library_is_idle(explain):
    shop, worker = with_a_queue(calm_except=())
    for start, end in stretches(0.4):
        consume(shop, worker, start, end, "blpop", "execute", "parse", shop.libc("recv"),
                peer=0, other=0, cause="interrupt", target="10.9.9.9:6379")
        consume(shop, worker, end + 0.01, end + 0.025, "job", shop.libc("recv"),
                peer=shop.made["db"], other=shop.db[0], target="10.0.0.2:5432")
    assert explain(shop) == []


def test_a_worker_that_is_mostly_busy_is_idle_until_a_job_comes(explain):
    shop, worker = with_a_queue(calm_except=())
    for start, end in stretches(0.8):
        consume(shop, worker, start, end, "reserve", shop.libc("recv"))
        await_message(shop, start, end - 0.0001, shop.web[0])
    assert explain(shop) == []


def test_an_event_loop_with_a_long_poll_is_idle(explain):
    shop, worker = with_a_queue(calm_except=())
    for start, end in stretches(0):
        consume(shop, worker, start, end, shop.libc("epoll_wait"),
                since_request=int((end - start) * SECOND))
    assert explain(shop) == []


@pytest.mark.parametrize("kind", ["wait", "process", "bystander"])
def test_the_cause_behind_an_idle_queue(explain, kind):
    shop, worker = with_a_queue()
    for start, end in stretches(0.05)[1:]:
        consume(shop, worker, start, end, "reserve", shop.libc("recv"))
    for number in range(3):
        shop.call(number, *TROUBLE, peer=shop.made["queue"], target="queue.sock",
                  other=shop.thread("queue", 80))
    if kind == "wait":
        shop.wait(worker, 10, 13.999, "main", "job", "render", shop.libc("nanosleep"))
        await_message(shop, 10, 13.9999, worker)
    for number in range(8 * (kind != "wait")):
        shop.exit(shop.thread("worker" if kind == "process" else "mailer", 100 + number),
                  10 + number / 2, 0.1 if number else 600, status=3)
    if kind == "bystander":
        assert gist(explain(shop)[0]) == ("wait", "queue", None, ["web", "queue"])
    else:
        assert gist(alone(explain(shop))) == (
            kind, "worker", "render" if kind == "wait" else None, ["web", "queue", "worker"])


def test_a_crash_loop_has_its_function_and_hides_no_other_death(tmp_path):
    shop = Shop(calm_except=())
    for number in range(12):
        task, time = shop.thread("pages", 100 + number), 8 + number / 2
        shop.event("event", int(time * SECOND), task=task, name="crash", value=signal.SIGSEGV,
                   stack=shop.stack("main", "expand" if number else "other"))
        shop.event("process", int(time * SECOND) + MS, task=task, kind=1, name="fpm", weight=1,
                   status=ABSENT, signal=signal.SIGSEGV,
                   duration=600 * SECOND if number < 3 else 1400 * MS)
    shop.event("event", 18 * SECOND, task=shop.thread("mailer", 50), name="oom", value=9)
    result = json.loads(lookback("explain", shop.save(tmp_path / "a.lbk"), "-f", "json").stdout)
    loop, kill = result["findings"]
    assert loop["summary"] == "fpm of pages exited 12 times in 5.5 s, killed by SIGSEGV in expand."
    assert (loop["function"], kill["container"], result["caveats"]) == ("expand", "mailer", [])


@pytest.mark.parametrize("slow_holder", [False, True])
@pytest.mark.parametrize("timed_out", [False, True])
def test_a_deadlock_but_not_a_queue_behind_a_slow_holder(explain, timed_out, slow_holder):
    shop = Shop(calm_except=[(10, 20)])
    end, lock = 14 if timed_out else 20, shop.libc("pthread_mutex_timedlock")
    endings = [{"cause": "interrupt"}, {"cause": "task", "other": shop.web[0]}]
    for number, caller in enumerate(["merge", "split"]):
        shop.wait(shop.web[number], 10.1 + number / 100, end, "work", caller, "take_both", lock,
                  target_kind="lock", target=f"0x{number}",
                  **endings[number] if timed_out else {"ongoing": 1})
    if slow_holder:
        shop.wait(shop.web[2], 10, 20, "work", "export", shop.libc("fsync"), state="io", ongoing=1)
    finding = explain(shop)[0]
    assert ("deadlock" in finding["summary"]) != slow_holder
    assert finding["function"] == ("export" if slow_holder else "take_both")


@pytest.mark.parametrize("exited", [False, True])
def test_threads_that_an_interpreter_leaves_behind_are_no_deadlock(explain, tmp_path, exited):
    """Python frees its daemon threads' frames as it exits. In a live process they may be stuck."""
    scene = Scene(10)
    source = scene.row("module", path="/usr/lib/python3.11/threading.py", kind=4)
    idle = scene.row("frame", function="Condition.wait", module=source)
    for number in range(4):
        task = scene.thread("app", 10, 11 + number)
        for second in range(5):
            scene.wait(task, second, second + 0.9, idle, scene.libc("sem_wait"), cause="outside")
        scene.wait(task, 5 + number / 10, 9.99 if exited else 10, scene.libc("start_thread"),
                   scene.libc("sem_wait"), target_kind="lock", target=f"0x{number}", ongoing=1)
    assert bool(explain(scene)) != exited
    rows = json.loads(lookback("report", tmp_path / "scene.lbk", "--stream", "wait", "--format",
                               "json").stdout)
    assert all(row["usual"] for row in rows) == exited


def test_the_cause_is_not_repeated_as_its_own_victim(explain):
    shop = Shop()
    shop.wait(shop.db[0], *TROUBLE, "backend", "vacuum", shop.libc("nanosleep"))
    for number in range(3):
        shop.call(number, *TROUBLE, other=shop.db[0])
    finding = alone(explain(shop))
    assert finding["summary"] == "db slept for 4 s in vacuum." and "slept" not in finding["detail"]


def test_gaps_of_one_kind_are_one_note(tmp_path):
    shop = Shop(calm_except=())
    for second in range(4):
        shop.gap(second * SECOND, SECOND, "not timed by the kernel", lost="disk")
    for reason in "rate limit", "ring overrun", "paused":
        shop.gap(9 * SECOND, MS, reason)
    notes = json.loads(lookback("explain", shop.save(tmp_path / "a.lbk"), "-f", "json").stdout)[
        "caveats"]
    assert notes[0].startswith("4 gaps") and "only the latency of some disk events" in notes[0]
    assert notes[3] == "lookback info lists 1 more gap of that time."


def test_a_successor_that_ends_an_old_wait_hides_nothing_of_its_predecessor(explain):
    shop = Shop(calm_except=())
    old = shop.thread("mailer", 50)
    new = shop.task(51, "mailer", shop.container("mailer", 99))
    shop.counter("mailer", "memory.anon", [(t, (20 + 15 * max(t - 4, 0)) * MIB) for t in range(17)])
    shop.event("event", 16 * SECOND, task=old, name="oom", value=9)
    shop.event("lifecycle", 17 * SECOND, task=new, kind=STARTED)
    shop.event("lifecycle", 17 * SECOND, task=new, kind=REPLACED, other=old)
    shop.wait(shop.thread("db", 20, 29), 1, 18, "main", shop.libc("accept"), cause="task",
              other=new)
    [finding] = explain(shop)
    assert "grew from 20 MiB to 200 MiB" in finding["summary"]
