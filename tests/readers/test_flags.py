"""The reading flags, as a command receives them."""

from dataclasses import fields

import numpy as np
import pytest
import typer

from leery import InputError
from leery.cli.reading import Reading, with_reading
from leery.readers import Options


def parse(*flags):
    app, received = typer.Typer(), []

    @app.command()
    @with_reading
    def command(path: str, *, reading: Reading):
        received.append(reading)

    app(["some.csv", *map(str, flags)], standalone_mode=False)
    return received[0]


def table(*labels):
    return {"prob_cat": [0.9] * len(labels), "prob_dog": [0.1] * len(labels), "label": list(labels)}


def test_every_option_has_a_flag():
    assert parse().options("reference").keys() == {field.name for field in fields(Options)}
    assert Options(**parse().options("reference")) == Options()


def test_flags_about_the_model(tmp_path):
    (tmp_path / "classes.txt").write_text("ok\nfraud\n")
    for classes in ("ok,fraud", tmp_path / "classes.txt"):
        reading = parse("--column", "scores=risk", "--classes", classes, "--threshold", 0.2, "--outputs", "probs")
        assert reading.reference({"risk": [0.1, 0.3], "age": [0.5, 0.5]}).predicted.tolist() == ["ok", "fraud"]


def test_labels_and_foreignness_are_per_file(tmp_path):
    np.save(tmp_path / "home.npy", [0, 1])
    np.save(tmp_path / "far.npy", [1, 1])
    reading = parse("--labels", tmp_path / "home.npy", "--labels", f"far={tmp_path}/far.npy", "--foreign", "alien")
    scores = [[0.9, 0.1], [0.2, 0.8]]
    reference = reading.reference(scores, beside=["far", "alien", "new"])
    sets = [reference, *(reading.shifted(name, scores, like=reference) for name in ("far", "alien", "new"))]
    assert [rows.label_index.tolist() for rows in sets] == [[0, 1], [1, 1], [-2, -2], [-1, -1]]


def test_a_label_map_without_a_name_spares_a_reference_that_does_not_need_it():
    reading = parse("--label-map", "dog=cat,tabby=cat")
    reference = reading.reference(table("cat", "dog"), beside=["far"])
    assert reference.labels.tolist() == ["cat", "dog"]
    assert reading.sweep("s", table("dog", "dog") | {"level": [0, 1]}, like=reference).at(0).labels.tolist() == ["dog"]
    assert reading.shifted("far", table("dog"), like=reference).labels.tolist() == ["cat"]
    assert reading.reference(table("tabby"), beside=["far"]).labels.tolist() == ["cat"]


def test_a_label_map_for_one_set_from_a_file(tmp_path):
    (tmp_path / "map.json").write_text('{"tabby": "cat"}')
    reading = parse("--label-map", f"far:{tmp_path}/map.json")
    assert (reading.options("far")["label_map"], reading.options("near")["label_map"]) == ({"tabby": "cat"}, None)


@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [
        ("--foreign", "fra", "names the set 'fra'.*choose from 'far'"),
        ("--labels", "fra=labels.npy", "names the set 'fra'"),
        ("--label-map", "fra:a=b", "names the set 'fra'"),
        ("--label-map", "absent.json", "neither a list nor"),
        ("--column", "label", "write ROLE=COLUMN"),
        ("--column", "lable=y", "'lable' is no role"),
    ],
)
def test_slips_are_refused(flag, value, message):
    with pytest.raises(InputError, match=message):
        parse(flag, value).reference(table("cat"), beside=["far"])
