"""Running lookback and the programs that the tests record."""
import contextlib
import functools
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support.crashes import assert_sound

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
LOOKBACK = BUILD / "lookback"
PROGRAMS = ROOT / "tests/programs"
SHARED_DATA = Path(os.environ.get("LOOKBACK_TEST_DATA", ROOT.parent / "shared/data"))

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")

_built = tempfile.TemporaryDirectory(prefix="lookback-programs-")
os.chmod(_built.name, 0o755)


def _lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need(program):
    """The path of a program. Its absence skips the test, or fails it in CI."""
    path = shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin")
    if not path:
        _lacking(f"{program} is not installed")
    return path


def need_conda(program, *packages):
    """Like need(), for a program of conda-forge packages, which are installed if they can be."""
    setup = subprocess.run([ROOT / "scripts/setup-conda", *(packages or [program])],
                           capture_output=True, text=True)
    if setup.returncode:
        _lacking(setup.stderr.strip())
    return need(Path(setup.stdout.strip()) / program)


@functools.cache
def is_sanitized():
    return b"__asan_init" in LOOKBACK.read_bytes()


def lookback(*arguments, status=0, **options):
    """Runs lookback and checks its exit status, unless that is None."""
    options.setdefault("timeout", 120)
    result = subprocess.run([LOOKBACK, *map(str, arguments)], capture_output=True, text=True,
                            **options)
    assert_sound(result.returncode, result.stderr)
    assert status in (None, result.returncode), f"exit status {result.returncode}: {result.stderr}"
    return result


def record(directory, *command, flags=(), **options):
    """Records a command and returns the snapshot's path."""
    snapshot = Path(directory) / "out.lbk"
    lookback("run", *flags, "-o", snapshot, "--", *command, **options)
    return snapshot


def without_bpf():
    """The start of a command line whose recorder must use plain perf events."""
    return [need("setpriv"), "--bounding-set=-bpf,-sys_admin"] if os.geteuid() == 0 else []


def events(snapshot, stream=None, *filters):
    chosen = ("--stream", stream) if stream else ()
    output = lookback("events", snapshot, *chosen, *filters).stdout
    return [json.loads(line) for line in output.split("\n") if line]


def gaps(snapshot, *streams):
    """Those that concern `streams`, or any. No recorder can stop the kernel dropping a tick."""
    return [gap for gap in events(snapshot, "gap")
            if (gap["lost"], gap["reason"]) != ("cpu", "dropped by the kernel")
            and (not streams or gap["lost"] in (None, *streams))]


@functools.cache
def program(source, *flags, compiler="gcc", name=None):
    """Compiles tests/programs/SOURCE once, optimised and without frame pointers."""
    directory = Path(tempfile.mkdtemp(dir=_built.name))
    directory.chmod(0o755)
    output = directory / (name or Path(source).stem)
    subprocess.run([need(compiler), "-O2", "-fomit-frame-pointer", "-D_GNU_SOURCE", "-pthread",
                    PROGRAMS / source, "-o", output, *flags], check=True)
    return output


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def cpu_time(pid):
    """In nanoseconds, by the clock that clock_getcpuclockid() would give."""
    return time.clock_gettime_ns((~pid << 3) | 2)


def share(items, predicate):
    assert items
    return sum(1 for item in items if predicate(item)) / len(items)


def wait_until(condition, what, seconds=30):
    """Polls until condition() gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)
    return result
