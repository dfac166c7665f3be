"""Waits on kernels without sched_exit_tp, where an interrupt sends them. One recording has all."""
import pytest

from support.names import assert_names
from support import missing_hooks
from support.tools import events, program

pytestmark = pytest.mark.timing

MS = 10**6


@pytest.fixture(scope="module")
def snapshot(guest):
    return guest.run(f"""
        waiter={program("waiter.c")}
        modprobe null_blk irqmode=2 completion_nsec=30000000
        trap 'modprobe -r null_blk' EXIT
        scope=/sys/fs/cgroup/scope
        mkdir -p $scope/{{limited,meek}}
        echo +cpu >$scope/cgroup.subtree_control
        in_container scope/stuck "$waiter" deadlock 0 >said &
        wait_until grep stuck said
        # Under emulation the recorder is slow too, so it is given little else to do.
        start_recorder --cgroup $scope --faults off --frequency 19 --trigger none
        lookback snap --dir history -o warm-up.lbk

        in_cgroup scope/plain taskset -c 1 "$waiter" naps 200000
        in_cgroup scope/plain "$waiter" disk 3 </dev/nullb0
        in_cgroup scope/plain "$waiter" reply 300

        echo 20000 100000 >$scope/limited/cpu.max
        in_container scope/limited/child "$waiter" burn 60

        # Pinned afterwards: on 6.1, a move between cpusets resets the affinity.
        in_container scope/hog taskset -c 0 "$waiter" burn 1000000 &
        echo 20 >$scope/meek/cpu.weight
        in_container scope/meek taskset -c 0 "$waiter" burn 200
        echo 1 >$scope/hog/cgroup.kill
        stop_recorder all.lbk
    """) / "all.lbk"


@pytest.fixture(scope="module")
def waits_in(snapshot):
    waits = [wait for wait in events(snapshot, "wait") if wait["count"] == 1]
    return lambda function, state: [wait for wait in waits
                                    if function in wait["stack"] and wait["state"] == state]


def test_ten_sleeps_are_kept_among_200000_switches(waits_in):
    found = [wait for wait in waits_in("take_nap", "sleeping") if "do_nanosleep" in wait["stack"]]
    assert len(found) == 10
    assert sorted(wait["duration"] for wait in found)[5] > 49 * MS
    assert {(wait["cause"], wait["stack"][0], wait["stack_end"]) for wait in found} == {
        ("interrupt", "__schedule", "root")}


@pytest.mark.parametrize("function", ["debit", "credit"])
def test_each_thread_of_a_deadlock_is_ongoing(waits_in, function):
    wait, = (wait for wait in waits_in(function, "sleeping") if wait["ongoing"])
    assert_names({wait["container"]}, {"stuck"})
    assert wait["stack_end"] == "root"
    assert "do_futex" in wait["stack"] and any("mutex_lock" in name for name in wait["stack"])


def test_waiting_for_a_disk_is_io(waits_in):
    assert len(waits_in("read_disk", "io")) >= 2


def test_the_waker_is_named(waits_in):
    wait = max(waits_in("await_reply", "sleeping"), key=lambda wait: wait["duration"])
    assert wait["cause"] == "task"
    assert_names({wait["other"]["comm"]}, {"replier"})


def test_a_parents_quota_counts_as_its_own(waits_in):
    held = [wait for wait in waits_in("burn", "runnable") if wait["cause"] == "quota"]
    assert_names({wait["cgroup"] for wait in held}, {"/scope/limited/child"})


def test_a_runnable_thread_names_the_container_that_had_its_cpu(snapshot):
    assert "hog" in {wait["other"]["container"]
                     for wait in events(snapshot, "wait", "--container", "meek")
                     if wait["state"] == "runnable" and wait["cause"] == "task"}


def test_the_switches_evict_no_cpu_sample(snapshot):
    assert not [gap for gap in events(snapshot, "gap") if gap["lost"] == "cpu"]
    assert any("naps" in sample["stack"] for sample in events(snapshot, "cpu"))


@pytest.mark.timing
def test_a_sleep_whose_hooks_are_skipped_is_still_a_sleep_or_is_in_a_gap(guest):
    missing_hooks.check(guest.run(missing_hooks.script("lookback")) / "hooks.lbk", mended=1)


@pytest.mark.parametrize("scope", ["--cgroup /sys/fs/cgroup/kept", "--pid $(</tmp/reader.pid)"])
def test_nothing_is_kept_of_tasks_outside_the_scope(guest, scope):
    result = guest.run(f"""
        mkfifo /tmp/door idle
        trap 'rm /tmp/door /tmp/reader.pid' EXIT
        in_cgroup kept_not bash -c 'while :; do read -t 0.1 <>idle; done' &
        in_cgroup kept/inner sh -c 'echo $$ >/tmp/reader.pid; exec cat /tmp/door' &
        wait_until grep . /tmp/reader.pid
        patience=150 start_recorder {scope} --faults off --frequency 19 --trigger none
        exec 7>/tmp/door
        sleep 0.5
        echo >&7
        sleep 0.5
        stop_recorder out.lbk
        cat /tmp/reader.pid
    """)
    waits = events(result / "out.lbk", "wait")
    assert_names({wait["pid"] for wait in waits}, {int(result.stdout.split()[-1])})
    assert "outside" in {wait["cause"] for wait in waits}
    assert not [wait for wait in waits if "other" in wait]
