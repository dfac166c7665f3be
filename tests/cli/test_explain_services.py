"""explain, on composed services that call each other: the cause, the chain, and no bystander."""
import json
import shlex

import pytest

from support.composer import ABSENT, MS, SECOND
from support.scene import Scene
from support.tools import lookback

MIB = 2**20
TROUBLE = (10, 14)
OVERFLOW, RETRANSMIT = 4, 0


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
    assert "for a pool or condition in borrow" in finding["detail"]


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
