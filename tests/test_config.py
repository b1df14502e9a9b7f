"""One model's options: as flags, as keywords, and at the door where a verb opens its sets."""

import inspect
import io
from dataclasses import fields
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import typer

from leery import InputError, read
from leery.cli.flags import as_typed, with_config
from leery.config import MONITORING, PERIODS, READING, ModelConfig
from leery.inputs import open_inputs, open_log, open_reference, open_set, open_sweep
from leery.locations import Location
from leery.options import Options

EVERYTHING = (*MONITORING, *PERIODS, "by", "ignore", "coverage")
FAR = {"far": {"prob_cat": [0.5], "prob_dog": [0.5]}}


def parse(*flags, words=False):
    app, received = typer.Typer(), []

    @app.command()
    @with_config(*EVERYTHING)
    def command(path: str, context: typer.Context, *, config: ModelConfig):
        received.append(list(as_typed(context)) if words else config)

    app(["some.csv", *map(str, flags)], standalone_mode=False)
    return received[0]


def table(*labels):
    return {"prob_cat": [0.9] * len(labels), "prob_dog": [0.1] * len(labels), "label": list(labels)}


def test_every_option_has_a_flag():
    assert {*EVERYTHING, *READING, "features", "sets"} == {field.name for field in fields(ModelConfig)}
    assert parse() == ModelConfig()
    assert Options(**parse().keywords("reference")) == Options()


def test_flags_and_keywords_make_the_same_config():
    @ModelConfig.takes(*EVERYTHING, *READING)
    def verb(rows, *, config):
        """Does it."""
        return config

    flags = "--by a --by b --signals classes,confidence --false-alarm-every 1e6 --metric recall --column time=t"
    keywords = {"signals": ["confidence", "classes"], "false_alarm_every": 10**6, "columns": {"time": "t"}}
    assert parse(*flags.split()) == verb([], by=["a", "b"], metric="recall", **keywords)
    assert verb([], config=ModelConfig(seed=3), by="a") == ModelConfig(seed=3, by=["a"])
    assert list(inspect.signature(verb).parameters) == ["rows", *EVERYTHING, *READING]
    assert "\n    zone: The calendar's time zone" in verb.__doc__
    with pytest.raises(TypeError, match="zoen"):
        verb([], zoen="UTC")


def test_the_reading_flags_can_be_typed_again():
    flags = ["--column", "time=t", "--column", "id=k", "--threshold", "0.2", "--skip-bad"]
    assert parse(*flags, "--seed", 1, words=True) == flags


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("metric", "acuracy"), ("margin", -1), ("zone", "Mars"), ("alarm_on", "both"), ("signals", [])],
        *[("false_alarm_every", 99), ("tolerance", 0.3), ("label_window", 10**9), ("seed", -1), ("outputs", "odds")],
    ],
)
def test_a_bad_value_is_refused_by_name(name, value):
    with pytest.raises(InputError, match=name):
        ModelConfig(**{name: value})


def test_flags_about_the_model(tmp_path):
    (tmp_path / "classes.txt").write_text("ok\nfraud\n")
    for classes in ("ok,fraud", tmp_path / "classes.txt"):
        config = parse("--column", "scores=risk", "--classes", classes, "--threshold", 0.2, "--outputs", "probs")
        assert open_reference({"risk": [0.1, 0.3], "age": [0.5, 0.5]}, config).predicted.tolist() == ["ok", "fraud"]


def test_labels_and_foreignness_are_per_file(tmp_path):
    np.save(tmp_path / "home.npy", [0, 1])
    np.save(tmp_path / "far.npy", [1, 1])
    config = parse("--labels", tmp_path / "home.npy", "--labels", f"far={tmp_path}/far.npy", "--foreign", "alien")
    scores = [[0.9, 0.1], [0.2, 0.8]]
    reference = open_reference(scores, config, beside=dict.fromkeys(["far", "alien", "new"], scores))
    sets = [reference, *(open_set(scores, config, like=reference, name=name) for name in ("far", "alien", "new"))]
    assert [rows.label_index.tolist() for rows in sets] == [[0, 1], [1, 1], [-2, -2], [-1, -1]]


def test_nonrandom_labels_without_a_name_are_not_the_references():
    config = parse("--nonrandom-labels", "a.csv", "--nonrandom-labels", "far=b.csv")
    found = [config.keywords(name)["nonrandom_labels"] for name in ("reference", "stream", "far")]
    assert found == [None, "a.csv", [Location("a.csv"), Location("b.csv")]]


def test_a_label_map_without_a_name_spares_a_reference_that_does_not_need_it():
    config = parse("--label-map", "dog=cat,tabby=cat")
    reference = open_reference(table("cat", "dog"), config, beside=FAR)
    assert reference.labels.tolist() == ["cat", "dog"]
    sweep = open_sweep(table("dog", "dog") | {"level": [0, 1]}, config, like=reference, name="s")
    assert sweep.at(0).labels.tolist() == ["dog"]
    assert open_set(table("dog"), config, like=reference, name="far").labels.tolist() == ["cat"]
    assert open_reference(table("tabby"), config, beside=FAR).labels.tolist() == ["cat"]


def test_a_label_map_for_one_set_from_a_file(tmp_path):
    (tmp_path / "map.json").write_text('{"tabby": "cat"}')
    config = parse("--label-map", f"far:{tmp_path}/map.json")
    assert (config.keywords("far")["label_map"], config.keywords("near")["label_map"]) == ({"tabby": "cat"}, None)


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
        open_reference(table("cat"), parse(flag, value), beside=FAR)


def frame(rows, **more):
    rng = np.random.default_rng(rows)
    columns = {"id": range(rows), "prob": rng.random(rows), "label": rng.integers(2, size=rows), "age": range(rows)}
    return pl.DataFrame(columns).with_columns(**more)


def test_a_path_a_frame_and_predictions_open_alike(tmp_path):
    reference, log = frame(50, old=1), frame(40, new=2, shop=pl.lit("a"))
    reference.write_csv(tmp_path / "reference.csv")
    log.write_parquet(tmp_path / "log.parquet")
    rows = read(reference, features=True), read(log, features=["age", "shop"])
    paths = tmp_path / "reference.csv", str(tmp_path / "log.parquet")
    for sources in (paths, (reference, log), (reference.to_pandas(), log.to_pandas()), rows, (rows[0], [rows[1]])):
        opened, pieces = open_inputs(*sources, ModelConfig(), features=True, also={"shop": "by"})
        assert opened.features.columns == ["age", "old"]
        for _ in range(2):
            (piece,) = pieces
            assert piece.features.columns == ["age", "shop"]
            assert piece.correct.tolist() == rows[1].correct.tolist()
    with pytest.raises(InputError, match=r"^by: .*no column 'shpo'"):
        open_inputs(*paths, ModelConfig(), also={"shpo": "by"})


def test_labels_by_keyword_are_the_logs():
    config = ModelConfig(labels={"id": [3, 4], "label": [1, 0]})
    reference, (piece,) = open_inputs(frame(50), frame(40).drop("label"), config)
    assert (reference.labelled.sum(), np.flatnonzero(piece.labelled).tolist()) == (50, [3, 4])


@pytest.mark.parametrize("options", [{"labels": [1]}, {"label_map": {1: 0}}, {"threshold": 0.2}, {"positive": 0}])
def test_an_option_that_would_do_nothing_to_predictions_is_refused(options):
    with pytest.raises(InputError, match="is for a file or a frame"):
        open_inputs(read(frame(50)), read(frame(40)), ModelConfig(**options))


def test_a_named_column_may_be_the_logs_alone():
    log = [{"label": 1, "reply": {"risk": risk}} for risk in (0.9, 0.2)]
    reference, (piece,) = open_inputs(frame(50), log, ModelConfig(columns={"scores": "reply.risk"}))
    assert (reference.correct.tolist(), piece.correct.tolist()) == (read(frame(50)).correct.tolist(), [True, False])
    with pytest.raises(InputError, match=r"no column 'reply\.rsik'"):
        open_inputs(frame(50), log, ModelConfig(columns={"scores": "reply.rsik"}))


def test_a_pipe_is_not_used_up_in_looking_for_a_column():
    pipe, config = io.StringIO('{"reply": {"risk": 0.9}}\n' * 2), ModelConfig(columns={"scores": "reply.risk"})
    reference = open_reference(frame(50), config, beside={"log": pipe})
    assert sum(map(len, open_log(pipe, config, like=reference))) == 2
    with pytest.raises(InputError, match="no column 'porb'"):
        open_reference(frame(50), ModelConfig(columns={"scores": "porb"}), beside={"stream": None})
    with pytest.raises(InputError, match="no column 'key'"):  # a second try would begin where the first had stopped
        open_reference(io.StringIO(frame(50).write_ndjson()), ModelConfig(columns={"id": "key"}))


def test_paths_that_look_like_named_flags(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(r"C:\maps\a.json").write_text('{"tabby": "cat"}')
    for flag in r"C:\maps\a.json", r"far:C:\maps\a.json":
        assert parse("--label-map", flag).keywords("far")["label_map"] == {"tabby": "cat"}
    with pytest.raises(InputError, match=r"has 'D:\\\\absent.json', which is neither"):
        parse("--label-map", r"D:\absent.json")
    Path("day=1").mkdir()
    assert parse("--labels", "day=1", "--nonrandom-labels", "far=a/day=2").sets == {
        "reference": {"labels": "day=1"},
        "far": {"nonrandom_labels": "a/day=2"},
    }
