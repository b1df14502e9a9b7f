"""What counts as harm by default, what is said of it, and what is not known."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import leery
from leery.metrics import METRICS, Metric
from leery.report.trend.page import charts, html

ID = pl.col("id")


def model(rows, wrong, rare_found=1.0):
    """One row in 25 is 'rare'. The model finds this share of them, and is wrong on so many of the others."""
    rng = np.random.default_rng(rows)
    rare = np.arange(rows) % 25 == 0
    flagged = np.where(rare, rng.random(rows) < rare_found, rng.random(rows) < wrong)
    return pl.DataFrame(
        {"prob_ok": np.where(flagged, 0.1, 0.9), "prob_rare": np.where(flagged, 0.9, 0.1)}
    ).with_columns(label=np.where(rare, "rare", "ok"))


def test_four_times_the_errors_is_harm():
    log = pl.concat([model(2000, 0.01), model(4000, 0.04), model(2001, 0.01)[1:]])
    result = leery.trend(model(5000, 0.01), log, every=2000)
    (episode,) = result.episodes
    assert (episode.first, episode.last, episode.rows, episode.state, episode.limit.kind) == (
        1,
        2,
        4000,
        "hurt",
        "errors",
    )
    assert episode.figure.value == pytest.approx(leery.read(log[2000:6000]).correct.mean())
    assert result.summary.findings["When"] == "Of 4 periods, 2 hurt: errors more than doubled."
    assert "twice the errors" in html(result)
    assert "times the errors" in leery.trend(model(5000, 0.01), log[:6000], every=2000).summary.episodes[0].what
    assert not leery.trend(model(5000, 0.01), log, every=2000, margin=0.05).episodes


def test_a_class_that_loses_its_recall_is_named_and_charted(cli, tmp_path):
    reference, log = model(5000, 0.1), pl.concat([model(2000, 0.1), model(2000, 0.1, rare_found=0.2)])
    result = leery.trend(reference, log, every=2000)
    recall = (log[2000:].filter(label="rare")["prob_rare"] > 0.5).mean()
    assert [period.class_recall["rare"].value for period in result.periods] == pytest.approx([1, recall])
    assert result.summary.headline.startswith(f"The recall of 'rare' fell in rows 2,000–3,999, to {recall:.1%}")
    assert [chart.title for chart in charts(result).values()][:2] == [
        "The recall of 'rare' by period",
        "Accuracy by period",
    ]
    for name, frame in {"reference": reference, "log": log}.items():
        frame.write_csv(tmp_path / f"{name}.csv")
    table = cli("trend", tmp_path / "reference.csv", tmp_path / "log.csv", "--every", 2000).out.partition("hurt:")[0]
    assert f"{recall:.1%}" in table


def test_a_latest_period_in_doubt_is_not_called_steady():
    def rows(count, wrong):
        return model(count, 0).with_columns(
            label=np.where(np.arange(count) < wrong, "rare", "ok"), prob_ok=0.9, prob_rare=0.1
        )

    result = leery.trend(rows(200, 40), pl.concat([rows(400, 80), rows(400, 104)]), every=400, margin=0.05)
    assert result.periods[0].state == "steady"
    assert (result.periods[-1].judgement.doubt, result.state, result.harmed()) == ("chance", "unknown", False)
    assert result.state_of(2) == "unknown"
    assert result.summary.headline.startswith("It is not known")


def test_a_new_metric_is_in_the_frames_and_on_the_page(reference, traffic, monkeypatch):
    def flagged(sums):
        return sums.confusion.predicted[1:2], sums.confusion.predicted.sum(keepdims=True)

    monkeypatch.setitem(METRICS, "flagged", Metric.share("flagged", "share flagged", flagged))
    log = traffic(1000)
    result = leery.trend(reference, traffic.rows(log), every=1000, by="region", metric="flagged")
    assert result.to_frame()["flagged"][0] == pytest.approx((log["prob"] > 0.5).mean())
    assert "flagged_low" in result.to_frame("segments")
    assert "Share flagged by period" in html(result)


@pytest.fixture(scope="module")
def stream(shared):
    def read(name):
        return [
            pl.read_parquet(shared / "streams" / name / f"{part}.parquet") for part in ("reference", "log", "labels")
        ]

    return read


@pytest.mark.parametrize("metric", [None, "recall"])
@pytest.mark.parametrize("share", [1, 0.02])
def test_bird_strikes_is_harmed_only_if_it_never_flags(stream, metric, share):
    reference, log, labels = stream("bird-strikes")
    options = {"labels": labels.sample(fraction=share, seed=0), "metric": metric, "every": "1q"}
    unchanged = leery.trend(reference, log, **options)
    assert not unchanged.episodes
    assert "no better than always answering '0'" in unchanged.summary.findings["Reference"]
    assert metric is None or share == 1 or "holding" not in unchanged.summary.headline
    dead = leery.trend(reference, log.with_columns(pl.col("prob").clip(0, 0.49)), **options)
    assert dead.state == "hurt" if share == 1 else dead.harmed()
    assert dead.episodes[-1].limit.metric == "recall"
    assert "holding" not in dead.summary.headline


@pytest.mark.parametrize("day", ["2013-12-11", "2013-10-07", "2013-06-12"])
def test_labels_that_stop_in_mid_week_do_not_speak_for_the_rest(stream, day):
    reference, log, labels = stream("flights")
    reference, log = (each.select("id", "time", "prob", pl.col("^label$")) for each in (reference, log))
    log = log.with_columns(pl.col("time").dt.replace_time_zone("UTC")).join(labels, on="id")
    stop = datetime.fromisoformat(day).replace(tzinfo=UTC) + timedelta(days=1)
    known = log.with_columns(label=pl.when(pl.col("time") < stop).then("label"))
    (week,) = (each for each in leery.trend(reference, known, every="1w").periods if each.start < stop <= each.end)
    truth = leery.read(log.filter(pl.col("time").is_between(week.start, week.end, closed="left"))).correct.mean()
    assert 0 < week.labelled_rows < week.rows
    assert week.metrics["accuracy"].low <= truth <= week.metrics["accuracy"].high


def test_a_few_labels_seldom_call_a_fine_period_hurt(stream):
    reference, log, labels = stream("rodents")
    reference = leery.read(reference)
    truth = leery.trend(reference, log, labels=labels, margin=0.05, every="1q")
    fine = [truth.limits[0].fall(period.metrics["accuracy"].value) < 0.02 for period in truth.periods]
    draws = (labels.sample(fraction=0.02, seed=seed) for seed in range(8))
    trends = (leery.trend(reference, log, labels=few, margin=0.05, every="1q") for few in draws)
    hurt = np.array([[period.state == "hurt" for period in each.periods] for each in trends])
    assert hurt.any()
    assert hurt[:, fine].mean() <= 0.02
