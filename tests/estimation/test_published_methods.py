import numpy as np
import ot
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from leery import Predictions, estimate
from leery.estimation.transport import transport_cost


def exact_cost(probs, shares):
    return ot.emd2(np.full(len(probs), 1 / len(probs)), shares, 1 - probs, numItermax=10**7)


@pytest.mark.parametrize(("rows", "classes"), [(1, 3), (7, 2), (500, 2), (500, 10), (300, 100), (300, 1000)])
@pytest.mark.parametrize(("scale", "favour"), [(0.3, 0), (3, 0), (3, 2), (100, 0), (100, 10)])
def test_transport_agrees_with_pot(rows, classes, scale, favour):
    rng = np.random.default_rng(0)
    probs = softmax(scale * (rng.normal(size=(rows, classes)) + favour * np.eye(classes)[0]), axis=1)
    shares = rng.multinomial(2000, rng.dirichlet(np.ones(classes))) / 2000
    assert transport_cost(probs, shares) == pytest.approx(exact_cost(probs, shares), abs=0.001)


def test_methods_follow_their_papers_after_temperature_scaling(model):
    reference, target = model(2000, scale=2.5), model(800, scale=2.5, signal=0.6, favour=1)
    own = np.arange(2000), reference.label_index
    best = minimize_scalar(lambda t: -log_softmax(reference.logits / t, axis=1)[own].mean(), bounds=(0.1, 10)).x
    in_domain, shifted = (softmax(rows.logits / best, axis=1) for rows in (reference, target))
    accuracy = reference.correct.mean()

    guess = estimate(reference, target)
    assert guess.temperature == pytest.approx(best, rel=1e-3)
    assert guess.methods == pytest.approx(
        {
            "average_confidence": shifted.max(axis=1).mean(),
            "difference_of_confidences": accuracy - in_domain.max(axis=1).mean() + shifted.max(axis=1).mean(),
            "atc": (shifted.max(axis=1) >= np.quantile(in_domain.max(axis=1), 1 - accuracy)).mean(),
            "cot": 1 - exact_cost(shifted, np.bincount(reference.label_index) / 2000),
        },
        abs=0.002,
    )


def test_atc_reproduces_the_reference_when_confidences_tie():
    reference = Predictions.from_probs([[0.6, 0.4]] * 6 + [[0.1, 0.9]] * 4, [0, 0, 0, 0, 1, 1, 1, 1, 1, 1])
    assert estimate(reference, reference).methods["atc"] == pytest.approx(0.8)


@pytest.mark.parametrize("logged", ["reference", "target", "both"])
def test_a_log_of_winners_has_fewer_methods_and_the_same_headline(model, logged):
    def winners(rows):
        return Predictions.from_top(rows.confidence, rows.predicted, rows.labels)

    reference, target = model(2000, scale=0.5), model(500, scale=0.5, signal=0.5, favour=1)
    guess = estimate(
        reference if logged == "target" else winners(reference), target if logged == "reference" else winners(target)
    )
    assert list(guess.methods) == ["average_confidence", "difference_of_confidences", "atc"]
    assert guess.methods["average_confidence"] == pytest.approx(target.confidence.mean())
    assert guess.temperature is None
    assert "no COT" in guess.reason
    assert guess.accuracy == pytest.approx(estimate(reference, target).accuracy, abs=1e-6)
