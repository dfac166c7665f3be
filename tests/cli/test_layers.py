"""scripts/check-layers refuses what docs/architecture.md forbids, however it is spelt."""
import shutil
import subprocess

import pytest

from support.tools import ROOT


@pytest.fixture
def tree(tmp_path):
    """The real table and folders, with one empty header in each."""
    (tmp_path / "docs").mkdir()
    shutil.copy(ROOT / "docs/architecture.md", tmp_path / "docs")
    (tmp_path / "include/lookback").mkdir(parents=True)
    for folder in (ROOT / "src").iterdir():
        if folder.is_dir():
            (tmp_path / "src" / folder.name).mkdir(parents=True)
            (tmp_path / "src" / folder.name / "a.h").touch()
    return tmp_path


def complaints(tree, path=None, line=None):
    if path:
        (tree / path).parent.mkdir(exist_ok=True)
        (tree / path).write_text(line + "\n")
    result = subprocess.run([ROOT / "scripts/check-layers", tree], capture_output=True, text=True)
    assert result.returncode == bool(result.stderr), result.stderr
    return result.stderr


@pytest.mark.parametrize("path, line", [
    ("src/cli/a.c", '#include "recorder/a.h"'),
    ("src/analyze/explain/a.c", '#include "../../store/a.h"'),
    ("src/capture/a.c", '#include "a.h"'),
    ("src/binary/a.c", "#include <elfutils/libdw.h>"),
    ("src/companions/a.c", '#include "ship/upload/verdict.h"'),
    ("src/marks/a.c", '#include "ring/a.h"'),
])
def test_allowed(tree, path, line):
    assert not complaints(tree, path, line)


@pytest.mark.parametrize("path, line", [
    ("src/base/a.c", '#include "ring/a.h"'),
    ("src/base/a.c", "#include <cli/a.h>"),
    ("src/base/a.c", '#include "../cli/a.h"'),
    ("src/base/a.c", '#include "base/../cli/a.h"'),
    ("src/base/a.c", '#include "./cli/a.h"'),
    ("src/base/a.c", ' #  include"cli/a.h"'),
    ("src/base/a.c", '#include "../../tests/unit/check.h"'),
    ("src/base/a.c", "#include HEADER"),
    ("src/analyze/explain/a.h", '#include "host/a.h"'),
    ("src/output/a.c", '#include "recorder/a.h"'),
    ("src/library/a.c", '#include "capture/a.h"'),
    ("src/library/a.c", '#include "output/a.h"'),
    ("src/cli/a.c", '#include "library/a.h"'),
    ("src/cli/a.c", '#include "marks/a.h"'),
    ("src/companions/a.c", '#include "recorder/a.h"'),
    ("src/marks/a.c", '#include "model/a.h"'),
    ("src/marks/a.c", '#include "companions/a.h"'),
    ("src/resolve/a.c", "#include <gelf.h>"),
    ("src/recorder/a.c", "#include <curl/curl.h>"),
    ("include/lookback/a.h", '#include "base/a.h"'),
])
def test_refused(tree, path, line):
    assert complaints(tree, path, line).startswith(f"{path}:1: ")


def test_the_table_and_the_folders_must_agree(tree):
    (tree / "src/ring").rename(tree / "src/rings")
    assert complaints(tree).splitlines() == [
        "docs/architecture.md lists ring, which src/ lacks",
        "docs/architecture.md lacks src/rings/"]
