"""doctor's verdicts, held against what recording then does."""
import csv
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.tools import LOOKBACK, lookback, need, needs_root, program

PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
# So that it looks into no process that is somebody else's.
DOCTOR = ("doctor", "--pid", str(os.getpid()))


def diagnoses(*wrapper, program=LOOKBACK):
    result = subprocess.run([*wrapper, program, *DOCTOR, "--format", "json"], capture_output=True,
                            text=True, timeout=120)
    found = {row["feature"]: row for row in json.loads(result.stdout)}
    assert result.returncode == (found["sampling"]["status"] == "off"), result.stderr
    assert "Sanitizer" not in result.stderr
    for row in found.values():
        assert row["detail"] and bool(row["fix"]) == (row["status"] != "ok"), row
    return found


def test_every_format_tells_the_same():
    found = diagnoses()
    rows = csv.DictReader(lookback(*DOCTOR, "--format", "csv", status=None).stdout.splitlines())
    assert {row["feature"]: row["status"] for row in rows} == {
        feature: row["status"] for feature, row in found.items()}
    table = lookback(*DOCTOR, status=None).stdout
    for row in found.values():
        assert row["detail"] in table and table.count(f"\n  {row['fix']}\n") == bool(row["fix"])


def test_a_seccomp_filter_is_not_taken_for_a_kernel_without_perf_events():
    sampling = diagnoses(program("without_perf.c"))["sampling"]
    assert sampling["status"] == "off" and "kernel" not in sampling["fix"]
    assert "seccomp" in sampling["fix"] and "CAP_PERFMON" in sampling["fix"]


@needs_root
def test_root_can_sample_everything():
    found = diagnoses()
    for feature in ("sampling", "whole-host", "kernel-stacks", "binaries", "page-sizes"):
        assert found[feature]["status"] == "ok", found[feature]


@needs_root
@pytest.mark.skipif(PARANOID != 2, reason="needs perf_event_paranoid=2")
def test_an_ordinary_user_is_told_what_privilege_would_add():
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)
        found = diagnoses(need("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups",
                          program=shutil.copy(LOOKBACK, directory))
    assert found["sampling"]["status"] == "ok"
    for feature in ("whole-host", "kernel-stacks"):
        assert found[feature]["status"] == "off" and "CAP_PERFMON" in found[feature]["fix"]
    assert found["waits"]["status"] == "limited" and "CAP_BPF" in found["waits"]["fix"]


@needs_root
def test_knows_when_it_is_inside_a_container():
    found = diagnoses(need("unshare"), "--cgroup", "--net")
    assert found["cgroups"]["status"] == "limited" and "--cgroupns=host" in found["cgroups"]["fix"]
    assert found["rdma"]["status"] == "off" and "network namespace" in found["rdma"]["detail"]
