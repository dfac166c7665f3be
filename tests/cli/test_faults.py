"""The fault and event streams."""
import json
import subprocess
from collections import Counter

import pytest

from support.names import assert_names
from support.pages import HUGE, SMALL, need_thp, touched
from support.recorder import info
from support.tools import LOOKBACK, events, lookback, needs_root, program

pytestmark = needs_root


def functions_of(sample):
    return [None if "+0x" in name else name for name in sample["stack"]]


def record_steps(directory, flags, *steps):
    snapshot = directory / "out.lbk"
    result = lookback("run", *flags, "-o", snapshot, "--", program("touch_pages.c"), *steps,
                      cwd=directory)
    return snapshot, touched(result.stdout)


@pytest.fixture(scope="module")
def every_fault(tmp_path_factory):
    return record_steps(tmp_path_factory.mktemp("faults"), ["--faults", 1], "small", "huge", "disk")


@pytest.mark.timing
def test_small_and_huge_pages_give_their_exact_counts(every_fault):
    snapshot, steps = every_fault
    need_thp(steps)
    faults = events(snapshot, "fault")
    small, huge = steps["small"].among(faults, 2048 * SMALL), steps["huge"].among(faults, 8 * HUGE)
    assert Counter(fault["page_size"] for fault in small) == {SMALL: 2048}
    assert Counter(fault["page_size"] for fault in huge) == {HUGE: 8}
    assert len({fault["address"] for fault in small}) == 2048
    for fault in small + huge:
        assert (fault["name"], fault["weight"], fault["mapping"]) == ("minor", 1, "//anon")
        assert_names(functions_of(fault)[:1], ["touch"])
        assert "main" in fault["stack"]
        assert fault["code_page_size"] == SMALL
    assert not [gap for gap in events(snapshot, "gap") if gap["lost"] == "fault"]


@pytest.mark.timing
def test_a_fault_that_waits_for_the_disk_is_major(every_fault):
    snapshot, steps = every_fault
    if not steps["disk"].faults:
        pytest.skip("the temporary directory's pages cannot be evicted")
    fault, = steps["disk"].among(events(snapshot, "fault"), SMALL)
    assert (fault["name"], fault["page_size"]) == ("major", SMALL) and "pages-" in fault["mapping"]


@pytest.mark.timing
def test_the_report_scales_by_the_period(tmp_path):
    snapshot, _ = record_steps(tmp_path, ["--faults", 16], "small")
    rows = json.loads(lookback("report", snapshot, "--stream", "fault", "-f", "json").stdout)
    assert (rows[0]["page_size"], rows[0]["mapping"], rows[0]["function"]) == (
        SMALL, "//anon", "touch")
    # Each CPU counts for itself, and may keep a part of a period.
    assert rows[0]["self_weight"] == 16 * rows[0]["self_samples"] == pytest.approx(2048, abs=128)


def test_faults_can_be_switched_off(tmp_path):
    snapshot, _ = record_steps(tmp_path, ["--faults", "OFF"], "small")
    assert not {"fault", "region"} & {event["stream"] for event in events(snapshot)}
    assert "or off" in lookback("run", "--faults", "often", "--", "true", status=2).stderr


@pytest.mark.timing
def test_a_storm_leaves_gaps_and_evicts_no_cpu_sample(tmp_path):
    flags = ["--faults", 1, "--frequency", 499, "--stacks", "fp", "--history-size", "1m"]
    snapshot, steps = record_steps(tmp_path, flags, "calm", "storm")
    rows = json.loads(lookback("report", snapshot, "--stream", "fault", "--by", "name", "-f",
                               "json").stdout)
    assert 1000 < rows[0]["self_samples"] < steps["storm"].faults
    lost = {gap["lost"] for gap in events(snapshot, "gap")
            if gap["reason"] != "dropped by the kernel"}
    assert "fault" in lost and not lost & {"cpu", None}
    # The 200 ms before the storm.
    assert sum("calm" in sample["stack"] for sample in events(snapshot, "cpu")) >= 70


@pytest.mark.timing
def test_a_storms_faults_are_stored_or_counted(tmp_path):
    snapshot, steps = record_steps(tmp_path, ["--faults", 1, "--stacks", "fp"], "storm")
    stored = next(row["events"] for row in info(snapshot)["streams"] if row["stream"] == "fault")
    gaps = [gap for gap in events(snapshot, "gap") if gap["lost"] == "fault"]
    assert stored + sum(gap["count"] or 0 for gap in gaps) == pytest.approx(
        steps["storm"].faults, rel=.01)


@pytest.mark.timing
def test_other_events_with_and_without_addresses(tmp_path):
    flags = ["-e", "page_faults/period=1/,sched:sched_process_exit", "-e", "faults", "-e", "cs"]
    snapshot, steps = record_steps(tmp_path, flags, "misaligned", "unmapped")
    samples = events(snapshot, "event")
    assert {sample["name"] for sample in samples} - {"context-switches"} == {
        "page-faults", "sched:sched_process_exit"}

    exit, = (sample for sample in samples if sample["name"] == "sched:sched_process_exit")
    assert (exit["comm"], exit["weight"], exit["mapping"]) == ("touch_pages", 1, None)
    attempt, = (sample for sample in steps["unmapped"].among(samples, 1))
    assert (attempt["page_size"], attempt["code_page_size"]) == (0, SMALL)
    first, = steps["misaligned"].among(samples, 1)
    assert (first["mapping"], first["stack"][0]) == ("//anon", "touch")


@pytest.mark.parametrize("typed, meant", [
    ("context-swiches", "context-switches"),
    ("sched:sched_swich", "sched:sched_switch"),
    ("sched_proces_exec", "sched:sched_process_exec"),
])
def test_a_mistyped_event_is_refused_before_anything_starts(tmp_path, typed, meant):
    result = lookback("run", "--event", typed, "--", "touch", "started", cwd=tmp_path, status=2)
    assert f"did you mean '{meant}'?" in result.stderr and not list(tmp_path.iterdir())


def test_looking_up_a_tracepoint_mounts_nothing(tmp_path):
    script = 'umount -q /sys/kernel/tracing; "$@" && grep -c " /sys/kernel/tracing " /proc/mounts'
    result = subprocess.run(["unshare", "-m", "sh", "-c", script, "sh", LOOKBACK, "run", "-e",
                             "sched:sched_process_exec", "-o", tmp_path / "a.lbk", "--", "true"],
                            capture_output=True, text=True)
    assert result.stdout == "0\n", result.stderr
    assert [sample["comm"] for sample in events(tmp_path / "a.lbk", "event")] == ["true"]
