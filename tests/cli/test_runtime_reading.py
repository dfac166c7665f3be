"""What holds for every runtime that is read from outside. CPython stands for them all."""
import json
import os
import shutil
import subprocess

from support.recorder import Recorder
from support.tools import events, lookback, need, needs_root, program, running, wait_until

BUSY = "def {0}():\n    print(flush=True)\n    while True: pass\n{0}()"
BLOCKED = "reading a process's memory blocked"


def renamed_python(directory, name):
    return shutil.copy(os.path.realpath(need("/usr/bin/python3")), directory / name)


def has_samples_in(recorder, container, function):
    return any(function in sample["stack"]
               for sample in events(recorder.snap(), "cpu", "--container", container))


@needs_root
def test_a_read_that_blocks_holds_up_neither_the_loop_nor_a_neighbour(tmp_path, cgroups):
    gate = tmp_path / "gate"
    gate.touch()
    environment = {**os.environ, "LD_PRELOAD": str(program("hanging_memory.c", "-shared", "-fPIC")),
                   "ASAN_OPTIONS": "verify_asan_link_order=0", "HANG_GATE": str(gate)}
    stuck = cgroups.container("stuck", renamed_python(tmp_path, "stuck"), "-c", BUSY.format("late"))
    other = cgroups.container("other", "/usr/bin/python3", "-c", BUSY.format("prompt"))
    with Recorder(tmp_path, "--cgroup", cgroups.root, env=environment) as recorder, running(*stuck):
        wait_until(lambda: BLOCKED in recorder.log, "it gives up on the process")
        with running(*other):
            wait_until(lambda: has_samples_in(recorder, "other", "prompt"), "the other has names")
        assert events(recorder.snap(), "cpu", "--container", "stuck")
        assert not has_samples_in(recorder, "stuck", "late")
        gate.unlink()
        wait_until(lambda: has_samples_in(recorder, "stuck", "late"), "it is read again")


def runtimes(pid):
    rows = json.loads(lookback("doctor", "--pid", pid, "--format", "json", status=None).stdout)
    return next(row for row in rows if row["feature"] == "runtimes")


@needs_root
def test_doctor_knows_a_runtime_by_its_symbols_and_not_its_name(tmp_path):
    version = subprocess.check_output(["/usr/bin/python3", "--version"], text=True).split()[1]
    with running(renamed_python(tmp_path, "shop"), "-c", "print(flush=True); input()",
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE) as python:
        python.stdout.readline()
        found = runtimes(python.pid)
    assert found["status"] == "ok"
    assert found["detail"] == f"CPython {version} can be read (1 process)"
    with running(shutil.copy(need("sleep"), tmp_path / "python3"), 60) as impostor:
        assert runtimes(impostor.pid)["detail"].startswith("none is running")
