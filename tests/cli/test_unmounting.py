"""Once a container has ended, the recorder holds nothing of it, and still names its samples."""
import shutil
import subprocess
import time

import pytest

from support.recorder import Recorder
from support.tools import events, need, needs_root, program, running, wait_until

pytestmark = needs_root


class Overlay:
    """With an index, the kernel refuses an upper directory that an earlier mount still has."""

    def __init__(self, directory):
        self.lower, upper, work, self.root = (
            directory / name for name in ("lower", "upper", "work", "root"))
        for path in self.lower, self.lower / "tmp", upper, work, self.root:
            path.mkdir()
        self.options = f"lowerdir={self.lower},upperdir={upper},workdir={work},index=on"

    def mount(self):
        return not subprocess.run(["mount", "-t", "overlay", "-o", self.options, "overlay",
                                   self.root], capture_output=True).returncode

    def unmount(self, *flags):
        return not subprocess.run(["umount", *flags, self.root], capture_output=True).returncode

    def seconds_to_restart(self):
        start = time.monotonic()
        wait_until(self.unmount, "it can be unmounted")
        wait_until(self.mount, "it can be mounted again")
        return time.monotonic() - start


@pytest.fixture
def overlay(tmp_path):
    overlay = Overlay(tmp_path)
    shutil.copy(need("busybox"), overlay.lower)
    shutil.copy(program("burn.c", "-static"), overlay.lower)
    shutil.copy(program("languages/jit.c", "-static"), overlay.lower)
    assert overlay.mount()
    yield overlay
    overlay.unmount("--lazy")


SCRIPTS = {
    "burn": "/burn 30; /burn 30; exit",
    "generated": "echo 10000000 1000 generated >/tmp/perf-$$.map; exec /jit 60",
}


def run_container(cgroups, overlay, script, *wrapper):
    subprocess.run(cgroups.container("web", *wrapper, "chroot", overlay.root, "/busybox", "sh",
                                     "-c", script), stdin=subprocess.DEVNULL, check=True)


@pytest.mark.timing
@pytest.mark.parametrize("wrapper", [(), ("unshare", "--mount")], ids=["shared", "own mounts"])
@pytest.mark.parametrize("script", [*SCRIPTS.values(), "exec /jit 0"], ids=[*SCRIPTS, "unsampled"])
def test_a_container_can_restart_at_once(tmp_path, cgroups, overlay, script, wrapper):
    with Recorder(tmp_path, "--cgroup", cgroups.root):
        for _ in range(3):
            run_container(cgroups, overlay, script, *wrapper)
            assert overlay.seconds_to_restart() < 0.5


@pytest.mark.parametrize("function", SCRIPTS)
def test_its_last_samples_have_names(tmp_path, cgroups, overlay, function):
    with Recorder(tmp_path, "--cgroup", cgroups.root, "-F", 1000) as recorder:
        for _ in range(3):
            run_container(cgroups, overlay, SCRIPTS[function])
            overlay.seconds_to_restart()
        samples = [sample for sample in events(recorder.snap(), "cpu")
                   if sample["comm"] in ("burn", "jit")]
    assert len({sample["pid"] for sample in samples if function in sample["stack"]}) == (
        6 if function == "burn" else 3)
    assert not [sample for sample in samples if sample["stack_end"] == "no_binary"]


def test_a_file_of_the_host_does_not_hold_the_root_of_its_first_user(tmp_path, cgroups, overlay):
    """The recorder first sees Python's files when that has already changed its root."""
    stay = "import os, sys; os.chroot(sys.argv[1]); print(flush=True); input()"

    def start(name, root):
        return running(*cgroups.container(name, "/usr/bin/python3", "-Sc", stay, root),
                       stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    with start("first", overlay.root) as first:
        first.stdout.readline()
        with Recorder(tmp_path, "--cgroup", cgroups.root) as recorder, start("host", "/") as second:
            second.stdout.readline()
            recorder.snap()
            first.kill()
            first.wait()
            overlay.seconds_to_restart()
            assert second.poll() is None
