"""The manual's links lead somewhere, and its tables of contents leave nothing out."""
import re

from support.tools import ROOT

DOCS = sorted((ROOT / "docs").glob("*.md"))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_has_its_file_and_heading():
    assert [(page.name, target.name, anchor)
            for page in (ROOT / "README.md", ROOT / "CONTRIBUTING.md", *DOCS)
            for target, anchor in links(page)
            if not target.exists() or (anchor and anchor not in anchors(target))] == []


def test_the_readme_leads_to_every_page():
    assert {page.resolve() for page in DOCS} - {to for to, _ in links(ROOT / "README.md")} == set()


def test_contributing_names_every_test_script():
    named = set(re.findall(r"scripts/([\w-]+)", (ROOT / "CONTRIBUTING.md").read_text()))
    assert {script.name for script in (ROOT / "scripts").glob("test*")} - named == set()
