"""Containers' files are parsed by a process without privilege, whose failure costs one file."""
import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.fleet import has_ended, privileges
from support.recorder import Recorder, info
from support.stacks import user_frames
from support.tools import BUILD, cpu_time, events, is_sanitized, need, program, running, wait_until

FAULTY = BUILD / "tests/unit/faulty_lookback"


def burner(function, build_id="sha1"):
    return program("burn.c", f"-DWORK={function}", f"-Wl,--build-id={build_id}", name=function)


def parsers_of(recorder):
    lists = Path(f"/proc/{recorder.process.pid}/task").glob("*/children")
    return [int(pid) for path in lists for pid in path.read_text().split() if not has_ended(pid)]


def named(snapshot, container, function):
    """For each sample in that program, whether it has its name."""
    stacks = [user_frames(sample["stack"])
              for sample in events(snapshot, "cpu", "--container", container)]
    return [function in stack for stack in stacks
            if any(frame.startswith(function) for frame in stack)]


def assert_named(snapshot, container, function):
    found = named(snapshot, container, function)
    assert found and all(found)


def warnings_of(snapshot, container):
    return "\n".join(note["text"] for note in info(snapshot)["warnings"]
                     if note["container"] == container)


def run_quiet(cgroups, name="quiet"):
    subprocess.run(cgroups.container(name, burner(name), 40), check=True)


def recording(directory, cgroups, **options):
    return Recorder(directory, "--cgroup", cgroups.root, "-F", 999, **options)


def test_the_parser_has_no_privilege_and_ends_with_the_recorder(tmp_path, cgroups):
    with recording(tmp_path, cgroups, program=FAULTY, env={**os.environ, "KEY": "k"}) as recorder:
        subprocess.run(cgroups.container("probe", burner("probe", "0xbad004"), 40), check=True)
        assert "probe: no way out" in warnings_of(recorder.snap(), "probe")
        [parser] = parsers_of(recorder)
        assert privileges(parser) == ({"65533"}, 0, 1)
        assert b"KEY=" not in Path(f"/proc/{parser}/environ").read_bytes()
        assert Path(f"/proc/{parser}/mem").stat().st_uid == 0, "its user could read its memory"
        wait_until(lambda: len(os.listdir(f"/proc/{parser}/fd")) == 2 + is_sanitized(),
                   "it holds no file")
        os.kill(parser, signal.SIGSTOP)
        recorder.kill()
        wait_until(lambda: has_ended(parser), "the parser ends")


@pytest.mark.parametrize("build_id, fate", [
    ("0xbad001", "crashed"), ("0xbad003", "ran out of memory"), ("0xbad005", "crashed"),
    ("0xbad007", "gave a damaged reply"),
])
def test_a_failure_costs_one_file(tmp_path, cgroups, build_id, fate):
    if "memory" in fate and is_sanitized():
        pytest.skip("a sanitizer cannot run under a limit on address space")
    with recording(tmp_path, cgroups, program=FAULTY) as recorder:
        run_quiet(cgroups, "before")
        subprocess.run(cgroups.container("bad", burner("bad", build_id), 40), check=True)
        run_quiet(cgroups, "after")
        snapshot = recorder.snap()
    assert f"/bad: its parser {fate}" in warnings_of(snapshot, "bad")
    assert named(snapshot, "bad", "bad") and not any(named(snapshot, "bad", "bad"))
    for name in "before", "after":
        assert_named(snapshot, name, name)
        assert not warnings_of(snapshot, name)


@pytest.mark.timing
@pytest.mark.parametrize("build_id", ["0xbad002", "0xbad006"])
def test_a_hang_costs_one_file(tmp_path, cgroups, build_id):
    with recording(tmp_path, cgroups, program=FAULTY) as recorder, \
            running(*cgroups.container("bad", burner("bad", build_id), 60000)):
        wait_until(lambda: parsers_of(recorder), "the parser starts")
        run_quiet(cgroups)
        wait_until(lambda: "/bad: its parser took too long" in recorder.log, "it is given up", 90)
        snapshot = recorder.snap()
    assert_named(snapshot, "quiet", "quiet")
    assert not warnings_of(snapshot, "quiet")


def test_a_perf_map_that_crashes_the_parser(tmp_path, cgroups):
    script = ('mount -t tmpfs tmpfs /tmp && echo 10000000 1000 $0 >/tmp/perf-$$.map && '
              'exec ./jit 100')
    jit = program("languages/jit.c")
    with recording(tmp_path, cgroups, program=FAULTY) as recorder, \
            contextlib.ExitStack() as stack:
        for name in "bad008", "good":
            command = cgroups.container(name, "sh", "-c", script, name, unshare=["--mount"])
            process = stack.enter_context(running(*command, cwd=jit.parent, stdin=subprocess.PIPE))
            wait_until(lambda pid=process.pid: cpu_time(pid) >= 80e6, "it has run its code")
        snapshot = recorder.snap()
    assert "perf map: its parser crashed" in warnings_of(snapshot, "bad008")
    assert not any(named(snapshot, "bad008", "bad008"))
    assert_named(snapshot, "good", "good")


def test_a_parser_that_is_killed_costs_nothing(tmp_path, cgroups):
    with recording(tmp_path, cgroups) as recorder:
        run_quiet(cgroups, "before")
        recorder.snap()
        [parser] = parsers_of(recorder)
        used = recorder.status()["cpu_time"]
        os.kill(parser, signal.SIGKILL)
        run_quiet(cgroups, "after")
        snapshot = recorder.snap()
        assert recorder.status()["cpu_time"] > used
    assert_named(snapshot, "after", "after")
    assert "no names" not in recorder.log


def test_a_parser_that_cannot_leave_root_does_not_start(tmp_path, cgroups):
    wrapper = [need("setpriv"), "--bounding-set", "-setuid"]
    with recording(tmp_path, cgroups, wrapper=wrapper) as recorder:
        run_quiet(cgroups)
        snapshot = recorder.snap()
        assert not parsers_of(recorder)
    assert "takes CAP_SETUID" in warnings_of(snapshot, "quiet")
    assert named(snapshot, "quiet", "quiet") and not any(named(snapshot, "quiet", "quiet"))


LOADER = """
import ctypes, sys, time
for path in sys.argv[1:]:
    ctypes.CDLL(path)
print(flush=True)
time.sleep(60)
"""


def test_one_tenants_libraries_leave_descriptors_for_others(tmp_path, cgroups):
    library = program("plugin.c", "-shared", "-fPIC")
    copies = [shutil.copy(library, tmp_path / f"{number}.so") for number in range(300)]
    wrapper = [need("prlimit"), "--nofile=512", need("setpriv"), "--bounding-set", "-sys_resource"]
    with recording(tmp_path, cgroups, wrapper=wrapper) as recorder, \
            running(*cgroups.container("busy", "/usr/bin/python3", "-c", LOADER, *copies),
                    stdout=subprocess.PIPE) as busy:
        busy.stdout.readline()
        run_quiet(cgroups)
        snapshot = recorder.snap()
    assert_named(snapshot, "quiet", "quiet")
    assert not warnings_of(snapshot, "quiet") and "Too many open files" not in recorder.log


def test_one_tenants_huge_binaries_cost_only_its_own_names(tmp_path, cgroups):
    huge = [burner(name, "0xb16b16") for name in ("one", "two")]  # each claims 100 MiB
    with recording(tmp_path, cgroups, program=FAULTY) as recorder, \
            running(*cgroups.container("busy", "sh", "-c", 'while "$0" 20; do "$1" 20; done',
                                       *huge)):
        wait_until(lambda: "room for binaries is full" in recorder.log, "one is evicted")
        run_quiet(cgroups)
        snapshot = recorder.snap()
    assert "room for binaries is full" in warnings_of(snapshot, "busy")
    assert_named(snapshot, "quiet", "quiet")
    assert not warnings_of(snapshot, "quiet")
