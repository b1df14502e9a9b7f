"""Episodes, their places and causes, and the advice, on logs with something planted in them."""

import shlex

import numpy as np
import polars as pl
import pytest

import leery
from leery import LeeryWarning
from leery.report.trend.page import charts, html

ID = pl.col("id")
RIGHT = (pl.col("prob") > 0.5) == pl.col("label")


def test_an_earlier_collapse_of_a_small_segment_is_an_episode(reference, traffic):
    log = traffic(4100).with_columns(region=pl.when(ID % 25 > 0).then(pl.lit("north")).otherwise(pl.lit("west")))
    collapsed = (pl.col("region") == "west") & ID.is_between(1000, 1999)
    log = log.with_columns(label=pl.when(collapsed).then(1 - pl.col("label")).otherwise("label"))
    result = leery.trend(reference, traffic.rows(log), every="1d", by="region", margin=0.06)
    (episode,), (told,) = result.episodes, result.summary.episodes
    truth = log.filter(collapsed).select(RIGHT.mean()).item()
    assert (episode.segment, episode.rows, episode.figure.value) == ("region = west", 40, pytest.approx(truth))
    assert (told.when, told.where, episode.causes[0].name) == ("2024-01-02", "region = west", "same_inputs")
    assert f"hurt where region = west: {truth:.1%}" in result.summary.headline


def test_the_present_is_not_a_period_that_has_just_begun(reference, traffic):
    log = traffic(2100)
    truth = log[1000:2000].select(RIGHT.mean()).item()
    assert f"holding at {truth:.1%}" in leery.trend(reference, traffic.rows(log), every="1d").summary.headline


def test_an_episode_has_its_place_and_what_would_have_helped(reference, traffic):
    turned = (pl.col("region") == "north") & (ID >= 1000)
    log = traffic(5000).with_columns(label=pl.when(turned).then(pl.lit(0)).otherwise("label"))
    result = leery.trend(reference, traffic.rows(log), every="1d")
    (episode,) = result.episodes
    assert episode.figure.value == pytest.approx(log[1000:].select(RIGHT.mean()).item())
    assert "region = north" in result.summary.episodes[0].where
    assert 0.05 < episode.remedies.gain.value < 0.2
    assert f"would have won +{100 * episode.remedies.gain.value:.1f} points" in result.summary.advice
    blind = leery.trend(reference, traffic.rows(log), every="1d", ignore="region").episodes[0]
    assert blind.remedies.gain.value < episode.remedies.gain.value - 0.03


def test_classes_are_set_against_themselves():
    rng = np.random.default_rng(0)
    labels, classes = rng.integers(3, size=12_000), np.array(["easy", "hard", "lost"])
    lead = np.array([3.0, 0.7, 2.5])[labels] * ((labels != 2) | (np.arange(12_000) < 8000))
    logits = rng.normal(size=(12_000, 3)) + lead[:, None] * np.eye(3)[labels]
    rows = leery.Predictions.from_logits(logits, classes[labels], classes=classes)
    before, after = leery.trend(rows[:4000], rows[4000:], every=4000, by=["label", "predicted"], metric="f1").periods
    assert not any(each.harmed for each in before.segments)
    assert [each.value for each in after.segments if each.harmed and each.column == "label"] == ["lost"]
    for each in after.segments:
        own = (rows.labels if each.column == "label" else rows.predicted) == each.value
        then, now = (rows.correct[part][own[part]].mean() for part in (slice(4000), slice(8000, None)))
        assert (each.reference.value, each.figure.value) == pytest.approx((then, now))


def test_recall_by_label_allows_for_the_labels_chances(reference, traffic):
    log = traffic(20_000)
    chance = np.where((log["prob"] - 0.5).abs() < 0.25, 0.6, 0.06)
    picked = log.select("id", "label", chance=chance).filter(np.random.default_rng(1).random(len(log)) < chance)
    (period,) = leery.trend(reference, log.drop("label"), labels=picked, every=20_000, by="label").periods
    for each in period.segments:
        truth = log.filter(label=int(each.value)).select(RIGHT.mean()).item()
        assert (each.state, each.figure.value) == ("steady", pytest.approx(truth, abs=0.02))


def test_a_fault_is_dated_and_its_chart_shows_what_its_sentence_says(reference, traffic):
    noise = pl.when(ID < 3000).then(pl.col("noise") + 2000).when(ID % 5 > 1).then("noise")
    result = leery.trend(reference, traffic.rows(traffic(4000).with_columns(noise=noise)), every="1d")
    assert result.summary.findings["Data faults"] == "noise is missing in 40% of rows, from 2024-01-04 on."
    assert result.summary.advice == "Check how noise reaches the model."
    assert [(lead.statistic, lead.values) for lead in result.leads] == [("share missing", (0, 0, 0, 0.4))]
    assert "noise: share missing" in [chart.title for chart in charts(result).values()]


def test_unfamiliar_embeddings_change_their_periods_and_warnings_reach_the_page(traffic):
    rng = np.random.default_rng(0)
    rows, embeddings = traffic.rows(traffic(6000).select("prob", "label")), rng.normal(size=(6000, 8))
    embeddings[4000:5000:4] = 5 + embeddings[4000:5000:4] / 4
    rows = rows.with_columns(embeddings=embeddings.astype(np.float32))
    result = leery.trend(rows[:3000], rows[3000:], every=1000)
    assert [period.state for period in result.periods] == ["steady", "changed", "steady"]
    assert result.groups[0].rows == pytest.approx(250, abs=10)
    assert "rows 1,000–1,999" in result.summary.findings["Unfamiliar rows"]
    with pytest.warns(LeeryWarning, match="the log has none"):
        without = leery.trend(rows[:3000], rows[3000:].with_columns(embeddings=None), every=1000)
    assert without.groups is None
    assert "the log has none" in html(without)


def test_the_advised_labels_settle_the_question(cli, traffic, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    guess = 0.5 + (pl.col("prob") - 0.5) / 5
    log = traffic(4000).with_columns(
        prob=pl.when(ID % 3 == 0).then(guess).otherwise("prob"),
        label=pl.when(ID % 3 == 0).then(ID % 2).otherwise("label"),
    )
    traffic(6000, seed=1).write_csv("reference.csv")
    log.drop("label").write_csv("log.csv")
    command = "trend", "reference.csv", "log.csv", "--every", 2000, "--margin", 0.04
    advice = cli(*command).out
    assert cli(*shlex.split(advice[advice.index("leery sample") :])[1:]).status == 0
    pl.read_csv("todo.csv").drop("label").join(log.select("id", "label"), on="id").write_csv("todo.csv")
    assert cli(*command, "--labels", "todo.csv", "--json").json["summary"]["state"] == "hurt"


def test_many_periods_can_still_be_dated(reference, traffic):
    log = traffic.flipped(traffic(13_000, minutes=14.4), ID.is_between(6000, 6999)).select("time", "prob", "label")
    result = leery.trend(reference.with_columns(features=None), traffic.rows(log), every="1d")
    hurt = [period.name for period in result.periods if period.state == "hurt"]
    assert f"<title>{hurt[0]}" in html(result)
    assert result.to_frame()["reference"].to_list() == pytest.approx([reference.correct.mean()] * 130)
