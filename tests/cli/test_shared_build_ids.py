"""Different programs that carry one build id never get each other's names."""
import shutil

import pytest

from language_programs import compile_c, split_debug_file
from support.perf_data import perf, perf_record, private_cache
from support.tools import events, lookback, record

BUILD_ID = "00112233445566778899aabbccddeeff00112233"
BY_ID = f".build-id/{BUILD_ID[:2]}/{BUILD_ID[2:]}.debug"


@pytest.fixture(autouse=True)
def private(monkeypatch, tmp_path):
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)
    for name in "HOME", "PERF_BUILDID_DIR":
        monkeypatch.setenv(name, private_cache(tmp_path)[name])


def build(path, name, *flags):
    """Its hot function is hot_NAME, and stir_NAME is inlined into that."""
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    return compile_c(path, "-g", f"-Wl,--build-id=0x{BUILD_ID}", f"-Dinner=hot_{name}",
                     f"-Dstir=stir_{name}", *flags)


def names(recording, *flags):
    """By command."""
    found = {}
    for event in events(recording, "cpu", *flags):
        for name in event["stack"]:
            if name.startswith(("hot_", "stir_")):
                found.setdefault(event["comm"], set()).add(name)
    return found


def both(name):
    return {f"hot_{name}", f"stir_{name}"}


def perf_without_cache(directory, *command):
    return perf_record(directory / "perf.data", *command, flags=("-N", "--buildid-mmap"))


def run_each(*binaries):
    return "sh", "-c", "; ".join(f"{binary} 100" for binary in binaries)


def test_perfs_cache_has_one_of_two_programs(tmp_path):
    one, two = build(tmp_path / "one", "one"), build(tmp_path / "two", "two")
    perf_record(tmp_path / "earlier.data", one, 20)
    data = perf_without_cache(tmp_path, *run_each(one, two))
    assert names(data) == {"one": {"hot_one"}, "two": {"hot_two"}}
    one.unlink()
    two.unlink()
    assert names(data) == {"one": {"hot_one"}}
    assert "only for a file of another name" in lookback("report", data).stderr


def test_perfs_cache_has_both(tmp_path):
    one, two = build(tmp_path / "one", "one"), build(tmp_path / "two", "two")
    data = perf_record(tmp_path / "perf.data", *run_each(one, two))
    one.unlink()
    two.unlink()
    assert names(data) == {"one": {"hot_one"}, "two": {"hot_two"}}


def test_perfs_cache_has_an_earlier_build(tmp_path):
    perf_record(tmp_path / "earlier.data", build(tmp_path / "app", "old"), 20)
    assert names(perf_without_cache(tmp_path, build(tmp_path / "app", "new"), 50)) == {
        "app": {"hot_new"}}


def test_perfs_cache_has_it_from_another_directory(tmp_path):
    built = build(tmp_path / "built/app", "one")
    perf_record(tmp_path / "earlier.data", built, 20)
    data = perf_without_cache(tmp_path, shutil.copy(built, tmp_path), 50)
    (tmp_path / "app").unlink()
    assert names(data) == {"app": {"hot_one"}}


def test_debug_files_are_told_apart_by_their_names(tmp_path):
    binaries = [build(tmp_path / name, name) for name in ("one", "two")]
    for binary in binaries:
        split_debug_file(binary, tmp_path / f"debug/{binary.name}.debug")
    snapshot = record(tmp_path, *run_each(*binaries), flags=("--frequency", "999"))
    debug = tmp_path / "debug"
    assert names(snapshot, "--debug-dir", debug) == {"one": both("one"), "two": both("two")}
    (debug / "two.debug").rename(debug / "other")
    assert names(snapshot, "--debug-dir", debug) == {"one": both("one")}
    assert "different programs" in lookback("report", snapshot, "--debug-dir", debug).stderr
    shutil.copy(debug / "one.debug", debug / "other")
    assert names(snapshot, "--debug-dir", debug, "--comm", "one") == {"one": both("one")}


def test_a_named_frame_takes_nothing_from_another_program(tmp_path):
    snapshot = record(tmp_path, build(tmp_path / "two", "two"), 100, flags=("--frequency", "999"))
    (tmp_path / "two").unlink()
    assert names(snapshot, "--debug-dir", build(tmp_path / "one", "one")) == {"two": {"hot_two"}}


def test_releases_at_one_path_are_told_apart_by_their_layout(tmp_path):
    for name, flags in ("old", ()), ("new", ("-falign-functions=64",)):
        binary = build(tmp_path / "app", name, *flags)
        split_debug_file(binary, tmp_path / name / BY_ID)
        record(tmp_path / name, binary, 100, flags=("--frequency", "999"))
    old, new = tmp_path / "old/out.lbk", tmp_path / "new/out.lbk"
    assert names(new, "--debug-dir", old.parent) == {}
    assert "another program's" in lookback("report", new, "--debug-dir", old.parent).stderr
    merged = lookback("report", old, new, "--debug-dir", old.parent, "--debug-dir", new.parent,
                      "--format", "folded").stdout
    assert "middle;hot_old;stir_old " in merged and "middle;hot_new;stir_new " in merged


def test_a_tenants_extract_keeps_the_layout(cgroups, tmp_path):
    old = build(tmp_path / "app", "old")
    split_debug_file(old, tmp_path / "old" / BY_ID)
    new = build(tmp_path / "app", "new", "-falign-functions=64")
    split_debug_file(new, tmp_path / "new" / BY_ID)
    snapshot = record(tmp_path, *cgroups.container("web", new, 100), flags=("--frequency", "999"))
    extract = tmp_path / "web.lbk"
    lookback("extract", snapshot, "--container", "web", "-o", extract)
    assert names(extract, "--debug-dir", tmp_path / "old") == {}
    assert names(extract, "--debug-dir", tmp_path / "new") == {"app": both("new")}


def test_an_export_does_not_lead_perf_to_another_release(tmp_path):
    build(tmp_path / "app", "old")
    build(tmp_path / "new", "new", "-falign-functions=64")
    for script, is_named in ("./app 100", True), ("./app 300; mv new app; ./app 300", False):
        snapshot = record(tmp_path, "sh", "-c", script, cwd=tmp_path)
        lookback("export", snapshot, "--format", "perf", "-o", tmp_path / "out.data")
        assert ("hot_" in perf("script", "-i", tmp_path / "out.data")) == is_named


def test_a_debuglink_goes_before_the_build_id(tmp_path):
    symfs = tmp_path / "symfs"
    split_debug_file(build(tmp_path / "one", "one"), symfs / "usr/lib/debug" / BY_ID)
    two = build(tmp_path / "two", "two")
    split_debug_file(two, symfs / tmp_path.relative_to("/") / "two.debug", link=True)
    assert names(perf_without_cache(tmp_path, two, 50), "--symfs", symfs) == {"two": {"hot_two"}}
