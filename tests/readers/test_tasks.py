"""A regressor's and a multi-label model's logs and labels, as people keep them."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import leery
from leery import InputError, LeeryWarning, Predictions
from leery.readers import read_labels
from tests.predictions.test_tasks import TAGS, random_rows, same
from tests.readers.bodies import read_body

FIXTURES = Path(__file__).parents[1] / "fixtures" / "predictions"


def write(frame, path):
    if path.suffix == ".json":
        path.write_text(json.dumps(frame.to_dicts()))
    elif path.suffix == ".csv":
        frame.to_pandas().to_csv(path, index=False)  # which prints lists as NumPy does
    else:
        frame.write_parquet(path) if path.suffix == ".parquet" else frame.write_ndjson(path)
    return path


def from_text(tmp_path, text, name="log.csv", **options):
    (tmp_path / name).write_text(text)
    return leery.read(tmp_path / name, **options)


def partly_labelled(kind, seed, size=60):
    rows = random_rows(kind, rng := np.random.default_rng(seed), size)
    return rows.with_columns(labels=rows.columns.labels.without(rng.random(size) < 0.2))


def label_columns(rows, style):
    lists, known = rows.labels.tolist(), rows.labelled
    marks = [
        row if given else [None] * 3 for row, given in zip(rows.label_values.astype(int).tolist(), known, strict=True)
    ]
    if style in ("label_{}", "{}"):
        return {style.format(tag): [row[at] for row in marks] for at, tag in reversed([*enumerate(TAGS)])}
    if style == "vector":
        return {"label": [row if given else None for row, given in zip(marks, known, strict=True)]}
    return {
        "label": lists if style == "list" else [each if each is None else style.join(each) or "none" for each in lists]
    }


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl", ".json"])
@pytest.mark.parametrize("style", ["list", "|", ", ", "vector", "label_{}", "{}"])
def test_tags_read_the_same_beside_their_rows_and_apart(tmp_path, suffix, style):
    rows = partly_labelled("multilabel", len(style + suffix), 250 if style == "list" else 40)
    listed = style in ("vector", "|")
    probs = (
        {"probs": rows.probs.tolist()} if listed else {f"prob_{tag}": rows.probs[:, at] for at, tag in enumerate(TAGS)}
    )
    log, labels = pl.DataFrame({"id": rows.ids} | probs), pl.DataFrame({"id": rows.ids} | label_columns(rows, style))
    options = {"task": "multilabel", "classes": TAGS if listed else None}
    beside = leery.read(write(log.join(labels, on="id"), tmp_path / f"both{suffix}"), features=True, **options)
    apart = leery.read(log, labels=write(labels.reverse(), tmp_path / f"labels{suffix}"), **options)
    for found in (beside, apart):
        assert found.labels.tolist() == rows.labels.tolist() and found.predicted.tolist() == rows.predicted.tolist()
    assert beside.features is None  # no label has become a feature


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl", ".json"])
def test_numbers_read_the_same_beside_their_rows_and_apart(tmp_path, suffix):
    rows = partly_labelled("regression", len(suffix))
    log = pl.DataFrame({"id": rows.ids, "y_pred": rows.predicted, "y_pred_lower": rows.low, "y_pred_upper": rows.high})
    labels = pl.DataFrame({"id": rows.ids, "actual": rows.labels}).fill_nan(None)
    same(leery.read(write(log.join(labels, on="id"), tmp_path / f"both{suffix}"), task="regression"), rows)
    same(leery.read(log, like=rows, labels=write(labels.reverse(), tmp_path / f"labels{suffix}")), rows)
    same(leery.read(log, like=rows, labels=labels["actual"].to_numpy()), rows)


@pytest.mark.parametrize(
    "text",
    [
        "prediction,label\n1234.5,-1\n-2,2000.25\n3,\n",
        "Prediction;Actual\n1234,5;-1\n-2;2000,25\n3;NA\n",
        "predicted_price;y\n1.234,5;−1\n-2;2.000,25\n3;?\n",
        "prediction;label\n1 234,5;-1\n-2;2 000,25\n3;\n",
        'yhat,y_true\n"1,234.5",-1.0\n-2,"2,000.25"\n3,NaN\n',
        "forecast,label\n[1234.5],-1\n[-2],2.00025e3\n[3],unsure\n",
    ],
)
def test_numbers_as_people_write_them(tmp_path, text):
    same(from_text(tmp_path, text, task="regression"), Predictions.from_values([1234.5, -2, 3], [-1, 2000.25, None]))


def test_three_digits_after_a_comma_go_by_the_files_other_marks(tmp_path):
    assert from_text(tmp_path, "prediction;label\n1,250;1\n", task="regression").predicted.tolist() == [1.25]
    assert from_text(tmp_path, 'prediction,label\n"1,250",1\n', task="regression").predicted.tolist() == [1250]
    with pytest.raises(InputError, match="before thousands or decimals"):
        leery.read([{"prediction": "1,250"}], task="regression")
    for text in ("prediction;label\n14.515;1\n", "prediction\tlabel\n14,515\t1\n"):
        with pytest.raises(InputError, match="before thousands or decimals"):
            from_text(tmp_path, text, task="regression")
    assert from_text(tmp_path, "prediction;label\n14.515;0.5\n", task="regression").predicted.tolist() == [14.515]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("nan,1", r"row 2 \(line 4\), column 'prediction', is 'NaN'"),
        ("inf,1", r"row 2 \(line 4\), column 'prediction', is inf"),
        ("1,inf", r"row 2 \(line 4\), column 'label', has the label 'inf', which is no finite number"),
        ("1,12 kg", "'12 kg', which is no finite number.*--label-map '12 kg='"),
    ],
)
def test_what_is_no_number_is_named(tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        from_text(tmp_path, f"prediction,label\n1,2\n3,4\n{line}\n", task="regression")


def test_a_spreadsheets_total_is_no_row(tmp_path):
    with pytest.raises(InputError, match=r"row 12 \(line 14\) has the total of 'prediction'"):
        from_text(tmp_path, "id,prediction\n" + "7,1.5\n" * 12 + "Total,18\n", task="regression")


def test_a_label_map_says_what_stands_for_no_number(tmp_path):
    text, label_map = "prediction,label\n1,2\n3,-999\n5,lost\n6,free\n", {"-999": "", "lost": "", "free": 0}
    np.testing.assert_array_equal(
        from_text(tmp_path, text, task="regression", label_map=label_map).labels, [2, np.nan, np.nan, 0]
    )


def test_columns_called_low_and_high_are_an_interval_only_if_they_lie_around_the_predictions():
    log = {"prediction": [1.5, 2.5], "low": [1, 2], "high": [2, 3]}
    assert leery.read(log, task="regression").high.tolist() == [2, 3]
    prices = leery.read(log | {"prediction": [5.5, 0.5]}, task="regression", features=True)
    assert prices.low is None and prices.features.columns == ["low", "high"]
    named = {"predicted": "p50", "low": "p5", "high": "p95"}
    assert leery.read({"p5": [1], "p50": [2], "p95": [3]}, task="regression", columns=named).low.tolist() == [1]


def test_a_regressor_may_have_a_feature_called_confidence():
    log = {"prediction": [10.5, 20.5], "confidence": [0.9, 0.8]}
    assert leery.read(log, task="regression", features=True).features.columns == ["confidence"]


def test_an_empty_cell_is_no_label_unless_the_user_says_that_it_means_no_tags(tmp_path):
    text = "prob_oil,prob_gold,label\n0.9,0.8,oil;Gold\n0.1,0.2,\n0.1,0.9,au\n"
    with pytest.warns(LeeryWarning, match="empty cells, which count as unlabelled.*--label-map =none"):
        assert from_text(tmp_path, text, task="multilabel").labels.tolist() == [["gold", "oil"], None, ["au"]]
    rows = from_text(tmp_path, text, task="multilabel", label_map={"": "none", "au": "gold"})
    assert rows.labels.tolist() == [["gold", "oil"], [], ["gold"]]


@pytest.mark.parametrize("place", ["beside", "by id", "in order"])
def test_empty_cells_where_the_model_expects_no_tags_are_asked_about(place):
    marks = np.random.default_rng(0).random((100, 2)) < 0.4
    log = pl.DataFrame(0.1 + 0.7 * marks, schema=["prob_oil", "prob_gold"]).with_row_index("id")
    joined = pl.Series("label", ["|".join(np.array(["oil", "gold"])[row]) for row in marks])

    def read(labels, **options):
        both = log.with_columns(labels)
        apart = {"beside": None, "by id": both["id", "label"].reverse(), "in order": labels}[place]
        return leery.read(both if apart is None else log, labels=apart, task="multilabel", **options)

    with pytest.raises(InputError, match="mostly where the model expects few tags"):
        read(joined)
    assert read(joined, label_map={"": "none"}).labelled.all()
    assert (read(joined, label_map={"": ""}).labelled == marks.any(axis=1)).all()
    assert read(joined.replace("", "none").scatter(range(50), None)).labelled.sum() == 50


def test_empty_text_is_in_doubt_in_python_too_and_none_is_not():
    marks = np.random.default_rng(0).random((100, 1)) < 0.5
    rows = Predictions.from_tags(0.1 + 0.7 * marks, classes=["oil"], ids=range(100))
    for label in (partial(Predictions.from_tags, rows.probs, classes=["oil"]), partial(rows.with_labels, range(100))):
        with pytest.raises(InputError, match="mostly where the model expects few tags"):
            label(np.where(marks[:, 0], "oil", ""))
        assert label(np.where(marks[:, 0], "oil", None)).labelled.sum() == marks.sum()


def test_labels_that_are_too_deep_or_too_long_are_refused(tmp_path):
    deep = '{"prediction": 1.5, "label": %s}\n' % ("[" * 500 + "1" + "]" * 500)
    with pytest.raises(InputError, match="no finite number"):
        from_text(tmp_path, deep * 200, "log.jsonl", task="regression")  # enough lines to go to Polars
    with pytest.raises(InputError, match="limit of 1,000,000 characters"):
        Predictions.from_tags([[0.9]], ["oil|" * 300_000], classes=["oil"])


def test_empty_cells_without_rows_to_judge_them_by_are_asked_about():
    with pytest.raises(InputError, match="empty cells, and no label without tags"):
        read_labels(b"id,label\n7,oil\n8,\n", task="multilabel")
    assert len(read_labels(b"id,label\n7,oil\n8,\n", task="multilabel", label_map={"": ""})) == 2
    assert len(read_labels(b'[{"id": 7, "label": "oil"}, {"id": 8, "label": null}]', task="multilabel")) == 2


def test_a_line_for_each_tag_is_not_taken_for_corrections():
    log = {"id": [7, 8], "prob_oil": [0.9, 0.2], "prob_gold": [0.8, 0.1]}
    with pytest.raises(InputError, match="the id 7 has several lines of labels with one tag each"):
        leery.read(log, task="multilabel", labels={"id": [7, 7, 8], "label": ["oil", "gold", "oil"]})
    corrected = leery.read(log, task="multilabel", labels={"id": [7, 7, 8], "label": ["oil", "[gold]", "oil"]})
    assert corrected.labels.tolist() == [["gold"], ["oil"]]


@pytest.mark.parametrize(
    "cell",
    [
        "{'oil': True, 'gold': False, 'grain': True}",
        "[np.str_('oil'), np.str_('grain')]",
        "[np.True_, np.False_, np.True_]",
        "[ True False  True]",
        "[1. 0. 1.]",
        "['oil' 'grain']",
        "{oil,grain}",
    ],
)
def test_tags_as_programs_print_them(cell):
    assert Predictions.from_tags([[0.1, 0.2, 0.3]], [cell], classes=TAGS).labels.tolist() == [["grain", "oil"]]


def test_columns_for_the_model_and_for_the_truth_of_each_tag(tmp_path):
    rows = from_text(tmp_path, "oil_pred,gold_pred,oil_true,gold_true\n0.9,0.8,t,f\n0.1,0.3,N,Y\n", task="multilabel")
    assert (rows.classes, rows.labels.tolist()) == (("oil", "gold"), [["oil"], ["gold"]])


@pytest.mark.parametrize(
    "header", ["predicted_price,price", "price_pred,actual_price", "Predicted,Observed", "score,y_actual"]
)
def test_a_regressors_labels_are_named_after_what_it_predicts(tmp_path, header):
    rows = from_text(tmp_path, f"age,{header}\n40,1.5,2\n50,2.5,3\n", task="regression", features=True)
    assert (rows.predicted.tolist(), rows.labels.tolist(), rows.features.columns) == ([1.5, 2.5], [2, 3], ["age"])


def test_a_feature_is_not_taken_for_predictions_that_cannot_be_read():
    with pytest.raises(InputError, match="no predictions were found"):
        leery.read({"prediction": ["tensor(1.5)"], "age": [40], "label": [2]}, task="regression")


def test_a_tag_without_its_column_of_marks_is_refused():
    log = {"id": [1], "prob_a": [0.9], "prob_b": [0.8], "prob_c": [0.1]}
    with pytest.raises(InputError, match="mark 'a', 'b', but not 'c'"):
        leery.read(log, task="multilabel", labels={"id": [1], "a": [1], "b": [0]})


@pytest.mark.parametrize(
    "body",
    [
        {"id": 7, "probs": [0.9, 0.6, 0.1], "label": ["oil", "grain"]},
        {"id": 7, "probs": [0.9, 0.6, 0.1], "label": [1, 0, 1]},
        {"id": 7, "probs": [0.9, 0.6, 0.1], "labels": ["grain", "oil", "oil"]},
        {"id": 7, "prob_gold": 0.6, "prob_oil": 0.9, "prob_grain": 0.1, "label": ["oil", "grain"]},
        {"id": 7, "scores": {"gold": 0.6, "oil": 0.9, "grain": 0.1}, "label": "oil, grain"},
        {"ids": [7], "probs": [[0.9, 0.6, 0.1]], "labels": [["oil", "grain"]]},
        [{"id": 7, "logits": [2.197225, 0.405465, -2.197225], "label": ["oil", "grain"]}],
    ],
)
def test_one_request_with_tags(body):
    rows = read_body(body, like=Predictions.from_tags([[0, 0, 0]], classes=TAGS, threshold={"gold": 0.7}))
    assert (rows.ids.tolist(), rows.predicted.tolist(), rows.labels.tolist()) == ([7], [["oil"]], [["grain", "oil"]])
    np.testing.assert_allclose(rows.probs, [[0.9, 0.6, 0.1]], atol=1e-6)


@pytest.mark.parametrize(
    "body",
    [{"id": 7, "prediction": 2.5}, {"ids": [7], "predictions": [[2.5]]}, [{"id": 7, "out": {"prediction": 2.5}}]],
)
def test_one_request_with_a_number(body):
    same(read_body(body, like=Predictions.from_values([1])), Predictions.from_values([2.5], ids=[7]))


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        (b'{"id": 7, "label": ["oil", "gold"]}', ['["gold", "oil"]']),
        (b'{"id": 7, "label": []}', ["[]"]),
        (b'{"ids": [7, 8], "labels": ["oil", "gold"]}', ['["oil"]', '["gold"]']),
        (b'{"ids": [7, 8], "labels": [[], null]}', ["[]", ""]),
        (b'{"id": 7, "label": ["oil"]}\n{"id": 8, "label": []}\n', ['["oil"]', "[]"]),
    ],
)
def test_posted_tags(body, wanted):
    task = Predictions.from_tags([[0, 0, 0]], classes=TAGS).task
    assert task.spelt(read_labels(body, task="multilabel"), positions=True).labels.to_list() == wanted


def logs_of_each_task():
    rng = np.random.default_rng(0)
    probs, values = rng.random((50, 3)), rng.normal(size=50)
    tagged = {f"prob_{tag}": probs[:, at] for at, tag in enumerate(TAGS)}
    return [
        ("regression", {"prediction": values, "label": values + 0.1}),
        ("regression", {"prediction": probs[:, 0], "label": probs[:, 1]}),
        ("regression", {"prediction": 9 + values, "rain_probability": probs[:, 0]}),
        ("multilabel", tagged),
        ("multilabel", {"probs": probs, "label": [["oil", "gold"], []] * 25}),
        ("classification", {name: column / probs.sum(axis=1) for name, column in tagged.items()}),
        ("classification", {"prob": probs[:, 0], "prediction": probs[:, 0].round(), "label": [0, 1] * 25}),
    ]


@pytest.mark.parametrize(("task", "log"), logs_of_each_task())
def test_a_file_that_looks_like_another_task_names_it(task, log):
    assert leery.read(log, task=task, classes=TAGS if "probs" in log else None).task.kind == task
    remedy = "leave --task out" if task == "classification" else f"say --task {task}"
    for other in {None, "regression", "multilabel"} - {None if task == "classification" else task}:
        with pytest.raises(InputError, match=remedy):
            leery.read(log, task=other, skip_bad=True)


@pytest.mark.parametrize(("kind", "other"), [("regression", "multilabel"), ("multilabel", "regression")])
def test_saved_predictions_know_their_task(tmp_path, kind, other):
    rows = partly_labelled(kind, 3)
    if kind == "multilabel":  # with decisions of its own, as repaired ones have
        rows = rows.with_spec(thresholds=(0.2, 0.5, 0.7), decided=True)
    rows.save(tmp_path / "saved.parquet")
    same(leery.read(tmp_path / "saved.parquet"), rows)
    same(leery.read(tmp_path / "saved.parquet", labels={"id": rows.ids, "label": rows.labels}), rows)
    with pytest.raises(InputError, match=f"it is {rows.task.noun}'s, but --task says"):
        leery.read(tmp_path / "saved.parquet", task=other)


def test_stored_files_of_both_tasks_still_open():
    values = Predictions.from_values([1.5, -2.0], [-1, None], [1, -3], [2, 0], ids=["a", "b"])
    tagged = Predictions.from_tags(
        [[0.9, 0.4], [0.1, 0.2], [0.6, 0.3]],
        [["oil", "ship"], [], None],
        classes=["oil", "gold"],
        threshold=[0.7, 0.25],
    )
    for name, rows in {"values": values, "tags": tagged}.items():
        same(leery.read(FIXTURES / f"{name}-3.parquet"), rows)
        same(Predictions.from_bytes((FIXTURES / f"{name}-2.bytes").read_bytes()), rows)


def test_packed_rows_of_format_1_still_open():
    rows = Predictions.from_bytes((FIXTURES.parent / "f442c7d" / "rows.bytes").read_bytes())
    same(rows, leery.read(FIXTURES.parent / "71e9a7f" / "reference.csv")[:5])


def test_logged_tags_that_the_thresholds_do_not_give_get_a_warning():
    log = {"prob_oil": [0.9, 0.4], "prob_gold": [0.1, 0.2], "predicted": [["oil"], ["oil"]]}
    with pytest.warns(LeeryWarning, match="not the tags that reach their thresholds"):
        assert leery.read(log, task="multilabel").predicted.tolist() == [["oil"], []]


def test_marks_may_be_named_by_a_pattern_or_be_sparse():
    log, wanted = {"prob_oil": [0.9, 0.4], "prob_gold": [0.1, 0.2]}, [["oil"], ["gold"]]
    named = leery.read(log | {"y_oil": [1, 0], "y_gold": [0, 1]}, task="multilabel", columns={"label": "y_*"})
    apart = leery.read(log, task="multilabel", labels=sparse.eye_array(2).tocsr())
    assert named.labels.tolist() == apart.labels.tolist() == wanted


@pytest.mark.parametrize(
    ("task", "kind", "answer"), [("multilabel", "choices", ["gold", "oil"]), ("regression", "number", 2.5)]
)
def test_label_studios_export_of_tags_and_numbers(task, kind, answer):
    result = {"type": kind, "from_name": "label", "value": {kind: answer}}
    export = [{"data": {"row_id": 7}, "annotations": [{"completed_by": 1, "result": [result]}]}]
    log = {"prediction": [1.5]} if task == "regression" else {"prob_oil": [0.9], "prob_gold": [0.1]}
    assert leery.read(log | {"id": [7]}, task=task, labels=export).labels.tolist() == [answer]
