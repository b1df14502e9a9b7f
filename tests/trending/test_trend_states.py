"""States, metrics and segments, and the summary of them."""

import re

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import leery
from leery import InputError, LeeryWarning

ID = pl.col("id")


def states(result):
    return [period.state for period in result.periods]


def unsure(frame, where):
    """Where the condition holds, the model can only guess, and its outputs show it."""
    guess = 0.5 + (pl.col("prob") - 0.5) / 5
    return frame.with_columns(
        prob=pl.when(where).then(guess).otherwise("prob"), label=pl.when(where).then(ID % 2).otherwise("label")
    )


def test_each_state_and_its_story(reference, traffic):
    log = traffic(4000).with_columns(noise=pl.when(ID >= 1000).then(0).otherwise("noise"))
    log = unsure(log, ID >= 2000).with_columns(label=pl.when(ID < 3000).then("label"))
    result = leery.trend(reference, traffic.rows(log), every="1d")
    assert states(result) == ["steady", "changed", "hurt", "at_risk"]
    assert [period.metrics["accuracy"].basis for period in result.periods[:3]] == ["labels"] * 3
    assert (result.periods[1].features[0].name, result.periods[1].features[0].detail) == ("noise", "stuck at 0")
    summary = result.summary
    assert summary.headline.startswith("Accuracy has been down since 2024-01-03")
    assert "noise (stuck at 0)" in summary.episodes[0].why
    assert "up to 2024-01-03" in summary.findings["Labels"]
    assert "leery sample" in summary.advice

    assert states(leery.trend(reference, traffic.rows(log), every="1d", ignore="noise"))[1] == "steady"
    assert not leery.trend(reference, traffic.rows(log), every="1d", margin=0.6).harmed(last=4)


def test_labels_show_what_outputs_cannot(reference, traffic):
    log = traffic.flipped(traffic(3000), ID.is_between(1000, 1999))
    blind = leery.trend(reference, traffic.rows(log.drop("label")), every="1d")
    assert states(blind) == ["steady"] * 3
    assert "appears to be holding" in blind.summary.headline
    result = leery.trend(reference, traffic.rows(log), every="1d")
    assert states(result) == ["steady", "hurt", "steady"]
    assert (result.harmed(), result.harmed(last=2)) == (False, True)
    assert "was hurt in 1 earlier day" in result.summary.headline


def test_with_every_label_the_figures_are_scikit_learns(reference, traffic):
    log = traffic.flipped(traffic(2000), ID >= 1000)
    result = leery.trend(reference, traffic.rows(log), every=1000, by="region")
    last = result.periods[-1]
    parts = [(last, log[1000:]), *((each, log[1000:].filter(region=each.value)) for each in last.segments)]
    for found, rows in parts:
        for name in ("accuracy", "balanced_accuracy", "precision", "recall", "f1"):
            expected = getattr(metrics, f"{name}_score")(rows["label"], rows["prob"] > 0.5)
            assert found.metrics[name].value == pytest.approx(expected)
        assert found.metrics["roc_auc"].value == pytest.approx(metrics.roc_auc_score(rows["label"], rows["prob"]))


def test_harm_in_the_last_labels_is_not_forgotten_while_later_ones_are_awaited(reference, traffic):
    log = traffic.flipped(traffic(4000), ID >= 1000).with_columns(label=pl.when(ID < 2000).then("label"))
    summary = leery.trend(reference, traffic.rows(log), every="1d").summary
    assert "down" in summary.headline
    assert "2024-01-02" in summary.headline
    assert "cannot show that the model has recovered" in summary.advice
    assert (summary.state, summary.episodes[0].when) == ("at_risk", "2024-01-02")


def test_periods_that_await_their_labels_are_corrected_by_the_earlier_ones(reference, traffic):
    log = traffic.flipped(traffic(10_000), ID >= 0)
    late = log.with_columns(label=pl.when((ID < 8000) & (ID % 2 == 0)).then("label"))
    awaiting = leery.trend(reference, traffic.rows(late), every="1d").periods[8]
    assert awaiting.metrics["accuracy"].value == pytest.approx(traffic.rows(log).correct.mean(), abs=0.07)
    assert (awaiting.labelled_rows, awaiting.state) == (0, "at_risk")


def test_a_period_without_positives(reference, traffic, check_schema):
    negative = {"prob": pl.col("prob") / 3, "label": pl.lit(0)}
    log = traffic(2000).with_columns(
        pl.when(ID < 1000).then(to).otherwise(name).alias(name) for name, to in negative.items()
    )
    result = leery.trend(reference, traffic.rows(log), every=1000, metric="recall", by="region")
    check_schema(result.to_dict(), "trend")
    first = result.periods[0].metrics
    assert (first["accuracy"].value, first["recall"].value, first["roc_auc"].value) == (1, None, None)
    assert states(result) == ["changed", "steady"]
    assert result.periods[0].judgement.after == 1


def test_the_hurt_segment_is_found_and_one_that_was_always_hard_is_not(traffic):
    def hard_in_the_west(frame):
        return traffic.flipped(frame, pl.col("region") == "west")

    reference = traffic.rows(hard_in_the_west(traffic(6000, seed=1)))
    log = traffic.flipped(hard_in_the_west(traffic(4000)), (pl.col("region") == "north") & (ID >= 2000))
    result = leery.trend(reference, traffic.rows(log), every=2000, by=["region"], margin=0.12)
    assert [[each.value for each in period.segments if each.harmed] for period in result.periods] == [[], ["north"]]
    assert "overall, but it has fallen where region = north" in result.summary.headline
    assert result.to_frame()["harmed_segments"].to_list() == [None, "region = north"]

    unlabelled = leery.trend(reference, traffic.rows(log.drop("label")), every=2000, by=["region"]).periods[0]
    for segment in unlabelled.segments:
        rows = log[:2000].filter(region=segment.value)
        truth = ((rows["prob"] > 0.5) == rows["label"]).mean()
        assert (segment.state, segment.metrics["accuracy"].value) == ("steady", pytest.approx(truth, abs=0.04))


def test_a_segment_is_named_when_only_the_outputs_doubt_it_or_it_has_recovered(reference, traffic):
    log = traffic(6000).with_columns(region=pl.when(ID % 20 > 0).then(pl.lit("north")).otherwise(pl.lit("west")))
    west = pl.col("region") == "west"
    doubted = leery.trend(reference, traffic.rows(unsure(log, west).drop("label")), every=3000, by="region", margin=0.1)
    assert "may have fallen where region = west" in doubted.summary.headline
    past = leery.trend(reference, traffic.rows(unsure(log, west & (ID < 3000))), every=3000, by="region")
    assert "Earlier, it was hurt where region = west" in past.summary.headline


@pytest.mark.parametrize("values", [400, 5000])
def test_rare_values_are_pooled_and_no_row_is_lost(traffic, values, check_schema):
    def with_shops(frame):
        shop = pl.when(ID % 5 == 0).then(pl.lit("big")).when(ID % 5 > 1).then((ID % values).cast(pl.String))
        return frame.with_columns(shop=shop)

    log = traffic.flipped(with_shops(traffic(4000)), pl.col("shop") == "big")
    result = leery.trend(traffic.rows(with_shops(traffic(3000, seed=1))), traffic.rows(log), every=2000, by="shop")
    check_schema(result.to_dict(), "trend")
    for period in result.periods:
        found = [(each.value, each.pooled, each.rows, each.harmed) for each in period.segments]
        assert found == [(None, False, 400, False), ("big", False, 400, True), ("(rare values)", True, 1200, False)]
        assert period.segments[-1].reference_rows == 1800


def in_shops(frame, shops):
    return frame.with_columns(shop=(ID // 3 % shops).cast(pl.String))


@pytest.mark.parametrize("one_in", [1, 3])
def test_among_many_segments_only_a_real_fall_is_named(traffic, one_in):
    reference = traffic.rows(in_shops(traffic(6120, seed=1), 60))
    log = in_shops(traffic(7200), 60)
    log = log.with_columns(label=pl.when(pl.col("shop") == "7").then(1 - pl.col("label")).otherwise("label"))
    log = log.with_columns(label=pl.when(ID % one_in == 0).then("label"))
    result = leery.trend(reference, traffic.rows(log), every=3600, by="shop")
    assert [[each.value for each in period.segments if each.harmed] for period in result.periods] == [["7"], ["7"]]
    assert result.summary.headline.endswith("it has fallen where shop = 7.")
    assert "1 of 60 segments: shop = 7" in result.summary.findings["Where"]


def test_a_segment_too_small_to_judge_has_figures_only_if_it_has_labels(reference, traffic):
    log = traffic(120).with_columns(label=pl.when(ID >= 60).then("label"))
    bare, labelled = leery.trend(reference, traffic.rows(log), every=60, by="region").periods
    assert sum(each.rows for each in bare.segments) == 60
    assert {(each.state, each.metrics["accuracy"].value) for each in bare.segments} == {("unknown", None)}
    assert "too few" in bare.segments[0].reason
    for segment in labelled.segments:
        rows = log[60:].filter(region=segment.value)
        assert segment.metrics["accuracy"].value == pytest.approx(((rows["prob"] > 0.5) == rows["label"]).mean())


def test_a_column_that_neither_file_has_is_refused_without_a_warning(reference, traffic, recwarn):
    with pytest.raises(InputError, match="which the log lacks"):
        leery.trend(reference, traffic.rows(traffic(100)), every=100, by="nowhere")
    assert not recwarn


def test_a_segment_that_the_reference_lacks_is_not_said_to_have_been_anything(reference, traffic):
    log = traffic(1000).with_columns(region=pl.when(ID < 300).then(pl.lit("east")).otherwise("region"))
    result = leery.trend(reference, traffic.rows(traffic.flipped(log, ID < 300)), every=1000, by="region")
    assert re.search(r"region = east \([\d.]+%, against [\d.]+% in the whole ref", result.summary.episodes[0].where)


def test_a_period_that_has_just_begun_is_no_recovery(reference, traffic):
    log = traffic.flipped(traffic(3000), ID.is_between(1000, 1999))
    assert "is back at" in leery.trend(reference, traffic.rows(log), every="1d").summary.headline
    assert "too early to say" in leery.trend(reference, traffic.rows(log[:2200]), every="1d").summary.headline


def test_a_column_that_only_the_log_has(reference, traffic):
    log = traffic(1000).with_columns(version=np.repeat([1.0, 2.0], 500))
    with pytest.warns(LeeryWarning, match="whole reference"):
        (period,) = leery.trend(reference, traffic.rows(log), every=1000, by="version").periods
    assert [(each.value, each.reference_rows) for each in period.segments] == [("1", None), ("2", None)]


def test_labels_that_are_no_class_do_not_pass_for_harm(reference, traffic):
    log = traffic(500).with_columns(label=pl.col("label").replace_strict({0: "on time", 1: "late"}))
    with pytest.raises(leery.InputError, match="label map"):
        leery.trend(reference, traffic.rows(log), every=500)


def test_many_classes_in_another_order_and_a_log_of_winners():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=4000)
    logits, classes = 2 * (rng.normal(size=(4000, 3)) + 2 * np.eye(3)[labels]), np.array(["a", "b", "c"])
    rows = leery.Predictions.from_logits(logits, classes[labels], classes=classes)
    turned = leery.Predictions.from_logits(logits[2000:, ::-1], classes[labels[2000:]], classes=classes[::-1])
    winners = leery.Predictions.from_top(turned.confidence, turned.predicted, turned.labels)
    for log in (turned, winners):
        (period,) = leery.trend(rows[:2000], log, every=2000, metric="f1").periods
        assert period.state == "steady"
        assert period.metrics["f1"].value == pytest.approx(metrics.f1_score(log.labels, log.predicted, average="macro"))


def test_the_frames_agree_with_the_periods(reference, traffic):
    result = leery.trend(reference, traffic.rows(traffic(2000)), every="1d", by="region", zone="Asia/Tokyo")
    frame = result.to_frame()
    assert frame["start"].to_list() == [period.start for period in result.periods]
    assert frame["f1_low"].to_list() == [period.metrics["f1"].low for period in result.periods]
    assert result.to_frame("segments")["rows"].sum() == 2000
    assert result.to_frame("features")["name"].value_counts()["count"].to_list() == [3, 3, 3]
