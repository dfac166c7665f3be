"""Each reading command on a snapshot with each block damaged in turn: see also test_damage.c."""
import struct
import subprocess

import pytest

from support.everything import READINGS, everything, words_of
from support.tools import LOOKBACK, lookback


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return everything().save(tmp_path_factory.mktemp("damage") / "whole.lbk").read_bytes()


def middles(snapshot):
    """The middle of the header, of each block and of the trailer."""
    offset, found = 12, [6, len(snapshot) - 8]
    while offset < len(snapshot) - 16:
        size = 12 + struct.unpack_from("<I", snapshot, offset + 8)[0]
        found.append(offset + size // 2)
        offset += size
    return sorted(found)


def flipped(snapshot, offset):
    return snapshot[:offset] + bytes([snapshot[offset] ^ 4]) + snapshot[offset + 1:]


@pytest.mark.parametrize("reading", [r for r in READINGS if "csv" not in r and "json" not in r])
def test_the_answer_is_the_same_or_comes_with_a_warning(whole, tmp_path, reading):
    file, out = tmp_path / "file", tmp_path / "out"

    def read(contents):
        file.write_bytes(contents)
        out.write_bytes(b"")
        result = subprocess.run([LOOKBACK, *words_of(reading, file, out)], capture_output=True,
                                timeout=60)
        return result.returncode, result.stdout + out.read_bytes(), result.stderr.decode()

    usual, partial = read(whole), 0
    for offset in middles(whole):
        for contents in flipped(whole, offset), whole[:offset]:
            status, answer, messages = result = read(contents)
            assert result == usual or (status == 1 and "Sanitizer" not in messages and any(
                words in messages for words in ("damaged", "cut short", "not a lookback"))), offset
            partial += bool(answer) and "only its intact part was used" in messages
    assert usual[0] == 0 and partial


@pytest.mark.parametrize("command", ["extract", "view"])
def test_what_is_written_from_a_damaged_file_says_so(whole, tmp_path, command):
    file, out = tmp_path / "file", tmp_path / "out"
    file.write_bytes(whole[:middles(whole)[-6]])
    lookback(command, file, "-o", out, status=1)
    assert "damaged" in (lookback("info", out).stdout if command == "extract" else
                         out.read_text().split("<script")[0])
