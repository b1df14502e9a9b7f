"""Every layout gives the figures of the same four predictions."""

import json
import logging
from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import softmax

import leery
from leery import InputError, LeeryWarning, Predictions
from tests.readers.bodies import read_body

CLASSES = ["cat", "dog", "owl"]
PROBS = np.array([[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.25, 0.25, 0.5], [0.9, 0.05, 0.05]])
LOGITS = np.log(PROBS) + np.array([[3.0], [1.0], [2.0], [5.0]])
LABELS = ["cat", "dog", "cat", "cat"]
NUMBERS = [0, 1, 0, 0]
WINNERS = ["cat", "dog", "owl", "cat"]
BEST = PROBS.max(axis=1)


def per_class(pattern, scores):
    return {pattern.format(name): scores[:, i].tolist() for i, name in enumerate(CLASSES)}


def ranked(key="label", score="score", scores=PROBS, keep=3):
    return [[{key: CLASSES[i], score: float(row[i])} for i in np.argsort(-row)[:keep]] for row in scores]


TABLES = {
    "ours, logits": ("logits", per_class("logit_{}", LOGITS) | {"label": LABELS}),
    "ours, probs": ("probs", per_class("prob_{}", PROBS) | {"label": LABELS}),
    "ours, integer labels": ("probs", per_class("prob_{}", PROBS) | {"label": NUMBERS}),
    "logits and probs": ("logits", per_class("prob_{}", PROBS) | per_class("logit_{}", LOGITS) | {"label": LABELS}),
    "logprobs": ("probs", per_class("log_prob_{}", np.log(PROBS)) | {"label": LABELS}),
    "class first": ("probs", per_class("{}_probability", PROBS) | {"Ground Truth": LABELS}),
    "scores": ("logits", per_class("score_{}", LOGITS) | {"target": LABELS}),
    "nannyml": (
        "probs",
        {"age": [1.5, 2, 3, 4], **per_class("y_pred_proba_{}", PROBS), "y_pred": WINNERS, "y_true": LABELS},
    ),
    "class names": ("probs", {"id": [7, 8, 9, 10], **per_class("{}", PROBS), "label": LABELS}),
    "class names over logits": ("logits", per_class("{}", LOGITS) | {"label": LABELS}),
    "list of logits": ("logits", {"out": LOGITS.tolist(), "label": NUMBERS}),
    "list of probs": ("probs", {"text": list("abcd"), "whatever": PROBS.tolist(), "label": NUMBERS}),
    "list of logprobs": ("probs", {"out": np.log(PROBS).tolist(), "label": NUMBERS}),
    "list beside an embedding": ("probs", {"embedding": LOGITS.tolist(), "probs": PROBS.tolist(), "label": NUMBERS}),
    "top-1": ("top", {"true_label": LABELS, "pred_label": WINNERS, "confidence": BEST.tolist()}),
    "top-1, probability": ("top", {"label": LABELS, "prediction": WINNERS, "probability": BEST.tolist()}),
    "pipeline's winner": ("top", {"label": WINNERS, "score": BEST.tolist(), "true_label": LABELS}),
    "pipeline": ("probs", {"output": ranked(), "label": LABELS}),
    "pipeline, top 2": ("top_k", {"output": ranked(keep=2), "label": LABELS}),
    "pipeline, top 1": ("top", {"output": ranked(keep=1), "label": LABELS}),
    "top_logprobs": ("top_k", {"top_logprobs": ranked("token", "logprob", np.log(PROBS), keep=2), "label": LABELS}),
    "dicts": ("probs", {"scores": [dict(zip(CLASSES, row, strict=True)) for row in PROBS.tolist()], "label": LABELS}),
}
WRITERS = {
    "p.csv": lambda frame, path: frame.to_csv(path),
    "p.tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "p.parquet": lambda frame, path: frame.to_parquet(path),
    "p.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "records.json": lambda frame, path: frame.to_json(path, orient="records", indent=2),
    "columns.json": lambda frame, path: frame.to_json(path),
    "split.json": lambda frame, path: frame.to_json(path, orient="split"),
    "no-suffix": lambda frame, path: frame.to_json(path, orient="records"),
}
OBJECTS = {
    "dict": lambda frame: frame.to_dict("list"),
    "records": lambda frame: frame.to_dict("records"),
    "pandas": lambda frame: frame,
    "polars": lambda frame: pl.DataFrame(frame.to_dict("list"), strict=False),
}


def assert_the_four(rows, kind):
    assert rows.kind == kind
    assert rows.confidence == pytest.approx(BEST)
    assert rows.correct.tolist() == [True, True, False, True]


@pytest.mark.parametrize("layout", TABLES)
@pytest.mark.parametrize("name", WRITERS)
def test_every_layout_in_every_format(layout, name, tmp_path):
    kind, columns = TABLES[layout]
    WRITERS[name](pd.DataFrame(columns), tmp_path / name)
    assert_the_four(leery.read(tmp_path / name), kind)


@pytest.mark.parametrize("layout", TABLES)
@pytest.mark.parametrize("holder", OBJECTS)
def test_every_layout_in_every_object(layout, holder):
    kind, columns = TABLES[layout]
    assert_the_four(leery.read(OBJECTS[holder](pd.DataFrame(columns))), kind)


@pytest.mark.parametrize("layout", TABLES)
def test_every_layout_as_a_request_whole_or_row_by_row(layout):
    kind, columns = TABLES[layout]
    reference = leery.read(columns)
    assert_the_four(read_body(columns, like=reference), kind)
    singles = [read_body(record, like=reference) for record in pd.DataFrame(columns).to_dict("records")]
    assert_the_four(Predictions.concat(singles), kind)


@pytest.mark.parametrize(("scores", "kind"), [(LOGITS, "logits"), (PROBS, "probs"), (np.log(PROBS), "probs")])
def test_bare_scores(scores, kind, tmp_path):
    np.save(tmp_path / "p.npy", scores)
    np.save(tmp_path / "by-column.npy", np.asfortranarray(scores).astype(">f8"))
    np.savez_compressed(tmp_path / "p.npz", scores)
    np.savetxt(tmp_path / "spaces.txt", scores)
    np.savetxt(tmp_path / "commas.csv", scores, delimiter=",", header="written by numpy")
    pd.DataFrame(scores).to_csv(tmp_path / "indexed.csv")
    pd.DataFrame(scores).to_csv(tmp_path / "numbered.csv", index=False)
    pd.DataFrame({"out": list(scores)}).to_csv(tmp_path / "printed-arrays.csv")
    (tmp_path / "p.json").write_text(json.dumps(scores.tolist()))
    (tmp_path / "p.jsonl").write_text("\n".join(map(json.dumps, scores.tolist())))
    (tmp_path / "batches.jsonl").write_text("\n".join(json.dumps({"out": b.tolist()}) for b in np.split(scores, 2)))
    for source in [*tmp_path.iterdir(), scores, scores.tolist(), list(scores), iter(scores), pd.DataFrame(scores)]:
        assert_the_four(leery.read(source, labels=LABELS, classes=CLASSES), kind)


def test_tensors_and_what_a_trainer_predicts():
    torch = pytest.importorskip("torch")
    assert_the_four(leery.read(torch.tensor(LOGITS, requires_grad=True), labels=torch.tensor(NUMBERS)), "logits")
    assert_the_four(leery.read({"logits": torch.tensor(LOGITS), "labels": torch.tensor(NUMBERS)}), "logits")
    output = namedtuple("PredictionOutput", "predictions label_ids metrics")
    assert_the_four(leery.read(output(LOGITS, np.array(NUMBERS), {})), "logits")
    assert leery.read(output((LOGITS, np.zeros((4, 5, 8))), None, {})).labels is None


def test_npz_with_class_names(tmp_path):
    np.savez(tmp_path / "p.npz", probs=PROBS, labels=LABELS, classes=CLASSES, seed=3)
    assert_the_four(leery.read(tmp_path / "p.npz"), "probs")


def test_what_pipelines_return():
    assert_the_four(leery.read(ranked(), labels=LABELS), "probs")
    assert_the_four(leery.read([row[0] for row in ranked()], labels=LABELS), "top")
    assert leery.read(ranked()[1]).predicted.tolist() == ["dog"]
    zero_shot = [
        {"sequence": "...", "labels": [e["label"] for e in row], "scores": [e["score"] for e in row]}
        for row in ranked()
    ]
    assert_the_four(leery.read(zero_shot, labels=LABELS), "probs")
    assert leery.read(zero_shot).labels is None
    assert leery.read(zero_shot[1]).predicted.tolist() == ["dog"]


def test_top_k_keeps_the_missing_mass():
    rows = leery.read(ranked(keep=2))
    assert rows.scores.sum(axis=1) == pytest.approx([0.9, 0.9, 0.75, 0.95])


def test_tokens_that_differ_in_spaces_add_up():
    rows = leery.read({"top_logprobs": [{"Yes": np.log(0.3), " Yes": np.log(0.3), "No": np.log(0.35), "\n": -9.0}]})
    assert (rows.predicted.tolist(), rows.confidence.tolist()) == (["Yes"], [pytest.approx(0.6)])


def test_integer_labels_need_an_order_when_classes_come_ranked():
    with pytest.raises(InputError, match="come in no order"):
        leery.read(ranked(), labels=NUMBERS)
    assert leery.read(ranked(), labels=[2, 1, 2, 2], classes=CLASSES[::-1]).correct.tolist() == [1, 1, 0, 1]
    unnamed = [[{"label": f"LABEL_{i}", "score": 0.9 if i == 10 else 0.01} for i in range(11)]]
    assert leery.read(unnamed, labels=[10]).correct.all()


@pytest.mark.parametrize("pair", [("NEGATIVE", "POSITIVE"), ("LABEL_0", "LABEL_1")])
def test_integer_labels_of_a_binary_pipeline(pair):
    winners = [{"label": pair[1], "score": 0.9}, {"label": pair[0], "score": 0.8}, {"label": pair[0], "score": 0.7}]
    assert leery.read(winners, labels=[1, 0, 1]).correct.tolist() == [True, True, False]


def test_header_keywords_lose_their_case_but_classes_keep_it():
    rows = leery.read({"PROB_Cat": [0.9], " Prob Dog ": [0.1], "LABEL": ["Cat"]})
    assert (rows.classes, rows.correct.tolist()) == (("Cat", "Dog"), [True])


def test_classes_are_bound_by_name_across_files():
    reference = leery.read(TABLES["ours, probs"][1])
    shuffled = {"prob_OWL": PROBS[:, 2], "label": LABELS, "prob_CAT": PROBS[:, 0], "prob_DOG": PROBS[:, 1]}
    assert (leery.read(shuffled, like=reference).scores == PROBS).all()
    assert (leery.read(shuffled, classes=CLASSES).scores == PROBS).all()
    assert leery.read(pd.DataFrame(PROBS), like=reference).classes == tuple(CLASSES)
    with pytest.raises(InputError, match="'fox' only here"):
        leery.read({"prob_cat": [0.5], "prob_dog": [0.3], "prob_fox": [0.2]}, like=reference)


def test_numbered_columns_sorted_as_text_still_match_an_array():
    logits = np.random.default_rng(0).normal(size=(5, 12))
    reference = leery.read({f"logit_{i}": logits[:, i] for i in sorted(range(12), key=str)})
    assert leery.read(logits, like=reference).predicted.tolist() == logits.argmax(axis=1).tolist()


def test_classes_may_have_the_names_of_other_columns():
    rows = leery.read({"n": [0.2, 0.7], "y": [0.8, 0.3]})
    assert (rows.predicted.tolist(), rows.labels) == (["y", "n"], None)
    rows = leery.read({"time": [0.5], "level": [0.3], "place": [0.2]})
    assert (rows.classes, rows.time) == (("time", "level", "place"), None)


def test_columns_named_by_the_user():
    table = per_class("out_{}", LOGITS) | {"out": [1, 2, 3, 4], "answer": LABELS, "label": list("wxyz")}
    for scores in ("out_*", "out_cat,out_dog,out_owl", ["OUT CAT", "out_dog", "out_owl"]):
        assert_the_four(leery.read(table, columns={"scores": scores, "label": "answer"}), "logits")
    log = {"sure": BEST, "guess": WINNERS, "label": LABELS}
    assert_the_four(leery.read(log, columns={"confidence": "sure", "predicted": "guess"}), "top")
    with pytest.raises(InputError, match=r"no column 'anwser'.*'answer'"):
        leery.read(table, columns={"scores": "out_*", "label": "anwser"})
    with pytest.raises(InputError, match="--column predicted="):
        leery.read(log, columns={"confidence": "sure"})


def test_labels():
    table = {"prob_101": [0.9] * 6, "prob_foo": [0.1] * 6, "label": ["101", "101.0", "foo", "", "NA", "-1"]}
    assert leery.read(table).label_index.tolist() == [0, 0, 1, -1, -1, -1]
    assert leery.read({"prob_NA": [0.9], "prob_EU": [0.1], "label": ["NA"]}).correct.all()
    assert leery.read(table, foreign=True).label_index.tolist() == [-2] * 6


def test_a_label_map_comes_before_integers_are_taken_for_positions():
    table = per_class("prob_{}", PROBS) | {"label": [1, 2, 1, 1]}
    assert_the_four(leery.read(table, label_map={1: "cat", 2: "dog"}), "probs")


def test_the_decision_and_the_unlabelled_rows_are_told(caplog):
    with caplog.at_level(logging.INFO, "leery"):
        leery.read({"out": np.log(PROBS), "label": [0, None, -100, 1]})
    assert caplog.messages == [
        "predictions: 4 rows (2 unlabelled); log-probabilities of 3 classes in 'out'; labels in 'label'"
    ]


def test_rounded_and_exact_probabilities():
    rows = leery.read([[0.3333, 0.3333, 0.3333], [1.00002, 0.0, 0.0], [0, 1, 0]])
    assert (rows.kind, rows.confidence.tolist()) == ("probs", [0.3333, 1, 1])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([[0.9, 0.8, 0.1], [0.1, 0.2, 0.1]], "multi-label"),
        ({"prob_a": [0.9], "prob_b": [0.8]}, "row 0 sums to 1.7.*multi-label"),
        ({"a": [0.9, 0.1], "b": [0.8, 0.3]}, "multi-label"),
        ([[{"label": "a", "score": 0.9}, {"label": "b", "score": 0.8}]], "multi-label"),
        (100 * PROBS, "sums to 100"),
        (per_class("logit_{}", PROBS), "look like probabilities"),
        ([[0.5, 0.5], [0.2, 0.8], [0.4, 7.0]], "row 2 is 7, which is no probability"),
        ({"score": [700.5, 650.0]}, "--outputs logits"),
        ({"age": [30.5, 41.5], "income": [1.5, 9.5], "label": [0, 1]}, "no scores were found"),
        ({"confidence": [0.9], "label": [1]}, "no scores were found"),
        ({"a": PROBS, "b": LOGITS}, "any of 'a', 'b'"),
        ({"logits": [[1, 2], [1, 2, 3], [2, 1]]}, "row 1 has 3 scores where 2"),
        ({"logits": [[1, 2], [1, "x"]]}, r"row 1, column 'logits', is \[1, 'x'\]"),
        ({"logits": LOGITS, "labels": [1]}, "differ in length"),
        ([], "no rows"),
        (3, "no table"),
    ],
)
def test_refusals(source, message):
    with pytest.raises(InputError, match=message):
        leery.read(source)


def test_the_user_can_say_that_small_scores_are_logits():
    scores = [[0.9, 0.8, 0.1], [0.1, 0.2, 0.1]]
    assert leery.read(scores, outputs="logits").confidence == pytest.approx(softmax(scores, axis=1).max(axis=1))


class TestBinary:
    P = (0.9, 0.4, 0.1, 0.35)

    @pytest.mark.parametrize("name", ["prob", "y_pred_proba", "score", "y_pred", "fraud_probability", "prob_1", "risk"])
    @pytest.mark.parametrize("labels", [[1, 1, 0, 0], [True, True, False, False], ["yes", "yes", "no", "no"]])
    def test_one_column(self, name, labels):
        rows = leery.read({name: self.P, "label": labels})
        assert rows.confidence == pytest.approx([0.9, 0.6, 0.9, 0.65])
        assert rows.correct.tolist() == [True, False, True, True]

    def test_one_logit(self):
        assert leery.read(np.array([2.0, -1.0])).confidence == pytest.approx([0.880797, 0.731059])

    def test_the_column_may_score_the_negative_class(self):
        rows = leery.read({"prob_0": self.P}, threshold=0.62)
        assert (rows.positive, rows.predicted.tolist()) == ("1", [0, 0, 1, 1])

    def test_names_that_do_not_say_which_is_positive(self):
        labels = ["fraud", "fraud", "legit", "legit"]
        with pytest.raises(InputError, match="--positive"):
            leery.read({"prob": self.P, "label": labels})
        for name, options in [
            ("prob", {"positive": "fraud"}),
            ("prob_fraud", {}),
            ("prob", {"classes": labels[2:0:-1]}),
        ]:
            assert leery.read({name: self.P, "label": labels}, threshold=0.38, **options).correct.all()

    def test_a_positive_class_that_is_no_class_is_refused(self):
        with pytest.raises(InputError, match="'frod'"):
            leery.read({"prob": self.P, "label": [1, 1, 0, 0]}, positive="frod")

    def test_column_order_never_picks_the_positive_class(self):
        columns = {"prob_fraud": np.array(self.P), "prob_legit": 1 - np.array(self.P)}
        for table in (columns, dict(reversed(columns.items()))):
            with pytest.raises(InputError, match="--positive"):
                leery.read(table, threshold=0.38)
            rows = leery.read(table, threshold=0.38, positive="fraud")
            assert rows.predicted.tolist() == ["fraud", "fraud", "legit", "legit"]
            assert leery.read({"prob": self.P}, like=rows).predicted.tolist() == rows.predicted.tolist()

    def test_a_lone_column_is_not_guessed_from_the_order_of_the_reference(self):
        reference = leery.read({"prob_fraud": [0.9], "prob_legit": [0.1]})
        with pytest.raises(InputError, match="--positive"):
            leery.read({"prob": self.P}, like=reference)

    def test_minus_one_as_a_label_is_asked_about(self):
        table = {"prob": self.P, "label": [1, 1, -1, -1]}
        with pytest.raises(InputError, match="--classes=-1,1"):
            leery.read(table)
        assert leery.read(table, classes=[-1, 1]).correct.tolist() == [True, False, True, True]

    def test_a_hidden_threshold_is_found(self):
        table = {"probability": self.P, "prediction": [1, 1, 0, 0]}
        with pytest.raises(InputError, match=r"first in row 1.*--threshold 0\.4 "):
            leery.read(table)
        assert leery.read(table, threshold=0.4).predicted.tolist() == [1, 1, 0, 0]
        assert leery.read(table, columns={"predicted": None}).predicted.tolist() == [1, 0, 0, 0]
        with pytest.warns(LeeryWarning, match="not the class that the scores give"):
            leery.read(table, threshold=0.2)

    def test_the_winners_probability_is_not_taken_for_the_positive_class(self):
        rows = leery.read({"probability": [0.9, 0.6, 0.8, 0.7], "prediction": [1, 1, 0, 0]})
        assert (rows.kind, rows.predicted.tolist()) == ("top", [1, 1, 0, 0])


def test_a_logged_class_that_the_scores_do_not_give_is_warned_of():
    with pytest.warns(LeeryWarning, match="first in row 3"):
        leery.read(per_class("prob_{}", PROBS) | {"predicted": ["cat", "dog", "owl", "dog"]})


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
def test_a_logged_tie_may_go_either_way():
    assert len(leery.read({"prob_a": [0.4], "prob_b": [0.4], "prob_c": [0.2], "predicted": ["b"]})) == 1
    assert len(leery.read({"prob": [0.5, 0.5], "predicted": [0, 1]})) == 2


def test_a_sweep_is_not_pooled():
    table = per_class("prob_{}", PROBS) | {"level": [0, 0.5, 0, 0.5]}
    with pytest.raises(InputError, match="it is a sweep, with 2 levels"):
        leery.read(table)
    assert leery.read_sweep(table).at(0.5).confidence.tolist() == [0.6, 0.9]
    assert len(leery.read(table, columns={"level": None})) == len(leery.read(table | {"level": ["INFO"] * 4})) == 4
    with pytest.raises(InputError, match="needs a column called level"):
        leery.read_sweep(PROBS)
