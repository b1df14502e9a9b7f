"""`Guard`, from Python."""

import numpy as np
import pytest
from scipy.special import softmax

from leery import InputError, LeeryWarning, Predictions
from leery.guarding import Guard, Outcome


@pytest.fixture(scope="module")
def guard(draw):
    return Guard(draw(3000))


def rejected(guard, rows):
    return 1 - guard.check(rows).accepted.mean()


def errors_caught(guard, rows):
    return Outcome.of(guard.check(rows), rows).errors_caught


def confidence_catches(reference, rows, reject=0.05):
    return np.mean(rows.log_odds[~rows.correct] < np.quantile(reference.log_odds, reject))


@pytest.mark.parametrize("reject", [0.02, 0.05, 0.3])
def test_fresh_rows_are_rejected_as_often_as_asked(draw, reject):
    guard = Guard(draw(3000), reject=reject)
    assert guard.reference.rejected == pytest.approx(reject, abs=0.001)
    assert rejected(guard, draw(5000, 1)) == pytest.approx(reject, rel=0.25)


def test_so_they_are_with_fewer_rows_than_dimensions(draw):
    shares = [rejected(Guard(draw(100, seed, width=200)), draw(400, 99, width=200)) for seed in range(10)]
    assert 0.03 < np.mean(shares) < 0.075


def test_a_blind_spot_is_closed_by_embeddings_and_not_by_logits(draw, guard):
    blind = draw(1000, 1, blind=12)
    assert np.mean(guard.check(blind).reason == "unfamiliar") > 0.97
    assert rejected(Guard(draw(3000).with_columns(embeddings=None)), blind) < 0.07


def test_no_confidence_excuses_an_unfamiliar_row(draw, guard):
    rows = Predictions.from_logits([[1e4, 0, 0]] * 200, embeddings=draw(200, 1, blind=12).embeddings)
    assert rejected(guard, rows) > 0.97


@pytest.mark.parametrize("reject", [0.01, 0.05])
def test_ordinary_mistakes_are_still_caught_when_distance_says_nothing_of_them(draw, reject):
    def with_noise(rows, seed):
        return rows.with_columns(embeddings=np.random.default_rng(seed).normal(size=(len(rows), 8)).astype("f4"))

    references, fresh = [with_noise(draw(2000, seed), seed) for seed in range(1, 6)], with_noise(draw(10_000), 9)
    ours = sum(errors_caught(Guard(each, reject=reject), fresh) for each in references)
    assert ours > 0.75 * sum(confidence_catches(each, fresh, reject) for each in references)


def test_rows_that_are_nothing_unusual_are_ordered_by_confidence(draw, guard):
    decisions = guard.check(draw(2000, 1))
    best = np.argsort(-decisions.score)[:1000]
    assert np.mean(decisions.confidence[best] > np.median(decisions.confidence)) > 0.8


def test_logits_alone_show_doubt_that_is_spread_thinly_over_all_classes():
    rng = np.random.default_rng(0)
    rivals = np.full((2000, 10), -20.0)
    rivals[:, 0], rivals[:, 1] = 0, -rng.uniform(0, 6, 2000)
    thin = Predictions.from_logits([[0] + [-5.5] * 9])
    reference = Predictions.from_logits(rivals)
    assert thin.confidence[0] > np.median(reference.confidence)
    assert Guard(reference).check(thin).reason.tolist() == ["unsure"]


def test_accepted_rows_reach_the_accuracy_asked_for(draw):
    fresh = draw(15_000)
    outcomes = [Outcome.of(Guard(draw(1500, seed), accuracy=0.97).check(fresh), fresh) for seed in range(1, 11)]
    assert fresh.correct.mean() < 0.94
    assert sum(each.accepted_accuracy >= 0.97 for each in outcomes) >= 9
    assert np.median([each.rejected for each in outcomes]) < 0.3


def test_unlabelled_rows_are_not_taken_for_errors(draw):
    partly = Predictions.concat([draw(3000), draw(3000, 1).without_labels()])
    assert Guard(partly, accuracy=0.97).reference.rejected < 0.3


def test_probabilities_are_calibrated_and_decisions_unchanged(draw, guard):
    rows = draw(50, 1)
    decisions = guard.check(rows)
    assert guard.temperature == pytest.approx(2, rel=0.1)
    np.testing.assert_allclose(decisions.probs, softmax(rows.logits / guard.temperature, axis=1), rtol=1e-6)
    np.testing.assert_allclose(decisions.confidence, decisions.probs.max(axis=1), rtol=1e-6)
    assert decisions.predicted.tolist() == rows.predicted.tolist()


def test_without_labels_or_errors_the_probabilities_are_the_models(draw):
    for reference in (draw(500).without_labels(), draw(500, apart=12)):
        guard = Guard(reference)
        assert guard.temperature is None
        np.testing.assert_allclose(guard.check(reference).probs, reference.probs, rtol=1e-6)


def test_a_row_is_decided_alone_as_in_a_batch_and_whatever_its_label(draw, guard):
    rows = draw(600, 1)
    together = guard.check(rows)
    alone = [guard.check(rows[i].without_labels()).score[0] for i in range(0, 600, 10)]
    np.testing.assert_allclose(alone, together.score[::10], atol=1e-3)
    assert np.array_equal(together.accepted, together.score >= guard.threshold)
    assert np.array_equal(together.accepted, together.reason == "")
    assert len(guard.check(rows[:0])) == 0


def test_classes_are_bound_by_name_and_probabilities_do_for_logits(draw):
    guard, rows = Guard(draw(500, classes=list("abc"))), draw(100, 1, classes=list("abc"))
    turned = Predictions.from_probs(rows.probs[:, ::-1], classes=list("cba"), embeddings=rows.embeddings)
    np.testing.assert_allclose(guard.check(turned).score, guard.check(rows).score, atol=0.01)
    assert guard.check(turned).classes == ("a", "b", "c")


def test_a_binary_model_keeps_its_threshold(loans):
    reference = loans(1000)
    guard = Guard(Predictions.from_probs(reference.probs[:, 1], reference.labels, threshold=0.2))
    decisions = guard.check(Predictions.from_probs([0.01, 0.21, 0.99]))
    assert (decisions.predicted.tolist(), decisions.reason.tolist()) == ([0, 1, 1], ["", "unsure", ""])


def test_a_log_of_winners_is_guarded_by_its_confidence(draw):
    rows = draw(1000)
    guard = Guard(Predictions.from_top(rows.confidence, rows.predicted, rows.labels))
    decisions = guard.check(Predictions.from_top([0.4, 0.999], [0, 2]))
    assert (decisions.accepted.tolist(), decisions.probs) == ([False, True], None)
    assert decisions.to_dict()["confidence"] == pytest.approx([0.4, 0.999])
    with pytest.raises(InputError, match="fitted on only the winning class"):
        guard.check(rows)


def test_ties_that_keep_the_share_from_being_met_are_reported():
    with pytest.warns(LeeryWarning, match="rejects 0.0% of them"):
        Guard(Predictions.from_probs(np.repeat([0.7, 0.9], 100)))


def test_an_odd_direction_counts_for_more_in_a_long_embedding(draw, guard):
    rows = draw(500, 1, blind=2)
    assert rejected(guard, rows) < 0.3 < 0.8 < rejected(guard, rows.with_columns(embeddings=4 * rows.embeddings))


def test_the_embeddings_unit_does_not_matter(draw, guard):
    def shrunk(rows):
        return rows.with_columns(embeddings=rows.embeddings / 1024)

    rows = draw(200, 1, blind=2)
    np.testing.assert_allclose(Guard(shrunk(draw(3000))).check(shrunk(rows)).score, guard.check(rows).score, atol=0.01)


def test_zero_vectors_are_unfamiliar_unless_the_reference_has_them(draw):
    rng = np.random.default_rng(0)
    embeddings = rng.normal(size=(1000, 64))  # further from each other than from the origin
    zero = Predictions.from_logits([[9, 0, 0]], embeddings=np.zeros((1, 64)))
    assert Guard(Predictions.from_logits(draw(1000).logits, embeddings=embeddings)).check(zero).reason == "unfamiliar"
    embeddings[:200] = 0
    assert Guard(Predictions.from_logits(draw(1000).logits, embeddings=embeddings)).check(zero).accepted


def test_extreme_values_give_finite_scores(draw, guard):
    rows = Predictions.from_logits([[1e30, 0, -np.inf], [0, 0, 0]], embeddings=[[3e38] * 12, [1e-44] * 12])
    assert np.isfinite(guard.check(rows).score).all()
    same = Guard(draw(200).with_columns(embeddings=np.ones((200, 12), "f4")))
    assert set(same.check(draw(20)).reason) == {"unfamiliar"}


def test_classes_without_rows_need_none(draw):
    rows = draw(3000)
    decisions = Guard(rows[rows.predicted_index < 2]).check(draw(2000, 1))
    assert decisions.probs.shape == (2000, 3)
    assert (
        decisions.accepted[decisions.predicted < 2].mean() > 0.93 > decisions.accepted[decisions.predicted == 2].mean()
    )


def test_bad_rows_are_refused(draw, guard):
    with pytest.raises(InputError, match="have 5 dimensions, and the reference's have 12"):
        guard.check(draw(3, width=5))
    with pytest.raises(InputError, match="fitted on embeddings, and these rows have none"):
        guard.check(Predictions.from_logits([[3, 0, 0]]))
    with pytest.raises(InputError, match="2 columns of scores"):
        guard.check(Predictions.from_logits([[3, 0]], embeddings=np.ones((1, 12))))
    with pytest.raises(InputError, match=r"embeddings.*nan"):
        guard.check(Predictions.from_logits([[3, 0, 0]], embeddings=np.full((1, 12), np.nan)))
    with pytest.raises(InputError, match="fitted on embeddings"):
        guard.check(np.zeros((1, 3)))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows, {"reject": 5}, "reject is 5"),
        (lambda rows: rows, {"reject": float("nan")}, "reject is nan"),
        (lambda rows: rows, {"accuracy": 1}, "accuracy is 1"),
        (lambda rows: rows, {"reject": 0.1, "accuracy": 0.9}, "give one of them"),
        (lambda rows: rows[:10], {}, "10 rows; give at least 20"),
        (Predictions.as_foreign, {}, "declared foreign"),
        (lambda rows: rows.relabelled({0: "cat"}), {}, "not among the classes"),
        (Predictions.without_labels, {"accuracy": 0.9}, "with labels"),
        (lambda rows: rows.with_columns(chance=np.linspace(0.1, 1, 200)), {"accuracy": 0.9}, "unequal chances"),
    ],
)
def test_bad_requests_are_refused(draw, change, options, message):
    with pytest.raises(InputError, match=message):
        Guard(change(draw(200)), **options)
