"""An unmodified Perl's own frames. scripts/language-matrix runs this on every version."""
import bisect
import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support.names import assert_names, checking_names
from support.recorder import Recorder
from support.runtimes import runtime_program
from support.source_frames import Frame, source_stacks
from support.tools import (PROGRAMS, events, lookback, need, needs_root, record, running, share,
                           wait_until)

pytestmark = [needs_root, pytest.mark.timing]

SCENES = PROGRAMS / "languages/perl/scenes.pl"
CHURN = PROGRAMS / "languages/perl/churn.pl"
LINES = {mark: number for number, text in enumerate(SCENES.read_text().splitlines(), 1)
         for mark in re.findall(r"# \[(\w+)\]$", text)}
CONTAINER = ("unshare", "--pid", "--fork", "--mount", "--mount-proc")
FAST = ("--frequency", "999")


@pytest.fixture(name="perl", scope="module")
def fixture_perl():
    return runtime_program("perl")


@pytest.fixture(name="scenes", scope="module")
def fixture_scenes(perl, tmp_path_factory):
    """Of a process that lived for a second or two, in a container, and crashed."""
    return record(tmp_path_factory.mktemp("scenes"), *CONTAINER, "sh", "-c", '"$@"; true', "sh",
                  perl, SCENES, "steady", "in_thread", "in_child", "nap", "touch", "descend",
                  "crash", flags=(*FAST, "--faults", "20", "-t", "none"))


def at(function, mark=None):
    return Frame(function, str(SCENES), LINES[mark or function.split("::")[-1]])


MAIN = at("(main)", "main")
STEADY = (at("main::spin"), at("Cart::total"), at("main::__ANON__", "first"),
          at("main::café", "first"), at("main::repeat"), at("main::steady"))


def chains(snapshot, stream="cpu"):
    return [tuple(frame for frame in stack if frame.file == str(SCENES))
            for stack in source_stacks(snapshot, stream)]


def test_functions_files_and_lines_in_threads_and_children_too(scenes):
    found = [chain for chain in chains(scenes) if chain[:1] == STEADY[:1] and len(chain) < 10]
    assert_names(set(found),
                 {(*STEADY, MAIN), (*STEADY, at("main::__ANON__", "in_thread")),
                  (*STEADY, at("main::in_child"), MAIN)})


def test_whole_stacks_in_their_true_order(scenes):
    def is_in_order(sample):
        """first() is C, so one loop runs its block and another its caller."""
        names = [name for name in sample["stack"] if "::" in name or name == "Perl_runops_standard"]
        return sample["stack_end"] == "root" and names[:7] == [
            "main::spin", "Cart::total", "main::__ANON__", "Perl_runops_standard", "main::café",
            "main::repeat", "main::steady"]

    samples = [each for each in events(scenes, "cpu")
               if "main::steady" in each["stack"] and "main::descend" not in each["stack"]]
    assert len(samples) >= 100
    assert share(samples, is_in_order) >= 0.98


@pytest.mark.parametrize("stream, function", [("wait", "nap"), ("fault", "touch"),
                                              ("event", "crash")])
def test_every_stream_has_frames(scenes, stream, function):
    assert (at(f"main::{function}"), MAIN) in chains(scenes, stream)


def test_a_stack_that_is_too_deep_says_so(scenes):
    deep = [each for each in events(scenes, "cpu")
            if {"main::spin", "main::descend"} <= set(each["stack"])]
    assert share(deep, lambda each: each["stack"].count("main::descend") > 400) > 0.9
    assert "root" not in {each["stack_end"] for each in deep}


def test_an_ongoing_wait_of_a_process_that_began_before_the_recorder(perl, tmp_path):
    with running(perl, SCENES, "linger", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with Recorder(tmp_path, "--pid", process.pid) as recorder:
            wait_until(lambda: (at("main::linger"), MAIN) in chains(recorder.snap(), "wait"),
                       "the reader has its frames", seconds=10)


def test_an_unknown_version_gets_a_warning_and_no_frames(tmp_path):
    binary = Path(shutil.copy("/usr/bin/perl", tmp_path / "perl"))
    symbols = subprocess.run([need("objdump"), "-FD", "--disassemble=PL_version", "-j", ".rodata",
                              binary], check=True, capture_output=True, text=True).stdout
    with binary.open("r+b") as file:
        file.seek(int(re.search(r"<PL_version\S*> \(File Offset: (\w+)\)", symbols)[1], 16))
        file.write(bytes([99]))
    said = lookback("run", *FAST, "-o", tmp_path / "out.lbk", "--", binary, "-e",
                    "1 while (times)[0] < 0.3").stderr
    assert re.search(r"Perl 5\.99\.\d+ has no frames", said)
    assert not any("(main)" in each["stack"] for each in events(tmp_path / "out.lbk", "cpu"))


def check_churn(perl, directory):
    """Gives how many frames it checked: by the time of the sample, by file, line and caller."""
    snapshot = record(directory, perl, CHURN, 1, directory / "log",
                      flags=("--frequency", "9999", "--waits", "off", "--faults", "off"))
    starts = list(map(int, (directory / "log").read_text().split()))
    lines = {"leaf": 1, "__ANON__": 2, "closure": 2, "method": 3, "sorted": 4, "outer": 5}
    made, checked = re.compile(r"Box_(\d{6})::(__ANON__|[a-z]+)(?:_\1)?"), 0
    with checking_names():
        for sample in events(snapshot, "cpu"):
            names = [made.fullmatch(name) for name in sample["stack"] if name.startswith("Box_")]
            assert all(names), sample
            rounds = {int(found[1]) for found in names}
            assert rounds <= {bisect.bisect(starts, sample["time"]) - 1}, sample
        for stack, count in Counter(map(tuple, source_stacks(snapshot))).items():
            frames = [(found, frame) for frame in stack
                      if (found := made.fullmatch(frame.function))]
            for found, frame in frames:
                assert frame.file == f"round_{found[1]}", stack
                assert frame.line in (0, int(found[1]) % 7 + lines[found[2]]), stack
            names = " ".join(found[2] for found, _ in frames)
            assert "[perl]" in str(stack) or " ".join(lines).endswith(names), stack
            checked += count * len(frames)
    return checked


def test_no_wrong_name_while_code_is_made_and_dropped(perl, tmp_path):
    left = int(os.environ.get("LOOKBACK_CHURN_FRAMES", 30_000))
    while left > 0:
        checked = check_churn(perl, tmp_path)
        assert checked >= 5000
        left -= checked
