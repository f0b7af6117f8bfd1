"""The manual's links, Python names and file paths lead somewhere."""

import pkgutil
import re
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL, ROOT / "benchmarks/README.md"]
TEXT = "\n".join(page.read_text() for page in PAGES)
LOGGERS = {"memgov.requests"}


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.S | re.M)


def anchors(page):
    """Return the anchors that GitHub makes of the page's headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Yield the file and the anchor of each relative link."""
    for target in re.findall(r"\]\((?!https?://)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def broken_links(page):
    return [
        (file.name, anchor)
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_relative_link_and_anchor_resolves(page):
    assert broken_links(page) == []


def test_a_missing_file_and_a_missing_anchor_are_both_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# Ann's `key`\n[a](#anns-key) [b](#gone) [c](gone.md)\n")

    assert broken_links(page) == [("page.md", "gone"), ("gone.md", "")]


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert set(MANUAL) - {file for file, _ in links(index)} == {index}


def test_every_python_name_imports():
    names = set(re.findall(r"(?<![\w/.-])memgov(?:\.\w+)+", TEXT)) - LOGGERS
    for module, imported in re.findall(r"^from (memgov\S*) import (.+)$", TEXT, re.M):
        names |= {f"{module}.{name}" for name in imported.split(", ")}

    assert {"memgov.client.Client", "memgov.operations.probe"} <= names
    for name in names:
        assert pkgutil.resolve_name(name)


def test_every_benchmark_command_exists():
    modules = set(re.findall(r"python -m (benchmarks[\w.]+)", TEXT))

    assert modules
    assert [module for module in modules if not find_spec(module)] == []


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md", "docs/development.md"])
def test_every_file_path_for_maintainers_exists(page):
    pattern = r"`((?:memgov|tenants|templates|tests|benchmarks|docs)/[\w./-]*)`"
    paths = re.findall(pattern, prose(ROOT / page))

    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []
