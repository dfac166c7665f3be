"""Binaries and perf maps that are huge, or on a file system that hangs, never stop the recorder."""
import contextlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.names import assert_names, checking_names
from support.recorder import Recorder, info
from support.stacks import assert_chain, user_frames, user_samples
from support.tools import events, gaps, need, program, running, wait_until

CHROMIUM = "/usr/lib/chromium/chromium"
WARNING = "was not read in time"
LONGEST_WAIT = 5


class StallingFileSystem:
    """What is put in `source` shows in `mount`."""

    def __init__(self, directory):
        self.source, self.mount, self.gate = (directory / n for n in ["source", "mount", "gate"])
        self.source.mkdir()
        self.mount.mkdir()

    @contextlib.contextmanager
    def hung_for(self, recorder, request="open"):
        self.gate.write_text(f"{recorder.process.pid} {request}")
        try:
            yield
        finally:
            self.gate.unlink()

    @contextlib.contextmanager
    def slow_for(self, recorder):
        start = time.monotonic()
        with self.hung_for(recorder):
            yield
        if time.monotonic() - start > LONGEST_WAIT - 1:
            pytest.skip("the machine is so busy that the test outlasted the samples' wait")

    def wait_until_asked(self, name):
        log = self.gate.with_suffix(".log")
        wait_until(lambda: log.exists() and name in log.read_text(), f"{name} is asked for")


@pytest.fixture
def stalling(tmp_path, cgroups):
    if not os.access("/dev/fuse", os.W_OK):
        pytest.skip("needs /dev/fuse")
    system = StallingFileSystem(tmp_path)
    with subprocess.Popen([program("stalling_fs.c", "-lfuse3"), system.source, system.mount,
                           system.gate]) as server:
        try:
            wait_until(system.mount.is_mount, "it is mounted")
            yield system
        finally:
            subprocess.run(["umount", "--lazy", system.mount])
            server.kill()


def with_small_rings(directory, cgroups, *flags):
    """Each CPU has its share on a host of 256, which lasts 0.3 s, so it must get a CPU promptly."""
    return Recorder(directory, "--cgroup", cgroups.root, "--ring-budget", f"{2 * os.cpu_count()}m",
                    *flags, wrapper=["nice", "-n", "-20"])


def cpu_samples(recorder):
    return recorder.status()["streams"]["cpu"]["events"]


def leaves(snapshot, container):
    return [stack[0] for sample in events(snapshot, "cpu", "--container", container)
            if (stack := user_frames(sample["stack"]))]


def burner(function):
    """Each is at the same address, so that one's samples could take another's names."""
    return program("burn.c", f"-DWORK={function}", "-no-pie", name=function)


@pytest.mark.timing
def test_samples_wait_for_a_slow_binary_while_others_pass(tmp_path, cgroups, stalling):
    shutil.copy(burner("late"), stalling.source)
    prompt = burner("prompt")
    with Recorder(tmp_path, "--cgroup", cgroups.root, "-F", 999) as recorder:
        with stalling.slow_for(recorder):
            with running(*cgroups.container("slow", stalling.mount / "late", 100, "sleep")) as slow:
                stalling.wait_until_asked("late")
                wait_until(lambda: "pause" in Path(f"/proc/{slow.pid}/wchan").read_text(),
                           "it has done its work")
            before = cpu_samples(recorder)
            subprocess.run(cgroups.container("other", prompt, 100), check=True)
            wait_until(lambda: cpu_samples(recorder) > before + 50, "the other's samples pass")
        snapshot = recorder.snap()
    assert_chain(user_samples(snapshot), "late", "main")
    assert_names({"late", "prompt"} & set(leaves(snapshot, "slow")), {"late"})
    assert leaves(snapshot, "slow").count("late") > 70
    assert not any(leaf.startswith("late+") for leaf in leaves(snapshot, "slow"))
    assert WARNING not in recorder.log and not gaps(snapshot)


@pytest.mark.timing
def test_samples_that_have_waited_outlast_a_kill_at_once(tmp_path, cgroups, stalling):
    shutil.copy(burner("late"), stalling.source)
    with Recorder(tmp_path, "--cgroup", cgroups.root, "-F", 999) as recorder:
        with stalling.slow_for(recorder):
            subprocess.run(cgroups.container("slow", stalling.mount / "late", 100), check=True)
            stalling.wait_until_asked("late")
            time.sleep(1.2)  # they are now older than what a kill may cost
        wait_until(lambda: cpu_samples(recorder) > 70, "they have their file")
        time.sleep(0.1)  # another thread writes them; the next harvest is far later
        recorder.kill()
    recorder.ask("recover", "-o", tmp_path / "recovered.lbk")
    assert leaves(tmp_path / "recovered.lbk", "slow").count("late") > 60


@pytest.mark.timing
def test_a_hung_binary_costs_only_its_own_names(tmp_path, cgroups, stalling, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(burner("stuck"), stalling.source)
    prompt = burner("prompt")
    with with_small_rings(tmp_path, cgroups, "--after", 0) as recorder, \
            contextlib.ExitStack() as hang:
        hang.enter_context(stalling.hung_for(recorder))
        with running(*cgroups.container("hung", "nice", stalling.mount / "stuck", 1e6)):
            stalling.wait_until_asked("stuck")
            subprocess.run(cgroups.container("other", prompt, 300, "segv"))
            during, = wait_until(recorder.snapshots, "the crash is saved")
            asked = recorder.snap()
            hang.close()
            wait_until(lambda: "stuck" in leaves(recorder.snap("--last", "1s"), "hung"),
                       "names come after all")
    for snapshot in during, asked:
        with checking_names():
            assert "prompt" not in leaves(snapshot, "hung")
        assert leaves(snapshot, "other").count("prompt") > 15
        assert any(leaf.startswith("stuck+0x") for leaf in leaves(snapshot, "hung"))
        assert "stuck" not in leaves(snapshot, "hung")
        assert any(f"{stalling.mount}/stuck {WARNING}" in note for note in info(snapshot)["notes"])
        assert not gaps(snapshot, "cpu")


def jit_with_tmp_on(stalling, cgroups):
    """It starts once it has read a line, and burns 300 ms at 0x10000000."""
    script = 'exec 3<"$1" && mount --bind "$0" /tmp && read line && exec /proc/self/fd/3 300'
    return running(*cgroups.container("jit", "sh", "-c", script, stalling.mount,
                                      program("languages/jit.c"), unshare=["--mount"]),
                   stdin=subprocess.PIPE, bufsize=0)


@pytest.mark.timing
def test_samples_wait_for_a_slow_perf_map(tmp_path, cgroups, stalling):
    with Recorder(tmp_path, "--cgroup", cgroups.root) as recorder, \
            jit_with_tmp_on(stalling, cgroups) as jit:
        (stalling.source / f"perf-{jit.pid}.map").write_text("10000000 1000 compiled\n")
        with stalling.slow_for(recorder):
            jit.stdin.write(b"\n")
            stalling.wait_until_asked(".map")
            assert recorder.status()["state"] == "recording"
        wait_until(lambda: cpu_samples(recorder) > 20, "the samples are stored")
        found = leaves(recorder.snap(), "jit")
    assert "compiled" in found and not any(leaf.startswith("[anon]") for leaf in found)


@pytest.mark.timing
def test_a_hung_tmp_does_not_stop_the_recorder(tmp_path, cgroups, stalling):
    with Recorder(tmp_path, "--cgroup", cgroups.root) as recorder, \
            stalling.hung_for(recorder, "stat"), jit_with_tmp_on(stalling, cgroups) as jit:
        jit.stdin.write(b"\n")
        stalling.wait_until_asked("/")
        wait_until(lambda: f"perf map {WARNING}" in recorder.log, "the recorder gives up on it")
        assert any(leaf.startswith("[anon]+0x") for leaf in leaves(recorder.snap(), "jit"))


@pytest.mark.timing
def test_a_first_sight_of_huge_binaries_loses_nothing_with_small_rings(tmp_path, cgroups):
    compile_a_program = [need("clang"), "-O2", "-w", "-c", "-o", os.devnull, "-D_GNU_SOURCE",
                         Path(__file__).parents[1] / "programs/waiter.c"]
    with with_small_rings(tmp_path, cgroups) as recorder, \
            running(*cgroups.container("busy", sys.executable, "-c", "while True: pass")):
        subprocess.run(cgroups.container("clang", *compile_a_program), check=True)
        for _ in range(15):
            subprocess.run(cgroups.container("chromium", need(CHROMIUM), "--version"), check=True)
        snapshot = recorder.snap()
    assert gaps(snapshot, "cpu") == []
    assert WARNING not in recorder.log
    assert any("llvm::" in leaf for leaf in leaves(snapshot, "clang"))
    through_chromium = [sample for sample in events(snapshot)
                        if any(name.startswith("chromium+") for name in sample.get("stack", []))]
    assert through_chromium and "no_binary" not in {s["stack_end"] for s in through_chromium}
