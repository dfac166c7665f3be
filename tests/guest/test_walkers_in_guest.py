"""Each kernel's verifier accepts the walkers, and they find the thread and read its memory."""
import pytest

from support.tools import events

pytestmark = pytest.mark.timing

# An emulated import takes seconds, so it has none but built-in modules.
PROGRAM = """
import _thread, time
def starve():
    while True: pass
def hog():
    _thread.start_new_thread(starve, ())
    end = time.monotonic() + 3
    while time.monotonic() < end: sum(range(300000))
hog()
"""


def test_python_frames_and_waits_for_the_gil(guest):
    result = guest.run("lookback run -F 19 --faults off -o out.lbk -- "
                       f"/usr/bin/python3 -ISc '{PROGRAM}'")
    snapshot = result / "out.lbk"
    stacks = [set(each["stack"]) for each in events(snapshot, "cpu")]
    assert any({"hog", "<module>"} <= stack for stack in stacks), result.stderr
    waits = [each for each in events(snapshot, "wait") if each.get("target") == "GIL"]
    assert any("starve" in each["stack"] and each.get("holder", {}).get("tid") == each["pid"]
               for each in waits), waits


def test_php_and_perl_frames(guest):
    """Under emulation each start takes seconds, so the three take turns."""
    result = guest.run("""
        mkfifo php perl
        php -n -r 'function spin() { echo "\\n"; for (;;); } spin();' >php &
        programs=$!
        read -r _ <php
        kill -STOP $programs
        perl -e 'sub spin { syswrite STDOUT, "\\n"; 1 while 1 } spin' >perl &
        programs="$programs $!"
        read -r _ <perl
        kill -STOP $programs
        start_recorder --all -F 19 --faults off --waits off
        kill -CONT $programs
        sleep 4
        kill $programs
        stop_recorder out.lbk
        rm php perl""")
    stacks = [set(each["stack"]) for each in events(result / "out.lbk", "cpu")]
    assert any({"spin", "{main}"} <= stack for stack in stacks), result.stderr
    assert any({"main::spin", "(main)"} <= stack for stack in stacks), result.stderr


def test_ruby_frames(guest):
    result = guest.run("lookback run -F 19 --faults off -o out.lbk -- ruby --disable-gems -e "
                       "'def spin(stop) = (1 while Time.now < stop); spin(Time.now + 4)'")
    stacks = [set(each["stack"]) for each in events(result / "out.lbk", "cpu")]
    assert any({"spin", "<main>"} <= stack for stack in stacks), result.stderr
