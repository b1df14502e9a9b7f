import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics import balanced_accuracy_score, f1_score, log_loss

import leery
from leery import InputError, LeeryWarning, Predictions, Repair
from leery.repairing import layer, remedies
from leery.repairing.aims import Aim, Decided

FIXTURES = Path(__file__).parents[1] / "fixtures"


def steady(logits, _):
    return logits


def first_class_takes_over(logits, _):
    return logits + 3 * np.eye(logits.shape[1])[0]


def reversed_in_a_corner(logits, features):
    return np.where((features > 0).all(axis=1, keepdims=True), -logits, logits)


class Traffic:
    """Rows whose truth is known: a `world` gives the true logits from the model's own, and from two features."""

    def __init__(self, classes=3, *, seed=0, features=False, embeddings=False, rare=0.0):
        self.classes, self.rng, self.rows, self.rare = classes, np.random.default_rng(seed), 0, rare
        self.features, self.embeddings = features, embeddings

    def __call__(self, rows, world=steady, **options):
        logits = self.rng.normal(scale=2, size=(rows, self.classes)) - self.rare * np.eye(self.classes)[-1]
        inputs, self.rows = self.rng.normal(size=(rows, 2)), self.rows + rows
        labels = (world(logits, inputs) + self.rng.gumbel(size=logits.shape)).argmax(axis=1)
        return Predictions.from_logits(
            logits,
            labels,
            ids=np.arange(self.rows - rows, self.rows),
            features={"a": inputs[:, 0], "b": inputs[:, 1]} if self.features else None,
            embeddings=np.tile(inputs, 40) if self.embeddings else None,
            **options,
        )


def labelled_in(rows, which, chance=None):
    return rows.without_labels().with_labels(rows.ids[which], rows.labels[which], chance)


def taught(traffic, world, updates=4, rows=50, **options):
    repair = Repair(traffic(1000), **options)
    for _ in range(updates):
        repair.update(traffic(rows, world))
    return repair


def gain_on(repair, rows):
    return repair.apply(rows).correct.mean() - rows.correct.mean()


def test_the_layer_is_a_gaussian_process_and_no_block_sees_its_own_labels():
    rng = np.random.default_rng(0)
    probs, labels = rng.dirichlet(np.ones(3), 60), rng.integers(3, size=60)
    inputs, starts = np.hstack([probs, rng.normal(size=(60, 2))]).astype(np.float32), np.array([0, 20, 40])
    trial = layer.Trial.of(inputs, labels[:, None], np.ones(60), starts, np.ones(60, bool), 3)

    vectors, place = inputs[:, 3:].astype(float), np.arange(60)
    whitened = vectors @ np.linalg.inv(np.cov(vectors.T, bias=True)) @ vectors.T / 2
    linear = layer.OUTPUTS * probs @ probs.T + layer.LINEAR * vectors @ vectors.T + layer.WHITENED * whitened
    logs = np.log(probs + 0.0002 / 3) - np.log(probs + 0.0002 / 3).mean(axis=0)
    linear += layer.LOGS * logs @ logs.T / logs.var(axis=0).sum()
    gram = (layer.BIAS + linear + layer.LOCAL * Matern(nu=0.5)(inputs)) * np.exp(
        -abs(place[:, None] - place) / layer.MEMORY
    )
    residuals = np.eye(3)[labels] - probs

    def pooled(raw, correction):
        first, second = trial.layer.exponents
        found = (raw + 0.0002 / 3) ** first * (np.maximum(raw + correction, 0) + 0.05 / 3) ** second
        return found / found.sum(axis=1, keepdims=True)

    early = np.linalg.solve(gram[:40, :40] + layer.NOISE * np.eye(40), residuals[:40])
    assert trial.held_out[40:, 0] == pytest.approx(pooled(probs[40:], gram[40:, :40] @ early), abs=2e-3)
    every = np.linalg.solve(gram + layer.NOISE * np.eye(60), residuals)
    assert trial.layer(inputs.T).T[-1:] == pytest.approx(pooled(probs[-1:], gram[-1:] @ every), abs=1e-2)


@pytest.mark.parametrize("features", [False, True])
def test_a_sound_model_is_left_alone(features):
    traffic = Traffic(features=features)
    repair, rows = Repair(traffic(1000)), traffic(10)
    for _ in range(12):
        assert repair.apply(rows) is rows
        repair.update(traffic(50))
    assert repair.effect.labels == 600 and repair.effect.gain.low == repair.effect.gain.high == 0


def test_a_new_mix_of_classes_is_won_back_almost_whole():
    traffic = Traffic()
    repair, rows = taught(traffic, first_class_takes_over), traffic(20_000, first_class_takes_over)
    best = first_class_takes_over(rows.logits, None).argmax(axis=1) == rows.label_index
    fixed = repair.apply(rows)
    assert gain_on(repair, rows) > 0.8 * (best.mean() - rows.correct.mean()) > 0.1
    assert log_loss(rows.labels, fixed.probs) < 0.6 * log_loss(rows.labels, rows.probs)
    assert (fixed.classes, fixed.ids.tolist()) == (rows.classes, rows.ids.tolist())
    assert (fixed.predicted_index == fixed.probs.argmax(axis=1)).all()
    assert repair.apply(rows[7]).probs == pytest.approx(fixed.probs[7:8], abs=1e-5)
    assert len(repair.apply(rows[:0])) == 0


def test_a_model_that_has_become_sure_of_one_class_is_read_by_its_logits():
    def stuck(rows):
        return Predictions.from_logits(rows.logits / 2 + [7, 0, 0], rows.labels)

    traffic = Traffic()
    repair = Repair(traffic(1000))
    repair.update(stuck(traffic(500)))
    assert gain_on(repair, stuck(traffic(5000))) > 0.3


@pytest.mark.parametrize("inputs", [{"features": True}, {"embeddings": True}])
def test_a_fault_in_one_corner_is_mended_from_the_inputs(inputs):
    traffic = Traffic(2, **inputs)
    repair = taught(traffic, reversed_in_a_corner, rows=150)
    assert gain_on(repair, traffic(5000, reversed_in_a_corner)) > 0.08
    with pytest.raises(InputError, match=f"uses the reference's {next(iter(inputs))}"):
        repair.apply(Traffic(2)(5))


def test_it_goes_back_when_the_evidence_goes():
    traffic = Traffic()
    repair, rows = taught(traffic, first_class_takes_over, updates=2), traffic(5000)
    assert repair.active
    for _ in range(3):
        repair.update(traffic(50))
    assert gain_on(repair, rows) > -0.01
    for _ in range(12):
        repair.update(traffic(100))
    assert repair.apply(rows) is rows


def test_the_gain_is_from_labels_that_came_after_the_fit():
    traffic = Traffic()
    repair = taught(traffic, first_class_takes_over, updates=1, rows=200)
    assert repair.active and repair.effect.gain.value == 0
    later = traffic(200, first_class_takes_over)
    expected = gain_on(repair, later) / 2
    repair.update(later)
    assert repair.effect.gain.low < repair.effect.gain.value == pytest.approx(expected)


def test_the_range_holds_the_true_gain_nine_times_in_ten():
    rng, aim = np.random.default_rng(0), Aim.of(Traffic(2)(5).spec.task)

    def covers():
        raw, repaired = np.array([[0, 0], [1, 0], [0, 1]])[rng.choice(3, 60, p=[0.85, 0.11, 0.04])].T
        gain = aim.effect(Decided(np.zeros(60, int), raw, repaired, np.ones(60))).gain
        return gain.low <= 0.07 <= gain.high

    assert 0.84 <= np.mean([covers() for _ in range(60)]) < 1


@pytest.mark.filterwarnings("error::leery.LeeryWarning")
def test_rows_that_come_again_count_once_and_their_latest_label_stands():
    traffic = Traffic()
    reference, rows, later = traffic(1000), traffic(120, first_class_takes_over), traffic(50)
    right, corrected = Repair(reference), Repair(reference)
    right.update(rows)
    corrected.update(rows.without_labels())
    corrected.update(rows.with_labels(rows.ids, (rows.labels + 1) % 3))
    for again in (rows, rows[::-1], rows[:9], Predictions.concat([rows, rows])):
        corrected.update(again)
    assert corrected.labels == 120 and corrected.effect == right.effect
    assert corrected.apply(later).probs == pytest.approx(right.apply(later).probs)

    growing = Repair(reference)
    for count in (40, 80, 120):
        growing.update(labelled_in(rows, slice(count)))
    assert growing.labels == 120 and growing.effect.raw == pytest.approx(rows.correct.mean())


def test_late_labels_for_old_rows_do_not_pass_for_the_present():
    traffic = Traffic()
    reference, rows = traffic(1000), traffic(100)
    old = traffic(200, time=1e9 + np.arange(200))
    new = traffic(200, first_class_takes_over, time=2e9 + np.arange(200))
    in_order, late = Repair(reference), Repair(reference)
    for first, second in ((old, new), (new, old)):
        in_order.update(first)
        late.update(second)
    assert late.active and late.apply(rows).probs == pytest.approx(in_order.apply(rows).probs)


def test_labels_are_weighted_by_their_chance():
    traffic = Traffic(2)
    repair, rows = Repair(traffic(1000)), traffic(4000)
    chance = np.where(rows.correct, 0.04, 0.4)
    picked = traffic.rng.random(4000) < chance
    repair.update(labelled_in(rows, picked, chance[picked]))
    assert not repair.active and repair.effect.raw == pytest.approx(rows.correct.mean(), abs=0.03)


def test_complaints_alone_teach_nothing():
    traffic = Traffic(2)
    repair, rows = Repair(traffic(1000)), traffic(2000)
    wrong = ~rows.correct
    with pytest.warns(LeeryWarning, match="drawn at random"):
        repair.update(rows.without_labels().with_labels(rows.ids[wrong], rows.labels[wrong], random=False))
    assert not repair.active and repair.effect is None


def sampled(rows, among, chance, *, stated=True):
    picked = among & (np.random.default_rng(0).random(len(rows)) < chance)
    return labelled_in(rows, picked, np.full(picked.sum(), chance) if stated else None)


def test_labels_for_one_kind_of_row_teach_nothing():
    traffic = Traffic(2)
    reference, rows = traffic(1000), traffic(6000)
    disputed = traffic.rng.random(6000) < np.where(rows.correct, 0.1, 0.7)
    for given in (sampled(rows, disputed, 0.2), sampled(rows, rows.confidence < 0.7, 0.2, stated=False)):
        learner = Repair(reference)
        with pytest.warns(LeeryWarning, match="all kinds of row"):
            learner.update(given)
        with pytest.warns(LeeryWarning, match="all kinds of row"):
            record = leery.repair(reference, given, every=60).record
        assert (learner.effect, record.effect, record.active, record.verdict) == (None, None, False, "unknown")


@pytest.mark.parametrize("among", [np.arange(6000) >= 4500, np.arange(6000) % 8 > 0], ids=["lately", "some skipped"])
def test_a_sample_of_part_of_a_stretch_is_learnt_from(among):
    traffic = Traffic(2)
    repair, rows = Repair(traffic(1000)), traffic(6000, first_class_takes_over)
    repair.update(sampled(rows, among, 0.3))
    assert repair.active and repair.effect.raw == pytest.approx(rows.correct.mean(), abs=0.05)


def test_a_class_that_the_model_lacks_is_an_error_with_and_without():
    traffic = Traffic()
    repair, rows = Repair(traffic(1000)), traffic(300)
    repair.update(rows.with_labels(rows.ids[::2], ["new"] * 150))
    repair.update(traffic(50).as_foreign())
    assert not repair.active
    assert repair.effect.raw == repair.effect.repaired == pytest.approx(rows.correct[1::2].sum() / 350)


@pytest.mark.parametrize("costs", [{"fn": 20, "fp": 1}, [[0, 1], [20, 0]], {1: {0: 20}}])
@pytest.mark.parametrize("overstated", [0, 2])
def test_costs_give_bayes_threshold_even_if_the_model_overstates(costs, overstated):
    rows = Traffic(2, rare=3)(20_000, lambda logits, _: logits - [0, overstated])
    repair = Repair(rows, costs=costs)
    assert np.log(repair.threshold / (1 - repair.threshold)) == pytest.approx(overstated - np.log(20), abs=0.5)
    fixed = repair.apply(rows)
    assert (fixed.scores == rows.scores).all()
    assert (fixed.predicted_index == (rows.probs[:, 1] > repair.threshold)).all()


def test_a_metric_moves_the_decisions_towards_rare_classes():
    for classes, metric, score in ((2, "f1", f1_score), (3, "balanced_accuracy", balanced_accuracy_score)):
        traffic = Traffic(classes, rare=6)
        repair, rows = Repair(traffic(20_000), metric=metric), traffic(20_000)
        assert score(rows.labels, repair.apply(rows).predicted) > score(rows.labels, rows.predicted) + 0.01


def test_the_models_own_threshold_stays():
    traffic = Traffic(2)
    repair = Repair(traffic(1000, threshold=0.3))
    repair.update(traffic(300, first_class_takes_over))
    fixed = repair.apply(traffic(500))
    assert repair.active and (fixed.predicted_index == (fixed.probs[:, 1] >= 0.3)).all()


def test_a_handful_of_labels_chooses_no_threshold():
    traffic = Traffic(2)
    for reference in (traffic(1), traffic(1).without_labels()):
        repair = Repair(reference, costs={"fn": 5})
        repair.update(traffic(1))
        assert repair.threshold is None


def test_a_threshold_is_not_moved_to_game_a_metric():
    with pytest.warns(LeeryWarning, match="would make recall perfect"):
        assert Repair(Traffic(2)(1000), metric="recall").threshold is None


@pytest.mark.parametrize(
    ("classes", "options", "words"),
    [
        (2, {"metric": "cost"}, "say what errors cost"),
        (2, {"costs": {"fn": "dear"}}, "no number"),
        (2, {"costs": {"fn": -1}}, "from 0 up"),
        (2, {"costs": {"fn": 0, "fp": 0}}, "more than another"),
        (3, {"costs": {"fn": 5}}, "only a binary model"),
        (3, {"costs": {"cat": {0: 5}}}, "no class"),
        (3, {"costs": [[0, 1], [1, 0]]}, "3 classes"),
    ],
)
def test_an_aim_that_makes_no_sense_is_refused(classes, options, words):
    with pytest.raises(InputError, match=words):
        Repair(Traffic(classes)(100), **options)


def test_a_log_of_winners_is_refused():
    with pytest.raises(InputError, match="every class's score"):
        Repair(Predictions.from_top([0.9, 0.8], [0, 1], [0, 1]))


def test_frames_with_no_labels_in_the_reference():
    def frame(rows):
        return pl.DataFrame({"prob": rows.probs[:, 1], "label": rows.labels, "shop": ["a"] * len(rows)})

    traffic = Traffic(2)
    repair, rows = Repair(frame(traffic(100)).drop("label")), traffic(2000, first_class_takes_over)
    repair.update(frame(traffic(200, first_class_takes_over)))
    assert repair.reference is None and repair.apply(frame(rows)).correct.mean() > rows.correct.mean() + 0.1


@pytest.mark.parametrize("form", ["frame", "file", "predictions"])
def test_a_row_that_is_given_twice_gets_two_answers_and_is_learnt_once(form, tmp_path):
    traffic = Traffic(2)
    repair, rows = taught(traffic, first_class_takes_over), traffic(40, first_class_takes_over)
    order = np.r_[0, 0:40, 39:9:-1]
    table = pl.DataFrame({"id": rows.ids, "prob": rows.probs[:, 1], "label": rows.labels})[order]
    table.write_csv(tmp_path / "log.csv")
    given = {"frame": table, "file": tmp_path / "log.csv", "predictions": rows[order]}[form]
    fixed, before = repair.apply(given), repair.labels
    assert repair.active and fixed.ids.tolist() == rows.ids[order].tolist()
    assert fixed.probs == pytest.approx(repair.apply(rows).probs[order], abs=1e-4)
    repair.update(given)
    assert repair.labels == before + 40


def test_a_saved_repair_carries_on_as_if_nothing_had_happened(tmp_path):
    traffic = Traffic(2, features=True)
    repair = taught(traffic, first_class_takes_over, costs={"fn": 5})
    repair.save(tmp_path / "model.repair")
    loaded, more, rows = Repair.load(tmp_path / "model.repair"), traffic(50, first_class_takes_over), traffic(100)
    for each in (repair, loaded):
        each.update(more)
    assert loaded.to_bytes() == repair.to_bytes() and loaded.effect == repair.effect
    assert loaded.apply(rows).to_bytes() == repair.apply(rows).to_bytes()
    (tmp_path / "model.repair").write_bytes(repair.to_bytes()[:500])
    with pytest.raises(InputError, match="damaged"):
        Repair.load(tmp_path / "model.repair")


def test_format_1_gives_what_it_gave():
    folder = FIXTURES / "repair-1"
    repair, expected = Repair.load(folder / "model.repair"), json.loads((folder / "expected.json").read_text())
    fixed = repair.apply(pl.DataFrame(expected["rows"]))
    assert fixed.probs == pytest.approx(np.array(expected["probs"]), abs=1e-4)
    assert fixed.predicted.tolist() == expected["predicted"] and repair.labels == expected["labels"]


def test_remedies_tell_of_the_judged_periods_alone():
    traffic = Traffic()
    reference = traffic(2000)
    periods = [traffic(100, world) for world in [steady] * 2 + [first_class_takes_over] * 5]
    weights, judged = [np.full(100, 10.0)] * 7, [False] * 3 + [True] * 4
    found, late = remedies(reference, periods, weights, judged), Predictions.concat(periods[3:])
    assert (found.labels, found.raw) == (400, pytest.approx(late.correct.mean())) and found.gain.low > 0.1
    sure = late.confidence >= np.quantile(late.confidence, found.rejected)
    assert late.correct[sure].mean() == pytest.approx(reference.correct.mean(), abs=0.02)
    assert remedies(reference, [periods[0][:10]], [np.ones(10)], [True]) is None


def test_the_manuals_formula_gives_the_same_answers():
    members = np.load(FIXTURES / "repair-1" / "model.repair", allow_pickle=False)
    saved = json.loads(members["leery"].tobytes(), object_hook=lambda part: members.get(part.get("array", ""), part))
    expected = json.loads((FIXTURES / "repair-1" / "expected.json").read_text())
    rows, vectors, fit = pl.DataFrame(expected["rows"]), saved["vectors"], saved["correction"]["layer"]
    shop, price = vectors["features"]["features"]
    for row, probs, decision in zip(rows.to_dicts(), expected["probs"], expected["predicted"], strict=True):
        coordinates = [row["shop"] == name for name in (*shop["categories"], None)]
        coordinates += [(row["price"] - price["centre"]) / price["spread"], 0]
        coordinates += [*row["embedding"] / np.linalg.norm(row["embedding"]), 0]
        p = np.array([1 - row["prob"], row["prob"]])
        u, logs = np.r_[p, (np.arcsinh(coordinates) - vectors["centre"]) @ vectors["projection"]], np.log(p + 0.0001)
        r = fit["bias"] + u @ fit["weights"] + logs @ fit["log_weights"]
        r += np.exp(-np.linalg.norm(u - fit["points"], axis=1)) @ fit["pulls"]
        q = softmax(fit["exponents"] @ np.array([logs, np.log(np.maximum(p + r, 0) + 0.025)]))
        assert q == pytest.approx(probs, abs=1e-4) and (q @ saved["correction"]["rule"]["payoffs"]).argmax() == decision
