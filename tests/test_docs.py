"""The manual is held to the product: its examples run, its links lead somewhere, and its reference is whole."""

import ast
import re
from pathlib import Path

import pytest

import leery

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(text_of(page))], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for example in EXAMPLE.findall(text_of(page)):
        exec(compile(example, page.name, "exec"), namespace)
    assert "leery" in namespace


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text_of(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_lists_every_public_name():
    listed = set(re.findall(r"`(\w+)", text_of(ROOT / "docs" / "api.md")))
    assert [name for name in leery.__all__ if getattr(leery, name) and name not in listed] == []


def test_type_checkers_see_the_same_names_as_programs():
    imports = [node for node in ast.walk(ast.parse(text_of(Path(leery.__file__)))) if isinstance(node, ast.ImportFrom)]
    assert (
        sorted(alias.name for node in imports if node.module.startswith("leery.") for alias in node.names)
        == leery.__all__
    )
