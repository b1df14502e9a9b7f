"""`trend` and `sample` for regressors and multi-label models, from files."""

import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import leery

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::leery.LeeryWarning")
DAY, DAYS, HARMED = 300, 12, range(8, 12)


def traffic(task, days, seed, harmed=()):
    """On the `harmed` days the errors grow in the south, or for tag b. No row comes on day 2."""
    rng, day = np.random.default_rng(seed), np.repeat(np.delete(np.arange(days), 2), DAY)
    rows, south = len(day), rng.random(len(day)) < 0.4
    table = {"id": np.arange(rows), "time": [date(2024, 1, 1) + timedelta(int(each)) for each in day]}
    table["region"], bad = np.where(south, "south", "north"), np.isin(day, harmed)
    if task == "regression":
        table["prediction"] = rng.gamma(4, 25, rows)
        return pl.DataFrame(table | {"label": table["prediction"] * rng.normal(1, np.where(bad & south, 0.4, 0.1))})
    probs = 1 / (1 + np.exp(-rng.normal(-1, 4, (rows, 3))))
    truth = rng.random(probs.shape) < probs
    truth[:, 1] ^= bad & south
    labels = pl.Series([np.array(list("abc"))[row].tolist() for row in truth], dtype=list[str])
    return pl.DataFrame(table | {f"prob_{tag}": probs[:, k] for k, tag in enumerate("abc")} | {"label": labels})


@pytest.fixture(scope="module", params=["regression", "multilabel"])
def files(request, tmp_path_factory):
    folder, task = tmp_path_factory.mktemp("task"), request.param
    log = traffic(task, DAYS, 1, HARMED)
    for name, table in {
        "reference": traffic(task, 8, 0),
        "log": log.drop("label"),
        "labels": log["id", "label"],
    }.items():
        table.write_parquet(folder / f"{name}.parquet")
    return folder, (folder / "reference.parquet", folder / "log.parquet", "--task", task, "--every", "1d")


def test_harm_is_found_and_told_in_the_tasks_own_words(files, cli, check_schema):
    folder, given = files
    by = ["--by", "region", "--by", "predicted", *["--by", "label"] * ("multilabel" in given)]
    asked = "trend", *given, "--labels", folder / "labels.parquet", *by
    found = cli(*asked, "--json", "-o", folder / "page.html", "--table", folder / "table.csv").json
    check_schema(found, "trend")
    assert [at for at, each in enumerate(found["periods"]) if each["state"] == "hurt"] == list(HARMED)
    hurt = {each["segment"] for each in found["episodes"] if each["state"] == "hurt"}
    assert "region = south" in hurt and not hurt & {"region = north", "label = a", "label = c"}
    assert pl.read_csv(folder / "table.csv")[found["metric"]].null_count() == 1
    page = re.sub(r"(?s)<(script|style).*?</\1>|<.*?>", " ", (folder / "page.html").read_text())
    if found["task"] == "regression":
        assert "Mean absolute error has been up since 2024-01-09" in page
        assert "Predicted against actual" in page and "Residuals" in page
        assert found["detail"]["points"]["rows"] == DAY * len(HARMED)
    else:
        assert "label = b" in hurt and found["detail"]["tags"][0]["name"] == "b" and "By tag" in cli(*asked).out
    assert not re.findall(r"(?i)accuracy|\bclass(?:es)?\b|confidence", page + cli(*asked).out)


def test_a_sample_goes_round_and_finds_the_harm(files, cli):
    folder, given = files
    cli("sample", *given, "--rows", 100, "-o", folder / "todo.csv")
    todo, truth = pl.read_csv(folder / "todo.csv"), pl.read_parquet(folder / "labels.parquet")
    assert todo.columns == ["id", "period", "predicted", "expected_error", "chance", "label"]
    assert todo.select(pl.corr("expected_error", "chance")).item() > 0.8
    assert (1 / todo["chance"]).sum() == pytest.approx(len(truth), rel=0.05)
    if "multilabel" in given:
        truth = truth.with_columns(pl.col("label").list.join("; ").replace("", "none"))
    todo.drop("label").join(truth, on="id").write_csv(folder / "done.csv")
    periods = cli("trend", *given, "--labels", folder / "done.csv", "--json").json["periods"]
    assert [each["labelled_rows"] for each in periods if each["rows"]] == [100] * (DAYS - 1)
    assert [at for at, each in enumerate(periods) if each["state"] in ("hurt", "at_risk")] == list(HARMED)

    cli("sample", *given, "--total", 40, "-o", folder / "tasks.json")
    assert ('choice="multiple"' if "multilabel" in given else "<Number") in (folder / "tasks.xml").read_text()


@pytest.mark.parametrize(("days", "ongoing"), [(range(6, 12), True), (range(4, 7), False)])
def test_a_change_of_units_is_a_data_fault_and_spoils_no_other_period(days, ongoing):
    log = traffic("regression", DAYS, 1)
    cents = (pl.col("time").dt.day() - 1).is_in(days)
    log = log.with_columns(label=pl.when(pl.col("id") % 6 == 0).then(pl.col("label") * (1 + 99 * cents)))
    found = leery.trend(traffic("regression", 8, 0), log, task="regression", every="1d")
    (fault,) = found.faults
    assert (fault.column, fault.kind, fault.factor, fault.ongoing) == ("label", "units", 100, ongoing)
    assert fault.periods == tuple(found.periods[at].name for at in days)
    assert [at for at, each in enumerate(found.periods) if each.harmed] == list(days)
    assert [episode.span for episode in found.episodes] == [days]
    assert "data fault" in found.summary.headline and "retrain" not in found.summary.advice


def test_a_regressor_has_no_segments_by_label():
    rows = traffic("regression", 3, 0)
    with pytest.raises(leery.InputError, match="a segment by label has no meaning for a regressor"):
        leery.trend(rows, rows, task="regression", by="label")


def test_an_episode_says_which_metric_its_causes_are_of_if_that_is_not_the_rules():
    both = traffic("regression", 8, 0), traffic("regression", DAYS, 1, HARMED)
    (told,) = leery.trend(*both, task="regression", every="1d", metric="r2").summary.episodes
    assert told.where.startswith("by mean absolute error, region") and told.why.startswith("by mean absolute error")


def test_a_slice_that_is_a_segment_is_named_once():
    both = traffic("regression", 8, 0), traffic("regression", DAYS, 1, HARMED)
    (told,) = leery.trend(*both, task="regression", every="1d", by="region").summary.episodes
    assert told.where.count("region") == 1
