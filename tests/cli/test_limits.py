"""Input past a limit of docs/reference/limits.md is refused cheaply, with its reason."""
import ctypes
import functools
import json
import lzma
import os
import shutil
import socket
import struct
import subprocess
import zlib

import pytest

from support import perf_data as made
from support.recorder import Recorder
from support.tools import LOOKBACK, ROOT, events, is_sanitized, lookback, need, program

MIB = 2**20


def confined(*arguments, status=1, limits=(), **options):
    """With 5 s of CPU and 128 MiB of address space, of which a sanitizer needs terabytes."""
    limits = ["--cpu=5", *([] if is_sanitized() else [f"--as={128 * MIB}"]), *limits]
    result = subprocess.run([need("prlimit"), *limits, LOOKBACK, *map(str, arguments)],
                            capture_output=True, text=True, timeout=120, **options)
    assert result.returncode == status and "out of memory" not in result.stderr, result.stderr
    return result


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def zstd_runs(mebibytes, byte=b"\0", last=True):
    """Zstandard's run-length blocks, of which 32 bytes make a mebibyte."""
    runs = [2**17 << 3 | 2] * (8 * mebibytes)
    runs[-1] |= last
    return b"".join(header.to_bytes(3, "little") + byte for header in runs)


def zstd_start(contents=b""):
    return b"\x28\xb5\x2f\xfd\x00\x58" + (len(contents) << 3).to_bytes(3, "little") + contents


def snapshot_of(path, *chunks):
    """Blocks with the right checksums, and no index."""
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    xxh3.restype, xxh3.argtypes = ctypes.c_uint64, [ctypes.c_char_p, *[ctypes.c_uint64] * 2]
    file = b"\x89LBK\r\n\x1a\n\1\0\0\0"
    for chunk in chunks:
        block = struct.pack("<I", len(chunk)) + chunk
        file += struct.pack("<Q", xxh3(block, len(block), len(file))) + block
    path.write_bytes(file)
    return path


def events_chunk(payload, count=1, size=None):
    packing = b"\0" + varint(len(payload)) if size is None else b"\1" + varint(size)
    return b"\2cpu\0\0\0" + varint(count) + packing + payload


@pytest.mark.parametrize("chunk, reason", [
    (events_chunk(zstd_start() + zstd_runs(4096), size=4096 * MIB), "unpack to 4 GiB, past its"),
    (events_chunk(zstd_start() + zstd_runs(15), size=15 * MIB), "unpack to 15 MiB, past its"),
    (events_chunk(zstd_start() + zstd_runs(4096), size=MIB), "the size that it states"),
    (events_chunk(b"cpu\0\0" + varint(2**40) + b"\0", count=2**40), "past its limit"),
    (events_chunk(b"cpu\0\0\1" + varint(2**40)), "limit"),
], ids=["bomb", "ratio", "understated bomb", "rows", "columns"])
def test_a_snapshot(tmp_path, chunk, reason):
    assert reason in confined("events", snapshot_of(tmp_path / "forged", chunk)).stderr


def test_a_huge_id_in_a_snapshot(tmp_path):
    group = b"frame\0" + varint(2**28 - 2) + b"\1\0"
    rows = b"\1\0\0\0\0\0" + varint(len(group)) + group
    path = snapshot_of(tmp_path / "forged", rows, events_chunk(b"cpu\0\0\1\0"))
    assert "'frame' is past its limit" in confined("events", path).stderr


@pytest.mark.parametrize("start, reason", [
    (b"\x89LBK\r\n\x1a\n\1\0\0\0", "damaged at offset 12"),
    (b"\x89LBK\r\n\x1a\n\1\0\0\0" + b"\xff" * 12, "damaged at offset 12"),
    (b"PERFILE2" + struct.pack("<6Q", 104, 144, 104, 144 << 28, 104, 8), "limit of 64 MiB"),
], ids=["zeroes", "huge block", "huge section"])
def test_a_huge_sparse_file(tmp_path, start, reason):
    (tmp_path / "huge").write_bytes(start)
    os.truncate(tmp_path / "huge", 2**40)
    assert reason in confined("info", tmp_path / "huge").stderr


def test_a_history_in_a_huge_sparse_file(tmp_path):
    shutil.copy(ROOT / "tests/data/version1.history", tmp_path / "history")
    os.truncate(tmp_path / "history", 2**40)
    confined("recover", "--dir", tmp_path, "-o", tmp_path / "out", status=0)
    assert len(events(tmp_path / "out", "cpu")) == 2


@pytest.mark.parametrize("start, byte", [
    (made.record(71, struct.pack("<Q", 2**60)), b"\0"),
    (b"", b"\x01"),
], ids=["one endless record", "rubbish"])
def test_a_bomb_in_perf_data(tmp_path, start, byte):
    runs = made.record(81, zstd_runs(2000, byte, last=False))
    (tmp_path / "bomb").write_bytes(made.pipe(made.record(81, zstd_start(start)), *[runs] * 10))
    assert ("2,000 times" if start else "no record starts") in confined(
        "info", tmp_path / "bomb").stderr


@pytest.mark.parametrize("record, padding, reason", [
    (made.record(20, bytes(32760)), 0, "2,000 times"),
    (made.record(20, b""), 5000, "4 records for each")], ids=["large", "many"])
def test_a_bomb_of_valid_records_in_perf_data(tmp_path, record, padding, reason):
    zstd = ctypes.CDLL("libzstd.so.1")
    records = record * (8 * MIB // len(record)) + made.record(20, os.urandom(padding))
    packed = ctypes.create_string_buffer(60000)
    size = zstd.ZSTD_compress(packed, len(packed), records, len(records), 1)
    (tmp_path / "bomb").write_bytes(made.pipe(*[made.record(81, packed.raw[:size])] * 200))
    assert reason in confined("info", tmp_path / "bomb").stderr


def test_too_many_events_in_perf_data(tmp_path):
    (tmp_path / "many").write_bytes(made.pipe(*[made.pipe()[16:]] * 65535))
    assert "too many events" in confined("info", tmp_path / "many").stderr


def with_section(tmp_path, name, contents, compressed=False, size=None, flags=("-g",)):
    """A copy of burn with that section replaced, and a recording of it. `size` makes it sparse."""
    binary = tmp_path / "bin/burn"
    binary.parent.mkdir()
    (tmp_path / "section").write_bytes(b"x")
    original = program("burn.c", *flags)
    adding = [] if name.encode() + b"\0" in original.read_bytes() else [
        "--add-section", f"{name}={tmp_path / 'section'}"]
    subprocess.run([need("objcopy"), *adding, original, binary], check=True)

    elf = bytearray(binary.read_bytes())
    table, = struct.unpack_from("<Q", elf, 0x28)
    count, names = struct.unpack_from("<HH", elf, 0x3c)
    names, = struct.unpack_from("<Q", elf, table + 64 * names + 24)
    for header in range(table, table + 64 * count, 64):
        if elf.startswith(name.encode() + b"\0", names + struct.unpack_from("<I", elf, header)[0]):
            struct.pack_into("<4Q", elf, header + 8, compressed << 11, 0, len(elf),
                             size or len(contents))
    binary.write_bytes(elf + contents)
    os.truncate(binary, len(elf) + (size or len(contents)))
    identity = subprocess.check_output([need("readelf"), "-n", original], text=True)
    (tmp_path / "perf.data").write_bytes(made.pipe(
        made.build_id(str(binary), identity.split("Build ID: ")[1].split()[0]),
        made.mmap(1, 2**20, 2**20, str(binary), 1), made.sample(1, 2**20 + 0x1100, 2)))
    return tmp_path / "perf.data"


@functools.cache
def deflated_zeroes():
    """256 MiB. A full flush starts afresh, so the middle of the stream can be repeated."""
    packer = zlib.compressobj()
    first, middle = (packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "12")
    adler = (256 * MIB % 65521) << 16 | 1
    return first + middle * 255 + packer.flush()[:-4] + struct.pack(">I", adler)


def test_a_bomb_in_mini_debug_info(tmp_path):
    bomb = lzma.compress(bytes(40 * MIB), preset=0)
    recording = with_section(tmp_path, ".gnu_debugdata", bomb, flags=["-s"])
    assert "limit of 32 MiB" in confined("report", recording, status=0).stderr


@pytest.mark.parametrize("section, reason", [
    (".debug_frame", "unwind table is past the limit"), (".debug_info", "over 50 times"),
    (".zdebug_macro", "over 50 times"), (".gdb_index", "over 50 times"),
    (".shstrtab", "does not match"),
])
def test_a_bomb_in_a_compressed_section(tmp_path, section, reason):
    gnu = section.startswith(".z")
    header = b"ZLIB" + struct.pack(">Q", 256 * MIB) if gnu else struct.pack("<3Q", 1, 256 * MIB, 1)
    recording = with_section(tmp_path, section, header + deflated_zeroes(), compressed=not gnu)
    assert reason in confined("report", recording, "--debug-dir", tmp_path / "bin",
                              status=0).stderr


@pytest.mark.parametrize("section, reason", [
    (".symtab", "limit of 256 MiB"), (".strtab", "limit of 256 MiB"),
    (".eh_frame", "limit of 32 MiB")])
def test_a_huge_table_in_a_binary(tmp_path, section, reason):
    recording = with_section(tmp_path, section, b"", size=2**36)
    assert reason in confined("report", recording, status=0).stderr


@pytest.mark.timing
def test_more_names_than_the_recorder_keeps(tmp_path):
    with_section(tmp_path, ".strtab", os.urandom(34 * MIB) + b"\0")
    [binary] = (tmp_path / "bin").iterdir()
    result = lookback("run", "-o", tmp_path / "a.lbk", "--", binary, 300)
    assert "its names are past the limit of 32 MiB" in result.stderr


def test_more_mappings_than_a_process_may_have(tmp_path):
    mappings = (made.mmap(1, 2**20 + 8192 * i, 4096, "//anon", 1) for i in range(131_073))
    (tmp_path / "perf.data").write_bytes(made.pipe(*mappings, made.sample(1, 2**20, 2)))
    assert "limit of 131072 mappings" in lookback("report", tmp_path / "perf.data").stderr


def test_a_huge_perf_map(tmp_path):
    (tmp_path / "tmp").mkdir()
    with open(tmp_path / "tmp/perf-1.map", "wb") as file:
        file.seek(2**40)
        file.write(b"\n100000 100 newest\n")
    (tmp_path / "perf.data").write_bytes(made.pipe(made.mmap(1, 2**20, 2**20, "//anon", 1),
                                                   made.sample(1, 2**20, 2)))
    result = confined("events", tmp_path / "perf.data", "--symfs", tmp_path, status=0)
    assert json.loads(result.stdout)["stack"] == ["[anon]+0x100000"]
    assert "too large" in result.stderr


def test_an_endless_config_file():
    assert "limit of 1 MiB" in confined("run", "--config", "/dev/zero", "true").stderr


@pytest.mark.parametrize("message, reason", [
    (b" " * 150_000 + b"{}", "limit of 128 KiB"), (b"[" * 100_000, "not a JSON object")],
    ids=["long", "deep"])
def test_a_control_message(tmp_path, cgroups, message, reason):
    with Recorder(tmp_path, "--cgroup", cgroups.root) as recorder, \
            socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
        client.connect(str(recorder.directory / "control"))
        client.send(message)
        assert reason in json.loads(client.recv(4096))["error"]
        assert recorder.status()["state"] == "recording"
