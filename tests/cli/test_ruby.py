"""An unmodified Ruby's own frames. scripts/language-matrix runs this on every version."""
import bisect
import os
import re
import subprocess
from pathlib import Path

import pytest

from support.names import assert_names, checking_names
from support.recorder import Recorder
from support.runtimes import runtime_program
from support.source_frames import Frame, source_stacks
from support.tools import (PROGRAMS, events, lookback, needs_root, record, running, share,
                           wait_until)

pytestmark = [needs_root, pytest.mark.timing]

SCENES = PROGRAMS / "languages/ruby/scenes.rb"
CHURN = PROGRAMS / "languages/ruby/churn.rb"
LINES = {mark: number for number, text in enumerate(SCENES.read_text().splitlines(), 1)
         for mark in re.findall(r"# \[(\w+)\]$", text)}
CONTAINER = ("unshare", "--pid", "--fork", "--mount", "--mount-proc")
FAST = ("--frequency", "999")
MS = 1_000_000


@pytest.fixture(name="ruby", scope="module")
def fixture_ruby():
    return runtime_program("ruby")


def ask(ruby, expression, *flags):
    return subprocess.run([ruby, "--disable-gems", *flags, "-e", f"print(({expression}))"],
                          check=True, capture_output=True, text=True).stdout


@pytest.fixture(name="scenes", scope="module")
def fixture_scenes(ruby, tmp_path_factory):
    """Of a process that lived for two seconds, in a container, and crashed."""
    return record(tmp_path_factory.mktemp("scenes"), *CONTAINER, "sh", "-c", '"$@"; true', "sh",
                  ruby, SCENES, "steady", "in_thread", "in_child", "in_fiber", "nap", "touch",
                  "long", "collect", "contend", "descend", "crash",
                  flags=(*FAST, "--faults", "20", "-t", "none"))


def at(function, mark=None):
    return Frame(function, str(SCENES), LINES[mark or function])


def bare(name):
    """Methods have their classes' names only from 3.3."""
    return re.sub(r"^[\w:]+[#.]", "", name)


def own(stack):
    return [frame._replace(function=bare(frame.function))
            for frame in stack if frame.file == str(SCENES)]


def names(event):
    return list(map(bare, event["stack"]))


def having(stream, *functions):
    return [each for each in stream if set(functions) <= set(names(each))]


def test_functions_files_and_lines(scenes):
    chains = [chain[:5] for chain in map(own, source_stacks(scenes))
              if chain[:1] == [at("spin")] and at("steady") in chain]
    assert len(chains) >= 100
    assert_names(set(map(tuple, chains)),
                 {(at("spin"), at("total"), at("block in через_c", "through"),
                   at("через_c", "through"), at("steady"))})


def test_lines_far_into_a_method(scenes):
    assert_names({frame.line for stack in source_stacks(scenes) if at("spin") in own(stack)
                  for frame in stack if frame.file == "long.rb"}, {1000, 2000, 3000})


def test_a_steady_thread_has_whole_stacks_in_their_true_order(scenes, ruby):
    total, through = ("Shop::Cart#total", "Shop::Cart.через_c") \
        if ask(ruby, "RUBY_VERSION") >= "3.3" else ("total", "через_c")
    samples = events(scenes, "cpu")
    thread = next(each["tid"] for each in having(samples, "steady") if each["tid"] != each["pid"])
    samples = [each for each in samples if each["tid"] == thread]
    # Not the thread's own start and exit, which are one sample in thirty here.
    at_work = [place for place, each in enumerate(samples) if total in each["stack"]]
    samples = samples[at_work[0]:at_work[-1] + 1]
    assert share(samples, lambda each: each["stack_end"] == "root" and
                 {total, through} <= set(each["stack"])) >= 0.98

    def sorts_in_between(stack):
        """sort_by is C, so one loop runs its block and another its caller."""
        return stack[stack.index("block in через_c"):stack.index("через_c")].count(
            "rb_vm_exec") == 1 and "rb_vm_exec" in stack[stack.index("steady"):]

    assert share(list(map(names, having(samples, "total"))), sorts_in_between) >= 0.98


def test_a_forked_child_has_frames(scenes):
    in_child = having(events(scenes, "cpu"), "in_child", "spin")
    samples = [each for each in events(scenes, "cpu") if each["pid"] == in_child[0]["pid"]]
    assert len(in_child) >= 0.95 * len(samples)


def test_a_fiber_has_its_own_frames(scenes):
    assert share(having(events(scenes, "cpu"), "fibre"),
                 lambda each: each["stack_end"] == "root") > 0.95
    assert_names({tuple(chain[1:]) for chain in map(own, source_stacks(scenes))
                  if chain[:1] == [at("spin")] and at("fibre") in chain},
                 {(at("fibre"), at("block in in_fiber", "in_fiber"))})


@pytest.mark.parametrize("stream, function", [("wait", "nap"), ("fault", "touch"),
                                              ("event", "crash")])
def test_every_stream_has_frames(scenes, stream, function):
    chains = {tuple(own(stack)) for stack in source_stacks(scenes, stream)}
    assert (at(function), at("block in <main>", "main"), at("<main>", "main")) in chains


def test_collecting_garbage(scenes):
    samples = events(scenes, "cpu")
    assert share(having(samples, "collect", "start"),
                 lambda each: each.get("activity") == "gc") > 0.9
    assert share(having(samples, "spin"), lambda each: each.get("activity") == "gc") < 0.5


def test_a_wait_for_the_gvl_names_the_holder_and_a_sleep_is_none(scenes):
    hog = having(events(scenes, "cpu"), "hog")[0]["tid"]
    waits = [each for each in events(scenes, "wait") if each["state"] != "runnable"]
    starving = [each for each in having(waits, "starve") if each["duration"] > 80 * MS]
    assert {(each["target"], each["holder"]["tid"]) for each in starving} == {("GIL", hog)}
    for sleeper in "doze", "nap":
        assert max(having(waits, sleeper), key=lambda each: each["duration"]).get("target") != "GIL"


def test_a_stack_that_is_too_deep_says_so(scenes):
    deep = having(events(scenes, "cpu"), "spin", "descend")
    assert share(deep, lambda each: names(each).count("descend") > 400) > 0.9
    assert "root" not in {each["stack_end"] for each in deep}


def test_ongoing_waits_of_a_process_that_began_before_the_recorder(ruby, tmp_path):
    with running(ruby, SCENES, "linger", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with Recorder(tmp_path, "--pid", process.pid) as recorder:
            wait_until(lambda: any(own(stack)[:2] == [at("hang"), at("visit")]
                                   for stack in source_stacks(recorder.snap(), "wait")),
                       "the sleeper has its frames", seconds=10)


def test_an_ongoing_wait_for_the_gvl(ruby, tmp_path):
    def starving():
        return [each for each in having(events(recorder.snap(), "wait"), "starve")
                if each["ongoing"] and each.get("target") == "GIL"]

    with running(ruby, SCENES, "contend_for_ever") as process:
        with Recorder(tmp_path, "--pid", process.pid) as recorder:
            wait = wait_until(starving, "a thread starves", seconds=10)[0]
    assert wait["holder"]["tid"] == process.pid


def need_yjit(ruby):
    if ask(ruby, "defined?(RubyVM::YJIT) && RubyVM::YJIT.enabled?", "--yjit") != "true":
        pytest.skip("this build has no YJIT")


def test_stacks_go_on_through_compiled_code(ruby, tmp_path):
    need_yjit(ruby)
    snapshot = record(tmp_path, ruby, "--yjit", "--yjit-exec-mem-size=8", SCENES, "compute",
                      flags=FAST)
    samples = having(events(snapshot, "cpu"), "block in compute")
    assert share(samples, lambda each: "YJIT" in each["stack"]) > 0.5
    assert share(samples, lambda each: each["stack_end"] == "root") >= 0.98
    assert_names({tuple(chain[:3]) for stack in source_stacks(snapshot)
                  if stack[0].function in ("add", "Object#add", "[ruby]") and
                  (chain := own(stack[1:])) and chain[0].function == "count"},
                 {(at("count"), at("block in compute", "compute"), at("compute"))})


@pytest.mark.parametrize("claimed", ["3.9", "another"])
def test_an_unknown_version_or_layout_gets_a_warning_and_no_frames(ruby, tmp_path, claimed):
    version = ask(ruby, "RUBY_VERSION")
    if claimed == "another":
        claimed = "3.2" if version >= "3.3" else "3.3"
    claimed += version[3:]
    library = Path(ask(ruby, r"File.read('/proc/self/maps')[/\S+libruby\S+/]"))
    (copy := tmp_path / "libruby.so").write_bytes(
        library.read_bytes().replace(f"{version}\0".encode(), f"{claimed}\0".encode()))
    said = lookback("run", *FAST, "-o", tmp_path / "out.lbk", "--", "env", f"LD_PRELOAD={copy}",
                    ruby, "--disable-gems", SCENES, "steady").stderr
    assert f"Ruby {claimed} has no frames" in said
    assert_names([frame for stack in source_stacks(tmp_path / "out.lbk")
                  for frame in own(stack)], [])


def churn_source():
    """For each line of a round's source: the method that it is in, and those that it calls."""
    lines, inside = {}, None
    source = re.search(r"<<~RUBY\n(.*?)^RUBY", CHURN.read_text(), re.DOTALL | re.MULTILINE)[1]
    for number, text in enumerate(source.splitlines(), 1):
        inside = next(iter(re.findall(r"def (\w+)_N", text)), inside)
        lines[number] = inside, text.partition("# ")[2].split()
    return lines


def check_churn(directory, *ruby):
    """Gives how many frames it checked: by the time of the sample, and by the caller's line."""
    snapshot = record(directory, *ruby, "--disable-gems", CHURN, 1, directory / "log",
                      flags=("--frequency", "9999", "--waits", "off", "--faults", "off"))
    starts = list(map(int, (directory / "log").read_text().split()))
    lines, checked = churn_source(), 0
    made = re.compile(r"(?:block .*in |Thing_\d+#)?([a-z]+)_(\d{6})")
    with checking_names():
        for sample in events(snapshot, "cpu"):
            rounds = set(map(int, re.findall(r"[a-z]_(\d{6})\b", " ".join(sample["stack"]))))
            assert rounds <= {bisect.bisect(starts, sample["time"]) - 1}, sample
        for stack in source_stacks(snapshot):
            callee = None
            for frame in stack:
                if not (found := made.fullmatch(frame.function)):
                    callee = callee if frame.function != "[ruby]" else None
                    continue
                assert frame.file == f"round_{found[2]}.rb", stack
                if frame.line or callee:
                    method, calls = lines[frame.line - int(found[2]) % 7]
                    assert found[1] == method and (not callee or callee in calls), stack
                callee, checked = found[1], checked + 1
    return checked


@pytest.mark.parametrize("flags", [(), ("--yjit", "--yjit-exec-mem-size=32")], ids=["vm", "yjit"])
def test_no_wrong_name_while_code_is_made_dropped_and_moved(ruby, tmp_path, flags):
    if flags:
        need_yjit(ruby)
    left = int(os.environ.get("LOOKBACK_CHURN_FRAMES", 50_000))
    while left > 0:
        checked = check_churn(tmp_path, ruby, *flags)
        assert checked >= 5000
        left -= checked
