"""What waits were for and who ended them, on other kernels. One recording has all."""
import re

import pytest

from support import devices
from support.names import assert_names
from support.tools import events, program

pytestmark = pytest.mark.timing


@pytest.fixture(scope="module")
def directory(guest):
    return guest.run(f"""
        waker={program("waker.c")}
        targets={program("targets.c", "-fno-optimize-sibling-calls")}
        modprobe null_blk irqmode=2 completion_nsec=30000000
        trap 'echo 1 >/sys/fs/cgroup/evidence/cgroup.kill; wait_until modprobe -r null_blk
              rm /tmp/targets.sock; remove_disk' EXIT
        ip link set lo up
        mkdir -p /sys/fs/cgroup/evidence
        in_container evidence/server "$targets" serve tcp/127.0.0.1/7001 serve udp/127.0.0.1/7001 \\
            serve /tmp/targets.sock say_and_stay there >server &
        wait_until test -s server
        {devices.STACKED_DISK}
        inside=evidence outside=elsewhere
        {devices.before_recording()}
        # Under emulation the recorder is slow too, so it is given little else to do.
        patience=150 start_recorder --cgroup /sys/fs/cgroup/evidence --faults off --frequency 19 \\
            --trigger none

        in_container evidence/wakers taskset -c 0 "$waker" lock timer slice >slices
        {{ wait_until grep pipe /proc/$(wait_until test -s reader && cat reader)/wchan
           in_cgroup stranger "$waker" send; }} |
            in_container evidence/reader sh -c 'echo $$ >reader; exec "$0" await' "$waker"

        in_container foreigner "$targets" serve tcp/127.0.0.1/7009 hang tcp/127.0.0.1/7009 \\
            say_and_stay there >foreigner &
        wait_until test -s foreigner
        in_container evidence/client "$targets" by_epoll tcp/127.0.0.1/7001 \\
            by_poll /tmp/targets.sock unconnected udp/127.0.0.1/7001 by_read tcp/127.0.0.1/7009 \\
            hang tcp/127.0.0.1/7001 on_mapping /dev/nullb0 on_fsync /dev/nullb0 \\
            on_reused_descriptor /etc/passwd say_and_stay there >client &
        wait_until test -s client
        for table in socket_owners connections; do bpftool map dump name $table; done >sockets
        stat -c %i /sys/fs/cgroup/{{evidence/client,foreigner}} >cgroups

        echo +memory >/sys/fs/cgroup/evidence/cgroup.subtree_control
        mkdir /sys/fs/cgroup/evidence/tight
        echo 4M >/sys/fs/cgroup/evidence/tight/memory.high
        sh -c 'echo $$ >/sys/fs/cgroup/evidence/tight/cgroup.procs
               exec dd if=/dev/zero of=/dev/null bs=6M count=1' &
        wait_until grep over_high /proc/$!/wchan
        {devices.WHILE_RECORDING}
        stop_recorder all.lbk
    """)


@pytest.fixture(scope="module")
def scene(directory):
    return devices.Scene(directory)


class TestDevices(devices.DeviceChecks):
    pass


@pytest.fixture(scope="module")
def waits_in(directory):
    waits = events(directory / "all.lbk", "wait")
    return lambda function: [wait for wait in waits if function in wait["stack"]]


def longest(waits):
    return max(waits, key=lambda wait: wait["duration"])


def test_a_wait_for_a_lock_has_the_holders_stack(waits_in):
    stack = longest(waits_in("want_ledger"))["other"]["stack"]
    assert stack[0] == "try_to_wake_up" and "hold_ledger" in stack


def test_no_stack_is_taken_of_a_waker_outside_or_of_an_interrupted_task(directory, waits_in):
    assert longest(waits_in("await_word"))["cause"] == "outside"
    assert_names({wait["cause"] for wait in waits_in("doze")
                  if wait["state"] == "sleeping" and "do_nanosleep" in wait["stack"]}
                 - {"unknown"}, {"interrupt"})
    others = {name for wait in events(directory / "all.lbk", "wait")
              for name in wait.get("other", {}).get("stack", [])}
    assert not others & {"send_word", "hrtimer_wakeup"}


def test_short_waits_add_up(directory, waits_in):
    truth = dict(map(str.split, (directory / "slices").read_text().splitlines()))
    # These two are one kind here, and so each is only an estimate.
    for functions in (["even_slice", "odd_slice"], ["large_slice"]):
        total = sum(wait["weight"] for function in functions for wait in waits_in(function))
        assert total == pytest.approx(sum(int(truth[name]) for name in functions), rel=0.15)


@pytest.mark.parametrize("function, expected", [
    ("by_epoll", ("socket", "127.0.0.1:7001", "server", "server")),
    ("by_poll", ("socket", "/tmp/targets.sock", "server", "server")),
    ("unconnected", ("socket", "127.0.0.1:7001", "server", "server")),
    ("by_read", ("socket", "127.0.0.1:7009", "outside", None)),
    ("hung", ("socket", "127.0.0.1:7001", "server", None)),
    ("on_mapping", ("file", "/dev/nullb0", None, None)),
    ("on_fsync", ("file", "/dev/nullb0", None, None)),
    ("on_reused_descriptor", ("unknown", None, None, "client"))])
def test_a_wait_has_its_target_its_peer_and_its_sender(waits_in, function, expected):
    wait = longest(wait for wait in waits_in(function) if wait["state"] != "runnable")
    assert (wait["target_kind"], wait.get("target"), wait["peer"],
            wait.get("other", {}).get("container")) == expected


def test_no_socket_of_a_task_outside_the_scope_is_remembered(directory):
    inside, outside = (directory / "cgroups").read_text().split()
    owners = re.findall(r'"cgroup": (\d+)', (directory / "sockets").read_text())
    assert inside in owners and outside not in owners


def test_a_cgroup_over_its_high_mark_waits_for_memory(directory):
    assert ("memory", "memory.high") in {
        (wait["target_kind"], wait.get("target")) for wait in events(directory / "all.lbk", "wait")
        if wait["cgroup"] == "/evidence/tight"}
