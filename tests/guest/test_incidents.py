"""Triggers that need cgroup v2's controllers, and a wall clock that may be stepped."""
import pytest

from support.names import assert_names
from support.recorder import info
from support.tools import events, program

pytestmark = pytest.mark.timing


def test_oom_throttling_pressure_and_a_crash_each_leave_a_snapshot(guest):
    burn = program("burn.c")
    result = guest.run(f"""
        cd /sys/fs/cgroup; mkdir -p scope/{{leaky,limited}}
        echo +cpu +memory >scope/cgroup.subtree_control
        echo 16M >scope/leaky/memory.max
        echo 10000 100000 >scope/limited/cpu.max
        cd - >/dev/null
        start_recorder --cgroup /sys/fs/cgroup/scope --after 0 --waits off --faults off \\
            --trigger pressure:cpu:20%@crowded
        in_container scope/limited {burn} 1e9 &
        in_container scope/crowded taskset 1 sh -c '{burn} 1e9 & {burn} 1e9' &
        in_container scope/leaky {burn} 1 leak || rmdir /sys/fs/cgroup/scope/leaky
        in_container scope/buggy {burn} 1 segv || true
        saved() {{ ls history/snapshots/*-"$1".*; }}
        for name in oom-leaky crash-buggy throttling-limited pressure-crowded; do
            wait_until saved $name
        done
        echo 1 >/sys/fs/cgroup/scope/cgroup.kill
        stop_recorder last.lbk
        cp history/snapshots/* .
    """)

    def reason(name):
        [path] = result.files.glob(f"*-{name}.*.lbk")
        return info(path)["trigger"]["text"]

    assert "killed for lack of memory" in reason("oom-leaky")
    assert "in buggy crashed with SIGSEGV" in reason("crash-buggy")
    assert "limited was held back by its CPU limit" in reason("throttling-limited")
    assert "crowded waited for cpu" in reason("pressure-crowded")
    deaths = {(e["name"], e["container"]) for e in events(result / "last.lbk", "event")}
    assert_names(deaths, {("oom", "leaky"), ("crash", "buggy")})


def test_a_hook_sheds_the_recorders_protection_from_the_oom_killer(guest):
    result = guest.run(f"""
        mkdir /sys/fs/cgroup/scope
        printf '%s\\n' '#!/bin/sh' 'cat /proc/self/oom_score_adj >>scores' >hook
        chmod +x hook
        for score in -900 300; do
            echo $score >/proc/$$/oom_score_adj
            start_recorder --cgroup /sys/fs/cgroup/scope --after 0 --waits off --faults off \\
                --hook ./hook
            in_container scope/buggy {program("burn.c")} 1 segv || true
            wait_until test -s scores
            cat scores /proc/$recorder/oom_score_adj
            stop_recorder last.lbk
            rm -r scores history
        done
    """)
    assert result.stdout.split() == ["0", "-900", "300", "300"]


def test_a_stepped_wall_clock_keeps_both_sides_times(guest):
    result = guest.run(f"""
        mkdir /sys/fs/cgroup/scope
        start_recorder --cgroup /sys/fs/cgroup/scope --waits off --faults off
        in_container scope/before {program("burn.c")} 100
        date -s '+1 day' >/dev/null
        trap "date -s '-1 day' >/dev/null" EXIT
        date -u -d '-1 hour' +%FT%TZ >boundary
        lookback snap --dir history -o /dev/null
        in_container scope/after {program("burn.c")} 100
        stop_recorder out.lbk
    """)
    boundary = (result / "boundary").read_text().strip()
    for flag, name in [("--until", "before"), ("--since", "after")]:
        chosen = events(result / "out.lbk", "cpu", flag, boundary)
        assert_names({sample["container"] for sample in chosen} - {None}, {name})


def test_a_sample_of_an_exiting_process_costs_no_other(guest):
    """Such a sample overruns its space in the ring. Exits are slow here, so many are sampled."""
    result = guest.run(f"""
        mkdir /sys/fs/cgroup/scope
        start_recorder --cgroup /sys/fs/cgroup/scope --frequency 499 --waits off --faults off
        in_cgroup scope {program("burn.c")} 1
        lookback snap --dir history -o warm-up.lbk
        in_cgroup scope sh -c 'for i in $(seq 15); do {program("burn.c")} 1; done'
        stop_recorder out.lbk
    """)
    samples = events(result / "out.lbk", "cpu")
    exiting = [sample for sample in samples if "do_exit" in sample["stack"]]
    overruns = [gap for gap in events(result / "out.lbk", "gap") if gap["reason"] == "ring overrun"]
    assert exiting
    # The damage would show as an overrun that ends at one of them.
    assert not [gap for gap in overruns
                if gap["time"] + gap["duration"] in {sample["time"] for sample in exiting}]
