"""scripts/check-layers refuses what the layers' meson.build files forbid, however it is spelt."""
import subprocess

import pytest

from support.tools import ROOT

USES = {"base": [], "model": ["base"], "elf": ["base"], "programs/companions": ["model"]}


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "include/lookback").mkdir(parents=True)
    for layer, uses in USES.items():
        (tmp_path / "src" / layer).mkdir(parents=True)
        (tmp_path / "src" / layer / "meson.build").write_text(f"uses = {uses}\n")
        (tmp_path / "src" / layer / "a.h").write_text(
            "".join(f'#include "{other}/a.h"\n' for other in uses))
    return tmp_path


def complaints(tree, path, line):
    (tree / path).parent.mkdir(exist_ok=True)
    (tree / path).write_text(line + "\n")
    result = subprocess.run([ROOT / "scripts/check-layers", tree], capture_output=True, text=True)
    assert result.returncode == bool(result.stderr), result.stderr
    return result.stderr


@pytest.mark.parametrize("path, line", [
    ("src/model/b.c", '#include "base/a.h"'),
    ("src/model/more/b.c", '#include "../../base/a.h"'),
    ("src/model/a.c", '#include "a.h"'),
    ("src/elf/b.c", "#include <elfutils/libdw.h>"),
    ("src/programs/companions/b.c", "#include <curl/curl.h>"),
])
def test_allowed(tree, path, line):
    assert not complaints(tree, path, line)


@pytest.mark.parametrize("path, line", [
    ("src/base/b.c", '#include "model/a.h"'),
    ("src/base/b.c", "#include <model/a.h>"),
    ("src/base/b.c", '#include "../model/a.h"'),
    ("src/base/b.c", '#include "base/../model/a.h"'),
    ("src/base/b.c", '#include "./model/a.h"'),
    ("src/base/b.c", ' #  include"model/a.h"'),
    ("src/base/b.c", '#include "../../tests/unit/check.h"'),
    ("src/base/b.c", "#include HEADER"),
    ("src/elf/more/b.h", '#include "model/a.h"'),
    ("src/programs/companions/b.c", '#include "base/a.h"'),
    ("src/model/b.c", "#include <gelf.h>"),
    ("src/model/b.c", "#include <curl/curl.h>"),
    ("include/lookback/b.h", '#include "base/a.h"'),
])
def test_refused(tree, path, line):
    assert complaints(tree, path, line).startswith(f"{path}:1: ")


def test_the_recorder_reaches_no_parser_through_another_layer(tree):
    for layer, used in ("resolve", "elf"), ("recorder", "resolve"):
        (tree / "src" / layer).mkdir()
        (tree / "src" / layer / "meson.build").write_text(f"uses = ['{used}']\n")
        said = complaints(tree, f"src/{layer}/a.h", f'#include "{used}/a.h"')
        assert ("it reaches elf" in said) == (layer == "recorder")


def test_a_layer_lists_only_what_it_uses(tree):
    assert "it lists base, but includes none" in complaints(tree, "src/model/a.h", "")


def test_each_file_is_in_a_layer(tree):
    assert "no meson.build above it" in complaints(tree, "src/stray/a.c", "")


def test_modules_do_not_include_each_other(tree):
    assert not complaints(tree, "src/base/b.h", '#include "base/a.h"')
    assert "these include each other: base/" in complaints(tree, "src/base/a.c", '#include "b.h"')
