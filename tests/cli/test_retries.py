"""Which failures CI tries again. Each case fails once in its own way, and would then pass."""
import os
import re
import subprocess
import sys

import pytest

from support.crashes import sign_in
from support.names import WrongName, assert_names
from support.tools import BUILD, ROOT, program

CASES = """
import os, resource, signal, subprocess
from pathlib import Path
import pytest
from support.failing_calls import check_each
from support.fleet import Host
from support.names import assert_names
from support.recorder import Recorder
from support.tools import LOOKBACK, lookback, running, wait_until

timing = pytest.mark.timing
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

def first(name):
    return not Path(name).exists() and not Path(name).touch()

def sanitized(kind, **options):
    return subprocess.Popen([os.environ[kind], kind], **options)

@pytest.fixture
def once(request):
    return first(request.node.name)

@pytest.fixture
def recorder(tmp_path):
    with running("sleep", 600) as idle:
        yield Recorder(tmp_path, "--pid", idle.pid, "--waits", "off", "--metrics", 0)

@pytest.fixture(scope="module")
def spoilt():
    return first("spoilt")

@pytest.fixture(scope="module")
def unmade():
    assert not first("unmade")

@pytest.fixture(scope="module")
def reported():
    if found := first("reported"):
        sanitized("address", stderr=subprocess.PIPE).communicate()
    return found

def test_unmarked(once):
    assert not once

@timing
def test_stall(once):
    print("what the first try printed")
    assert not once, "why the first try failed"

@timing
def test_two_stalls():
    assert False

@timing
def test_spoilt_recording(spoilt):
    assert not spoilt

@timing
def test_failed_recording(unmade):
    pass

@timing
def test_crash_of_the_command(once, tmp_path):
    lookback("run", "--waits", "off", "-o", tmp_path / "a", "sh", "-c", "kill -SEGV $$", status=139)
    assert not once

@timing
def test_unexpected_crash_of_the_command(once, tmp_path):
    lookback("run", "-o", tmp_path / "a", "sh", "-c", ":;" + "kill -SEGV $$" * once)

@timing
def test_missing_name(once):
    assert_names({"web"}, {"web", "db"} if once else {"web"})

@timing
def test_wrong_name(once):
    try:
        check_each(["site"], lambda site: assert_names({"db" if once else "web"}, {"web"}))
    finally:
        assert not once, "a later failure hides it"

@timing
def test_crash(once):
    with running("nice", LOOKBACK, "events", "-", stdin=subprocess.PIPE) as reader:
        wait_until(lambda: Path(f"/proc/{reader.pid}/comm").read_text() == "lookback\\n", "it runs")
        reader.send_signal(signal.SIGABRT)
        reader.wait()
    assert not once

@timing
def test_crash_of_a_recorder(once, recorder):
    with recorder:
        if once:
            recorder.process.send_signal(signal.SIGABRT)
            recorder.process.wait()

@timing
def test_crash_of_a_companion(once, recorder):
    with recorder:
        recorder.scrape()
        os.kill(Host.companions(recorder)[0], signal.SIGABRT)
        wait_until(lambda: "started again" in recorder.log, "it is missed")
    assert not once

@timing
@pytest.mark.parametrize("kind", ["address", "undefined", "thread"])
@pytest.mark.parametrize("to", ["log", "pipe", "terminal"])
def test_report(once, kind, to, tmp_path):
    with (tmp_path / "log").open("w") as log:
        with sanitized(kind, stderr={"log": log, "pipe": subprocess.PIPE}.get(to)) as background:
            background.wait()
        log.truncate(0)
    assert not once

def test_that_makes_a_recording(reported):
    pass

@timing
def test_report_in_an_earlier_recording(reported):
    assert not reported
"""
SANITIZERS = "address", "undefined", "thread"
SAVED_BY_A_SECOND_TRY = {"stall", "spoilt_recording", "failed_recording", "crash_of_the_command",
                         "missing_name"}
FINAL = {"unmarked", "wrong_name", "crash", "crash_of_a_recorder", "crash_of_a_companion",
         "unexpected_crash_of_the_command", "report_in_an_earlier_recording",
         *(f"report[{to}-{kind}]" for to in ("log", "pipe", "terminal") for kind in SANITIZERS)}


def run_cases(directory, *flags, ci="true"):
    (directory / "test_cases.py").write_text(CASES)
    faulty = {kind: str(program("faulty.c", f"-fsanitize={kind}", "-O0", name="lookback"))
              for kind in SANITIZERS}
    # ThreadSanitizer's fixed layout of memory can collide with a randomised one.
    result = subprocess.run(
        ["setarch", "--addr-no-randomize", sys.executable, "-m", "pytest", "-p", "support.retries",
         "-o", "markers=timing", "-rA", f"--basetemp={directory}/tmp", *flags],
        cwd=directory, capture_output=True, text=True,
        env={**os.environ, **faulty, "CI": ci, "BUILD": str(BUILD),
             "PYTHONPATH": str(ROOT / "tests"), "TSAN_OPTIONS": "atexit_sleep_ms=0"})
    return result.returncode, result.stdout


def cases(output, heading):
    return set(re.findall(rf"{heading} test_cases.py::test_(\S+)", output))


@pytest.mark.parametrize("flags", [(), ("--numprocesses=1",)], ids=["alone", "xdist"])
def test_only_what_a_stall_can_explain_is_tried_again(tmp_path, flags):
    status, output = run_cases(tmp_path, *flags)
    assert cases(output, "tried again:") == SAVED_BY_A_SECOND_TRY | {"two_stalls"}, output
    assert cases(output, "\nPASSED") == SAVED_BY_A_SECOND_TRY | {"that_makes_a_recording"}
    assert cases(output, "\nFAILED") == FINAL | {"two_stalls"} and status == 1


def test_a_run_that_a_second_try_saves_passes_and_shows_the_failure(tmp_path):
    status, output = run_cases(tmp_path, "test_cases.py::test_stall")
    assert status == 0 and "1 passed, 1 retried" in output
    assert re.search("E +AssertionError: why the first try failed\n.*call -+\n"
                     "what the first try printed\n", output, re.DOTALL)


def test_outside_ci_nothing_is_tried_again(tmp_path):
    status, output = run_cases(tmp_path, "test_cases.py::test_stall", ci="")
    assert status == 1 and "retried" not in output


@pytest.mark.parametrize("command, is_ours", [
    ("./lookback -c", True), ("sh -c", False), ("./lookback-metrics -c", True)])
def test_a_crash_in_a_script_is_told_from_a_tenants(tmp_path, command, is_ours):
    for name in "lookback", "lookback-metrics":
        (tmp_path / name).symlink_to("/bin/sh")
    result = subprocess.run(["bash", "-c", f"ulimit -c 0; {command} 'kill -SEGV $$'; true"],
                            cwd=tmp_path, capture_output=True, text=True)
    assert "Segmentation fault" in result.stderr and bool(sign_in(result.stderr)) == is_ours


@pytest.mark.parametrize("found, right, failure", [
    ({"a"}, {"a", "b"}, AssertionError), ({"a", "c"}, {"a", "b"}, WrongName),
    ({("a", None)}, {("a", "x")}, AssertionError), ({("a", "y")}, {("a", "x")}, WrongName),
    (["a", "a"], ["a", "b", "a"], AssertionError), (["b", "a"], ["a", "b"], WrongName),
])
def test_a_wrong_name_is_told_from_a_missing_one(found, right, failure):
    assert_names(right, right)
    with pytest.raises(failure):
        assert_names(found, right)


def test_an_oops_is_final():
    assert sign_in("[ 4.1] Oops: 0010 [#1] PREEMPT SMP\n[ 4.2] RIP: 0010:0x0\n[ 4.3] Call Trace:\n"
                   "[ 4.4]  <TASK>\n[ 4.5]  __schedule+0x355/0xa00\n")
