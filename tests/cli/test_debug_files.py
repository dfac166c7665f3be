"""Names, inlined functions and lines, added to a snapshot of a stripped program that is gone."""
import csv
import json
import os
import random
import re
import shutil
import subprocess

import pytest

from language_programs import SOURCES, build_id, compile_c, run, split_debug_file
from support.names import assert_names
from support.tools import LOOKBACK, events, lookback, need, needs_root, record, share

CHAIN = ["stir", "inner", "middle", "outer", "main"]


def line_of(comment):
    lines = (SOURCES / "chain.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if comment in line)


def record_stripped(directory, *flags, **options):
    """Leaves debug/chain.debug, and a snapshot."""
    binary = compile_c(directory / "chain", "-g", *flags, **options)
    split_debug_file(binary, directory / "debug/chain.debug")
    snapshot = record(directory, binary, 200, flags=("--frequency", "999"))
    binary.unlink()
    return snapshot


@pytest.fixture(autouse=True)
def no_servers(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith("DEBUGINFOD") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    # With lld an address is not its offset in the file.
    need("ld.lld")
    return record_stripped(tmp_path_factory.mktemp("stripped"), "-fuse-ld=lld")


@pytest.fixture
def debug_file(snapshot, tmp_path):
    (tmp_path / "files").mkdir()
    return shutil.copy(snapshot.parent / "debug/chain.debug", tmp_path / "files")


def share_with(chain, snapshot, *flags):
    output = lookback("events", snapshot, "--stream", "cpu", *flags).stdout
    return share(output.splitlines(), lambda line: json.loads(line)["stack"][:len(chain)] == chain)


@pytest.mark.timing
def test_a_debug_directory_adds_names_and_inlined_functions(snapshot):
    assert share_with(CHAIN, snapshot) == 0
    assert share_with(CHAIN, snapshot, "--debug-dir", snapshot.parent / "debug") > 0.8


@pytest.mark.timing
def test_report_by_line(snapshot, debug_file):
    table = lookback("report", snapshot, "--by", "line", "--format", "csv",
                     "--debug-dir", debug_file).stdout
    rows = {int(row["line"]): row for row in csv.DictReader(table.splitlines())
            if row["source_file"].endswith("/chain.c")}
    for comment in "the inlined call", "the real call":
        assert float(rows[line_of(comment)]["total_percent"]) > 80
    hot = line_of("the hot line")
    assert sum(float(rows[line]["self_percent"]) for line in (hot - 1, hot) if line in rows) > 80


@pytest.mark.timing
def test_the_build_id_layout_is_understood(snapshot, debug_file, tmp_path):
    identity = build_id(debug_file)
    (tmp_path / ".build-id" / identity[:2]).mkdir(parents=True)
    shutil.move(debug_file, tmp_path / ".build-id" / identity[:2] / f"{identity[2:]}.debug")
    assert share_with(CHAIN, snapshot, "--debug-dir", tmp_path) > 0.8


def test_another_builds_debug_file_adds_nothing(snapshot, tmp_path):
    compile_c(tmp_path / "chain", "-g", "-fuse-ld=lld", "-Dstir=wrong")
    os.mkfifo(tmp_path / "fifo")
    assert (lookback("events", snapshot, "--debug-dir", tmp_path).stdout
            == lookback("events", snapshot).stdout)


def test_a_missing_directory_is_an_error(snapshot):
    assert "/nowhere" in lookback("report", snapshot, "--debug-dir", "/nowhere", status=1).stderr


@pytest.mark.timing
def test_extract_keeps_what_was_added_and_it_is_not_added_twice(snapshot, debug_file, tmp_path):
    lookback("extract", snapshot, "--debug-dir", debug_file, "-o", tmp_path / "rich.lbk")
    assert share_with(CHAIN, tmp_path / "rich.lbk") > 0.8
    assert share_with(CHAIN, tmp_path / "rich.lbk", "--debug-dir", debug_file) > 0.8


@pytest.mark.timing
def test_compressed_dwarf_without_an_address_index(snapshot, debug_file):
    run("objcopy", "--compress-debug-sections", "--remove-section=.debug_aranges", debug_file)
    assert share_with(CHAIN, snapshot, "--debug-dir", debug_file) > 0.8


@pytest.mark.timing
def test_a_dwz_supplement_is_found_by_its_build_id(snapshot, debug_file, tmp_path):
    twin = shutil.copy(debug_file, tmp_path / "twin")
    run(need("dwz"), "-m", tmp_path / "shared", "-M", "/nowhere/shared", debug_file, twin)
    assert share_with(CHAIN[1:], snapshot, "--debug-dir", debug_file) > 0.8
    assert "dwz" in lookback("report", snapshot, "--debug-dir", debug_file).stderr
    assert share_with(CHAIN, snapshot, "--debug-dir", tmp_path) > 0.8


def test_corrupt_dwarf_still_gives_the_symbols_names(snapshot, debug_file):
    with open(debug_file, "rb") as file:
        intact = file.read()
    sections = re.findall(r"\.debug_\w+ +\w+ +\w{16} (\w+) (\w+)",
                          run("readelf", "-SW", debug_file))
    generator = random.Random(1)
    for start, size in sections * 4:
        damaged = bytearray(intact)
        for _ in range(8):
            damaged[int(start, 16) + generator.randrange(int(size, 16))] = generator.randrange(256)
        with open(debug_file, "wb") as file:
            file.write(damaged)
        assert "middle" in lookback("report", snapshot, "--by", "function,line",
                                    "--debug-dir", debug_file, errors="replace").stdout


@pytest.mark.timing
def test_a_perf_map_written_later_names_its_own_process_only(tmp_path):
    compile_c(tmp_path / "jit", source="jit.c")
    snapshot = record(tmp_path, "sh", "-c", "./jit 100 & echo $! >pid; ./jit 100; wait",
                      flags=("--frequency", "999"), cwd=tmp_path, input="")
    pid = int((tmp_path / "pid").read_text())
    (tmp_path / f"perf-{pid}.map").write_text("10000000 1000 generated\n")
    samples = events(snapshot, "cpu", "--debug-dir", tmp_path)
    assert_names({sample["pid"] for sample in samples if "generated" in sample["stack"]}, {pid})


# debuginfod listens on every interface, so it gets a network that has nothing but loopback.
WITH_SERVER = """
    ip link set lo up
    debuginfod --port 8002 --database :memory: --concurrency 1 --scan-file-dir files 2>log &
    export DEBUGINFOD_URLS=http://127.0.0.1:8002
    until DEBUGINFOD_CACHE_PATH=$(mktemp -dp .) debuginfod-find debuginfo "$1" >&2; do
        sleep 0.1
    done
    "${@:2}"
"""


def on_private_network(script, *arguments, directory):
    for tool in "debuginfod", "ip":
        need(tool)
    # In a namespace with one user, the host's root could not give the parser another.
    become_root = ["--map-root-user"] if os.geteuid() else []
    result = subprocess.run(
        ["unshare", *become_root, "--net", "--pid", "--mount-proc", "--kill-child", "bash",
         "-ec", script, "bash", *arguments],
        cwd=directory, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result


@needs_root
def test_debuginfod(snapshot, debug_file, tmp_path):
    result = on_private_network(WITH_SERVER, build_id(debug_file), LOOKBACK, "report", snapshot,
                                "--format", "folded", directory=tmp_path)
    assert ";".join(reversed(CHAIN)) in result.stdout


@needs_root
def test_an_unreachable_server_gives_a_warning_and_the_recorder_never_asks(tmp_path):
    script = """
        ip link set lo up
        export DEBUGINFOD_URLS=http://127.0.0.1:8002
        "$1" run --frequency 999 -o out.lbk -- ./chain 50
        test ! -e cache
        "$1" report out.lbk
    """
    run("strip", compile_c(tmp_path / "chain"))
    result = on_private_network(script, LOOKBACK, directory=tmp_path)
    assert result.stderr.count("cannot fetch debug files") == 1 and "chain+0x" in result.stdout
