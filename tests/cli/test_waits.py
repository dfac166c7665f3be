"""The wait stream, on this machine's kernel."""
import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest

from support import missing_hooks, tools
from support.names import assert_names
from support.tools import LOOKBACK, events, gaps, lookback, need, needs_root, record, wait_until

MS = 10**6
CPU = str(max(os.sched_getaffinity(0)))
NO_BPF = "context-switch records"


def waiter(*arguments, flags=()):
    return [tools.program("waiter.c", *flags), *arguments]


def on_one_cpu(*command):
    return [need("taskset"), "-c", CPU, *command]


def waits_in(snapshot, function, state="sleeping"):
    return [wait for wait in events(snapshot, "wait")
            if function in wait["stack"] and wait["state"] == state and wait["count"] == 1]


def report(snapshot, *flags):
    return json.loads(lookback("report", snapshot, "--stream", "wait", "-f", "json", *flags).stdout)


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True,
                          start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def recorder(directory, *flags, program=(LOOKBACK,)):
    """Gives a function that takes a snapshot."""
    def ask(*words):
        return subprocess.run([*program, *words, "--dir", directory / "history"],
                              capture_output=True).returncode == 0

    def snap():
        assert ask("snap", "-o", directory / "snap.lbk")
        return directory / "snap.lbk"

    with running(*program, "record", "--dir", directory / "history", *flags):
        wait_until(lambda: ask("snap", "-o", directory / "first.lbk"), "the recorder samples")
        yield snap


def deadlocked(snapshot):
    """The two threads' waits, once both are there."""
    found = [[wait for wait in waits_in(snapshot, function)
              if any("mutex_lock" in name for name in wait["stack"])]
             for function in ("debit", "credit")]
    return all(found) and [waits[-1] for waits in found]


def switch_counts(pid):
    return [line for task in sorted(Path(f"/proc/{pid}/task").iterdir())
            for line in (task / "status").read_text().splitlines() if "ctxt_switches" in line]


@pytest.fixture(scope="module")
def naps(tmp_path_factory):
    return record(tmp_path_factory.mktemp("naps"), *on_one_cpu(*waiter("naps", 200_000)))


@pytest.mark.timing
@needs_root
def test_ten_sleeps_are_kept_among_200000_switches(naps):
    found = waits_in(naps, "take_nap")
    assert len(found) == 10
    for wait in found:
        # A sleep is timed from the switch, which a busy machine can delay past the timer's start.
        assert wait["weight"] == wait["duration"] > 10 * MS
        assert not wait["ongoing"] and wait["cause"] == "interrupt"
        assert wait["stack_end"] == "root" and wait["stack"][0] == "__schedule"
        assert {"do_nanosleep", "usleep", "main"} <= set(wait["stack"])
    assert 49 * MS < sorted(wait["duration"] for wait in found)[5] < 70 * MS
    assert min(wait["duration"] for wait in events(naps, "wait") if wait["count"] == 1) >= 10 * MS


@pytest.mark.timing
@needs_root
def test_the_report_names_the_application_and_not_the_scheduler(naps):
    rows = [row for row in report(naps) if row["state"] == "sleeping"]
    assert_names({row["call"] for row in rows if row["function"] == "take_nap"}, {"usleep"})
    assert sum(row["count"] for row in rows if row["function"] == "take_nap") == 10
    assert "schedule" not in lookback("report", naps, "--stream", "wait").stdout


@pytest.mark.timing
@needs_root
@pytest.mark.parametrize("setting, kept", [("off", False), ("1h", False), ("2 MS", True)])
def test_the_threshold_is_a_setting(tmp_path, setting, kept):
    snapshot = record(tmp_path, "sleep", "0.05", flags=("--waits", setting))
    assert bool(events(snapshot, "wait")) == kept


@pytest.mark.parametrize("setting", ["0", "soon", "2h"])
def test_a_bad_threshold_is_refused(setting):
    assert f"'{setting}'" in lookback("run", "--waits", setting, "--", "true", status=2).stderr


@pytest.mark.timing
@needs_root
@pytest.mark.parametrize("namespace", [(), ("unshare", "--pid", "--fork", "--mount-proc")])
def test_the_waker_is_named(tmp_path, namespace):
    subprocess.run(list(map(str, (*namespace, LOOKBACK, "run", "-o", tmp_path / "a.lbk", "--",
                                  *waiter("reply", 200)))), check=True, capture_output=True)
    wait, = waits_in(tmp_path / "a.lbk", "await_reply")
    assert wait["cause"] == "task"
    assert_names({wait["other"]["comm"]}, {"replier"})
    assert wait["other"]["tid"] == wait["other"]["pid"] == wait["pid"] != wait["tid"]
    assert (wait["pid"] < 10) == bool(namespace)


@pytest.mark.timing
@needs_root
def test_nothing_is_kept_of_tasks_outside(tmp_path):
    with running("sh", "-c", "while sleep 0.02; do :; done"), \
            running(*waiter("deadlock", 0)), \
            running(LOOKBACK, "run", "-o", tmp_path / "a.lbk", "--", "sh", "-c",
                    "echo $$; exec cat", stdin=subprocess.PIPE) as run:
        pid = int(run.stdout.readline())
        wait_until(lambda: "pipe" in Path(f"/proc/{pid}/wchan").read_text(), "cat reads")
        subprocess.run(["sleep", "0.1"], check=True)
        run.communicate("")
    found = events(tmp_path / "a.lbk", "wait")
    assert_names({wait["pid"] for wait in found}, {pid})
    read, = waits_in(tmp_path / "a.lbk", "read")
    assert read["cause"] == "outside" and "other" not in read


@needs_root
@pytest.mark.parametrize("flags", [(), ("-O0", "-fno-omit-frame-pointer")])
def test_a_deadlock_from_before_the_recorder_is_ongoing(tmp_path, flags):
    with running(*waiter("deadlock", 0, flags=flags)) as stuck:
        stuck.stdout.readline()
        wait_until(lambda: all("futex" in path.read_text() for path in
                               Path(f"/proc/{stuck.pid}/task").glob("*/wchan")), "all are stuck")
        before = switch_counts(stuck.pid)
        with recorder(tmp_path, "--pid", stuck.pid) as snap:
            found = wait_until(lambda: deadlocked(snap()), "both threads show")
        assert switch_counts(stuck.pid) == before, "a thread was disturbed"
    covered = json.loads(lookback("info", tmp_path / "snap.lbk", "-f", "json").stdout)
    for wait in found:
        assert wait["ongoing"] and wait["stack_end"] == "root"
        assert "do_futex" in wait["stack"] or "futex_wait" in wait["stack"]
        assert (wait["time"], wait["duration"]) == (covered["start"], covered["duration"])
    unusual = {row["function"] for row in report(tmp_path / "snap.lbk") if not row["usual"]}
    assert unusual == {"debit", "credit"}


def command_of(run):
    """It is the first child. The process that parses binaries may have followed."""
    return int(Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()[0])


@pytest.mark.timing
@needs_root
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_deadlocked_command_that_is_ended_shows_its_waits(tmp_path, ending):
    with running(LOOKBACK, "run", "-o", tmp_path / "a.lbk", "--", *waiter("deadlock", 200)) as run:
        run.stdout.readline()
        if ending == signal.SIGINT:
            os.killpg(run.pid, ending)
        else:
            os.kill(command_of(run) if ending == signal.SIGKILL else run.pid, ending)
        run.wait()
    assert [wait["ongoing"] for wait in deadlocked(tmp_path / "a.lbk")] == [True, True]


@pytest.mark.timing
@needs_root
def test_a_deadlocked_child_that_is_killed_with_the_command_shows_its_waits(tmp_path):
    with running(LOOKBACK, "run", "-o", tmp_path / "a.lbk", "--", "timeout", "60",
                 *waiter("deadlock", 200)) as run:
        run.stdout.readline()
        os.killpg(command_of(run), signal.SIGKILL)
        run.wait()
    assert [wait["ongoing"] for wait in deadlocked(tmp_path / "a.lbk")] == [True, True]


@needs_root
@pytest.mark.timing
def test_a_runnable_thread_names_the_container_that_had_its_cpu(tmp_path, cgroups):
    """The hog is a real-time task, so that it has the CPU however busy the machine is."""
    # A parent on another CPU could reap it, and so take its id, before its last switch.
    hog = cgroups.container("hog", *on_one_cpu("timeout", "60", "chrt", "-f", "1",
                                               *waiter("burn", 150)))
    with recorder(tmp_path, "--cgroup", cgroups.root) as snap, \
            running(*cgroups.container("meek", *on_one_cpu(*waiter("burn", 60_000)))):
        def blames_the_hog():
            subprocess.run(hog, check=True)
            return [row for row in report(snap(), "--by", "container,state,cause")
                    if (row["container"], row["state"]) == ("meek", "runnable")
                    and (row["cause"], row["other_container"]) == ("task", "hog")]

        assert not wait_until(blames_the_hog, "the hog is blamed")[0]["usual"]
        text = lookback("report", tmp_path / "snap.lbk", "--stream", "wait",
                        "--by", "container,cause").stdout
    assert "CPU taken by waiter" in text and " in hog" in text


@pytest.mark.timing
@needs_root
def test_a_sleeper_that_is_moved_is_recorded_only_while_within_the_scope(tmp_path, cgroups):
    def move(name):
        (cgroups.make(name) / "cgroup.procs").write_text(str(stuck.pid))

    with running(*cgroups.enter("out", *waiter("deadlock", 0))) as stuck, \
            recorder(tmp_path, "--cgroup", cgroups.make("in")) as snap:
        stuck.stdout.readline()
        assert not events(snap(), "wait")
        move("in")
        wait_until(lambda: deadlocked(snap()), "both threads show")
        move("out")
        stuck.kill()
        stuck.wait()
        assert not waits_in(snap(), "debit")


@needs_root
@pytest.mark.timing
def test_a_sleep_whose_hooks_are_skipped_is_still_a_sleep_or_is_in_a_gap(tmp_path):
    subprocess.run(["bash", "-ec", missing_hooks.script(LOOKBACK)], cwd=tmp_path, check=True,
                   timeout=60)
    missing_hooks.check(tmp_path / "hooks.lbk")


@needs_root
def test_a_thread_that_is_long_in_exiting_keeps_its_container(tmp_path, cgroups):
    """The first process of a PID namespace waits in its exit until the second has been reaped."""
    def has_waited_long():
        return [wait for wait in waits_in(snap(), "do_exit") if wait["duration"] > 2500 * MS]

    stuck = cgroups.container("slow", "sh", "-c", "sleep 0.2 & sleep 60 & kill -STOP $$",
                              unshare=["--pid"])
    with recorder(tmp_path, "--cgroup", cgroups.root) as snap, running(*stuck):
        wait, = wait_until(has_waited_long, "the exit has outlasted its record")
    assert wait["container"] == "slow"


@needs_root
def test_a_stack_that_cannot_be_read_holds_up_no_snapshot(tmp_path):
    with running(tools.program("stuck_stack.c")) as stuck:
        if not stuck.stdout.readline():
            pytest.skip("this kernel has no userfaultfd")
        with recorder(tmp_path, "--pid", stuck.pid) as snap:
            wait, = wait_until(lambda: waits_in(snap(), "pause"), "the thread shows")
    assert wait["ongoing"] and wait["stack_end"] != "root"
    assert "memory blocked" in lookback("info", tmp_path / "snap.lbk").stdout


@pytest.mark.timing
@needs_root
def test_short_delays_add_up_in_a_counter(tmp_path):
    """Of two threads on one CPU, one is always queueing."""
    burn = " ".join(map(str, waiter("burn", 300)))
    snapshot = record(tmp_path, *on_one_cpu("sh", "-c", f"{burn} & {burn}; wait"),
                      flags=("--waits", "1h"))
    values = [counter["value"] for counter in events(snapshot, "counter")
              if counter["name"] == "cpu.wait_ns"]
    assert values == sorted(values) and values[0] == 0 and values[-1] > 200 * MS
    assert len(values) > 4, "it rises in steps of 100 ms"


@contextlib.contextmanager
def limited(controller, settings):
    """Gives the start of a command line that runs in a version 1 cgroup with those settings."""
    hierarchy = Path("/sys/fs/cgroup", controller)
    if not (hierarchy / "tasks").exists():
        pytest.skip(f"needs {controller} on cgroup v1; the guest tests cover v2")
    group = hierarchy / f"lookback-test-{uuid.uuid4().hex[:8]}"
    group.mkdir()
    try:
        for name, value in settings.items():
            (group / name).write_text(value)
        yield ["sh", "-c", f'echo $$ >{group}/cgroup.procs && exec "$@"', "sh"]
    finally:
        wait_until(lambda: not (group / "tasks").read_text(), "the cgroup is empty")
        group.rmdir()


@pytest.mark.timing
@needs_root
def test_a_throttled_thread_blames_its_quota(tmp_path):
    with limited("cpu", {"cpu.cfs_quota_us": "4000"}) as enter:
        snapshot = record(tmp_path, *enter, *waiter("burn", 30))
    held = [wait for wait in waits_in(snapshot, "burn", "runnable") if wait["cause"] == "quota"]
    assert held
    assert "held by its own CPU quota" in lookback("report", snapshot, "--stream", "wait").stdout


@pytest.mark.timing
@needs_root
def test_waiting_for_a_disk_is_io(tmp_path):
    device = tmp_path.stat().st_dev
    disk = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}")
    if not disk.exists():
        pytest.skip("the temporary directory is not on a disk")
    number = ((disk / ".." if (disk / "partition").exists() else disk) / "dev").read_text().strip()
    (tmp_path / "data").write_bytes(os.urandom(64 << 10))
    with limited("blkio", {"blkio.throttle.read_iops_device": f"{number} 20"}) as enter, \
            open(tmp_path / "data") as data:
        os.fsync(data.fileno())
        snapshot = record(tmp_path, *enter, *waiter("disk", 10), stdin=data)
    assert waits_in(snapshot, "read_disk", "io")


@pytest.mark.timing
@needs_root
def test_a_thousand_idle_threads_do_not_bury_the_stall(tmp_path):
    snapshot = record(tmp_path, *waiter("pool", 1000))
    rows = [row for row in report(snapshot) if row["state"] == "sleeping"]
    pool = [row for row in rows if row["function"] == "poll_for_work"]
    assert [(row["usual"], row["count"]) for row in rows if row["function"] == "stall"] == [
        (False, 1)]
    assert sum(row["count"] for row in pool if row["usual"]) > 0.9 * sum(
        row["count"] for row in pool)

    waits = [wait for wait in events(snapshot, "wait") if wait["state"] == "sleeping"]
    seconds = (max(wait["time"] + wait["duration"] for wait in waits) - waits[0]["time"]) / 1e9
    dropped = sum(gap["count"] for gap in events(snapshot, "gap")
                  if (gap["lost"], gap["reason"]) == ("wait", "rate limit"))
    assert len(waits) < 2100 + 250 * seconds and dropped > 1000


@pytest.mark.timing
@needs_root
def test_in_a_stall_the_busy_container_loses_waits_and_its_rate_is_not_blamed(tmp_path, cgroups):
    """The pool's waits are more than a ring holds, and fewer than its burst."""
    history, snapshot = tmp_path / "history", tmp_path / "a.lbk"
    with running(LOOKBACK, "record", "--dir", history, "--cgroup", cgroups.root) as process:
        wait_until(lambda: subprocess.run([LOOKBACK, "status", "--dir", history],
                                          capture_output=True).returncode == 0, "it records")
        process.send_signal(signal.SIGSTOP)
        for name, *way in (("busy", "pool", 90), ("quiet", "naps", 0)):
            subprocess.run(cgroups.container(name, *on_one_cpu(*waiter(*way))), check=True)
        time.sleep(0.6)
        process.send_signal(signal.SIGCONT)
        lookback("snap", "--dir", history, "-o", snapshot)
    assert {(gap["container"], gap["reason"]) for gap in events(snapshot, "gap")
            if gap["lost"] == "wait"} == {("busy", "recorder stalled")}
    assert len([wait for wait in events(snapshot, "wait", "--container", "quiet")
                if wait["pid"] == wait["tid"] and wait["state"] == "sleeping"]) >= 10


@pytest.fixture
def unprivileged():
    """A directory, and a command line for lookback, that are nobody's."""
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("this kernel lets no user sample")
    become = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] * (os.geteuid() == 0)
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        yield Path(directory), become, shutil.copy(LOOKBACK, directory)


@pytest.mark.timing
def test_without_privilege_switch_records_stand_in(unprivileged):
    directory, become, program = unprivileged
    run = subprocess.run(list(map(str, (*become, program, "run", "-o", directory / "a.lbk", "--",
                                        *waiter("naps", 1000)))),
                         capture_output=True, text=True, check=True)
    assert run.stderr.count(NO_BPF) == 1 and "lack kernel stacks" in run.stderr
    found = [wait for wait in events(directory / "a.lbk", "wait")
             if wait["pid"] == wait["tid"] and wait["state"] == "sleeping"]
    assert len(found) >= 10 and sorted(wait["duration"] for wait in found)[-5] > 49 * MS
    assert {wait["cause"] for wait in found} == {"unknown"}


@pytest.mark.timing
def test_without_privilege_short_waits_add_up(unprivileged):
    directory, become, program = unprivileged
    truth = subprocess.run(list(map(str, (*become, program, "run", "-o", directory / "a.lbk", "--",
                                          tools.program("waker.c"), "slice"))),
                           capture_output=True, text=True, check=True).stdout.split()[1::2]
    assert sum(wait["weight"] for wait in events(directory / "a.lbk", "wait")
               if wait["tid"] != wait["pid"]) == pytest.approx(sum(map(int, truth)), rel=0.1)


def test_without_privilege_a_deadlock_still_has_its_stacks(unprivileged):
    directory, become, program = unprivileged
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    if yama.exists() and int(yama.read_text()):
        pytest.skip("this kernel lets no user read a sibling's memory")
    with running(*become, *waiter("deadlock", 0)) as stuck:
        stuck.stdout.readline()
        with recorder(directory, "--pid", stuck.pid, program=(*become, program)) as snap:
            found = wait_until(lambda: deadlocked(snap()), "both threads show")
    assert [wait["ongoing"] for wait in found] == [True, True]


@pytest.mark.timing
@pytest.mark.parametrize("bpf", [pytest.param(True, marks=needs_root), False])
def test_a_storm_of_switches_evicts_no_cpu_sample(unprivileged, bpf):
    directory, become, program = unprivileged
    subprocess.run(list(map(str, (*(() if bpf else become), program, "run", "--waits", "1us",
                                  "--history-size", "1M", "-o", directory / "a.lbk", "--",
                                  *on_one_cpu(*waiter("storm", 100_000))))),
                   capture_output=True, check=True)
    assert gaps(directory / "a.lbk", "wait"), "there was no storm"
    assert not gaps(directory / "a.lbk", "cpu")
    assert sum("burn" in sample["stack"] for sample in events(directory / "a.lbk", "cpu")) >= 15


@needs_root
@pytest.mark.timing
def test_a_wait_that_ends_while_a_snapshot_is_made_is_in_it(cgroups, tmp_path):
    with recorder(tmp_path, "--cgroup", cgroups.root) as snap, \
            running(*cgroups.container("web", *waiter("dozers", 190))) as process:
        process.stdout.readline()
        for _ in range(40):
            snapshot, latest = snap(), {}
            end = json.loads(lookback("info", snapshot, "-f", "json").stdout)["end"]
            for wait in events(snapshot, "wait"):
                assert wait["time"] >= latest.get(wait["tid"], 0), "it is there twice"
                latest[wait["tid"]] = wait["time"] + wait["duration"]
            latest.pop(process.pid, None)
            assert len(latest) >= 170 and min(latest.values()) > end - 500 * MS
