"""A regressor and a multi-label model, and a classifier that is judged by cost."""

import signal

import numpy as np
import polars as pl
import pytest

import leery

TAGS = np.array(["gold", "oil", "wheat"])


def regressor(rng, rows, first=0, *, off=0.0):
    """Its errors grow with the feature `size`, and in a `zone`."""
    size, zone, prediction = rng.uniform(1, 9, rows), rng.choice(["north", "south"], rows), rng.normal(500, 90, rows)
    label = prediction + size * (1 + (zone == "south")) * rng.normal(size=rows) + off
    return pl.DataFrame({"size": size, "zone": zone, "prediction": prediction, "label": label}).with_row_index(
        "id", first
    )


def tagger(rng, rows, first=0, *, off=0.0):
    probs = rng.beta(0.2, 0.3, (rows, 3))
    marks = (rng.random((rows, 3)) < probs) ^ [bool(off), False, False]
    columns = {f"prob_{tag}": column for tag, column in zip(TAGS, probs.T, strict=True)}
    return pl.DataFrame(columns | {"label": [TAGS[row].tolist() for row in marks]}).with_row_index("id", first)


@pytest.mark.parametrize(
    ("task", "draw", "gauge"),
    [("regression", regressor, "leery_performance mae"), ("multilabel", tagger, "leery_performance_ratio micro_f1")],
)
def test_a_round_trip_with_restarts_equals_the_library(task, draw, gauge, serve, tmp_path, check_schema):
    rng, path, metric = np.random.default_rng(0), tmp_path / "reference.parquet", gauge.split()[1]
    draw(rng, 2000).write_parquet(path)
    monitor, rows = leery.Monitor(path, task=task), draw(rng, 800, 2000, off=60)
    outputs, labels = rows.drop("label"), rows.select("id", "label")

    server = serve("--task", task, reference=path)
    bare = outputs[:1].drop("size", "zone", strict=False)  # a first post need not have the features that later ones do
    server.post(bare.to_dicts()[0])
    server.post(outputs[1:].to_dicts())
    for part in (bare, outputs[1:]):
        monitor.update(part)
    server.kill()
    server = serve("--task", task, reference=path)
    assert server.status()["metrics"][metric]["value"] == pytest.approx(monitor.performance.metrics[metric].value)
    assert server.post(outputs[1:].to_dict(as_series=False))["repeated"] == 799

    assert server.post(labels[0].to_dicts()[0], to="labels")["matched"] == 1
    assert server.post(labels.to_dicts(), to="labels")["matched"] == 799
    monitor.add_labels(labels["id"], labels["label"])
    for ending in (signal.SIGKILL, signal.SIGTERM):
        server.stop(ending)
        server = serve("--task", task, reference=path)
        check_schema(status := server.status(), "serve-status")
        assert (status["state"], status["labelled_rows"]) == ("hurt", 800)
        assert server.metrics()[gauge] == pytest.approx(monitor.performance.metrics[metric].value)
    assert "accuracy" not in server.http.get("/metrics").text.lower() + server.http.get("/?scripts=false").text.lower()
    assert "has no meaning for" in server.send(outputs[:1].to_dicts(), to="check").json()["detail"]

    later = draw(rng, 400, 3000, off=60)
    check_schema(fixed := server.post(later.drop("label").to_dicts(), to="repair"), "serve-repair")
    check_schema(server.get("/v1/repair"), "serve-repair-status")
    assert fixed["active"] and np.mean(fixed["changed"]) > 0.7
    if task == "regression":
        truth = later["label"].to_numpy()
        assert np.abs(fixed["predicted"] - truth).mean() < 10
        assert np.mean((fixed["low"] <= truth) & (truth <= fixed["high"])) > 0.8
    else:
        assert (
            np.mean(
                [
                    ("gold" in given) == ("gold" in true)
                    for given, true in zip(fixed["predicted"], later["label"], strict=True)
                ]
            )
            > 0.8
        )
    assert server.post({"last": 500}, to="rebaseline")["reference_rows"] == 500


def test_a_classifier_is_judged_by_its_costs(serve, model):
    server, (rows, labels) = serve("--cost", "cat:dog=20"), model.labelled(600, wrong=0.5)
    server.post(rows)
    assert server.post(labels, to="labels")["state"] == "hurt"
    pairs = zip(labels["labels"], np.array(model.classes)[np.argmax(rows["logits"], axis=1)], strict=True)
    cost = np.mean([20 if pair == ("cat", "dog") else pair[0] != pair[1] for pair in pairs])
    assert server.metrics()["leery_labelled_performance cost"] == pytest.approx(cost)
