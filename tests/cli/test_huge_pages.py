"""`report --huge-pages`, against what smaps says."""
import contextlib
import re
import subprocess
from pathlib import Path

import pytest

from support.pages import HUGE, MIB, huge_page_rows, need_thp, smaps_figures, touched
from support.recorder import Recorder
from support.tools import SHARED_DATA, lookback, needs_root, program, wait_until

pytestmark = needs_root


def thp_mode(setting):
    choices = Path("/sys/kernel/mm/transparent_hugepage", setting).read_text()
    return re.search(r"\[(.*)\]", choices)[1]


@contextlib.contextmanager
def holding(*steps):
    """A process that took its steps before any recording began."""
    with subprocess.Popen([program("touch_pages.c"), *steps, "hold"], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process.pid, touched("".join(iter(process.stdout.readline, "holding\n")))


def snapshot_of(pid, directory):
    with Recorder(directory, "--pid", pid) as recorder:
        # On an overloaded machine a snapshot goes without the reading that it asked for.
        return wait_until(lambda: huge_page_rows(snapshot := recorder.snap()) and snapshot,
                          "a snapshot has mappings")


@pytest.fixture(scope="module")
def touched_earlier(tmp_path_factory):
    with holding("small", "huge", "plain", "misaligned", "shared") as (pid, steps):
        need_thp(steps)
        snapshot = snapshot_of(pid, tmp_path_factory.mktemp("pages"))
        return snapshot, steps, Path(f"/proc/{pid}/smaps").read_text()


def test_memory_touched_before_the_history_is_as_smaps_says(touched_earlier):
    snapshot, steps, smaps = touched_earlier
    rows = huge_page_rows(snapshot)
    assert len(rows) == len(steps)
    for step in steps.values():
        row, figures = step.row(rows), smaps_figures(smaps, step.address)
        huge = figures["AnonHugePages"] + figures["ShmemPmdMapped"]
        assert (row["size"], row["small_bytes"], row["huge_bytes"]) == (
            figures["Size"], figures["Rss"] - huge, huge)
        assert (row["basis"], row["estimate"], row["process"]) == ("smaps", False, "touch_pages")


def test_each_mapping_gets_its_own_reason(touched_earlier):
    snapshot, steps, _ = touched_earlier
    rows = huge_page_rows(snapshot)
    reasons = {name: step.row(rows)["reason"] for name, step in steps.items()}
    assert (reasons["small"], reasons["huge"]) == ("refused", None)
    if steps["misaligned"].faults == 2 + 512:
        assert reasons["misaligned"] == "alignment"
    if thp_mode("enabled") == "madvise":
        assert reasons["plain"] == "not_advised"
    if thp_mode("shmem_enabled") == "never":
        assert reasons["shared"] in ("empty_pool", "pool_unused")


def test_the_table_gives_remedies_and_says_what_a_fault_is(touched_earlier):
    text = " ".join(lookback("report", touched_earlier[0], "--huge-pages").stdout.split())
    assert re.search(r"8 MiB 0 B - 8 MiB touch_pages \(\d+\) //anon smaps refused", text)
    assert "MADV_NOHUGEPAGE" in text and "Faults are first touches" in text


def test_a_process_that_switched_huge_pages_off(tmp_path):
    with holding("refuse", "huge") as (pid, steps):
        row = steps["huge"].row(huge_page_rows(snapshot_of(pid, tmp_path)))
    assert (row["small_bytes"], row["reason"]) == (8 * HUGE, "process_refused")


def test_a_large_process_is_estimated_without_smaps(tmp_path):
    with holding("sprawl", "huge", "small") as (pid, steps):
        need_thp(steps)
        rows = huge_page_rows(snapshot_of(pid, tmp_path))
    assert {(row["basis"], row["estimate"]) for row in rows} == {("pagemap", True)}
    assert {name: (step.row(rows)["small_bytes"], step.row(rows)["huge_bytes"])
            for name, step in steps.items()} == {
        "sprawl": (4 * MIB, 0), "huge": (0, 16 * MIB), "small": (8 * MIB, 0)}


@pytest.mark.timing
def test_a_process_that_has_ended_is_known_by_its_faults(tmp_path):
    snapshot = tmp_path / "a.lbk"
    steps = touched(lookback("run", "--faults", 1, "-o", snapshot, "--", program("touch_pages.c"),
                             "small", "huge").stdout)
    need_thp(steps)
    rows = huge_page_rows(snapshot)
    small, huge = steps["small"].row(rows), steps["huge"].row(rows)
    assert (small["small_bytes"], small["huge_bytes"], small["first_touched_by"]) == (
        8 * MIB, 0, "touch")
    assert (huge["small_bytes"], huge["huge_bytes"], huge["huge_page_size"]) == (0, 16 * MIB, HUGE)
    assert huge_page_rows(snapshot, "--pid", 1) == []


@pytest.mark.timing
def test_workers_that_share_memory_share_a_row(tmp_path):
    snapshot = tmp_path / "a.lbk"
    script = ("import mmap, os; memory = mmap.mmap(-1, 4 << 20); child = os.fork();"
              "memory[::4096] = bytes(1024); child and os.wait()")
    lookback("run", "--faults", 1, "--stacks", "fp", "-o", snapshot, "--", "/usr/bin/python3", "-S",
             "-c", script)
    row, = (row for row in huge_page_rows(snapshot) if row["backing"] == "shared")
    assert (row["processes"], row["size"]) == (2, 4 * MIB)


def test_perf_data_has_page_sizes_but_no_reasons():
    recording = SHARED_DATA / "perf-data/guest-faults.data"
    if not recording.exists():
        pytest.skip(f"{recording} is absent")
    # As perf counts them: two faults on 1 GiB pages and six on 2 MiB ones.
    assert {(row["mapping"], row["huge_page_size"], row["huge_bytes"], row["reason"])
            for row in huge_page_rows(recording)} == {
        ("/anon_hugepage", 1024 * MIB, 2048 * MIB, None),
        ("/anon_hugepage", HUGE, 2 * HUGE, None),
        ("//anon", HUGE, 4 * HUGE, "unknown"),
    }
