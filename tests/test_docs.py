"""The manual is held to the product: its examples run, its links lead somewhere, and its reference is whole."""

import ast
import re
import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import typer

import leery
from leery.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
SHELL = re.compile(r"^```sh\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def commands_in(page):
    """The arguments of each `leery` command that the page shows, but for synopses."""
    lines = "".join(SHELL.findall(text_of(page))).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("leery ") and "[" not in line]


def run_examples(page, **given):
    namespace = {"__name__": "__main__", **given}
    for example in EXAMPLE.findall(text_of(page)):
        exec(compile(example, page.name, "exec"), namespace)
    return namespace


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


RUN_APART = ("README", "models", "tutorial")
SELF_CONTAINED = [page for page in PAGES if EXAMPLE.search(text_of(page)) and page.stem not in RUN_APART]


@pytest.mark.parametrize("page", SELF_CONTAINED, ids=lambda page: page.name)
def test_the_examples_run(page):
    assert "leery" in run_examples(page)


def test_the_readme_from_arrays_and_from_files(cli):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=2000)
    in_domain, night = (rng.normal(size=(2000, 3)) + signal * np.eye(3)[labels] for signal in (3, 0))
    run_examples(PAGES[0], logits=in_domain, labels=labels, night_logits=night, night_labels=labels)
    Path("audit.html").unlink()

    def table(logits):
        return pl.DataFrame(logits, schema=["logit_0", "logit_1", "logit_2"]).with_columns(label=labels)

    table(in_domain).write_csv("validation.csv")
    table(night).write_csv("night.csv")
    production = table(night).with_row_index("id")
    production.drop("label").write_ndjson("production.jsonl")
    production["id", "label"].sample(200, seed=0).write_csv("labels.csv")
    assert [cli(*command).status for command in commands_in(PAGES[0]) if "--model" not in command] == [0] * 8
    assert all(Path(name).exists() for name in ("audit.html", "todo.csv", "trend.html", "model.guard"))


def test_the_models_page_on_real_data(cli, shared, monkeypatch, capsys):
    def from_the_shared_copy(subset, remove):
        posts = pl.read_parquet(shared / "data" / "20newsgroups" / f"{subset}.parquet")
        return SimpleNamespace(data=posts["text"].to_list(), target=posts["label"].to_numpy())

    monkeypatch.setattr("sklearn.datasets.fetch_20newsgroups", from_the_shared_copy)
    page = ROOT / "docs" / "models.md"
    made = run_examples(page)
    capsys.readouterr()
    (onnx,) = (command for command in commands_in(page) if "model.onnx" in command)
    assert cli(*onnx, "--json").json["reference"]["accuracy"] == made["reference"].correct.mean()


@pytest.mark.parametrize("page", [page for page in PAGES if commands_in(page)], ids=lambda page: page.name)
def test_commands_use_flags_that_exist(page):
    for name, *arguments in commands_in(page):
        flags = {flag for parameter in typer.main.get_command(app).commands[name].params for flag in parameter.opts}
        assert {word.partition("=")[0] for word in arguments if re.match(r"--?\w", word)} <= flags


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text_of(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_lists_every_public_name():
    listed = set(re.findall(r"`(\w+)", text_of(ROOT / "docs" / "api.md")))
    assert [name for name in leery.__all__ if getattr(leery, name) and name not in listed] == []


def test_type_checkers_see_the_same_names_as_programs():
    imports = [node for node in ast.walk(ast.parse(text_of(Path(leery.__file__)))) if isinstance(node, ast.ImportFrom)]
    names = [alias.name for node in imports if node.module.startswith("leery.") for alias in node.names]
    assert sorted(names) == leery.__all__
