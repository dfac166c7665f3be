"""What the symbol readers make of real files, judged by binutils and by Go's own tools."""
import os
import random
import re
import shutil
import struct
import subprocess

import pytest

from language_programs import PROGRAMS, STRIPPED, build_id, compile_c, go, run, split_debug_file
from support.tools import BUILD, need


def probe(binary, addresses=(), roots=(), status=(0,)):
    result = subprocess.run([BUILD / "tests/unit/name_probe", binary, *roots], timeout=60,
                            input="".join(f"{address:x}\n" for address in addresses).encode(),
                            capture_output=True)
    errors = result.stderr.decode()
    assert result.returncode in status and "Sanitizer" not in errors, errors
    assert "runtime error" not in errors, errors
    return result.stdout.decode(errors="replace").splitlines() or [errors]


def names(binary, addresses, roots=()):
    return [line.split("\t")[0] for line in probe(binary, addresses, roots)[1:]]


def fingerprint(binary):
    return probe(binary)[0].split()[0]


def functions(binary):
    """{name: (address, size)}"""
    rows = (line.split(maxsplit=3) for line in run("nm", "-S", binary).splitlines())
    return {row[3]: (int(row[0], 16), int(row[1], 16))
            for row in rows if len(row) == 4 and row[2] in "tT"}


def section_header(binary, name):
    """Where in the file the header of a section is."""
    index = int(re.search(rf"\[ *(\d+)\] {re.escape(name)} ", run("readelf", "-SW", binary))[1])
    return struct.unpack_from("<Q", binary.read_bytes(), 0x28)[0] + 64 * index


def patch(binary, offset, value):
    with open(binary, "r+b") as file:
        file.seek(offset)
        file.write(struct.pack("<Q", value))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return compile_c(tmp_path_factory.mktemp("binaries") / "chain", "-g")


@pytest.fixture
def binary(original, tmp_path):
    (tmp_path / "bin").mkdir()
    return shutil.copy(original, tmp_path / "bin") and tmp_path / "bin/chain"


def test_names_end_where_symbols_end(original):
    known = functions(original)
    start, size = max(known["inner"], known["middle"], known["outer"])
    for name in "inner", "middle", "outer", "main":
        assert names(original, [known[name][0], sum(known[name]) - 1]) == [name, name]
    assert names(original, [start + size])[0] in ("", "_fini")


def test_a_stripped_function_does_not_take_its_neighbours_name(tmp_path):
    binary = compile_c(tmp_path / "chain", "-rdynamic")
    known = functions(binary)
    run("strip", binary)
    assert names(binary, [known["main"][0], known["inner"][0]]) == ["main", ""]


def test_aliases_get_the_name_that_people_know():
    libc = run("gcc", "-print-file-name=libc.so.6").strip()
    exported = {row[-1].split("@")[0]: row[0]
                for row in map(str.split, run("nm", "-D", libc).splitlines())}
    hidden = ["__libc_malloc", "cfree", "__read", "__open64", "gsignal"]
    assert names(libc, [int(exported[name], 16) for name in hidden]) == [
        "malloc", "free", "read", "open", "raise"]


@pytest.mark.parametrize("flags", [
    "-fuse-ld=bfd", "-fuse-ld=bfd -fcf-protection -Wl,-z,ibtplt,-z,now", "-fuse-ld=lld",
    "-fuse-ld=mold"])
def test_plt_entries_are_named_after_what_they_call(tmp_path, flags):
    need("ld." + flags.split()[0].split("=")[1])
    binary = compile_c(tmp_path / "chain", *flags.split())
    for caller, callee in ("main", "strtod"), ("inner", "clock_gettime"):
        code = run("objdump", f"--disassemble={caller}", binary)
        target = int(re.search(r"\s(?:call|bl)\s+(\w+)", code)[1], 16)
        assert names(binary, [target, target + 5]) == [f"{callee}@plt"] * 2


@pytest.mark.parametrize("flags", [(), ("-ldflags=-buildmode=pie",)])
@pytest.mark.parametrize("source", ["chain.go", "cgo.go"])
def test_a_stripped_go_program_has_its_symbols_names(tmp_path, source, flags):
    need("go")
    binary, = go(source, *flags)(tmp_path)
    known = {name: place for name, place in functions(binary).items()
             if re.fullmatch(r"(main|os|strconv)\.[\w.()*]+", name)}
    run("strip", binary)
    assert len(known) > 20
    assert names(binary, [sum(place) - 1 for place in known.values()]) == [
        name.removesuffix(".abi0") for name in known]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="reads x86-64 instructions")
def test_go_frame_sizes_follow_the_stack_pointer(tmp_path):
    need("go")
    binary, = go("chain.go")(tmp_path)
    code = run("objdump", "--disassemble=main.outer", "--no-show-raw-insn", binary)
    grown = re.search(r"(\w+):\s+sub +\$0x(\w+),%rsp\n +(\w+):", code)
    before, after = (int(line.split("\t")[1])
                     for line in probe(binary, [int(grown[1], 16), int(grown[3], 16)])[1:])
    assert after - before == int(grown[2], 16) and before in (0, 8)


@pytest.mark.parametrize("place", ["bin", "bin/.debug", "usr/lib/debug/bin"])
@pytest.mark.parametrize("style", ["sha1", "none"])
def test_debuglink_is_followed_and_checked(tmp_path, monkeypatch, place, style):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bin").mkdir()
    binary = compile_c(tmp_path / "bin/chain", f"-Wl,--build-id={style}")
    inner = functions(binary)["inner"][0]
    split_debug_file(binary, tmp_path / place / "chain.debug", link=True)
    assert names("bin/chain", [inner], [tmp_path]) == ["inner"]

    other = compile_c(tmp_path / "other", f"-Wl,--build-id={style}", "-Dinner=wrong", "-g")
    split_debug_file(other, tmp_path / place / "chain.debug")
    assert names("bin/chain", [inner], [tmp_path]) == [""]


def build_id_path(root, binary):
    identity = build_id(binary)
    return root / f"usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug"


def test_a_debug_file_cannot_be_a_fifo_or_lead_out_of_its_root(binary, tmp_path):
    inner = functions(binary)["inner"][0]
    outside = build_id_path(tmp_path / "host", binary)
    inside = build_id_path(tmp_path / "container", binary)
    split_debug_file(binary, outside)
    inside.parent.mkdir(parents=True)
    for make in (os.mkfifo, lambda path: path.symlink_to(outside),
                 lambda path: path.symlink_to(os.path.relpath(outside, path.parent))):
        make(inside)
        assert names(binary, [inner], [tmp_path / "container"]) == [""]
        assert names(binary, [inner], [tmp_path / "container", tmp_path / "host"]) == ["inner"]
        inside.unlink()


def test_the_fingerprint_follows_names_not_build_ids(original, binary):
    assert fingerprint(binary) == fingerprint(original)
    binary.write_bytes(binary.read_bytes().replace(b"\0middle\0", b"\0muddle\0"))
    assert build_id(binary) == build_id(original)
    assert fingerprint(binary) != fingerprint(original)


@pytest.mark.parametrize("section", [".symtab", ".strtab"])
def test_a_huge_sparse_table_is_ignored(binary, section):
    inner = functions(binary)["inner"][0]
    patch(binary, section_header(binary, section) + 32, 1 << 39)
    os.truncate(binary, 1 << 40)
    assert names(binary, [inner]) == [""]


def test_files_that_are_not_elf_are_refused(binary, tmp_path):
    patch(binary, section_header(binary, ".shstrtab") + 32, 1 << 39)
    assert "section names at offset" in probe(binary, status=[1])[0]
    binary.write_text("#!/bin/sh\n" * 10)
    assert "not an ELF file" in probe(binary, status=[1])[0]
    os.mkfifo(tmp_path / "fifo")
    assert "not a regular file" in probe(tmp_path / "fifo", status=[1])[0]


@pytest.mark.parametrize("build", [PROGRAMS["c"].build, PROGRAMS["mini-debug-info"].build,
                                   go("chain.go", STRIPPED)], ids=["c", "mini", "go"])
def test_damage_never_crashes(tmp_path, build):
    need("go")
    build(tmp_path)
    binary = tmp_path / "chain"
    intact = binary.read_bytes()
    sections = [(int(start, 16), int(size, 16)) for start, size in re.findall(
        r"(?:tab|sym|str|plt|debugdata|build-id) +\w+ +\w{16} (\w+) (\w+)",
        run("readelf", "-SW", binary))]
    targets = [(start, size) for start, size in sections if size]
    targets += [(0, 1024), (struct.unpack_from("<Q", intact, 0x28)[0], 1024)]
    entry = struct.unpack_from("<Q", intact, 0x18)[0]
    generator = random.Random(1)
    for _ in range(40):
        damaged = bytearray(intact)
        for start, size in generator.sample(targets, 3):
            reach = min(size, generator.choice([72, size]), len(intact) - start)
            for _ in range(4):
                damaged[start + generator.randrange(reach)] = generator.choice([0, 1, 128, 255])
        binary.write_bytes(damaged)
        probe(binary, range(entry - 256, entry + 1024, 16), status=(0, 1))
