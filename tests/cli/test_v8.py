"""JavaScript's frames, read from a Node.js that was started with no flag for it."""
import json
import resource
import signal
import subprocess

import pytest

from support.cgroups import CgroupTree
from support.names import assert_names, checking_names
from support.recorder import Recorder
from support.runtimes import runtime_program
from support.tools import (LOOKBACK, events, lookback, need, needs_root, program, record, running,
                           share, wait_until)
from v8_programs import (SHOP, SOURCES, UNNAMED, is_possible_in_shop, is_whole_in_shop, judge_churn,
                         shop_chain)

FLAGS = ("--frequency", "999")
# V8 makes the lines of code that it has not optimized only when it needs them itself.
LINES = "--no-enable-lazy-source-positions"
TIERS = {
    "ignition": ("--no-opt", "--no-sparkplug", "--no-maglev", LINES),
    "sparkplug": ("--no-opt", "--no-maglev", LINES),
    "maglev": ("--maglev", "--no-turbofan"),
    "turbofan": (),
}
# Where each function of shop.js does all its work.
WORKING_LINES = {"größe": 11, "prices.lookUp": 16, "addItem": 26, "total": 25, "checkout": 36,
                 "serve": 41}


def node(*flags):
    """Leaves out the flags for compilers that this release does not have."""
    path = runtime_program("node")
    known = subprocess.run([path, "--v8-options"], capture_output=True, text=True).stdout
    return [path, *(flag for flag in flags if f"  --{flag[2:].removeprefix('no-')} (" in known)]


def while_serving(snapshot):
    """All samples of the thread that serves, but for its first and last moments."""
    samples = events(snapshot, "cpu")
    with checking_names():
        assert not [sample["stack"] for sample in samples if not is_possible_in_shop(sample)]
    inside = [sample for sample in samples if "serve" in sample["stack"]]
    assert len(inside) > 100
    return [sample for sample in samples if sample["tid"] == inside[0]["tid"]
            and inside[len(inside) // 4]["time"] <= sample["time"] <= inside[-10]["time"]]


def broken(samples):
    return [shop_chain(sample) for sample in samples if not is_whole_in_shop(sample)]


def lines_of(snapshot):
    """Each function's file and commonest line."""
    rows = json.loads(lookback("report", snapshot, "--by", "function,binary,line",
                               "--format", "json").stdout)
    rows.sort(key=lambda row: row["total_samples"])
    return {row["function"]: (row["binary"], row["line"]) for row in rows
            if row["function"] in WORKING_LINES}


@pytest.mark.timing
@needs_root
@pytest.mark.parametrize("tier", TIERS)
def test_each_tier_in_a_process_that_lives_a_second(tmp_path, tier):
    command = node(*TIERS[tier])
    if tier == "maglev" and len(command) < 3:
        pytest.skip("this release has no Maglev")
    result = lookback("run", *FLAGS, "-o", tmp_path / "a.lbk", "--", *command, SOURCES / "shop.js",
                      600)
    samples = while_serving(tmp_path / "a.lbk")
    assert len(broken(samples)) <= 0.02 * len(samples), broken(samples)
    assert {name for sample in samples for name in shop_chain(sample)} >= set(SHOP) - {"Cart"}
    assert lines_of(tmp_path / "a.lbk") == {
        name: (str(SOURCES / "shop.js"), line) for name, line in WORKING_LINES.items()}
    assert "warning" not in result.stderr

    # Native code both calls JavaScript and is called by it.
    stack = next(sample["stack"] for sample in samples if "größe" in sample["stack"]
                 and "v8::internal::Builtin_JsonStringify" in sample["stack"])
    assert (stack.index("v8::internal::Builtin_JsonStringify") < stack.index("größe")
            < stack.index("serve") < stack.index("node::Start"))


@pytest.mark.timing
@needs_root
def test_a_worker_in_a_container_that_began_before_the_recorder(tmp_path):
    with CgroupTree() as cgroups:
        command = cgroups.container("shop", *node(), SOURCES / "shop.js", 60000, "worker",
                                    unshare=("--pid", "--mount", "--fork", "--kill-child"))
        with running(*command), Recorder(tmp_path, "--cgroup", cgroups.root, *FLAGS) as recorder:
            wait_until(lambda: sum(map(is_whole_in_shop, events(recorder.snap(), "cpu"))) > 500,
                       "the worker has been sampled")
            samples = while_serving(recorder.snap())
    assert samples[0]["tid"] != samples[0]["pid"] and samples[0]["container"] == "shop"
    assert len(broken(samples)) <= 0.02 * len(samples), broken(samples)


@pytest.mark.timing
@needs_root
@pytest.mark.parametrize("has_bpf", [True, False], ids=["bpf", "no-bpf"])
def test_functions_classes_and_closures_are_made_and_dropped(tmp_path, has_bpf):
    wrapper = [] if has_bpf else [need("setpriv"), "--bounding-set=-bpf,-perfmon,-sys_admin"]
    printed = subprocess.run(
        [*wrapper, LOOKBACK, "run", "-F", "1999", "-o", tmp_path / "a.lbk", "--",
         *node("--expose-gc"), SOURCES / "churn.js", "1000", "2000", "30"],
        capture_output=True, text=True, check=True).stdout
    samples = events(tmp_path / "a.lbk", "cpu")
    counts = judge_churn(samples, printed)
    with checking_names():
        assert not counts["wrong"], counts
    if has_bpf:  # which knows the process only once its binary has been read
        late = samples[len(samples) // 2:]
        assert judge_churn(late, printed)["right"] > len(late) / 5
    assert any("drive" in sample["stack"] for sample in samples)


@pytest.fixture(name="phases", scope="module")
def fixture_phases(tmp_path_factory):
    directory = tmp_path_factory.mktemp("phases")
    return record(directory, *node(), SOURCES / "phases.mjs", "match", "collect", "assemble",
                  "touch", "nap", "crash", flags=FLAGS, status=128 + signal.SIGABRT, cwd=directory,
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)))


def calls(snapshot, stream, *chain, **fields):
    """Whether a whole stack has these frames side by side."""
    return any(f";{';'.join(chain)};" in f";{';'.join(event['stack'])};"
               and event["stack_end"] == "root" and fields.items() <= event.items()
               for event in events(snapshot, stream))


@pytest.mark.timing
@needs_root
def test_what_else_a_thread_does(phases):
    assert calls(phases, "cpu", "allocate", "repeat", "collect", activity="gc")
    assert calls(phases, "cpu", "callWasm", "repeat", "assemble", "runPhases")
    assert calls(phases, "fault", "touch", "runPhases", "(anonymous)")
    assert calls(phases, "wait", "nap", "runPhases", state="sleeping")
    assert calls(phases, "event", "crash", "runPhases")
    matching = [sample for sample in events(phases, "cpu") if "backtrack" in sample["stack"]]
    assert share(matching, lambda sample: "(regular expression)" in sample["stack"]) > 0.8
    assert not any(sample.get("activity") == "gc" and "(regular expression)" == sample["stack"][0]
                   for sample in matching)


@pytest.mark.timing
@needs_root
def test_a_module_goes_by_its_path_and_nothing_of_its_source_is_kept(phases):
    report = lookback("report", phases, "--by", "function,binary", "--format", "json")
    rows = json.loads(report.stdout)
    assert_names({row["binary"] for row in rows if row["function"] == "allocate"},
                 {str(SOURCES / "phases.mjs")})
    assert "secret" not in report.stdout + lookback("events", phases).stdout


@needs_root
def test_an_ongoing_wait_from_before_the_recorder(tmp_path):
    with running(*node(), SOURCES / "phases.mjs", "listen", stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with Recorder(tmp_path, "--pid", process.pid) as recorder:
            waits = wait_until(lambda: [
                wait for wait in events(recorder.snap(), "wait") if wait["tid"] == process.pid
                and wait["ongoing"] and "listen" in wait["stack"]], "the wait shows")
    stack = waits[0]["stack"]
    assert_names(stack[stack.index("listen") - 1:][:3], ["readSync", "listen", "runPhases"])
    assert waits[0]["stack_end"] == "root" and UNNAMED not in stack


@pytest.mark.timing
def test_an_unknown_version_gets_no_frames_but_a_warning_and_advice(tmp_path):
    result = lookback("run", *FLAGS, "-o", tmp_path / "a.lbk", "--",
                      program("v8/future.c", "-rdynamic", name="node"))
    assert "V8 99.1.42 has no frames" in result.stderr
    assert result.stderr.count("--perf-basic-prof") == 1
    assert not any(UNNAMED in sample["stack"] for sample in events(tmp_path / "a.lbk", "cpu"))
