"""What waits were for and who ended them, on other kernels. One recording has all."""
import pytest

from support.names import assert_names
from support.tools import events, program

pytestmark = pytest.mark.timing


@pytest.fixture(scope="module")
def directory(guest):
    return guest.run(f"""
        waker={program("waker.c")}
        mkdir -p /sys/fs/cgroup/evidence
        # Under emulation the recorder is slow too, so it is given little else to do.
        start_recorder --cgroup /sys/fs/cgroup/evidence --faults off --frequency 19 --trigger none

        in_container evidence/wakers taskset -c 0 "$waker" lock timer slice >slices
        {{ wait_until grep pipe /proc/$(wait_until test -s reader && cat reader)/wchan
           in_cgroup stranger "$waker" send; }} |
            in_container evidence/reader sh -c 'echo $$ >reader; exec "$0" await' "$waker"
        stop_recorder all.lbk
    """)


@pytest.fixture(scope="module")
def waits_in(directory):
    waits = events(directory / "all.lbk", "wait")
    return lambda function: [wait for wait in waits if function in wait["stack"]]


def longest(waits):
    return max(waits, key=lambda wait: wait["duration"])


def test_a_wait_for_a_lock_has_the_holders_stack(waits_in):
    stack = longest(waits_in("want_ledger"))["other"]["stack"]
    assert stack[0] == "try_to_wake_up" and "hold_ledger" in stack


def test_no_stack_is_taken_of_a_waker_outside_or_of_an_interrupted_task(directory, waits_in):
    assert longest(waits_in("await_word"))["cause"] == "outside"
    assert_names({wait["cause"] for wait in waits_in("doze")
                  if wait["state"] == "sleeping" and "do_nanosleep" in wait["stack"]},
                 {"interrupt"})
    others = {name for wait in events(directory / "all.lbk", "wait")
              for name in wait.get("other", {}).get("stack", [])}
    assert not others & {"send_word", "hrtimer_wakeup"}


def test_short_waits_add_up(directory, waits_in):
    truth = dict(map(str.split, (directory / "slices").read_text().splitlines()))
    # These two are one kind here, and so each is only an estimate.
    for functions in (["even_slice", "odd_slice"], ["large_slice"]):
        total = sum(wait["weight"] for function in functions for wait in waits_in(function))
        assert total == pytest.approx(sum(int(truth[name]) for name in functions), rel=0.15)
