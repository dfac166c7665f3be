"""The public reading library gives the same answers as the program."""
import os
import re
import subprocess

import pytest

from support.composer import MS, Composer
from support.failing_calls import Failures, check_each, names_cause, sample
from support.perf_data import perf_record
from support.tools import BUILD, ROOT, events, need, program, record

SAMPLE = ROOT / "tests/data/version1.lbk"
LIBRARY = BUILD / "src/library/liblookback.so"


def flat(event):
    other = {f"other.{name}": value for name, value in event.get("other", {}).items()}
    return {name: value for name, value in {**event, **other}.items()
            if name not in ("other", "stack")}


def as_dumped(name, value):
    if value is None or (name.endswith(("pid", "tid")) and value == -1):
        return "-"
    if name == "other.stack":
        return "".join(as_dumped("", function) for function in value)
    if name == "address":
        return str(int(value, 16))
    return "x" + value.encode().hex() if isinstance(value, str) else str(int(value))


def dump(path, *words, **options):
    return subprocess.run([BUILD / "tests/unit/library_dump", path, *words], capture_output=True,
                          text=True, **options)


def assert_agree(path, **members):
    expected = events(path, None, *(f"--{name}={value}" for name, value in members.items()))
    fields = sorted({name for event in expected for name in flat(event)})
    result = dump(path, *(f"{name}={value}" for name, value in members.items()), *fields)
    assert result.returncode == 0, result.stderr
    assert expected and result.stdout.splitlines() == [
        " ".join((*(as_dumped(name, flat(event).get(name)) for name in fields),
                  "".join(as_dumped("", function) for function in event.get("stack", ()))))
        for event in expected]
    return expected


def test_every_field_of_every_stream():
    assert len({event["stream"] for event in assert_agree(SAMPLE)}) >= 7


def test_the_stack_of_a_waker(tmp_path):
    made = Composer()
    waiter, waker = made.task(10, "waiter"), made.task(20, "waker")
    made.samples(2, waiter, "main", "lock", stream="wait", cause="task", other=waker,
                 other_stack=made.stack("start", "flush", "unlock"))
    made.samples(1, waiter, "main", "lock", stream="wait", time=5 * MS, cause="task", other=waker)
    assert [wait["other"].get("stack") for wait in assert_agree(made.save(tmp_path / "a.lbk"))] == [
        *[["unlock", "flush", "start"]] * 2, None]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    made = Composer()
    web = made.task(10, "nginx", made.container("web", 1))
    cache = made.task(20, "redis", made.container("cache", 2))
    made.samples(30, web, "main", "serve\x1b[2J")
    made.samples(10, cache, "main", "lookup", time=2000 * MS)
    made.samples(5, cache, "main", "grow", stream="fault")
    made.gap(5000 * MS, 100 * MS, "ring overrun", lost="cpu", count=12)
    return made.save(tmp_path_factory.mktemp("library") / "shop.lbk")


@pytest.mark.parametrize("members, count", [
    ({"stream": "cpu,Faults"}, 45), ({"stream": "cpu", "container": "ca*"}, 10),
    ({"stream": "cpu", "comm": "nginx"}, 30), ({"stream": "cpu", "pid": 20}, 10),
    ({"since": "+1s", "until": "-6s"}, 10)])
def test_filters(shop, members, count):
    assert len(assert_agree(shop, **members)) == count


def test_losses_and_damage_are_reported(shop, tmp_path):
    assert "ring overrun" in dump(shop, "stream=cpu").stderr
    cut = tmp_path / "cut.lbk"
    cut.write_bytes(shop.read_bytes()[:-30])
    result = dump(cut, "stream=cpu", "time")
    assert result.returncode == 1 and len(result.stdout.splitlines()) == 40
    assert "cut short" in result.stderr


def test_debug_files_name_a_stripped_program(tmp_path):
    built = program("burn.c", "-g")
    subprocess.run([need("strip"), built, "-o", tmp_path / "stripped"], check=True)
    snapshot = record(tmp_path, tmp_path / "stripped", "200")
    assert not any("main" in event["stack"] for event in assert_agree(snapshot, stream="cpu"))
    named = assert_agree(snapshot, **{"debug-dir": built.parent, "stream": "cpu"})
    assert any("main" in event["stack"] for event in named)


def test_perf_data(tmp_path):
    assert_agree(perf_record(tmp_path / "perf.data", program("burn.c"), 100))


def test_a_shortage_never_costs_names_silently(tmp_path):
    recording = perf_record(tmp_path / "perf.data", program("burn.c"), 20, event="cpu-clock:u")
    failures = Failures(tmp_path)

    def read(site=None):
        result = dump(recording, "comm",
                      env={**failures.environment(site), "FAIL_IN": LIBRARY.name})
        return result.returncode, result.stdout, result.stderr

    def check(site):
        result = read(site)
        assert result == usual or names_cause(site, result[2]), f"silent: {result[2]!r}"

    usual = read()
    assert usual[0] == 0 and usual[1]
    check_each(sample(failures.met()), check, LIBRARY)


def test_the_example(shop):
    result = subprocess.run([BUILD / "tests/unit/top_functions", shop], capture_output=True,
                            text=True, check=True)
    assert result.stdout == " 75.0% serve?[2J\n 25.0% lookup\n"


def test_the_example_builds_against_the_build_tree(tmp_path):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(BUILD / "meson-uninstalled")}
    flags = subprocess.check_output([need("pkg-config"), "--cflags", "--libs", "lookback"],
                                    env=environment, text=True).split()
    # A sanitized library needs a runtime that this program lacks, so it is linked but not run.
    subprocess.run([need("cc"), ROOT / "examples/top_functions.c", "-o", tmp_path / "top", *flags,
                    "-Wl,--allow-shlib-undefined"], check=True)
    assert f"=> {LIBRARY}.1 " in subprocess.check_output(["ldd", tmp_path / "top"], text=True)


def test_exports_the_header_and_nothing_else():
    header = (ROOT / "include/lookback/lookback.h").read_text()
    symbols = subprocess.check_output([need("nm"), "-Dj", "--defined-only", LIBRARY], text=True)
    versions = {"lookback_field_frame": "LOOKBACK_1.1"}
    assert set(symbols.split()) - {"LOOKBACK_1", *versions.values()} == {
        f"{name}@@{versions.get(name, 'LOOKBACK_1')}"
        for name in re.findall(r"\b(lookback_\w+)\(", header)}


@pytest.mark.parametrize("compiler, standard", [("gcc", "c99"), ("g++", "c++11")])
def test_both_headers_are_plain(compiler, standard):
    subprocess.run([need(compiler), f"-std={standard}", "-pedantic", "-Wall", "-Wextra", "-Werror",
                    "-fsyntax-only", "-x", standard[:-2], f"-I{ROOT}/include", os.devnull,
                    "-include", "lookback/lookback.h", "-include", "lookback/marks.h"], check=True)
