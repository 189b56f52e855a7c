"""Every link in the manual leads to a file and a heading that exist, and so does every path."""

import re

import pytest
from support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.S | re.M)


def anchors(page):
    """GitHub makes a heading's anchor by dropping its punctuation and hyphenating its words."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


@each_page
def test_links_resolve(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# `One`, two\n[a](#one-two) [b](page.md#three) [c](other.md)\n")
    assert broken_links(page) == ["page.md#three", "other.md"]


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert [page for page in others if f"({page.relative_to(ROOT)})" not in prose(readme)] == []


@each_page
def test_paths_in_the_checkout_exist(page):
    folders = "esharp|tests|scripts|perf|programs|examples"
    paths = re.findall(rf"`((?:{folders})/[a-z\d_./-]*)`", prose(page))
    assert [path for path in paths if not (ROOT / path).exists()] == []
