"""The table of metrics. Every verb, flag, table and page that has metrics reads it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from leery.errors import InputError
from leery.metrics.metric import CLASSIFIERS, Metric
from leery.metrics.scales import LOSS, Scale
from leery.metrics.sums import Ranking, Sums
from leery.metrics.terms import Errors, Tags
from leery.stats.arrays import Floats

_A_LOSS: dict[str, Any] = {"scale": LOSS, "higher_is_better": False, "relative": True}
_ANY = Scale(-math.inf, math.inf)
_NO_SPREAD = 1e-13  # of the labels' squares: a spread as small is rounding


def _accuracy(s: Sums) -> tuple[Floats, Floats]:
    return s.confusion.right.sum(keepdims=True), s.confusion.predicted.sum(keepdims=True)


def _f1(s: Sums) -> tuple[Floats, Floats]:
    return s.counted.right, (s.counted.predicted + s.counted.actual) / 2


def _area_under_roc(ranking: Ranking) -> float:
    """The share of pairs in which the positive outscores the negative. Ties count as half."""
    return float(ranking.positives @ (ranking.negatives.cumsum() - ranking.negatives / 2) / ranking.pairs)


def _average_precision(ranking: Ranking) -> float:
    """The mean, over the positives, of the precision among the rows that score as high.

    A sampled row counts once in its own precision, however many it stands for, or few labels would read high.
    """
    hits, misses = (each[::-1].cumsum()[::-1] for each in ranking[:2])
    precision = (hits - ranking.unseen) / np.maximum(hits + misses - ranking.unseen, 1e-12)
    return float(ranking.positives @ precision / hits[0])


def _ece(s: Sums) -> float | None:
    return None if s.gaps is None else float(abs(s.gaps).sum() / s.rows)


def _r2(e: Errors) -> Any:
    spread = e.label_squared - e.label**2 / e.rows
    return 1 - e.squared / np.where(spread.real > _NO_SPREAD * e.label_squared.real, spread, np.nan)


def _micro_f1(t: Tags) -> Any:
    return 2 * t.tp.sum(axis=0) / (2 * t.tp + t.fp + t.fn).sum(axis=0)


def _macro_f1(t: Tags) -> Any:
    """A tag that is neither predicted nor present counts as 0, unless that leaves none."""
    whole = 2 * t.tp + t.fp + t.fn
    return np.where(whole.real > 0, 2 * t.tp / whole, 0).mean(axis=0) / (whole.real > 0).any(axis=0)


def _hamming(t: Tags) -> Any:
    return (t.fp + t.fn).mean(axis=0) / t.rows


def _of_errors(name: str, title: str, formula: Callable[[Errors], Any], **options: Any) -> Metric:
    return Metric.summed(name, title, lambda totals: formula(Errors(*totals)), tasks=("regression",), **options)


def _of_tags(name: str, title: str, formula: Callable[[Tags], Any], **options: Any) -> Metric:
    return Metric.summed(name, title, lambda totals: formula(Tags.of(totals)), tasks=("multilabel",), **options)


_RECALL = Metric.share("recall", "recall", lambda s: (s.counted.right, s.counted.actual), one_sided=True)
METRICS = {
    metric.name: metric
    for metric in [
        Metric.share("accuracy", "accuracy", _accuracy),
        Metric.share("balanced_accuracy", "balanced accuracy", lambda s: (s.occurring.right, s.occurring.actual)),
        Metric.share("precision", "precision", lambda s: (s.counted.right, s.counted.predicted), one_sided=True),
        _RECALL,
        Metric.share("f1", "F1", _f1, percent=False),
        Metric.ranking("roc_auc", "ROC AUC", _area_under_roc),
        # Its noise is that of the positives, and half as much again from the negatives that rank among them.
        Metric.ranking(
            "average_precision", "average precision", _average_precision, rows=lambda s: _RECALL.rows(s) / 1.5
        ),
        Metric.loss("log_loss", "log loss", scored=True, **_A_LOSS),
        Metric.loss("brier", "Brier score", scored=True, **_A_LOSS | {"scale": Scale(0, 2)}),
        # ECE is as noisy as accuracy, which has five times the variance of a share as small as ECE's margin.
        Metric("ece", "ECE", _ece, lambda s: s.rows / 5, higher_is_better=False, needs_labels=True, percent=False),
        Metric.loss("cost", "mean cost", **_A_LOSS),
        _of_errors("mae", "mean absolute error", lambda e: e.absolute / e.rows, **_A_LOSS),
        _of_errors("rmse", "RMSE", lambda e: np.sqrt(e.squared / e.rows), **_A_LOSS),
        _of_errors("bias", "bias", lambda e: e.signed / e.rows, **_A_LOSS | {"scale": _ANY, "signed": True}),
        _of_errors("r2", "R²", _r2, scale=Scale(-math.inf, 1), relative=True),
        _of_errors("coverage", "coverage", lambda e: e.covered / e.bounded, percent=True),
        _of_tags("micro_f1", "micro-F1", _micro_f1),
        _of_tags("macro_f1", "macro-F1", _macro_f1),
        _of_tags("hamming", "Hamming loss", _hamming, higher_is_better=False, relative=True),
    ]
}
"""As scikit-learn defines them. Those of one class are the positive class's, or else macro averages.

Look a metric up here, and go through a task's with `metrics_of`.
"""


def metrics_of(task: str) -> dict[str, Metric]:
    """Those of the task of this name.

    >>> list(metrics_of("multilabel"))
    ['micro_f1', 'macro_f1', 'hamming']
    """
    return {name: metric for name, metric in METRICS.items() if task in metric.tasks}


def values(sums: Sums) -> dict[str, float | None]:
    """Every metric of some of a classifier's rows.

    >>> import numpy as np
    >>> from leery.metrics import Confusion
    >>> values(Sums(Confusion.of(np.array([1, 1, 0, 0]), np.array([1, 0, 0, 0]), 2), positive=1))["precision"]
    0.5
    """
    return {name: metric.value(sums) for name, metric in metrics_of(sums.task).items()}


def effective_rows(sums: Sums) -> dict[str, float]:
    return {name: metric.rows(sums) for name, metric in metrics_of(sums.task).items()}


def metric_named(name: object, task: str | None = None) -> Metric:
    """The metric of this name, which must be one of the `task`'s, if that is known."""
    choices = METRICS if task is None else metrics_of(task)
    if not isinstance(name, str) or name not in METRICS:
        raise InputError(f"there is no metric {name!r}; choose from {', '.join(choices)}")
    if name not in choices:
        own = METRICS[name].tasks[0]
        remedy = "leave out --task" if own in CLASSIFIERS else f"give --task {own}"
        raise InputError(
            f"{name} is a metric of {_kind(own)}, and this is read as {_kind(task)}; "
            f"choose from {', '.join(choices)}, or {remedy}"
        )
    return METRICS[name]


def _kind(task: str | None) -> str:
    return {"regression": "a regressor", "multilabel": "a multi-label model"}.get(task or "", "a classifier")
