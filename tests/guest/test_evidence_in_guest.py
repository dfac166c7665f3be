"""Waits, memory, processes, disks and the network on other kernels. One recording has all."""
import json
import re

import pytest

from support import devices
from support.memory import FREED, MIB, claims, held_by
from support.names import assert_names
from support.tools import events, lookback, program

pytestmark = pytest.mark.timing


@pytest.fixture(scope="module")
def directory(guest):
    return guest.run(f"""
        waker={program("waker.c")}
        targets={program("targets.c", "-fno-optimize-sibling-calls")}
        holder={program("holder.c")}
        lifecycle={program("lifecycle.c")}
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
        patience=150 start_recorder --cgroup /sys/fs/cgroup/evidence --faults 100000 \\
            --frequency 19 --trigger none
        bpftool prog list >programs

        # The thread that outlives the main one finds no plugin, and exits with 1.
        printf '%s\\n' '#!/bin/sh' "sh -c 'kill -TERM \\$\\$'" "$lifecycle orphan /none" \\
            'exit 3' >deploy
        chmod +x deploy
        in_container evidence/job ./deploy || true
        in_container evidence/wakers taskset -c 0 "$waker" lock timer
        in_container evidence/early "$holder" early
        # Lets the recorder catch up. A ring can fill while it reads binaries that are new to it.
        lookback snap --dir history -o warm.lbk
        in_container evidence/wakers taskset -c 0 "$waker" slice >slices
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

        mkfifo hold
        in_container evidence/holder "$holder" huge free move kernel children wait <>hold >held &
        in_cgroup stranger "$holder" early
        wait_until grep ready held
        stop_recorder all.lbk
    """, seconds=400)


def test_no_source_is_off_or_has_fallen_back(directory):
    info = json.loads(lookback("info", directory / "all.lbk", "--format", "json").stdout)
    # The guest reads binaries through a slow file system.
    assert [note for note in info["notes"] if "was not read in time" not in note] == []
    assert info["properties"]["waits"].endswith("from BPF")
    assert {"wait", "process", "lifecycle", "memory", "disk", "network"} <= {
        each["stream"] for each in info["streams"] if each["events"]}
    # Without this one, samples come from perf and nothing is said.
    assert "on_overflow" in directory.read("programs")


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


def test_execs_have_their_scripts_and_exits_their_outcomes(directory):
    job = events(directory / "all.lbk", "process", "--container", "job")
    assert [(each["kind"], each["name"], each["status"], each["signal"]) for each in job][-6:] == [
        ("exec", "sh deploy", None, None), ("exec", "sh", None, None), ("exit", "sh", None, 15),
        ("exec", "lifecycle", None, None), ("exit", "lifecycle", 1, None),
        ("exit", "sh deploy", 3, None)]


@pytest.fixture(scope="module")
def held(directory):
    return events(directory / "all.lbk", "memory", "--container", "holder")


HUGE_PAGES = [pytest.param(function, marks=pytest.mark.xfail(
    reason="these first touches are at times unaccounted for; the cause is unknown"))
    for function in ("huge", "collapsed")]


@pytest.mark.parametrize("function", [*HUGE_PAGES, "second_owner", "moved", "placed", "populated",
                                      "read_into", "in_child"])
def test_each_way_to_take_memory_counts_at_its_size(directory, held, function):
    said = claims(directory.read("held").splitlines())
    assert held_by(held, function) == pytest.approx(said[function], rel=0.15)


def test_memory_that_is_freed_or_inherited_does_not_count(directory, held):
    assert not [function for function in FREED if held_by(held, function)]
    said = claims(directory.read("held").splitlines())
    assert sum(row["weight"] for row in held) == pytest.approx(sum(said.values()), abs=8 * MIB)


def test_a_stranger_has_no_memory_or_processes(directory):
    assert not [event for stream in ("memory", "process")
                for event in events(directory / "all.lbk", stream) if "stranger" in event["cgroup"]]


def test_time_in_reclaim_is_counted(directory):
    assert any(each["value"] for each in events(directory / "all.lbk", "counter")
               if (each["cgroup"], each["name"]) == ("/evidence/tight", "memory.reclaim_ns"))
