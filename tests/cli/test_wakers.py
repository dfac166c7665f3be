"""The stacks of those who end waits, and the sums of short waits, on this machine's kernel."""
import json
import subprocess

import pytest

from support.names import assert_names
from support.tools import LOOKBACK, events, lookback, needs_root, program, running

pytestmark = [needs_root, pytest.mark.timing]


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    """The word comes from outside the scope."""
    waker, path = program("waker.c"), tmp_path_factory.mktemp("wakers") / "a.lbk"
    with running(LOOKBACK, "run", "-o", path, "--", "sh", "-c",
                 'echo; exec "$0" await gate timer pool lock', waker,
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        subprocess.run([waker, "send"], stdout=run.stdin, check=True)
        assert run.wait() == 0
    return path


def sleeps_in(snapshot, function):
    return [wait for wait in events(snapshot, "wait")
            if function in wait["stack"] and wait["state"] == "sleeping" and wait["count"] == 1]


def test_a_wait_for_a_lock_has_the_holders_stack(snapshot):
    """Just after a pool has spent all that frequent waits may."""
    assert ["(stack not kept)"] in [wait.get("other", {}).get("stack")
                                    for wait in sleeps_in(snapshot, "await_work")[-100:]]
    wait, = sleeps_in(snapshot, "want_ledger")
    stack = wait["other"]["stack"]
    assert stack[0] == "try_to_wake_up" and {"futex_wake", "hold_ledger", "main"} <= set(stack)
    assert "other_stack" not in wait


def test_the_report_names_the_holders_function(snapshot):
    row, = (row for row in json.loads(lookback("report", snapshot, "--stream", "wait", "-f",
                                               "json").stdout)
            if row["function"] == "want_ledger" and not row["usual"] and row["state"] == "sleeping")
    assert_names({row["other_function"]}, {"hold_ledger"})
    assert "from hold_ledger" in lookback("report", snapshot, "--stream", "wait").stdout


def test_a_stack_that_was_not_kept_names_no_function(snapshot):
    rows = json.loads(lookback("report", snapshot, "--stream", "wait", "-f", "json").stdout)
    assert {row["other_function"] for row in rows
            if row["function"] == "await_work"} - {None} == {"feed_pool"}


def test_all_that_one_call_wakes_share_its_stack(snapshot):
    """A stack for each would be beyond the burst."""
    waits = sleeps_in(snapshot, "await_gate")
    assert sum("open_gate" in wait.get("other", {}).get("stack", []) for wait in waits) > 600


def test_no_stack_is_taken_of_a_waker_outside_or_of_an_interrupted_task(snapshot):
    waits = sleeps_in(snapshot, "await_word") + sleeps_in(snapshot, "doze")
    assert_names({wait["cause"] for wait in waits} - {"unknown"}, {"outside", "interrupt"})
    assert not [wait for wait in waits if "other" in wait or "other_stack" in wait]


def test_waits_add_up_however_they_are_sliced(tmp_path):
    """Beside a flood of short ticks, and one of long ones that is far over the rate limit."""
    truth = subprocess.run([LOOKBACK, "run", "-o", tmp_path / "a.lbk", "--", program("waker.c"),
                            "crowd"], capture_output=True, text=True, check=True).stdout
    rows = json.loads(lookback("report", tmp_path / "a.lbk", "--stream", "wait", "-f",
                               "json").stdout)
    totals = {function: int(total) for function, total in map(str.split, truth.splitlines())}
    assert len(totals) == 6
    for function, total in totals.items():
        found = sum(row["total"] for row in rows if row["function"] == function)
        assert found == pytest.approx(total, rel=0.1, abs=10**9), function
    waits = events(tmp_path / "a.lbk", "wait")
    assert len(waits) < 4000
    assert all(wait["weight"] == wait["duration"] >= 10**7 if wait["count"] == 1
               else wait["weight"] > wait["duration"] for wait in waits)
