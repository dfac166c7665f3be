"""The recorder's budgets, and reading a recording whose rate changed."""
import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support.cgroups import CgroupTree
from support.composer import SECOND
from support.recorder import Recorder, info
from support.scene import PERIOD, Scene
from support.tools import cpu_time, events, gaps, lookback, needs_root, program, wait_until

QUIET = ("--waits", "off", "--faults", "off")


def weights(recorder, *flags):
    return [sample["weight"] for sample in events(recorder.snap(*flags), "cpu")]


@pytest.mark.timing
@needs_root
def test_a_budget_lowers_only_the_default_rate_and_weights_stay_true(tmp_path):
    """One program under three recorders at once, since each needs six seconds to be sure."""
    config = tmp_path / "config"
    config.write_text("cpu-budget = 0.0001%")
    # A child, whose events are inherited copies that the recorder cannot reach.
    family = f"read line; {program('burn.c')} 1e9 & echo $!; wait"
    with contextlib.ExitStack() as stack:
        tree = stack.enter_context(CgroupTree())
        shell = subprocess.Popen(tree.enter("app", "sh", "-c", family), stdin=subprocess.PIPE,
                                 stdout=subprocess.PIPE, bufsize=0)

        def start(name, *flags):
            (tmp_path / name).mkdir()
            return stack.enter_context(Recorder(tmp_path / name, *QUIET, *flags))

        by_cgroup = start("cgroup", "--cgroup", tree.root, "-c", config)
        by_pid = start("pid", "--pid", shell.pid, "--memory-budget", "1m", "--metrics", 0)
        fixed = start("fixed", "--cgroup", tree.root, "-c", config, "-F", "99")
        shell.stdin.write(b"\n")
        burner = int(shell.stdout.readline())
        wait_until(lambda: "over the --cpu-budget of 0.0001%: lowering" in by_cgroup.log
                   and "over the --memory-budget of 1 MiB: lowering" in by_pid.log,
                   "the rates are lowered")
        enough = 1.4 * cpu_time(burner)
        wait_until(lambda: cpu_time(burner) > enough, "a wrong weight would show in the sum")
        os.kill(burner, signal.SIGSTOP)
        for recorder in (by_cgroup, by_pid):
            found = weights(recorder)
            assert {PERIOD, 3 * PERIOD} <= set(found) <= {PERIOD, 3 * PERIOD, 9 * PERIOD}
            assert found == sorted(found)
            assert sum(found) == pytest.approx(sum(weights(fixed)), rel=0.15)
            status = recorder.status()
            assert status["frequency"] in (33, 11) and status["full_frequency"] == 99
            assert "lowered from 99 Hz" in recorder.ask("status").stdout
            snapshot = recorder.snap()
            assert re.search("frequency_range +(33|11) to 99", lookback("info", snapshot).stdout)
            assert not gaps(snapshot)
        wait_until(lambda: by_pid.metrics()["sampling_frequency_hertz"] in (33, 11), "it is served")
        assert by_pid.metrics()["configured_frequency_hertz"] == 99
        wait_until(lambda: "is never lowered" in fixed.log, "it says why the rate stays")
        assert set(weights(fixed)) == {PERIOD} and fixed.log.count("is never lowered") == 1
        assert "frequency_range" not in json.dumps(info(fixed.snap()))

        config.write_text("cpu-budget = off")
        by_cgroup.process.send_signal(signal.SIGHUP)
        wait_until(lambda: by_cgroup.status()["frequency"] == 99, "the rate is back")
        os.kill(burner, signal.SIGCONT)
        wait_until(lambda: weights(by_cgroup)[-1] == PERIOD, "it is sampled at the full rate")
        assert "frequency_range" in json.dumps(info(by_cgroup.snap()))
        assert "frequency_range" not in json.dumps(info(by_cgroup.snap("--last", "1ms")))
    shell.wait()


def ring_bytes(pid):
    spans = [line.split()[0].split("-") for line in Path(f"/proc/{pid}/maps").read_text()
             .splitlines() if "perf_event" in line]
    return sum(int(end, 16) - int(start, 16) for start, end in spans)


@needs_root
@pytest.mark.parametrize("kib_for_each_cpu", [320, 700, 2048])
def test_rings_stay_within_their_budget(tmp_path, kib_for_each_cpu):
    if os.sysconf("SC_PAGESIZE") != 4096:
        pytest.skip("the sizes are for 4 KiB pages")
    budget = kib_for_each_cpu * 1024 * os.cpu_count()
    with CgroupTree() as tree, \
            Recorder(tmp_path, "--cgroup", tree.root, "--ring-budget", budget) as recorder:
        assert budget / 2 < ring_bytes(recorder.process.pid) <= budget
        assert {"cpu", "wait", "fault"} <= set(recorder.status()["streams"])
        assert "no memory is left" not in recorder.log


@pytest.mark.parametrize("flag, value, words", [
    ("--ring-budget", "64k", "too small for"),
    ("--ring-budget", "0", "would hold nothing"),
    ("--cpu-budget", "0", "not a percentage"),
    ("--cpu-budget", "fast", "not a percentage"),
    ("--memory-budget", "256", "less than 1 MiB"),
])
def test_refuses_a_budget_that_cannot_be_meant(tmp_path, flag, value, words):
    result = lookback("run", flag, value, "-o", tmp_path / "out.lbk", "--", "true", status=2)
    assert words in result.stderr


def slowed_scene(seconds, lowered, share):
    """The same work throughout, sampled a third as often during `lowered`."""
    scene = Scene(seconds, frequency_range="33 to 99")
    task = scene.thread("shop", 10)
    scene.run(task, 0, seconds, "steady", share=share, away=[lowered])
    scene.run(task, *lowered, "steady", share=share, period=3 * PERIOD)
    return scene, task


def test_stacks_and_exports_go_by_time_and_say_so(tmp_path):
    scene = Scene(frequency_range="33 to 99")
    task = scene.thread("shop", 10)
    scene.run(task, 0, 2.999, "early")
    scene.run(task, 3, 5.999, "late", period=3 * PERIOD)
    path = scene.save(tmp_path / "scene.lbk")
    folded = lookback("report", path, "--format", "folded")
    assert re.findall(r";(\w+) (\d+)", folded.stdout) == [("early", "297"), ("late", "297")]
    assert len(re.findall(r"50\.0+%.* (early|late)", lookback("report", path).stdout)) == 2
    exported = lookback("export", path, "--format", "speedscope", "-o", tmp_path / "out.json")
    profile, = json.loads((tmp_path / "out.json").read_text())["profiles"]
    assert sum(profile["weights"]) == pytest.approx(6 * SECOND)
    for result in (folded, exported, lookback("diff", path, path)):
        assert "the sampling rate varied from 33 to 99 Hz" in result.stderr


def test_explain_takes_no_change_of_rate_for_a_burst(tmp_path):
    scene, _ = slowed_scene(20, (0, 17), share=1)
    output = lookback("explain", scene.save(tmp_path / "scene.lbk"), "--format", "json").stdout
    assert not json.loads(output)["findings"]
    assert "The sampling rate varied from 33 to 99 Hz" in output


def test_explain_measures_a_burst_at_a_lowered_rate(tmp_path):
    scene, task = slowed_scene(20, (10, 20), share=0.1)
    scene.run(task, 14, 15, "compact_logs", period=3 * PERIOD, cpu=1)
    output = lookback("explain", scene.save(tmp_path / "scene.lbk"), "--format", "json").stdout
    finding, = json.loads(output)["findings"]
    assert finding["function"] == "compact_logs"
    assert re.search(r"used 1(\.[0-2]\d?)? s of CPU time", finding["summary"])
