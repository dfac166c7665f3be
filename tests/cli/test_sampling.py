"""What sampling through BPF gives: short threads, deep stacks, and small rings that last."""
import json
import os
import signal
import subprocess

import pytest

from support.recorder import Recorder
from support.tools import LOOKBACK, events, lookback, needs_root, program, record, without_bpf

pytestmark = needs_root

MIB = 1 << 20


def deep(kibibytes, milliseconds, *more):
    return [program("deep_stack.c", "-pthread"), str(kibibytes), str(milliseconds), *more]


def at_the_bottom(snapshot):
    return [sample for sample in events(snapshot, "cpu") if "bottom" in sample["stack"]]


@pytest.mark.parametrize("where, root", [((), "_start"), (("thread",), "clone")])
def test_a_stack_of_56_kib_is_whole(tmp_path, where, root):
    samples = at_the_bottom(record(tmp_path, *deep(56, 100, *where)))
    assert samples
    for sample in samples:
        assert sample["stack"].count("descend") == 56
        assert sample["stack_end"] == "root" and root in sample["stack"][-1]


def test_a_stack_past_the_largest_copy_says_so(tmp_path):
    samples = at_the_bottom(record(tmp_path, *deep(80, 100)))
    assert {sample["stack_end"] for sample in samples} == {"stack_copy_ended"}
    assert min(sample["stack"].count("descend") for sample in samples) >= 56


@pytest.mark.timing
def test_a_stall_of_the_recorder_cuts_deep_stacks_and_loses_no_sample(tmp_path):
    script = f"echo ready; read line; {' '.join(map(str, deep(56, 1500)))}; echo done"
    with subprocess.Popen(["taskset", "-c", "0", LOOKBACK, "run", "-o", tmp_path / "a.lbk", "sh",
                           "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        os.write(process.stdin.fileno(), b"\n")
        process.stdout.readline()
        process.send_signal(signal.SIGCONT)
    samples = at_the_bottom(tmp_path / "a.lbk")
    assert len(samples) == pytest.approx(1.5 * 99, rel=0.2)
    assert not [gap for gap in events(tmp_path / "a.lbk", "gap") if gap["reason"] == "ring overrun"]
    assert (samples[0]["stack_end"], samples[-1]["stack_end"]) == ("root", "stack_copy_ended")


@pytest.mark.timing
def test_processes_that_live_a_millisecond_are_seen(tmp_path):
    script = "for i in $(seq 700); do /bin/true; done; times"
    result = lookback("run", "-F", 499, "-o", tmp_path / "a.lbk", "bash", "-c", script)
    used = sum(float(time.split("m")[1][:-1]) for time in result.stdout.split())
    seen = sum(sample["weight"] for sample in events(tmp_path / "a.lbk", "cpu")) / 1e9
    assert seen == pytest.approx(used, rel=0.3)


def test_a_crash_has_no_frames_of_the_tracing(tmp_path):
    snapshot = record(tmp_path, program("burn.c"), 5, "abort", status=None)
    assert [crash["stack"][0] for crash in events(snapshot, "event")] == ["get_signal"]


def test_status_counts_the_rings_and_the_maps(tmp_path, cgroups):
    with Recorder(tmp_path, "--cgroup", cgroups.root) as recorder:
        status = json.loads(recorder.ask("status", "--format", "json").stdout)
    assert 4 * MIB < status["ring_memory"] / os.cpu_count() <= 5 * MIB
    assert status["bpf_memory"] > 128 * 1024 * os.cpu_count()
    assert status["memory"] > status["ring_memory"] + status["bpf_memory"]


def test_doctor_says_which_way_of_sampling_is_in_use():
    def said(*wrapper):
        output = subprocess.check_output([*wrapper, LOOKBACK, "doctor", "--format", "json",
                                          "--pid", str(os.getpid())])
        return next(row for row in json.loads(output) if row["feature"] == "bpf")

    assert said()["status"] == "ok"
    plain = said(*without_bpf())
    assert plain["status"] == "limited" and plain["detail"].startswith("plain perf events")
