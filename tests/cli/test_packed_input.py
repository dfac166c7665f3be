"""Files as people pass them around: compressed, joined with cat, or mixed with perf's messages."""
import gzip
import json
import lzma
import os
import random
import resource
import subprocess
from pathlib import Path

import pytest

from support import perf_data as made
from support.composer import Composer
from support.failing_calls import Failures, check_each, names_cause, sample
from support.tools import BUILD, LOOKBACK, lookback, need, program

SAMPLES = [made.sample(7, 0x1000 + index, 100 + index) for index in range(3)]


def zstd(contents):
    return subprocess.run([need("zstd"), "-c"], input=contents, capture_output=True,
                          check=True).stdout


def plain(contents):
    return contents


def snapshot(directory, host, count):
    it = Composer(host=host)
    it.samples(count, it.task(10, "app"), "main", "work")
    contents = it.save(directory / "composed").read_bytes()
    (directory / "composed").unlink()
    return contents


def written(directory, contents, name="input"):
    (directory / name).write_bytes(contents)
    return directory / name


def given(how, path, command, *flags, **options):
    if how == "named":
        return lookback(command, path, *flags, **options)
    if how == "redirected":
        with path.open() as file:
            return lookback(command, "-", *flags, stdin=file, **options)
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        return lookback(command, "-", *flags, stdin=cat.stdout, **options)


def by_host(how, path, **options):
    result = given(how, path, "report", "--by", "host", "--format", "json", **options)
    return {row["host"]: row["self_samples"] for row in json.loads(result.stdout)}, result.stderr


@pytest.mark.parametrize("pack", [gzip.compress, zstd])
@pytest.mark.parametrize("kind", ["snapshot", "file", "pipe"])
def test_a_compressed_file_reads_as_the_plain_one(kind, pack, tmp_path):
    dice = random.Random(1)
    records = b"".join(made.sample(7, 1, time, stack=dice.randbytes(8000)) for time in range(1, 81))
    contents = snapshot(tmp_path, "a", 80) if kind == "snapshot" else getattr(made, kind)(records)
    expected = lookback("events", written(tmp_path, contents)).stdout
    assert len(expected.splitlines()) == 80
    for packed in pack(contents), pack(contents[:5]) + pack(b"") + pack(contents[5:]):
        path = written(tmp_path, packed)
        for how in "named", "redirected", "piped":
            assert given(how, path, "events").stdout == expected
    dumped = subprocess.run([BUILD / "tests/unit/library_dump", path, "time"], capture_output=True,
                            text=True, check=True).stdout
    assert [int(line.split()[0]) for line in dumped.splitlines()] == [
        json.loads(line)["time"] for line in expected.splitlines()]


def test_a_directory_of_compressed_files(tmp_path):
    written(tmp_path, gzip.compress(snapshot(tmp_path, "a", 1)), "a.lbk.gz")
    written(tmp_path, zstd(snapshot(tmp_path, "b", 2)), "no-suffix")
    written(tmp_path, gzip.compress(b"a log, which is no recording"), "log.gz")
    assert by_host("named", tmp_path) == ({"a": 1, "b": 2}, "")

    written(tmp_path, zstd(made.pipe(*SAMPLES)), "perf.data.zst")
    written(tmp_path, lzma.compress(snapshot(tmp_path, "c", 3)), "c.lbk.xz")
    hosts, warnings = by_host("named", tmp_path, status=1)
    assert hosts == {"a": 1, "b": 2}
    assert "perf.data is read only where it is named" in warnings
    assert "c.lbk.xz: it is compressed with xz" in warnings


@pytest.mark.parametrize("pack", [gzip.compress, zstd])
def test_damage_to_the_compression_is_reported(pack, tmp_path):
    packed = pack(made.pipe(*SAMPLES))
    for contents, message in ((packed[:-2], f"cut short at offset {len(packed) - 2}"),
                              (packed + b"something else", f"ends at offset {len(packed)}")):
        result = lookback("events", written(tmp_path, contents), status=1)
        assert len(result.stdout.splitlines()) == 3 and message in result.stderr
    wrong_checksum = packed[:-1] + bytes([packed[-1] ^ 1])
    result = lookback("events", written(tmp_path, wrong_checksum), status=1)
    assert "cannot be unpacked" in result.stderr and not result.stdout


@pytest.mark.parametrize("kind, filler, message", [
    ("snapshot", bytes(8), "64 times"), ("file", bytes(8), "2,000 times"),
    ("pipe", SAMPLES[0], "4 records for each|2,000 times")])
def test_a_bomb_is_refused(kind, filler, message, tmp_path):
    start = snapshot(tmp_path, "a", 1) if kind == "snapshot" else getattr(made, kind)(b"")
    bomb = zstd(start) + zstd(filler * (2**25 // len(filler))) * 1000
    result = lookback("info", written(tmp_path, bomb), status=1, timeout=30)
    assert any(part in result.stderr for part in message.split("|"))


@pytest.mark.parametrize("layout", [made.pipe, made.file])
def test_unpacked_stack_bytes_are_not_legible_in_a_temporary_file(layout, tmp_path):
    dice = random.Random(1)
    records = b"".join(made.sample(7, 1, time, stack=b"password" * 7900 + dice.randbytes(800))
                       for time in range(900, 0, -1))
    with subprocess.Popen([LOOKBACK, "events", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          env={**os.environ, "TMPDIR": str(tmp_path)}) as reader:
        reader.stdin.write(gzip.compress(layout(records), 1))
        reader.stdin.flush()
        kept, = (link.read_bytes() for link in Path(f"/proc/{reader.pid}/fd").iterdir()
                 if link.readlink().parent == tmp_path)
        output, _ = reader.communicate()
    assert len(kept) > 2**20 and b"password" not in kept
    assert len(output.splitlines()) == 900


@pytest.mark.parametrize("how", ["named", "redirected", "piped"])
@pytest.mark.parametrize("pack", [plain, gzip.compress])
def test_joined_snapshots_read_as_several_files(how, pack, tmp_path):
    a, b = snapshot(tmp_path, "a", 1), snapshot(tmp_path, "b", 2)
    path = written(tmp_path, pack(a) + pack(b) * 40)
    hosts, warnings = by_host(how, path, preexec_fn=lambda: resource.setrlimit(
        resource.RLIMIT_NOFILE, (20, 20)))
    assert hosts == {"a": 1, "b": 2} and "78 repeated events" in warnings
    result = given(how, path, "events", status=2)
    assert "choose from --host a, --host b" in result.stderr and not result.stdout


def test_what_follows_a_snapshot_is_never_dropped_in_silence(tmp_path):
    a, b = snapshot(tmp_path, "a", 1), snapshot(tmp_path, "b", 2)
    for first in a[:-20], a + b"between":
        hosts, warnings = by_host("named", written(tmp_path, first + b), status=1)
        assert hosts == {"a": 1, "b": 2} and "damaged" in warnings
    warnings = lookback("events", written(tmp_path, a + gzip.compress(b)), status=1).stderr
    assert f"ends at offset {len(a)}" in warnings and "costs no events" not in warnings


def test_joined_perf_data_is_refused(tmp_path):
    whole = made.perf_record(tmp_path / "perf.data", "true").read_bytes()
    for contents in whole, made.pipe(*SAMPLES):
        assert (f"a second perf.data starts at offset {len(contents)}"
                in lookback("events", written(tmp_path, contents * 2), status=1).stderr)


@pytest.mark.parametrize("how", ["named", "piped"])
def test_lines_of_text_around_records_are_skipped(how, tmp_path):
    records = [made.mmap(7, 0x1000, 0x1000, "/no/app", 1), *SAMPLES]
    expected = lookback("events", written(tmp_path, made.pipe(*records))).stdout
    text = "Warning:\n\nProcessed 3 events…\n\n".encode()
    mixed = text + made.pipe(*(text + record for record in records), text * 20_000, b"done\n")
    result = given(how, written(tmp_path, mixed), "events")
    assert result.stdout == expected and "lines of text" in result.stderr


def test_perf_with_its_messages_in_the_pipe(tmp_path):
    command = [word for word in made.record_command("-o", "-") if word != "-q"]
    mixed = subprocess.run([*command, "--", program("burn.c"), "50"], stdout=subprocess.PIPE,
                           stderr=subprocess.STDOUT, env=made.private_cache(tmp_path)).stdout
    assert mixed.endswith(b" ]\n")
    assert '"burn"' in lookback("events", written(tmp_path, mixed)).stdout


def test_what_perf_also_writes_is_named(tmp_path):
    data = made.perf_record(tmp_path / "perf.data", program("burn.c"), 20)
    for flags in (), ("--header",), ("--ns",):
        for pack in plain, gzip.compress:
            path = written(tmp_path, pack(made.perf("script", "-i", data, *flags).encode()))
            assert "text that perf script prints" in lookback("report", path, status=1).stderr
    threads = made.perf_record(tmp_path / "threads", "true", flags=["--threads"])
    for command in "report", "events":
        assert "record without --threads" in lookback(command, threads, status=1).stderr


@pytest.mark.parametrize("pack", [gzip.compress, zstd])
def test_whichever_call_fails_nothing_is_lost_in_silence(pack, tmp_path):
    (tmp_path / "in").mkdir()
    joined = snapshot(tmp_path, "a", 1) + snapshot(tmp_path, "b", 2)
    written(tmp_path / "in", pack(joined), "a.lbk.gz")
    written(tmp_path / "in", pack(snapshot(tmp_path, "c", 3)), "no-suffix")
    failures = Failures(tmp_path)
    arguments = "report", tmp_path / "in", "--by", "host"
    usual = lookback(*arguments, env=failures.environment()).stdout

    def check(site):
        result = lookback(*arguments, env=failures.environment(site, 1), status=None)
        assert result.returncode in (0, 1)
        assert result.stdout == usual or names_cause(site, result.stderr), result.stderr

    check_each(sample(failures.met()), check)
