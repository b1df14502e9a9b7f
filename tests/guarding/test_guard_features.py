"""A guard on a table's features."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

from leery import InputError, Predictions
from leery.guarding import Guard


def rejected(guard, rows):
    return 1 - guard.check(rows).accepted.mean()


@pytest.fixture(scope="module")
def guard(loans):
    return Guard(loans(2000, at=pl.lit(dt.datetime(2020, 1, 1))))


def test_fresh_rows_pass_in_any_order_of_columns_and_times_are_left_out(guard, loans):
    rows = loans(3000, 1, extra=pl.lit(1), branch=pl.col("branch").cast(pl.Categorical))
    assert guard.features == ["income", "children", "owner", "branch"]
    assert 0.035 < rejected(guard, rows.with_columns(features=rows.features[:, ::-1])) < 0.065


@pytest.mark.parametrize(
    "change",
    [
        {"income": pl.col("income") / 100},
        {"income": pl.lit(None)},
        {"income": pl.lit(float("inf"))},
        {"income": pl.lit(1e100)},
        {"children": pl.lit(12)},
        {"branch": pl.lit("7")},
        {"branch": pl.lit(None)},
    ],
)
def test_broken_features_are_unfamiliar(guard, loans, change):
    decisions = guard.check(loans(200, 1, **change))
    assert np.mean(decisions.reason == "unfamiliar") > 0.9 and np.isfinite(decisions.score).all()


def test_what_is_usual_in_the_reference_is_familiar(loans):
    def rows(seed):
        gaps = pl.when(pl.col("children") > 0).then("income")
        return loans(2000, seed, income=gaps, empty=pl.lit(None, pl.Float64), key=pl.col("income").cast(str))

    assert 0.03 < rejected(Guard(rows(0)), rows(1)) < 0.07


def test_categories_alone_will_do(loans):
    reference, fresh = (each.with_columns(features=each.features[["branch"]]) for each in (loans(2000), loans(2000, 1)))
    assert 0.03 < rejected(Guard(reference), fresh) < 0.07


def test_faults_are_named(guard, loans):
    rows = loans(30)
    with pytest.raises(InputError, match="lack the features 'owner'"):
        guard.check(rows.with_columns(features=rows.features.drop("owner")))
    with pytest.raises(InputError, match="'income' is a number in the reference"):
        guard.check(loans(5, income=pl.lit("high")))
    with pytest.raises(InputError, match="'branch' is text in the reference"):
        guard.check(loans(5, branch=pl.lit([1, 2])))
    with pytest.raises(InputError, match=r"no feature \('at'\)"):
        Guard(rows.with_columns(features=pl.DataFrame({"at": [dt.date(2020, 1, 1)] * 30})))


def test_embeddings_and_features_each_can_reject(draw, loans):
    def both(count, seed, blind=0, **changes):
        return draw(count, seed, blind=blind, features=loans(count, seed + 1, **changes).features)

    guard = Guard(both(1000, 0))
    assert guard.signals == ("confidence", "embeddings", "features")
    assert rejected(guard, both(100, 5, blind=15)) > 0.9 and rejected(guard, both(100, 5, children=pl.lit(20))) > 0.9


def test_frames_and_paths_are_read_with_their_features(loans, tmp_path):
    def table(rows):
        return rows.features.with_columns(risk=rows.probs[:, 1], repaid=rows.label_index)

    reference, rows = loans(400), loans(100, 1, income=pl.col("income") * 3)
    table(reference).write_parquet(tmp_path / "reference.parquet")
    columns = {"scores": "risk", "label": "repaid"}
    right = Guard(reference).check(rows)
    for source in (table(reference), tmp_path / "reference.parquet"):
        decisions = Guard(source, columns=columns).check(table(rows).to_pandas(), columns=columns)
        assert decisions.reason.tolist() == right.reason.tolist() and "unfamiliar" in right.reason
    assert Guard(table(reference), columns=columns, features=["income"]).features == ["income"]
    apart = Guard(table(reference).drop("repaid"), columns={"scores": "risk"}, labels=reference.label_index)
    assert apart.reference.accuracy == reference.correct.mean()
    with pytest.raises(InputError, match="features is for a file or a frame"):
        Guard(reference, features=False)


@pytest.mark.parametrize("aim", [{"reject": 0.1}, {"accuracy": 0.97}])
def test_the_references_order_does_not_matter(draw, loans, aim):
    def both(count, seed):  # more rows than are kept, with many tied confidences
        rows = draw(count, seed, features=loans(count, seed).features)
        return Predictions.from_logits(
            rows.logits.round(), rows.labels, embeddings=rows.embeddings, features=rows.features
        )

    reference, fresh = both(5000, 0), both(300, 1)
    guard = Guard(reference, **aim)
    for key in (reference.label_index, reference.confidence):
        order = key.argsort()
        again = Guard(reference[order], **aim)
        assert (again.threshold, again.reference) == (pytest.approx(guard.threshold), guard.reference)
        np.testing.assert_allclose(again.held_out.score, guard.held_out.score[order], rtol=1e-6)
        np.testing.assert_allclose(again.check(fresh).score, guard.check(fresh).score, rtol=1e-6)
