"""Java's frames, read from an unmodified JVM. scripts/language-matrix runs this on each version."""
import os
import re
import subprocess

import pytest

import java_programs as java
from support.names import checking_names
from support.recorder import Recorder
from support.runtimes import runtime_program
from support.tools import events, lookback, need, needs_root, running, share, wait_until

FAST = ("--frequency", "999")
# Without the counters' file, which a JVM that is killed leaves in /tmp.
OPTIONS = ("-Xmx256m", "-XX:+PerfDisableSharedMem", *os.environ.get("JAVA_OPTIONS", "").split())
ISOLATED = ("unshare", "--pid", "--fork", "--kill-child", "--mount", "--mount-proc")

pytestmark = needs_root


@pytest.fixture(scope="module")
def jvm(tmp_path_factory):
    need("javac")
    classes = java.compile_programs(tmp_path_factory.mktemp("java"))
    return [runtime_program("java"), *OPTIONS, "-cp", classes]


def run(directory, *command, flags=FAST, status=0):
    result = lookback("run", *flags, "-o", "out.lbk", "--", *command, cwd=directory, status=status)
    assert "have no names" not in result.stderr
    return directory / "out.lbk"


@pytest.mark.timing
def test_a_jvm_in_a_container_that_lives_a_second(jvm, tmp_path):
    snapshot = run(tmp_path, *ISOLATED, *jvm, "shop.Shop", 1200)
    samples = java.of_main_thread(events(snapshot, "cpu"), "shop.Shop.round")
    with checking_names():
        assert [each["stack"] for each in samples if not java.is_true_of_shop(each)] == []
    assert share(samples, java.is_whole) > 0.9
    stacks = {";".join(each["stack"]) for each in samples}
    for part in ("shop.Shop.inner;shop.Shop.middle;shop.Shop.outer;shop.Shop.round;",
                 "shop.Shop.main;call_stub;JavaCalls::call_helper;"):
        assert any(part in stack for stack in stacks), part
    assert any(re.search(r";Java_java_util_zip_Deflater_(\w+);java.util.zip.Deflater.\1;", stack)
               for stack in stacks)
    rows = lookback("report", snapshot, "--by", "function,line", "--format", "csv", "--limit", 0)
    for name in ("inner", "middle", "outer"):
        line = java.line_of("Shop.java", f"in {name}")
        assert f"shop.Shop.{name},{line},Shop.java" in rows.stdout


@pytest.mark.timing
def test_classes_that_come_and_go_get_no_wrong_name(jvm, tmp_path):
    samples = events(run(tmp_path, *jvm, "-XX:+UseSerialGC", "Churn", 2000, 5), "cpu")
    with checking_names():
        assert [each["stack"] for each in samples if java.judge_churn(each)[1]] == []
    assert sum(java.judge_churn(each)[0] for each in samples) > 0


@pytest.mark.timing
def test_frame_pointers_give_compiled_methods_and_no_name_from_a_perf_map(jvm, tmp_path):
    """A JVM's map is true only as it is written."""
    script = 'mount -t tmpfs tmpfs /tmp/. && echo "1000 7fffffff0000 stale" >/tmp/perf-1.map'
    compiled = ("-Xcomp", "-XX:TieredStopAtLevel=1", "-XX:CompileCommand=compileonly,shop.Shop::*")
    snapshot = run(tmp_path, *ISOLATED, "sh", "-c", f'exec 3<{jvm[-1]}; {script}; exec "$@"', "sh",
                   *jvm[:-1], "/proc/self/fd/3", "-XX:+PreserveFramePointer", *compiled,
                   "shop.Shop", 1000, flags=(*FAST, "--stacks", "fp"))
    stacks = [each["stack"] for each in events(snapshot, "cpu")]
    chain = ["shop.Shop.inner", "shop.Shop.middle", "shop.Shop.outer", "shop.Shop.round"]
    with checking_names():
        assert not any("stale" in stack for stack in stacks)
        # A sample in a prologue hides its caller.
        assert {stack[1] for stack in stacks if stack[:1] == chain[:1] and stack[1:]} <= {
            *chain[1:], "shop.Shop.main", "[java]"}
    assert any(stack[:4] == chain for stack in stacks)


def waits_of(snapshot, thread):
    return [wait for wait in events(snapshot, "wait")
            if wait["state"] != "runnable" and wait["comm"] == thread and wait["count"] == 1]


@pytest.mark.timing
def test_a_wait_for_a_monitor_is_one_event_with_its_holder(jvm, tmp_path):
    [wait] = waits_of(run(tmp_path, *jvm, "Trouble", "hold"), "waiter")
    assert wait["activity"] == "monitor" and wait["duration"] > 300e6
    assert wait["holder"]["comm"] == "java" and "Trouble.enter" in wait["stack"]
    assert "Trouble.hold" in wait["other"]["stack"]


def test_an_ongoing_wait_in_a_jvm_that_began_before_the_recorder(jvm, tmp_path):
    with running(*jvm, "Trouble", "hold-on", stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with Recorder(tmp_path, "--pid", process.pid) as recorder:
            def find():
                waits = {name: [wait for wait in events(snapshot, "wait")
                                if wait["ongoing"] and name in wait["stack"]]
                         for snapshot in [recorder.snap()]
                         for name in ("Trouble.enter", "java.io.FileInputStream.readBytes")}
                return all(waits.values()) and waits.values()

            [waiter], [holder] = wait_until(find, "both threads' waits have Java frames")
    assert waiter["stack_end"] == holder["stack_end"] == "root"
    assert waiter["activity"] == "monitor" and waiter["target"].startswith("0x")
    assert waiter["holder"]["tid"] == holder["tid"]


@pytest.mark.timing
@pytest.mark.parametrize("trouble, activity", [("collect", "gc"), ("dump", "safepoint")])
def test_why_a_thread_was_stopped(trouble, activity, jvm, tmp_path):
    snapshot = run(tmp_path, *jvm, "-XX:+UseSerialGC", "-Xmn128m", "Trouble", trouble)
    stops = waits_of(snapshot, "worker")
    assert share(stops, lambda wait: wait.get("activity") == activity) > 0.7
    # A full collection may free code, and the worker's is new.
    assert trouble == "collect" or share(stops, lambda wait: "Trouble.work" in wait["stack"]) > 0.7
    assert any(each.get("activity") == activity for each in events(snapshot, "cpu"))


@pytest.mark.timing
def test_faults_and_a_crash(jvm, tmp_path):
    snapshot = run(tmp_path, "prlimit", "--core=0", *jvm, "Trouble", "crash", status=134)
    assert any("Trouble.touch" in fault["stack"] for fault in events(snapshot, "fault"))
    [crash] = events(snapshot, "event")
    assert "Trouble.crash" in crash["stack"] and crash["stack_end"] == "root"
