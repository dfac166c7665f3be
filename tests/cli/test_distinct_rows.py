"""Snapshots with more rows than a writer or a reader keeps at once. bench/saving.py has their
memory."""
import collections
import json
import subprocess

import pytest

from support.tools import BUILD

DEPTH = 900


def run(*words):
    return subprocess.run([BUILD / "lookback", *words], check=True, capture_output=True, text=True)


def fill(directory, shape, mebibytes):
    save = json.loads(subprocess.run([BUILD / "bench/full_history", directory, shape,
                                      str(mebibytes)], check=True, capture_output=True).stdout)
    assert save["saved"] == save["events"]
    return directory / "saved.lbk", save["events"]


def folded(path):
    return run("report", path, "--format", "folded").stdout.splitlines()


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    path, count = fill(tmp_path_factory.mktemp("deep"), "stacks", 4)
    stacks = folded(path)
    assert len(stacks) == count > 10**6 / DEPTH
    assert {stack.count(";") + 1 for stack in stacks} == {DEPTH}
    return path, stacks


def test_a_report_that_forgets_stacks_has_the_same_sums(deep):
    path, stacks = deep
    functions = [stack.rsplit(" ", 1)[0].split(";") for stack in stacks]
    rows = json.loads(run("report", path, "--by", "function", "--format", "json").stdout)
    assert {row["function"]: row["self_samples"] for row in rows} == collections.Counter(
        stack[-1] for stack in functions)
    assert {row["function"]: row["total_samples"] for row in rows} == collections.Counter(
        function for stack in functions for function in set(stack))


def test_a_tenants_extract_keeps_every_stack(deep, tmp_path):
    path, stacks = deep
    run("extract", path, "--container", "tenant", "-o", tmp_path / "extract.lbk")
    assert folded(tmp_path / "extract.lbk") == stacks


def test_a_page_says_that_it_cuts_stacks_and_only_when_it_must(deep, tmp_path):
    page = tmp_path / "page.html"
    assert "keeps its innermost" in run("view", deep[0], "-o", page).stderr
    assert "keeps its innermost" in page.read_text()
    assert "[outer frames left out]" in page.read_text()
    assert "innermost" not in run("view", deep[0], "--since", "-10ms", "-o", page).stderr
    assert "[outer frames left out]" not in page.read_text()


def test_an_extract_keeps_every_name(tmp_path):
    path, count = fill(tmp_path, "names", 16)
    run("extract", path, "-o", tmp_path / "extract.lbk")
    names = folded(path)
    assert len(names) == count
    assert folded(tmp_path / "extract.lbk") == names
