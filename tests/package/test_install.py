"""What `meson install` and the static build bring, away from the checkout."""
import json
import os
import re
import shutil
import subprocess

import pytest

from support.tools import BUILD, LOOKBACK, ROOT, lookback, need, needs_root, program


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def manual(installed, page):
    result = subprocess.run([need("man"), "--warnings", "--nh", "--nj", "-M",
                             installed / "share/man", page], capture_output=True, text=True,
                            env=os.environ | {"MANWIDTH": "4000", "LC_ALL": "C.UTF-8"})
    assert (result.returncode, result.stderr) == (0, "")
    return " ".join(result.stdout.split())


def commands():
    return re.findall(r"^  (\w+)  +\w", lookback("--help").stdout, re.MULTILINE)


def option_entries(command):
    """Each option in --help, as its flags and its explanation on one line."""
    return [" ".join(entry.split()) for entry in
            re.findall(r"^  -.*(?:\n {20}.*)*", lookback(command, "--help").stdout, re.MULTILINE)]


def test_the_manual_says_all_that_help_says(installed):
    page = manual(installed, "lookback.1")
    assert {"run", "recover", "doctor"} < set(commands())
    for command in commands():
        usage, description = lookback(command, "--help").stdout.split("\n\n")[:2]
        for text in usage.removeprefix("Usage: "), description, *option_entries(command):
            assert " ".join(text.split()) in page


def test_the_config_and_its_page_have_every_setting(installed):
    page, sample = manual(installed, "lookback.conf.5"), installed / "etc/lookback.conf"
    names = {re.search(r"--([\w-]+)", entry)[1] for entry in option_entries("record")} - {"config"}
    assert set(re.findall(r"^#?([a-z][\w-]*)", sample.read_text(), re.MULTILINE)) == names
    switches = {"all", "arguments", "upload-tables"}
    assert [name for name in names - switches if f" {name} = " not in page] == []
    assert " arguments also keep processes' arguments" in page
    assert " upload-tables with --upload, also send" in page


def test_the_defaults_in_the_config_are_the_real_ones(installed, tmp_path):
    def properties(text):
        (tmp_path / "conf").write_text(text)
        lookback("run", "--config", "conf", "-o", "a.lbk", "true", cwd=tmp_path)
        found = json.loads(lookback("info", tmp_path / "a.lbk", "--format", "json").stdout)
        return {key: found["properties"][key] for key in ("frequency", "stacks", "waits", "faults")}

    sample = (installed / "etc/lookback.conf").read_text()
    active, count = re.subn(r"^#(?=[\w-]+ = \d)", "", sample, flags=re.MULTILINE)
    assert count >= 8 and properties(active) == properties(sample) == properties("")


def test_installing_again_keeps_the_config(tmp_path):
    config = tmp_path / "usr/local/etc/lookback.conf"
    config.parent.mkdir(parents=True)
    config.write_text("mine\n")
    output_of("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", tmp_path)
    assert config.read_text() == "mine\n"


@pytest.mark.parametrize("header, page", [("lookback.h", "liblookback.3"),
                                          ("marks.h", "liblookback-marks.3")])
def test_a_librarys_page_has_every_function(installed, header, page):
    declared = re.findall(r"^\w.*\b(lookback_\w+)\(",
                          (installed / "include/lookback" / header).read_text(), re.MULTILINE)
    text = manual(installed, page)
    assert declared and [name for name in declared if f"{name}(" not in text] == []


def test_programs_build_against_the_installed_copy_and_it_records_them(installed, tmp_path):
    libraries = next(installed.glob("lib*/**/pkgconfig")).parent
    environment = os.environ | {"PKG_CONFIG_LIBDIR": str(libraries / "pkgconfig"),
                                "PKG_CONFIG_SYSROOT_DIR": str(installed.parents[1]),
                                "LD_LIBRARY_PATH": str(libraries)}

    def run(*command):
        return output_of(*command, cwd=tmp_path, env=environment)

    def build(name, source, library):
        run("cc", source, "-o", name, *run("pkgconf", "--cflags", "--libs", library).split())

    (tmp_path / "mark.c").write_text(
        '#include <lookback/marks.h>\nint main(void) { lookback_mark("installed", 7); }\n')
    build("mark", "mark.c", "lookback-marks")
    build("top", ROOT / "examples/top_functions.c", "lookback")
    run(installed / "bin/lookback", "run", "-o", "a.lbk", "--", "sh", "-c",
        f"./mark; {program('tenant.c')} 500")
    mark = json.loads(run(installed / "bin/lookback", "events", "a.lbk", "--stream", "mark"))
    assert (mark["name"], mark["value"]) == ("installed", 7)
    assert "serve" in run("./top", "a.lbk").split("\n")[0]


@needs_root
def test_the_static_build_needs_no_other_file(tmp_path):
    def inside(*command, **options):
        return subprocess.run([need("chroot"), tmp_path, "/lookback", *command], text=True,
                              capture_output=True, check=True, **options)

    shutil.copy(BUILD / "lookback-static", tmp_path / "lookback")
    (tmp_path / "conf").write_text("frequency = 199\n", encoding="utf-16")
    output_of("./lookback", "run", "--config", "conf", "-o", "a.lbk", program("tenant.c"), "500",
              cwd=tmp_path)
    report = ("report", "a.lbk", "--format", "folded")
    assert ";serve" in inside(*report).stdout
    assert inside(*report).stdout == output_of(LOOKBACK, *report, cwd=tmp_path)
    assert "this static build of lookback cannot load libdebuginfod" in inside(
        *report, env={"DEBUGINFOD_URLS": f"file://{tmp_path}"}).stderr


def test_the_packages_pass_lintian():
    changes, = (BUILD / "deb").glob("*.changes")
    result = subprocess.run([need("lintian"), "--allow-root", "--fail-on", "error,warning",
                             changes], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_package_has_the_whole_manual():
    package, = (BUILD / "deb").glob("lookback_*.deb")
    listing = output_of("dpkg-deb", "--contents", package)
    assert set(re.findall(r"usr/share/doc/lookback/(docs/\S+\.md)$", listing, re.M)) == {
        str(page.relative_to(ROOT)) for page in (ROOT / "docs").rglob("*.md")}
    assert set(re.findall(r"usr/share/lookback/sql/(\S+)$", listing, re.M)) == {
        query.name for query in (ROOT / "examples/sql").iterdir()}
