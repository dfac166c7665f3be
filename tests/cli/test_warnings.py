"""The recorder's warnings: whose they are, and how long they last."""
import platform
import subprocess
import time

import pytest

from support.recorder import Recorder, info
from support.tools import program, wait_until

pytestmark = [pytest.mark.timing,
              pytest.mark.skipif(platform.machine() != "x86_64", reason="it runs x86-64 code")]


def start(cgroups, tmp_path, name, files):
    (tmp_path / name).mkdir()
    return subprocess.Popen(cgroups.container(name, program("maps_junk.c"), tmp_path / name, files))


def of(owner, description):
    return [each for each in description["warnings"] if each["container"] == owner]


def test_a_flood_silences_nobody_and_goes_stale(cgroups, tmp_path):
    with Recorder(tmp_path, "--cgroup", cgroups.root, "--history", "3s",
                  "--frequency", 999) as recorder:
        flood = start(cgroups, tmp_path, "flood", 115)
        wait_until(lambda: any("left out" in each["text"] and each["count"] > 100
                               for each in of("flood", recorder.status())), "it overflows")
        flood.kill()
        flood.wait()
        quiet = start(cgroups, tmp_path, "quiet", 1)
        wait_until(lambda: "quiet/junk-0" in recorder.log, "the neighbour's file is reported")
        assert recorder.log.count("flood/junk-") == 20
        wait_until(lambda: not of("flood", recorder.status()), "the flood's warnings expire")
        time.sleep(2)
        later = info(recorder.snap())
        quiet.kill()
        quiet.wait()
    assert recorder.log.count("quiet/junk-0") == 1
    assert not any("flood/junk" in note for note in later["notes"])
    [warning] = of("quiet", later)
    assert warning["type"] == "names" and "quiet/junk-0" in warning["text"]
    assert warning["first"] < later["start"] < warning["last"] and warning["count"] > 1


def test_a_snapshot_has_the_warnings_of_its_own_time(cgroups, tmp_path):
    with Recorder(tmp_path, "--cgroup", cgroups.root) as recorder:
        process = start(cgroups, tmp_path, "web", 1)
        wait_until(lambda: of("web", recorder.status()), "it warns")
        process.kill()
        process.wait()
        recorder.snap()
        time.sleep(0.5)
        assert of("web", info(recorder.snap())) and "web: no names" in recorder.ask("status").stdout
        assert not of("web", info(recorder.snap("--last", "200ms")))
