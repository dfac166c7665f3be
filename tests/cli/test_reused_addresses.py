"""Code that takes other code's place gets the name that was true at the sample's time, or none."""
import json
import os
import re
import time
from pathlib import Path

import pytest

from support import perf_data as made
from support.composer import Composer
from support.tools import events, lookback, program, record


def judge(directory, *command):
    """For each named sample of a made function: its name, and that of the one that was running."""
    script = 'echo $$ >pid; exec "$@" >ran'
    try:
        snapshot = record(directory, "sh", "-c", script, "sh", *command, cwd=directory,
                          flags=("--frequency", "499"))
    finally:
        Path(f"/tmp/perf-{int((directory / 'pid').read_text())}.map").unlink(missing_ok=True)
    ran = [line.split() for line in (directory / "ran").read_text().splitlines()]
    return [(found[0], name) for sample in events(snapshot, "cpu")
            if (found := re.search(r"made\d+", "".join(sample["stack"][:1])))
            for name, since, until in ran if int(since) <= sample["time"] <= int(until)]


@pytest.mark.parametrize("mode", ["a", "w"], ids=["appended", "rewritten"])
def test_a_jit_reuses_an_address(tmp_path, mode):
    pairs = judge(tmp_path, program("languages/jit_reuse.c"), 8, 300, mode)
    assert pairs and all(given == true for given, true in pairs)


@pytest.mark.timing
def test_functions_that_live_for_less_than_a_harvest_keep_their_names(tmp_path):
    pairs = judge(tmp_path, program("languages/jit_reuse.c"), 16, 200, "a")
    assert {f"made{number}" for number in range(11, 16)} <= {given for given, _ in pairs}


ANONYMOUS = 3
TWICE = "10000000 1000 earlier\n10000000 1000 later\n"


def test_a_map_given_later_lists_an_address_twice(tmp_path):
    snapshot = record(tmp_path, program("languages/jit.c"), 100, input="",
                      flags=("--frequency", "999"))
    (tmp_path / f"perf-{events(snapshot, 'cpu')[0]['pid']}.map").write_text(TWICE)
    result = lookback("events", snapshot, "--stream", "cpu", "--debug-dir", tmp_path)
    assert "[anon]+0x1000" in result.stdout and not re.search('"(earlier|later)"', result.stdout)
    assert "lists several functions" in result.stderr


def test_a_map_given_later_does_not_name_another_hosts_process(tmp_path):
    for host in "one", "two":
        made_up = Composer(host=host)
        frame = made_up.row("frame", offset=0x1000, function="[anon]+0x1000", flags=1,
                            module=made_up.row("module", path="//anon", kind=ANONYMOUS))
        made_up.samples(1, made_up.task(7, "java"), frame)
        made_up.save(tmp_path / f"{host}.lbk")
    (tmp_path / "perf-7.map").write_text("1000 10 Cart.total\n")
    flags = "--debug-dir", tmp_path / "perf-7.map"
    assert "Cart.total" in lookback("report", tmp_path / "one.lbk", *flags).stdout
    both = lookback("report", *tmp_path.glob("*.lbk"), *flags, status=1)
    assert "several recordings" in both.stderr and not both.stdout


def test_the_map_of_perf_data_lists_an_address_twice(tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp/perf-7.map").write_text(TWICE + "10001000 10 alone\n")
    (tmp_path / "perf.data").write_bytes(made.pipe(
        made.mmap(7, 0x10000000, 0x2000, "//anon", 1),
        made.sample(7, 0x10000000, 2), made.sample(7, 0x10001000, 3)))
    result = lookback("events", tmp_path / "perf.data", "--symfs", tmp_path)
    assert [json.loads(line)["stack"] for line in result.stdout.splitlines()] == [
        ["[anon]+0x10000000"], ["alone"]]
    assert "lists several functions" in result.stderr


@pytest.mark.parametrize("age, names", [(60, {"later"}), (0, set())])
def test_a_map_that_was_finished_before_perf_began(tmp_path, age, names):
    recording = made.perf_record(tmp_path / "perf.data", program("languages/jit.c"), 100,
                                 flags=("-k", "monotonic"))
    path = tmp_path / f"tmp/perf-{events(recording, 'cpu')[-1]['pid']}.map"
    path.parent.mkdir()
    path.write_text(TWICE)
    os.utime(path, (time.time() - age,) * 2)
    leaves = {sample["stack"][0] for sample in events(recording, "cpu", "--symfs", tmp_path)
              if sample["stack"]}
    assert leaves & {"earlier", "later"} == names
