"""RDMA counters in a recording, staged on plain files."""
import fcntl
import shutil
import signal
import subprocess

import pytest

from support.rdma import set_counters
from support.recorder import Recorder
from support.tools import LOOKBACK, events, lookback, needs_root, wait_until

pytestmark = needs_root


def readings(snapshot):
    return [event for event in events(snapshot, "counter") if event["source"] == "rdma"]


def values(snapshot, name):
    return [event["value"] for event in readings(snapshot) if event["name"] == name]


def reasons(snapshot):
    return {gap["reason"] for gap in events(snapshot, "gap")}


@pytest.fixture
def unanswering(tmp_path):
    """A device whose counter cannot be opened until the test ends, or the lease times out."""
    set_counters(tmp_path, {"slow/hw_counters/stuck": 1})
    previous = signal.signal(signal.SIGIO, signal.SIG_IGN)
    with open(tmp_path / "class/infiniband/slow/hw_counters/stuck", "r+") as counter:
        fcntl.fcntl(counter, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        yield
    signal.signal(signal.SIGIO, previous)


@pytest.mark.timing
def test_devices_that_come_go_and_never_answer(tmp_path, unanswering):
    set_counters(tmp_path, {
        "quick/hw_counters/own": 2**64 - 1,
        "quick/ports/2/counters/link_downed": 1,
        "quick/ports/2/counters/no_pma": "N/A (no PMA)",
        "quick/ports/2/hw_counters/link_downed": 2,
        "quick/ports/2/hw_counters/sends": 10,
        "leaving/hw_counters/x": 1,
    })

    def with_the_changes(snapshot):
        return ({"RDMA device is slow", "RDMA device went away"} <= reasons(snapshot)
                and values(snapshot, "y") and 60 in values(snapshot, "sends") and snapshot)

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as idle, Recorder(
            tmp_path, "--pid", idle.pid, "--sysfs", tmp_path) as recorder:
        wait_until(lambda: values(first := recorder.snap(), "x") and values(first, "sends"),
                   "the first values are there")
        shutil.move(tmp_path / "class/infiniband/leaving", tmp_path / "left")
        set_counters(tmp_path, {"quick/ports/2/hw_counters/sends": 60, "new/hw_counters/y": 5})
        snapshot = wait_until(lambda: with_the_changes(recorder.snap()), "the changes are seen")
        recorder.process.terminate()
        assert recorder.process.wait(20) == 0, "the lease would hold it for 45 seconds"

    assert {(event["device"], event["port"], event["name"], event["value"])
            for event in readings(snapshot)} == {
        ("quick", None, "own", 2**64 - 1),
        ("quick", 2, "link_downed", 1),
        ("quick", 2, "hw_counters/link_downed", 2),
        ("quick", 2, "sends", 10),
        ("quick", 2, "sends", 60),
        ("leaving", None, "x", 1),
        ("new", None, "y", 5),
    }
    assert values(snapshot, "sends") == sorted(values(snapshot, "sends"))
    assert not any("pid" in event for event in readings(snapshot))


@pytest.mark.timing
def test_a_short_command_has_values_from_before_and_after(tmp_path):
    counter = tmp_path / "class/infiniband/d/ports/1/hw_counters/sends"
    set_counters(tmp_path, {"d/ports/1/hw_counters/sends": 10})
    lookback("run", "--sysfs", tmp_path, "-o", tmp_path / "a.lbk", "--", "sh", "-c",
             'echo 60 >"$0"', counter)
    seen = values(tmp_path / "a.lbk", "sends")
    assert (seen[0], seen[-1]) == (10, 60)


def test_a_host_without_devices_hears_nothing_of_them(tmp_path):
    result = lookback("run", "--sysfs", tmp_path, "-o", tmp_path / "a.lbk", "--", "true")
    assert "RDMA" not in result.stderr and not readings(tmp_path / "a.lbk")
    assert "in place of /sys" in lookback("run", "--sysfs", tmp_path / "x", "--", "true",
                                          cwd=tmp_path, status=2).stderr


def test_another_network_namespace_records_none(tmp_path):
    set_counters(tmp_path, {"d/fw_ver": 1})
    (tmp_path / "class/infiniband/d/hw_counters").symlink_to("/sys/class/net/lo/statistics")
    result = subprocess.run(["unshare", "-n", LOOKBACK, "run", "--sysfs", tmp_path, "-o",
                             tmp_path / "a.lbk", "--", "sleep", "0.3"],
                            capture_output=True, text=True, check=True)
    assert result.stderr.count("RDMA counters are withheld") == 1
    assert not readings(tmp_path / "a.lbk")
