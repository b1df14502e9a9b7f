import numpy as np
import pytest
from sklearn import metrics

import leery
from leery import Predictions

pytestmark = pytest.mark.filterwarnings("ignore::leery.LeeryWarning")
ROWS = 400  # a period's


def regressor(rng, periods, harm):
    predicted = rng.gamma(4, 25, ROWS * periods) * rng.uniform(0.5, 2, periods).repeat(ROWS)
    return Predictions.from_values(predicted, predicted + rng.normal(0, 10 * (1 + 3 * harm), len(predicted)))


def classifier(rng, periods, harm):
    prob = rng.beta(0.2, 0.2 * rng.uniform(0.3, 3, periods).repeat(ROWS))
    return Predictions.from_probs(prob, (rng.random(len(prob)) < prob) ^ (rng.random(len(prob)) < 0.3 * harm))


@pytest.mark.parametrize(("model", "metric"), [(regressor, "mae"), (classifier, "accuracy"), (classifier, "brier")])
def test_harm_that_only_labels_showed_does_not_fade_while_they_lag(model, metric):
    rng = np.random.default_rng(0)
    reference, fine, hurt, later = (model(rng, *each) for each in ((10, 0), (10, 0), (6, 1), (24, 1)))
    truth, lagging = (
        leery.trend(reference, Predictions.concat([fine, hurt, last]), every=ROWS, metric=metric).periods[16:]
        for last in (later, later.without_labels())
    )
    true = np.array([each.metrics[metric].value for each in truth])
    low, value, high = np.array([each.metrics[metric].span for each in lagging]).T
    usual = leery.estimate(reference, fine).metrics[metric].value
    assert ((low <= true) & (true <= high)).mean() >= 0.9
    assert abs(value[-8:] - true[-8:]).mean() < abs(usual - true[-8:]).mean() / 2


@pytest.mark.parametrize(
    ("model", "metric", "by_scikit_learn"),
    [
        (regressor, "r2", metrics.r2_score),
        (regressor, "rmse", metrics.root_mean_squared_error),
        (classifier, "f1", metrics.f1_score),
    ],
)
def test_with_every_label_an_episodes_figure_is_that_of_its_rows(model, metric, by_scikit_learn):
    rng = np.random.default_rng(0)
    reference, log = model(rng, 10, 0), Predictions.concat([model(rng, 3, harm) for harm in (1, 1.5)])
    (episode,) = leery.trend(reference, log, every=ROWS, metric=metric).episodes
    assert episode.rows == len(log)
    assert episode.figure.value == pytest.approx(by_scikit_learn(log.labels.tolist(), log.predicted.tolist()), abs=1e-9)


def test_explain_asks_for_labels_in_other_units_to_be_mended():
    rng = np.random.default_rng(0)
    reference, fine, last = (regressor(rng, periods, 0) for periods in (10, 5, 1))
    log = Predictions.concat([fine, Predictions.from_values(last.predicted, 1000 * last.labels)])
    assert "Put them in the predictions' units" in leery.explain(reference, log, every=ROWS).advice
