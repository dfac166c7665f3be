"""The manual agrees with the program, its links lead somewhere, and its indexes are whole."""
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.tools import BUILD, ROOT

DOCS = ROOT / "docs"


def project_files():
    for folder, folders, files in os.walk(ROOT):
        folders[:] = [name for name in folders if name not in ("node_modules", "__pycache__")
                      and (name == ".ci" or not name.startswith((".", "build")))]
        yield from (Path(folder, name) for name in files)


def pages():
    return sorted(path for path in project_files() if path.suffix == ".md")


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_has_its_file_and_heading():
    assert {ROOT / "README.md", DOCS / "internals/format.md"} < set(pages())
    assert [f"{page.relative_to(ROOT)}: {target.name}#{anchor}"
            for page in pages() for target, anchor in links(page)
            if not target.exists() or (anchor and anchor not in anchors(target))] == []


def test_every_source_path_in_the_docs_exists():
    folders = "src|include|tests|bench|scripts|packaging|viewer|man|docs"
    in_a_layer = rf"(?:{'|'.join(os.listdir(ROOT / 'src'))})/[\w/.]+\.[ch]"
    assert [f"{page.relative_to(ROOT)}: {path}" for page in pages()
            for path in re.findall(rf"`((?:{folders})/[\w/.*-]+|{in_a_layer})[` ]", prose(page))
            if not any(ROOT.glob(path)) and not (ROOT / "src" / path).exists()] == []


def test_every_page_that_the_source_names_exists():
    assert [f"{path.relative_to(ROOT)}: {page.decode()}" for path in project_files()
            if path.is_file()
            for page in re.findall(rb"(?<![\w/])docs/[\w/-]+\.md", path.read_bytes())
            if not (ROOT / page.decode()).exists()] == []


@pytest.mark.parametrize("folder", ["", "reference", "internals"])
def test_an_index_leads_to_every_page(folder):
    index = DOCS / folder / "README.md" if folder else ROOT / "README.md"
    wanted = {*(DOCS / folder).glob("*.md"), *(DOCS / folder).glob("*/README.md")} - {index}
    assert wanted and wanted - {target for target, _ in links(index)} == set()


def test_contributing_names_every_test_script():
    named = set(re.findall(r"scripts/([\w-]+)", (ROOT / "CONTRIBUTING.md").read_text()))
    assert {script.name for script in (ROOT / "scripts").glob("test*")} - named == set()


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(DOCS, tmp_path / "docs")


def update(docs):
    return subprocess.run([sys.executable, "-B", ROOT / "packaging/reference.py", BUILD, docs],
                          capture_output=True, text=True)


def changed(docs):
    return [str(page.relative_to(docs)) for page in docs.rglob("*.md")
            if page.read_text() != (DOCS / page.relative_to(docs)).read_text()]


def edit(page, pattern, replacement):
    text, count = re.subn(pattern, replacement, page.read_text(), count=1)
    assert count
    page.write_text(text)


def test_the_generated_parts_are_current(copy):
    result = update(copy)
    assert result.returncode == 0, result.stderr
    assert changed(copy) == [], "run scripts/update-reference"


def test_stale_parts_are_put_right(copy):
    edit(copy / "reference/commands.md", r"\| `--unredacted`.*\n", "")
    edit(copy / "reference/limits.md", r"\| 63 KiB", "| 1,000")
    edit(copy / "reference/stacks.md", r"(?=\| `root`)", "| `bygone` | It is no more. | |\n")
    assert update(copy).returncode == 0
    assert changed(copy) == []


def test_what_is_undocumented_is_named(copy):
    edit(copy / "reference/triggers.md", r"\| `oom`.*\n", "")
    edit(copy / "reference/events.md", "<!-- names: fields of gap -->", "")
    edit(copy / "reference/limits.md", "MAX_RULES", "MAX_BYGONES")
    for _ in range(2):  # the empty row that the first run adds is no sentence
        result = update(copy)
        assert result.returncode == 1
        assert "trigger kinds: oom lacks its sentence" in result.stderr
        assert "no page has the fields of gap" in result.stderr
        assert "defines MAX_BYGONES 0 times" in result.stderr
