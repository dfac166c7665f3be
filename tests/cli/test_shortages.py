"""Real shortages of descriptors, address space and disk, where the other tests inject failures."""
import os
import shutil
import subprocess

import pytest

from support.everything import everything, words_of
from support.tools import LOOKBACK, ROOT, events, is_sanitized, lookback, need, needs_root, program

WRITERS = ["extract FILE -o OUT", "view FILE -o OUT", "recover --dir . -o OUT",
           *(f"export FILE -f {name} -o OUT"
             for name in ("pprof", "perf", "trace", "speedscope", "otlp"))]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    directory = tmp_path_factory.mktemp("shortages")
    everything().save(directory / "all.lbk")
    shutil.copy(ROOT / "tests/data/version1.history", directory / "history")
    return directory


def under(limit, arguments, **options):
    # Root's recorder would raise its own limits.
    return subprocess.run([need("setpriv"), "--bounding-set=-sys_resource", need("prlimit"), limit,
                           LOOKBACK, *arguments], capture_output=True, text=True, timeout=60,
                          **options)


@needs_root
@pytest.mark.parametrize("writer", WRITERS)
def test_limits_on_descriptors_and_file_sizes(home, tmp_path, writer):
    out = tmp_path / "out"
    words = words_of(writer, "all.lbk", out)
    lookback(*words, cwd=home)
    usual, statuses = out.read_bytes(), set()
    for limit in "--fsize=0", f"--fsize={len(usual) - 1}", *(f"--nofile={n}" for n in range(4, 9)):
        out.write_bytes(b"earlier")
        result = under(limit, words, cwd=home)
        statuses.add(result.returncode)
        assert out.read_bytes() == (b"earlier" if result.returncode else usual), result.stderr
        cause = "file too large" if "fsize" in limit else "too many open files"
        assert not result.returncode or cause in result.stderr, result.stderr
    assert statuses == {0, 1} and list(tmp_path.iterdir()) == [out]


@needs_root
def test_a_limit_on_address_space(home):
    if is_sanitized():
        pytest.skip("a sanitizer needs terabytes of address space")
    words = ["view", "all.lbk", "-o", "-"]
    usual, failed = lookback(*words, cwd=home).stdout, 0
    enough = next(n for n in range(4, 256, 4) if not under(f"--as={n << 20}", words,
                                                           cwd=home).returncode)
    for size in range(enough << 20, 0, -96 << 10):
        result = under(f"--as={size}", words, cwd=home)
        if result.returncode == 127:  # The loader's own limit.
            break
        assert result.stdout == usual or (result.returncode == 1 and "memory" in result.stderr)
        failed += result.returncode
    assert failed


@needs_root
def test_a_full_disk(home, tmp_path):
    commands = "".join(f"{LOOKBACK} {' '.join(words_of(writer, 'all.lbk', f'{tmp_path}/out'))}\n"
                       "echo $?\n" for writer in WRITERS)
    result = subprocess.run(["unshare", "--mount", "sh", "-c", f"""
        mount -t tmpfs -o size=4k tmpfs {tmp_path} && echo earlier >{tmp_path}/out || exit
        {commands} ls -A {tmp_path}; cat {tmp_path}/out
    """], cwd=home, capture_output=True, text=True, timeout=60)
    assert result.stdout.split() == ["1"] * len(WRITERS) + ["out", "earlier"], result.stderr
    assert result.stderr.count("no space left") == len(WRITERS)


@pytest.mark.timing
@needs_root
def test_run_with_few_descriptors(tmp_path):
    """It does without more and more, and says so, until it cannot start."""
    out, statuses = tmp_path / "out.lbk", set()
    for limit in 6, 12, 20, 28, 40, 64, 4096:
        out.write_bytes(b"earlier")
        result = under(f"--nofile={limit}", ["run", "-F2000", "-o", out, program("burn.c"), "30"],
                       env={**os.environ, "TMPDIR": str(tmp_path)})
        statuses.add(result.returncode)
        if result.returncode or not any("burn" in s["stack"] for s in events(out, "cpu")):
            assert "too many open files" in result.stderr, (limit, result.stderr)
        assert not result.returncode or out.read_bytes() == b"earlier"
    assert statuses == {0, 1}
