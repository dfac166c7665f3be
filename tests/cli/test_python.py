"""An unmodified CPython's own frames. scripts/language-matrix runs this on every version."""
import bisect
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.names import assert_names, checking_names
from support.recorder import Recorder
from support.runtimes import runtime_program
from support.source_frames import Frame, source_stacks
from support.tools import (PROGRAMS, events, lookback, need, needs_root, program, record, running,
                           share, wait_until)

pytestmark = [needs_root, pytest.mark.timing]

SCENES = PROGRAMS / "languages/python/scenes.py"
CHURN = PROGRAMS / "languages/python/churn.py"
LINES = {mark: number for number, text in enumerate(SCENES.read_text().splitlines(), 1)
         for mark in re.findall(r"# \[(\w+)\]$", text)}
CONTAINER = ("unshare", "--pid", "--fork", "--mount", "--mount-proc")
FAST = ("--frequency", "999")
MS = 1_000_000


@pytest.fixture(name="python", scope="module")
def fixture_python():
    return runtime_program("python3") if "LOOKBACK_RUNTIME" in os.environ else "/usr/bin/python3"


def ask(python, expression):
    return subprocess.run([python, "-c", f"import sys; print({expression})"], check=True,
                          capture_output=True, text=True).stdout.strip()


@pytest.fixture(name="scenes", scope="module")
def fixture_scenes(python, tmp_path_factory):
    """Of a process that lived for a second or two, in a container, and crashed."""
    return record(tmp_path_factory.mktemp("scenes"), *CONTAINER, "sh", "-c", '"$@"; true', "sh",
                  python, SCENES, "steady", "in_thread", "in_child", "nap", "touch", "collect",
                  "contend", "descend", "crash", flags=(*FAST, "--faults", "20", "-t", "none"))


def at(function, mark=None):
    return Frame(function, str(SCENES), LINES[mark or function])


def own(stack):
    """Its frames in scenes.py. Methods have their classes' names only from 3.11."""
    return [frame._replace(function=frame.function.rpartition(".")[2])
            for frame in stack if frame.file == str(SCENES)]


def check_steady(snapshot):
    chains = [own(stack) for stack in source_stacks(snapshot)]
    chains = [chain[:4] for chain in chains if chain[:1] == [at("spin")] and len(chain) < 10]
    assert len(chains) >= 100
    assert_names(set(map(tuple, chains)),
                 {(at("spin"), at("total"), at("через_c", "through"), at("steady"))})


def test_functions_files_and_lines(scenes):
    check_steady(scenes)


def test_a_steady_thread_has_whole_stacks_in_their_true_order(scenes, python):
    total = "Cart.total" if ask(python, "sys.version_info >= (3, 11)") == "True" else "total"
    samples = events(scenes, "cpu")
    thread = next(each["tid"] for each in samples
                  if each["tid"] != each["pid"] and "steady" in each["stack"])
    samples = [each for each in samples if each["tid"] == thread]
    assert share(samples, lambda each: each["stack_end"] == "root" and
                 {"spin", total, "steady"} <= set(each["stack"])) >= 0.98

    def sorts_in_between(stack):
        """sorted() is C, so one loop runs its key and another its caller."""
        return len(stack[stack.index(total):stack.index("через_c")]) > 3 and \
            "start_thread" in stack[stack.index("steady"):]

    assert share([each["stack"] for each in samples if total in each["stack"]],
                 sorts_in_between) >= 0.98


def test_a_forked_child_has_frames(scenes):
    everyones = events(scenes, "cpu")
    in_child = [each for each in everyones if {"in_child", "spin"} <= set(each["stack"])]
    samples = [each for each in everyones if each["pid"] == in_child[0]["pid"]]
    assert len(in_child) >= 0.95 * len(samples)


@pytest.mark.parametrize("stream, function", [("wait", "nap"), ("fault", "touch"),
                                              ("event", "crash")])
def test_every_stream_has_frames(scenes, stream, function):
    chains = {tuple(own(stack)) for stack in source_stacks(scenes, stream)}
    assert (at(function), at("<module>", "module")) in chains


def test_collecting_garbage(scenes):
    samples = events(scenes, "cpu")
    collecting = [each for each in samples if each.get("activity") == "gc"]
    assert sum("collect" in each["stack"] for each in collecting) >= 100
    assert not any("spin" in each["stack"] for each in collecting)


def need_gil(python):
    if ask(python, "getattr(sys, '_is_gil_enabled', lambda: True)()") == "False":
        pytest.skip("this build has no GIL")


def test_a_wait_for_the_gil_is_one_event_and_names_the_holder(scenes, python):
    need_gil(python)
    hogging = [each for each in events(scenes, "cpu") if "hog" in each["stack"]]
    waits = [each for each in events(scenes, "wait") if each.get("target") == "GIL" and
             "starve" in each["stack"] and each["duration"] > 30 * MS]
    assert len({each["tid"] for each in waits}) == 2
    assert sum(each["duration"] for each in waits) > len(hogging) * MS
    assert {(each["activity"], each["holder"]["tid"]) for each in waits} == {
        ("gil", hogging[0]["tid"])}
    assert any("hog" in each.get("other", {}).get("stack", []) for each in waits)


def test_a_stack_that_is_too_deep_says_so(scenes):
    deep = [each for each in events(scenes, "cpu") if {"spin", "descend"} <= set(each["stack"])]
    assert share(deep, lambda each: each["stack"].count("descend") > 400) > 0.9
    assert "root" not in {each["stack_end"] for each in deep}


def test_ongoing_waits_of_a_process_that_began_before_the_recorder(python, tmp_path):
    with running(python, SCENES, "linger", stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with Recorder(tmp_path, "--pid", process.pid) as recorder:
            chain = [at("hang"), at("__init__", "init"), at("visit")]
            wait_until(lambda: chain in map(own, source_stacks(recorder.snap(), "wait")),
                       "the sleeper has its frames", seconds=10)


def test_an_ongoing_wait_for_the_gil(python, tmp_path):
    need_gil(python)

    def starving():
        return [each for each in events(recorder.snap(), "wait")
                if each["ongoing"] and each["duration"] > 100 * MS and "starve" in each["stack"]]

    with running(python, SCENES, "contend_for_ever") as process:
        with Recorder(tmp_path, "--pid", process.pid) as recorder:
            wait = wait_until(starving, "a thread starves", seconds=10)[0]
    assert (wait["target"], wait["holder"]["tid"]) == ("GIL", process.pid)


def test_frames_need_no_page_that_a_forked_child_lacks(python, tmp_path):
    samples = events(record(tmp_path, python, SCENES, "steady", "without_constants", flags=FAST),
                     "cpu")
    assert sum("without_constants" in each["stack"] and "_find_and_load" not in each["stack"]
               for each in samples) >= 25


def test_with_frame_pointers_only(python, tmp_path):
    check_steady(record(tmp_path, python, SCENES, "steady", flags=(*FAST, "--stacks", "fp")))


def test_an_exec_into_another_python(python, tmp_path):
    script = "import os, sys; sum(range(5000000)); os.execv(sys.argv[1], sys.argv[1:])"
    check_steady(record(tmp_path, "/usr/bin/python3", "-c", script, python, SCENES, "steady",
                        flags=FAST))


@pytest.mark.skipif("LOOKBACK_RUNTIME" in os.environ, reason="links Debian's own")
def test_linked_statically_and_stripped(tmp_path):
    library = next(Path("/usr/lib").glob("*/libpython3.*[0-9].a"), None) or need("libpython3.a")
    static = program("languages/python/main.c", "-static", "-s", library, "-lexpat", "-lz", "-lm",
                     "-Wl,--no-warnings", name="service")
    check_steady(record(tmp_path, static, SCENES, "steady", "steady", flags=FAST,
                        env={**os.environ, "PYTHONHOME": "/usr"}))


def test_an_unknown_version_gets_a_warning_and_no_frames(tmp_path):
    binary = Path(shutil.copy("/usr/bin/python3", tmp_path / "python3"))
    symbols = subprocess.run([need("objdump"), "-FD", "--disassemble=Py_Version", "-j", ".rodata",
                              binary], check=True, capture_output=True, text=True).stdout
    with binary.open("r+b") as file:
        file.seek(int(re.search(r"<Py_Version\S*> \(File Offset: (\w+)\)", symbols)[1], 16))
        file.write(0x036301f0.to_bytes(4, "little"))
    said = lookback("run", *FAST, "-o", tmp_path / "out.lbk", "--", binary, SCENES, "steady",
                    env={**os.environ, "PYTHONHOME": "/usr"}).stderr
    assert "CPython 3.99.1 has no frames" in said
    assert_names(sum(map(own, source_stacks(tmp_path / "out.lbk")), []), [])


def churn_source():
    """For each line of a round's source: the function that it is in, and the one that it calls."""
    lines, inside = {}, []
    source = re.search(r'SOURCE = """\\\n(.*?)"""', CHURN.read_text(), re.DOTALL)[1]
    for number, text in enumerate(source.splitlines(), 1):
        depth = len(text) - len(text.lstrip())
        inside = [each for each in inside if each[0] < depth]
        outer = [name for _, name in inside[-1:]]
        inside += [(depth, name) for name in re.findall(r"(?:def|class) (\w+)_N", text)]
        lines[number] = ({*outer, *(name for _, name in inside[-1:])},
                         re.findall(r"# (\w+)$", text))
    return lines


def check_churn(python, directory):
    """Gives how many frames it checked: by the time of the sample, and by the caller's line."""
    snapshot = record(directory, python, CHURN, 1, directory / "log",
                      flags=("--frequency", "9999", "--waits", "off", "--faults", "off"))
    starts = list(map(int, (directory / "log").read_text().split()))
    lines, checked = churn_source(), 0
    made = re.compile(r"(?:.*\.)?([A-Za-z]+)_(\d{6})")
    with checking_names():
        for sample in events(snapshot, "cpu"):
            rounds = {int(found[2]) for found in map(made.fullmatch, sample["stack"]) if found}
            assert rounds <= {bisect.bisect(starts, sample["time"]) - 1}, sample
        for stack in source_stacks(snapshot):
            callee = None
            for frame in stack:
                if not (found := made.fullmatch(frame.function)):
                    continue
                assert frame.file == f"round_{found[2]}.py", stack
                # Some instructions belong to no line.
                if frame.line:
                    functions, calls = lines[frame.line - int(found[2]) % 7]
                    assert found[1] in functions and (not callee or calls == [callee]), stack
                callee, checked = found[1], checked + 1
    return checked


def test_no_wrong_name_while_code_is_made_and_dropped(python, tmp_path):
    left = int(os.environ.get("LOOKBACK_CHURN_FRAMES", 100_000))
    while left > 0:
        checked = check_churn(python, tmp_path)
        assert checked >= 5000
        left -= checked
