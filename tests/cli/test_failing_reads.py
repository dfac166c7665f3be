"""Whichever call fails, a reading command gives its usual answer or says why it cannot."""
import lzma
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from language_programs import run, split_debug_file
from support import perf_data as made
from support.composed_archive import MIDNIGHT, MINUTE, Run
from support.everything import READINGS, everything, words_of
from support.failing_calls import Failures, check_each, describe, names_cause, sample
from support.scene import crowd
from support.tools import LOOKBACK, is_sanitized, program
from support.view_night import night

EARLIER = b"an earlier file"


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return everything().save(tmp_path_factory.mktemp("failing") / "all.lbk")


def read(reading, file, directory, wrapper=(), **options):
    """The exit status, what was printed and written, and the messages."""
    directory.mkdir(exist_ok=True)
    out = directory / "out"
    out.write_bytes(EARLIER)
    result = subprocess.run([*wrapper, LOOKBACK, *words_of(reading, file, out)],
                            capture_output=True, timeout=60, **options)
    messages = result.stderr.decode()
    assert "Sanitizer" not in messages and "runtime error" not in messages, messages
    assert list(directory.iterdir()) == [out], "a file was left behind"
    return result.returncode, result.stdout, out.read_bytes(), messages


@pytest.fixture(scope="module")
def tried():
    return set()


def assert_never_silently_different(reading, recording, tmp_path, tried, only=""):
    failures = Failures(tmp_path)
    usual = read(reading, recording, tmp_path / "out", env=failures.environment())
    assert usual[0] == 0 and failures.met()

    def check(site):
        for count in 1, 10**9:
            result = read(reading, recording, tmp_path / "out",
                          env=failures.environment(site, count))
            status, _, written, messages = result
            assert status in (0, 1), (count, status, messages)
            assert result == usual or names_cause(site, messages), f"silent: {messages!r}"
            # A block that the disk cannot give is damage, of which the intact part is written.
            is_damage = status == 1 and "only its intact part was used" in messages
            assert written in (EARLIER, usual[2]) or is_damage, f"half a file: {messages!r}"

    sites = [site for site in failures.met() if site not in tried or site.startswith("write")]
    sites = [site for site in sites if not only or re.search(only, describe(site, LOOKBACK))]
    assert sites or not only
    tried.update(sites)
    check_each(sites and sample(sites), check)


@pytest.mark.parametrize("reading", READINGS)
def test_a_snapshot(recording, tmp_path, reading, tried):
    assert_never_silently_different(reading, recording, tmp_path, tried)


@pytest.mark.parametrize("reading", ["explain FILE", "events FILE", "export FILE -f trace -o OUT"])
def test_enough_for_several_threads(tmp_path, reading, tried):
    assert_never_silently_different(reading, crowd().save(tmp_path / "crowd.lbk"), tmp_path, tried)


def test_a_page_of_sums(tmp_path):
    if is_sanitized():
        pytest.skip("the sums only allocate, and the sanitizer has its own allocator")
    file = min((night(tmp_path / "dir") / "archive").iterdir()).rename(tmp_path / "part.lbk")
    assert_never_silently_different("view FILE --max-events 1000 -o OUT", file, tmp_path, set(),
                                    only=r"\b(budget|sums|readings|singles|resolution)\.c")


@pytest.mark.parametrize("reading", ["report --dir FILE --since -30m", "events FILE"])
def test_an_archive_of_restarts_and_reboots(tmp_path, reading, tried):
    Run(tmp_path / "dir", MIDNIGHT).quiet(0, 16)
    Run(tmp_path / "dir", MIDNIGHT, 5, instance=2).quiet(20, 24)
    Run(tmp_path / "dir", MIDNIGHT + 28 * MINUTE, 6, "second", 3).quiet(0, 4)
    assert_never_silently_different(reading, tmp_path / "dir", tmp_path, tried)


@pytest.mark.parametrize("flags", ["-g", "-z --call-graph dwarf,2048"])
def test_perf_data_with_debug_files(tmp_path, flags, tried):
    burn = program("burn.c", "-g", "-gz")
    recording = made.perf_record(tmp_path / "perf.data", burn, 20, flags=flags.split(),
                                 event="cpu-clock:u")
    assert_never_silently_different(f"report FILE --debug-dir {burn.parent} --by line -f csv",
                                    recording, tmp_path, tried)


def keep_in_debug_file(binary):
    split_debug_file(binary, binary.with_suffix(".debug"), link=True)


def keep_in_mini_debug_info(binary):
    symbols = binary.with_suffix(".mini")
    split_debug_file(binary, symbols)
    symbols.write_bytes(lzma.compress(symbols.read_bytes()))
    run("objcopy", "--add-section", f".gnu_debugdata={symbols}", binary)


@pytest.mark.timing
@pytest.mark.parametrize("strip", [keep_in_debug_file, keep_in_mini_debug_info])
def test_a_stripped_binary(tmp_path, strip):
    """libelf and liblzma answer a failure as they do a missing table."""
    binary = Path(shutil.copy(program("burn.c", "-g", "-gz", "-fno-asynchronous-unwind-tables"),
                              tmp_path))
    strip(binary)
    recording = made.perf_record(tmp_path / "perf.data", binary, 20, event="cpu-clock:u",
                                 flags=["-N", "--call-graph", "dwarf,2048"])
    assert b'"stack":["burn"' in read("events FILE", recording, tmp_path / "out")[1]
    assert_never_silently_different("events FILE", recording, tmp_path, tried=set())


def test_a_perf_map(tmp_path, tried):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp/perf-7.map").write_text("5000 40 generated\n")
    recording = tmp_path / "perf.data"
    recording.write_bytes(made.pipe(made.mmap(7, 0x5000, 0x1000, "//anon", 1),
                                    made.sample(7, 0x5010, 100)))
    assert_never_silently_different(f"events FILE --symfs {tmp_path}", recording, tmp_path, tried)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root samples the kernel")
def test_kernel_frames(tmp_path, tried):
    recording = made.perf_record(tmp_path / "perf.data", "dd", "if=/dev/zero", "of=/dev/null",
                                 "count=20000", event="cpu-clock:k", flags=["-N"])
    assert_never_silently_different("report FILE -f csv", recording, tmp_path, tried)
