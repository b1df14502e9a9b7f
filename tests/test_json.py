"""The JSON that the commands print: its published schemas, and the fields that programs have come to rely on."""

import json
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
RELEASE = ROOT / "tests" / "fixtures" / "71e9a7f"
WATCH = "watch reference.csv log.csv --late-labels labels.csv --alarm-on"
COMMANDS = {
    "audit.json": "audit reference.csv --shifted later=log.csv --labels later=labels.csv",
    "estimate.json": "estimate reference.csv log.csv --labels target=labels.csv",
    "guard.json": "guard reference.csv log.csv",
    "trend.json": "trend reference.csv log.csv --labels labels.csv --every 400 --by farm",
    "../f442c7d/explain.json": "explain reference.csv log.csv --labels labels.csv",
    "../f442c7d/repair.json": "repair reference.csv log.csv --labels labels.csv --every 400",
    "../f442c7d/compare.json": "compare log.csv ../f442c7d/challenger.csv --labels labels.csv --by farm",
    "watch-change.jsonl": f"{WATCH} change",
    "watch-harm.jsonl": f"{WATCH} harm",
}
# An estimate had these twice, and keeps them in `metrics`.
FLAT_COPY = re.compile(r"(.*\.estimate)?\.(balanced_accuracy|precision|recall|f1|roc_auc)(_range)?")


def test_the_schemas_are_those_of_the_types():
    script = runpy.run_path(ROOT / "scripts" / "schemas.py")
    published = {file.name: file.read_text(encoding="utf-8") for file in script["FOLDER"].glob("*.json")}
    assert published == script["texts"](), "run: make reference"


def fields_of(value, path=""):
    """The path of every field, with the items of a list taken together."""
    if isinstance(value, list):
        return {field for item in value for field in fields_of(item, path)}
    if isinstance(value, dict):
        return {field for key, item in value.items() for field in (f"{path}.{key}", *fields_of(item, f"{path}.{key}"))}
    return set()


@pytest.mark.parametrize("name", COMMANDS)
def test_no_field_of_the_release_is_lost(cli, check_schema, monkeypatch, name):
    def records(text):
        return list(map(json.loads, text.splitlines() if name.endswith("l") else [text]))

    monkeypatch.chdir(RELEASE)
    then, now = records(Path(name).read_text()), records(cli(*COMMANDS[name].split(), "--json").out)
    wanted = {
        copy.expand(r"\1.metrics.\2") if (copy := FLAT_COPY.fullmatch(each)) else each for each in fields_of(then)
    }
    headings = {each for each in wanted if each.startswith(".summary.findings.")}  # they vary with what there is to say
    assert wanted - headings - fields_of(now) == set()
    for record in now:
        check_schema(record, "event" if name.startswith("watch") else Path(name).stem)
