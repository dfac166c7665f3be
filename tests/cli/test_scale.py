"""What only a large host asks of the recorder. bench/simulation.py has its speed."""
import collections
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.cgroups import CgroupTree
from support.composer import SECOND
from support.recorder import Recorder
from support.tools import cpu_time, events, gaps, needs_root, program, wait_until, without_bpf

pytestmark = needs_root


@pytest.mark.timing
def test_rings_that_hold_more_than_the_queue_lose_only_what_was_overwritten(tmp_path):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    # A large environment makes each plain event's copy whole, so two rings hold 64 MiB of them.
    environment = {**os.environ, "PADDING": "x" * 65536}
    with CgroupTree() as tree, Recorder(tmp_path, "--cgroup", tree.root, "--frequency", 2000,
                                        "--waits", "off", "--faults", "off",
                                        wrapper=without_bpf()) as recorder:
        burners = [subprocess.Popen(tree.enter("app", "taskset", "-c", cpu, program("burn.c"), 1e9),
                                    env=environment) for cpu in cpus]
        wait_until(lambda: len({sample["pid"] for sample in events(recorder.snap(), "cpu")
                                if "burn" in sample["stack"]}) == 2, "both are sampled")
        recorder.process.send_signal(signal.SIGSTOP)
        enough = {burner: cpu_time(burner.pid) + 0.8 * SECOND for burner in burners}
        wait_until(lambda: all(cpu_time(b.pid) > enough[b] for b in burners), "the rings lap")
        for burner in burners:
            burner.kill()
            burner.wait()
        recorder.process.send_signal(signal.SIGCONT)
        snapshot = recorder.snap()
    lost = gaps(snapshot, "cpu")
    assert {gap["reason"] for gap in lost} == {"ring overrun"}
    samples = events(snapshot, "cpu")
    for cpu in cpus:
        end = max(gap["time"] + gap["duration"] for gap in lost if gap["cpu"] == cpu)
        kept = [sample for sample in samples if sample["cpu"] == cpu and sample["time"] >= end]
        assert 980 < len(kept) < 1024
        assert sum("burn" in sample["stack"] for sample in kept) > 960


def readings(recorder, container):
    found = collections.defaultdict(list)
    for event in events(recorder.snap(), "counter", "--container", container):
        found[event["name"]].append((event["time"], event["value"]))
    return found


def list_counter_files(descriptors):
    return subprocess.run(["find", descriptors, "-lname", "*/c[0-9]*/cpu.*"],
                          capture_output=True).stdout.split()


@pytest.mark.timing
def test_a_container_that_wakes_among_many_idle_ones_has_counters_from_just_before(tmp_path):
    with CgroupTree() as tree:
        if not (tree.root / "cpu.pressure").exists():
            pytest.skip("the kernel has no pressure files")
        sleepers = [subprocess.Popen(tree.container(f"c{index}", "cat"), stdin=subprocess.PIPE,
                                     stdout=subprocess.PIPE, bufsize=0) for index in range(40)]
        for sleeper in sleepers:
            sleeper.stdin.write(b"\n")
            sleeper.stdout.readline()
        with Recorder(tmp_path, "--cgroup", tree.root, "--waits", "off") as recorder:
            def is_skimmed():
                found = readings(recorder, "c0")
                whole = {time for time, _ in found["pressure.io.some_ns"]}
                return len(found["cpu.usage_ns"]) > 2 and found["cpu.usage_ns"][-1][0] not in whole

            wait_until(is_skimmed, "only its CPU use is read")
            sleepers[0].stdin.write(b"\n")

            def after_waking():
                found = readings(recorder, "c0")
                return found["cpu.usage_ns"][-1][1] > found["cpu.usage_ns"][0][1] and found

            found = wait_until(after_waking, "its use has risen")
            descriptors = Path(f"/proc/{recorder.process.pid}/fd")
            assert list_counter_files(descriptors)
            for sleeper in sleepers:
                sleeper.communicate()
            wait_until(lambda: not list_counter_files(descriptors), "their files are closed")
    usage = found["cpu.usage_ns"]
    woken = next(index for index, (_, value) in enumerate(usage) if value > usage[0][1])
    assert {usage[woken - 1][0], usage[woken][0]} <= dict(found["pressure.io.some_ns"]).keys()
