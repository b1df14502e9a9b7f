"""The audit gives the figures and states that the other verbs give, however its inputs come."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import leery
from leery import InputError, Predictions, Sweep
from leery.estimation import Estimate
from leery.metrics import metrics_of

FIXTURES = Path(__file__).parents[1] / "fixtures"


def model(seed, classes=3, size=4.0, temperature=1.0, labelled=1.0, rows=1500):
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, size, (rows, classes))
    labels = (logits / temperature + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return Predictions.from_logits(logits, np.where(rng.random(rows) < labelled, labels, -1))


@pytest.mark.parametrize("rule", [{}, {"metric": "f1", "margin": 0.1}])
@pytest.mark.parametrize("classes", [2, 4])
def test_sets_and_levels_get_the_metrics_and_the_state_of_an_estimate_and_a_trend(classes, rule):
    reference = model(0, classes)
    sets = [model(1, classes), model(2, classes, 1), model(3, classes, 4, 5, 0.1), model(4, classes, 2, 1, 0.05)]
    shifted, sweep = {str(at): rows for at, rows in enumerate(sets)}, Sweep([0, 0.3, 0.6, 1], sets)
    result = leery.audit(reference, shifted=shifted, sweeps={"s": sweep}, **rule)
    for at, rows in enumerate(sets):
        guess, part, swept = leery.estimate(reference, rows, **rule), result.shifted[str(at)], result.sweeps["s"]
        assert part.metrics == swept.metrics[at] == guess.measured.metrics
        assert part.state == swept.states[at] == guess.state
        (period,) = leery.trend(reference, rows, every=len(rows), **rule).periods
        assert (period.state, period.metrics) == (part.state, part.metrics)
        assert (part.verdict == "harmless") == (guess.state in ("steady", "changed"))
    assert list(result.reference.metrics) == list(metrics_of("binary"))
    assert {"steady", "hurt"} <= set(result.sweeps["s"].states)


def test_a_metric_and_a_margin_replace_the_rule(cli, tmp_path):
    model(0).save(tmp_path / "day")
    model(1, temperature=2).save(tmp_path / "night")

    def night(*flags):
        return cli("audit", tmp_path / "day", "--shifted", tmp_path / "night", "--json", *flags).json

    assert (night()["verdict"], night("--margin", 0.3)["verdict"]) == ("blind", "harmless")
    result = night("--metric", "roc_auc", "--margin", 0.02)
    before, after = (part["metrics"]["roc_auc"]["value"] for part in (result["reference"], result["shifted"]["night"]))
    assert result["shifted"]["night"]["lost"] == pytest.approx(before - after)
    assert result["headline"].startswith("When this model's ROC AUC falls,")
    with pytest.raises(InputError, match="no metric 'acc'"):
        leery.audit_model(lambda batch: 1 / 0, np.zeros((5, 2)), np.zeros(5), metric="acc")


def numbers(plain):
    if isinstance(plain, dict | list):
        return [leaf for each in (plain.values() if isinstance(plain, dict) else plain) for leaf in numbers(each)]
    return [plain]


@pytest.mark.parametrize("rows", [1500, 12_000])
def test_a_sorted_reference_gives_the_same_audit(rows):
    reference, shifted = model(0, rows=rows), {"s": model(1, temperature=3)}
    shuffled = leery.audit(reference, shifted=shifted).to_dict()
    for key in (reference.label_index, reference.confidence):
        again = leery.audit(reference[np.argsort(key, kind="stable")], shifted=shifted).to_dict()
        assert numbers(again) == pytest.approx(numbers(shuffled), abs=1e-6)


def test_frames_and_paths_give_the_same_audit_as_predictions(tmp_path):
    def frame(rows, **more):
        return pl.DataFrame({f"logit_{i}": rows.logits[:, i] for i in range(3)} | {"truth": rows.labels} | more)

    day, night = model(0), model(1, temperature=3)
    frame(day).write_parquet(tmp_path / "day.parquet")
    levels = pl.concat([frame(day, level=0), frame(night, level=1)])
    given = leery.audit(
        tmp_path / "day.parquet", shifted={"s": frame(night)}, sweeps={"s": levels}, columns={"label": "truth"}
    )
    expected = leery.audit(day, shifted={"s": night}, sweeps={"s": Sweep([0, 1], [day, night])})
    assert numbers(given.to_dict()) == pytest.approx(numbers(expected.to_dict()), abs=1e-6)


def test_a_reference_that_is_no_better_than_its_commonest_class_is_said_to_be():
    row = np.arange(2000)
    idle = Predictions.from_probs(np.where(row < 4, 0.6, np.where(row < 74, 0.2, 0.02)), row < 74)
    result = leery.audit(idle, shifted={"s": idle})
    assert (result.reference.commonest.name, result.reference.commonest.share) == ("0", pytest.approx(0.963))
    assert any("no better than always answering '0'" in finding for finding in result.findings)
    assert leery.audit(model(0)).reference.commonest is None


def fields(plain, place=""):
    """Every field's place, with the names of sets, classes and scores left as they are."""
    if isinstance(plain, list):
        return {name for each in plain for name in fields(each, place)}
    if not isinstance(plain, dict) or place.endswith(".estimate"):  # which has a format of its own
        return {place}
    return {place} | {name for key, each in plain.items() for name in fields(each, f"{place}.{key}")}


@pytest.mark.parametrize("file", ["audit-1.json", "71e9a7f/audit.json", "71e9a7f/paper/lstm-snli.json"])
def test_what_earlier_releases_wrote_still_fits_the_schema(file, check_schema):
    stored = json.loads((FIXTURES / file).read_text())
    for part in stored["shifted"].values():
        part["estimate"] = part["estimate"] and Estimate.from_dict(part["estimate"]).to_dict()
    check_schema(stored, "audit")


def test_the_json_has_lost_no_field():
    folder = Path(__file__).parents[2] / "results/lstm-snli"
    shifted, sweeps = {"multi-nli": folder / "shifted-multi-nli.parquet"}, {"swap": folder / "sweep-swap.parquet"}
    now = leery.audit(folder / "in-domain.parquet", shifted=shifted, sweeps=sweeps).to_dict()
    assert fields(json.loads((FIXTURES / "71e9a7f/paper/lstm-snli.json").read_text())) <= fields(now)
