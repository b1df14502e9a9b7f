"""Files that could be bound to the wrong classes are read rightly, or refused with the remedy."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import leery
from leery import InputError, LeeryWarning, Predictions

rng = np.random.default_rng(0)
CLASSES = np.array(["fox", "cat", "dog"])
Y = rng.integers(3, size=300)
LOGITS = rng.normal(size=(300, 3)) + 2.5 * np.eye(3)[Y]
PROBS, WINNERS = softmax(LOGITS, axis=1), LOGITS.argmax(axis=1)
RANKED = [[{"label": CLASSES[i], "score": row[i]} for i in np.argsort(-row)] for row in PROBS]

FRAUD = rng.random(600) < 0.1
P_FRAUD = 1 / (1 + np.exp(3.5 - 5 * FRAUD - rng.normal(size=600)))
NAMES, FLAGGED = np.where(FRAUD, "fraud", "legit"), P_FRAUD >= 0.5
SURE = np.maximum(P_FRAUD, 1 - P_FRAUD)


def columns(pattern="{}", scores=LOGITS, names=CLASSES):
    return {pattern.format(name): scores[:, i] for i, name in enumerate(names)}


def assert_three_classes(rows):
    assert rows.confidence == pytest.approx(PROBS.max(axis=1))
    assert rows.correct.tolist() == (WINNERS == Y).tolist()


def assert_two_classes(rows):
    assert rows.confidence == pytest.approx(SURE)
    assert rows.correct.tolist() == (FLAGGED == FRAUD).tolist()


@pytest.mark.parametrize(
    "table",
    [
        columns("prob_{}", PROBS) | {"label": CLASSES[WINNERS], "true_label": CLASSES[Y]},
        columns("logit_{}") | {"logit_max": LOGITS.max(axis=1), "label": Y},
        columns("logit_{}", names=["max", "min", "mid"]) | {"label": np.array(["max", "min", "mid"])[Y]},
        columns(names=["en", "id", "date"]) | {"label": np.array(["en", "id", "date"])[Y]},
        columns(scores=PROBS, names=["en", "id", "fr"]) | {"label": Y},
        columns("prob_{}", PROBS, [1, 1.5, 2]) | {"y_true": np.array([1, 1.5, 2])[Y]},
    ],
)
def test_columns_that_look_like_something_else(table):
    assert_three_classes(leery.read(table))


def test_a_column_that_no_label_vouches_for_is_asked_about():
    with pytest.raises(InputError, match="whether 'latency' is one"):
        leery.read(columns() | {"latency": rng.random(300), "label": CLASSES[Y]})


@pytest.mark.parametrize("orient", ["columns", "index"])
def test_a_frame_with_any_index_as_json(orient, tmp_path):
    pd.DataFrame(columns("logit_{}") | {"label": Y}, index=range(5, 305)).to_json(tmp_path / "p.json", orient=orient)
    assert_three_classes(leery.read(tmp_path / "p.json"))


def test_integer_labels_count_in_the_references_order():
    table = columns("logit_{}") | {"label": Y}
    with pytest.warns(LeeryWarning, match="another order"):
        assert_three_classes(leery.read(dict(reversed(table.items())), like=leery.read(table)))


def test_nameless_columns_never_take_an_order_that_leery_made_up(tmp_path):
    ranked = leery.read(RANKED, labels=CLASSES[Y])
    ranked.save(tmp_path / "saved")
    lone = leery.read({"score": P_FRAUD, "label": NAMES}, positive="fraud")
    for reference, scores in (ranked, PROBS), (leery.read(tmp_path / "saved"), PROBS), (lone, PROBS[:1, :2] * 0 + 0.5):
        with pytest.raises(InputError, match="--classes"):
            leery.read(scores, like=reference)
        with pytest.raises(InputError, match="--classes"):
            Predictions.from_probs(scores).aligned_to(reference)
    assert_three_classes(leery.read(PROBS, labels=Y, like=leery.read(RANKED, classes=CLASSES)))


def test_a_monitor_remembers_that_the_order_was_made_up(tmp_path):
    with pytest.warns(LeeryWarning, match="reference"):
        monitor = leery.Monitor(leery.read(RANKED))
    monitor.save(tmp_path / "state")
    for one in monitor, leery.Monitor.load(tmp_path / "state"):
        with pytest.raises(InputError, match="--classes"):
            one.update(Predictions.from_probs(PROBS))
        assert one.update(Predictions.from_probs(PROBS, classes=CLASSES)) == []


def test_a_saved_lone_score_is_still_the_positive_class_s(tmp_path):
    reference = Predictions.from_probs(P_FRAUD, classes=["fraud", "legit"], positive="fraud")
    Predictions.from_probs(P_FRAUD, NAMES).save(tmp_path / "saved")
    for rows in leery.read(tmp_path / "saved"), leery.read(tmp_path / "saved", like=reference):
        aligned = rows.aligned_to(reference)
        assert aligned.predicted.tolist() == reference.predicted.tolist()
        assert_two_classes(aligned)


def test_a_label_1_beside_a_lone_score_is_asked_about_when_the_positive_class_is_first(tmp_path):
    reference = Predictions.from_probs(P_FRAUD, classes=["fraud", "legit"], positive="fraud", threshold=0.5)
    table, rows = {"score": P_FRAUD, "label": FRAUD.astype(int)}, Predictions.from_probs(P_FRAUD, FRAUD.astype(int))
    rows.save(tmp_path / "saved")
    for source in table, tmp_path / "saved":
        with pytest.raises(InputError, match="label 1 could mean"):
            leery.read(source, like=reference)
        assert_two_classes(leery.read(source, like=reference, label_map={0: "legit", 1: "fraud"}))
    with pytest.raises(InputError, match="label 1 could mean"):
        rows.aligned_to(reference)
    assert_two_classes(rows.relabelled({0: "legit", 1: "fraud"}).aligned_to(reference))


def test_two_swapped_classes_of_ten_are_named_in_the_audit_itself():
    truth = np.arange(500) % 10
    logits = np.random.default_rng(0).normal(size=(500, 10)) + 4 * np.eye(10)[truth]
    assert len(leery.audit(Predictions.from_logits(logits, truth)).findings) == 2
    with pytest.warns(LeeryWarning, match="for one another"):
        result = leery.audit(Predictions.from_logits(logits, np.array([0, 1, 7, 3, 4, 5, 6, 2, 8, 9])[truth]))
    assert "('2' as '7', '7' as '2')" in result.findings[-1]


def test_a_frames_default_column_numbers_are_no_names():
    reference = Predictions.from_logits(LOGITS, classes=CLASSES)
    assert_three_classes(Predictions.from_logits(pd.DataFrame(LOGITS), Y).aligned_to(reference))


def test_a_log_of_numbers_is_not_held_to_a_log_of_names():
    named, numbered = (Predictions.from_top(PROBS.max(axis=1), each, each) for each in (CLASSES[WINNERS], WINNERS))
    with pytest.raises(InputError, match="log them in the same way"):
        leery.estimate(named, numbered)


def test_one_stray_token_in_another_case_changes_nothing():
    answers = [{"Yes": np.log(0.9), "No": np.log(0.05)}] * 40 + [{"Yes": np.log(0.9), "yes": -30.0}]
    rows = leery.read({"top_logprobs": answers, "label": ["yes"] * 41})
    assert (rows.classes, rows.correct.all()) == (("No", "Yes"), True)


def test_a_label_outside_every_top_k_list_is_an_error_of_the_model():
    rows = leery.read([row[:2] for row in RANKED[:3]], labels=[RANKED[0][0]["label"], "owl", "owl"])
    rows.check_labels(reference=True)
    assert rows.correct.tolist() == [True, False, False]


@pytest.mark.parametrize("score", ["score", "confidence"])
def test_a_pipeline_whose_third_class_never_wins(score):
    winners = {"label": ["positive", "negative", "negative", "positive"], score: [0.9, 0.45, 0.95, 0.8]}
    assert leery.read(winners).predicted.tolist() == winners["label"]


@pytest.mark.parametrize(
    "table",
    [
        {"target": FRAUD, "prediction_label": FLAGGED, "prediction_score": SURE},
        {"label": FRAUD, "prediction": FLAGGED, "confidence": P_FRAUD},
        {"label": FRAUD, "prediction": FLAGGED, "confidence": SURE},
        {"label": FRAUD * 1, "prob_negative": 1 - P_FRAUD},
    ],
)
def test_a_binary_score_is_taken_for_the_right_class(table):
    assert_two_classes(leery.read(table))


def test_a_lone_score_that_is_never_low_is_asked_about():
    table = {"label": FRAUD, "decision": FLAGGED, "prob": SURE}
    with pytest.raises(InputError, match="--column predicted=NAME"):
        leery.read(table)
    assert_two_classes(leery.read(table, columns={"predicted": "decision"}))
    assert leery.read(table, columns={"scores": "prob"}).predicted.all()


@pytest.mark.parametrize("rows", [slice(None), P_FRAUD < 0.1])
def test_the_winners_probability_under_a_low_threshold(rows):
    reference = Predictions.from_probs(P_FRAUD, threshold=0.1)
    log = leery.read(
        {"prediction": reference.predicted[rows], "probability": reference.confidence[rows]}, like=reference
    )
    assert log.predicted.tolist() == reference.predicted[rows].tolist()


@pytest.mark.parametrize("classes", [["fraud", "legit"], ["legit", "fraud"]])
def test_one_column_is_the_positive_class_wherever_that_stands(classes):
    reference = Predictions.from_probs(P_FRAUD, NAMES, classes=classes, positive="fraud")
    assert_two_classes(reference)
    assert_two_classes(Predictions.from_probs(P_FRAUD, NAMES).aligned_to(reference))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Predictions.from_probs(P_FRAUD, NAMES, classes=["fraud", "legit"], threshold=0.1), "on 'legit'"),
        (lambda: Predictions.from_probs([0.2, 0.8]), "read as two rows"),
        (lambda: Predictions.from_logits([1.5, -1.0]), "read as two rows"),
        (lambda: leery.audit(Predictions.from_probs(P_FRAUD[::-1], FRAUD)), "guessing gives 50"),
        (lambda: leery.audit(Predictions.from_probs(1 - P_FRAUD, FRAUD)), "'0' as '1', '1' as '0'"),
        (lambda: leery.audit(Predictions.from_logits(LOGITS, 2 - Y, classes=CLASSES)), "'fox' as 'dog', 'dog' as"),
        (lambda: leery.estimate(*[Predictions.from_probs(1 - P_FRAUD, FRAUD)] * 2), "for one another"),
        (lambda: leery.audit(Predictions.from_probs(P_FRAUD, 2 * FRAUD - 1)), "if -1 is a class"),
        (
            lambda: leery.audit(Predictions.from_top(PROBS[:, 0], WINNERS, np.where(Y == 2, 9, Y))),
            "'9', which is never",
        ),
    ],
)
def test_likely_slips_are_warned_of(make, message):
    with pytest.warns(LeeryWarning, match=message):
        make()
