"""An unmodified PHP's own frames. scripts/language-matrix runs this on every version."""
import bisect
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from fastcgi import MODES, PROGRAM, fpm, request
from support.names import assert_names, checking_names
from support.recorder import Recorder
from support.runtimes import runtime_program
from support.source_frames import Frame, source_stacks
from support.tools import (PROGRAMS, events, lookback, need, needs_root, record, running, share,
                           wait_until)

pytestmark = [needs_root, pytest.mark.timing]
debian_only = pytest.mark.skipif("LOOKBACK_RUNTIME" in os.environ, reason="uses Debian's own")

SCENES = PROGRAMS / "languages/php/scenes.php"
CHURN = PROGRAMS / "languages/php/churn.php"
LINES = {mark: number for number, text in enumerate(SCENES.read_text().splitlines(), 1)
         for mark in re.findall(r"// \[(\w+)\]$", text)}
BUILT_IN = {"array_map", "exec", "str_repeat", "stream_get_line", "time_nanosleep"}
CONTAINER = ("unshare", "--pid", "--fork", "--mount", "--mount-proc")
FAST = ("--frequency", "999")


@pytest.fixture(name="php", scope="module")
def fixture_php():
    return runtime_program("php"), "-n"


@pytest.fixture(name="scenes", scope="module")
def fixture_scenes(php, tmp_path_factory):
    """Of a process that lived for a second or two, in a container, and crashed."""
    return record(tmp_path_factory.mktemp("scenes"), *CONTAINER, "sh", "-c", '"$@"; true', "sh",
                  *php, SCENES, "steady", "consume", "in_fiber", "nap", "touch", "collect",
                  "descend", "crash", flags=(*FAST, "--faults", "20", "-t", "none"))


def at(function, mark=None):
    return Frame("Shop\\" + function, str(SCENES), LINES[mark or function])


def built_in(function):
    return Frame(function, "", 0)


MAIN = Frame("{main}", str(SCENES), LINES["main"])
STEADY = (at("spin"), at("Cart::total", "total"), built_in("array_map"), at("steady"), MAIN)


def chains(snapshot, stream="cpu"):
    return [tuple(frame for frame in stack
                  if frame.file == str(SCENES) or frame.function in BUILT_IN)
            for stack in source_stacks(snapshot, stream)]


def check_steady(snapshot):
    """Gives the samples."""
    found = [chain for chain in chains(snapshot) if chain[:1] == STEADY[:1]]
    assert len(found) >= 40
    assert_names(set(found), {STEADY})
    return [each for each in events(snapshot, "cpu") if "Shop\\steady" in each["stack"]]


def is_in_order(sample):
    """array_map() is C, so one loop runs its callback and another its caller."""
    names = [name for name in sample["stack"]
             if name.startswith("Shop") or name in ("execute_ex", "zend_call_function", "{main}")]
    return sample["stack"][-1] == "_start" and names == [
        "Shop\\spin", "Shop\\Cart::total", "execute_ex", "zend_call_function", "Shop\\steady",
        "{main}", "execute_ex"]


@pytest.mark.parametrize("mode", MODES)
def test_whole_stacks_in_their_true_order(php, mode, tmp_path):
    samples = check_steady(record(tmp_path, *php, *MODES[mode], SCENES, "steady", flags=FAST))
    assert share([each for each in samples if "Shop\\Cart::total" in each["stack"]],
                 is_in_order) >= 0.98
    assert share(samples, lambda each: {"{main}", "_start"} <= set(each["stack"])) >= 0.98
    assert ("JIT" in mode) == any("[php jit]" in each["stack"] for each in samples)


def test_a_generator_is_called_by_its_consumer(scenes):
    found = {chain[2:] for chain in chains(scenes)
             if chain[:1] == STEADY[:1] and at("produce") in chain}
    assert_names(found, {(at("produce"), at("consume"), MAIN)})


def test_a_fiber_has_a_stack_of_its_own(scenes, php):
    if subprocess.run([*php, "-r", "exit(+!class_exists('Fiber'));"], check=False).returncode:
        pytest.skip("fibers came in 8.1")
    assert any(chain[:4] == STEADY[:4] and len(chain) == 5 and "{closure" in chain[4].function
               for chain in chains(scenes))


@pytest.mark.parametrize("stream, function, callee", [
    ("wait", "nap", "time_nanosleep"), ("fault", "touch", "str_repeat"),
    ("event", "crash", "exec")])
def test_every_stream_has_frames(scenes, stream, function, callee):
    assert (built_in(callee), at(function), MAIN) in chains(scenes, stream)


def test_collecting_garbage(scenes):
    collecting = [each for each in events(scenes, "cpu") if each.get("activity") == "gc"]
    assert sum("Shop\\collect" in each["stack"] for each in collecting) >= 10
    assert not any("Shop\\spin" in each["stack"] for each in collecting)


def test_a_stack_that_is_too_deep_says_so(scenes):
    deep = [each for each in events(scenes, "cpu")
            if {"Shop\\spin", "Shop\\descend"} <= set(each["stack"])]
    assert share(deep, lambda each: each["stack"].count("Shop\\descend") > 400) > 0.9
    assert "root" not in {each["stack_end"] for each in deep}


def test_an_ongoing_wait_of_a_process_that_began_before_the_recorder(php, tmp_path):
    with running(*php, SCENES, "linger", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with Recorder(tmp_path, "--pid", process.pid) as recorder:
            reading = (built_in("stream_get_line"), at("linger"), MAIN)
            wait_until(lambda: reading in chains(recorder.snap(), "wait"),
                       "the reader has its frames", seconds=10)


@debian_only
def test_an_unknown_version_gets_a_warning_and_no_frames(php, tmp_path):
    interface = re.search(rb"API(\d{8}),NTS", program := Path(php[0]).read_bytes())[1]
    binary = tmp_path / "php"
    binary.write_bytes(program.replace(int(interface).to_bytes(4, "little"),
                                       (20990101).to_bytes(4, "little")))
    binary.chmod(0o755)
    said = lookback("run", *FAST, "-o", tmp_path / "out.lbk", "--",
                    binary, "-n", SCENES, "steady").stderr
    assert re.search(r"PHP 8\.\d+\.\d+ has no frames", said)
    assert not any("{main}" in each["stack"] for each in events(tmp_path / "out.lbk", "cpu"))


def check_churn(snapshot, starts):
    """Gives how many frames it checked: by the time of the sample, by line and by caller."""
    order = ["leaf", "yields", "method", "mapped", "outer"]
    made = re.compile(r"(?:Box_(\d{6})::)?([a-z]+)_(\d{6})")
    samples, checked = events(snapshot, "cpu"), 0
    with checking_names():
        for sample in samples:
            rounds = {int(found[3]) for found in map(made.fullmatch, sample["stack"]) if found}
            assert rounds <= {bisect.bisect(starts, sample["time"]) - 1}, sample
        for stack, count in Counter(map(tuple, source_stacks(snapshot))).items():
            frames = [(found, frame) for frame in stack
                      if (found := made.fullmatch(frame.function))]
            for found, frame in frames:
                assert found[1] == (found[3] if found[2] == "method" else None), stack
                assert frame.file.startswith(f"{CHURN}("), stack
                assert frame.line in (0, int(found[3]) % 7 + order.index(found[2]) + 1), stack
            names = [found[2] for found, _ in frames]
            assert "[php]" in str(stack) or " ".join(names) in " ".join(order), stack
            checked += count * len(frames)
    assert share([each for each in samples if "array_map" in each["stack"]],
                 lambda each: "[php]" not in each["stack"]) >= 0.98
    return checked


def churn(directory):
    log = directory / "log"
    with fpm(directory, requests_a_worker=100) as master, \
            Recorder(directory, "--pid", master.pid, "--frequency", "9999", "--waits", "off",
                     "--faults", "off") as recorder:
        for number in range(1000):
            request(directory, CHURN, ROUND=number, LOG=log)
        return recorder.snap(), list(map(int, log.read_text().split()))


@debian_only
def test_no_wrong_name_while_fpm_makes_and_drops_code(tmp_path_factory):
    """Without opcache nothing of a request is left after it, and workers come and go as well."""
    need(PROGRAM)
    left = int(os.environ.get("LOOKBACK_CHURN_FRAMES", 30_000))
    while left > 0:
        checked = check_churn(*churn(tmp_path_factory.mktemp("churn")))
        assert checked >= 5000
        left -= checked
