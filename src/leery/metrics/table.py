"""The table of metrics. Every verb, flag, table and page that has metrics reads it."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

from leery.errors import InputError
from leery.metrics.sums import Ranking, Sums
from leery.stats.arrays import Floats


def _all_rows(sums: Sums) -> float:
    return float(sums.confusion.predicted.sum())


@dataclass(frozen=True)
class Metric:
    """One entry of the table. Its value lies between 0 and 1.

    Attributes:
        name: as options and JSON spell it. `title` is what a sentence calls it.
        value: from the sums of some rows; None where it is undefined, or has no meaning for their task.
        rows: the number of rows at which a plain share would be as noisy as it is.
        ranks: whether it reads the rankings, and not the confusion.
        percent: whether people write it as a percentage.
        one_sided: whether it tells one way in which a binary model can fail its positive class while others hold.
    """

    name: str
    title: str
    value: Callable[[Sums], float | None]
    rows: Callable[[Sums], float] = _all_rows
    higher_is_better: bool = True
    ranks: bool = False
    percent: bool = True
    one_sided: bool = False

    @classmethod
    def share(cls, name: str, title: str, parts: Callable[[Sums], tuple[Floats, Floats]], **options: Any) -> Self:
        """The mean, over some classes, of a part over a whole."""
        return cls(name, title, lambda s: _mean_share(*parts(s)), lambda s: _effective(parts(s)[1]), **options)

    @classmethod
    def ranking(cls, name: str, title: str, of_class: Callable[[Ranking], float], **options: Any) -> Self:
        """The mean, over the classes that are ranked, of a function of each one's ranking."""

        def rows(s: Sums) -> float:  # against many other classes, only a class's own rows add noise
            return _effective(s.occurring.actual) * (2 if s.positive is None else 1)

        def value(s: Sums) -> float | None:
            return fmean(map(of_class, s.rankings)) if s.rankings else None

        return cls(name, title, value, rows, ranks=True, percent=False, **options)

    def fall(self, before: float, now: float) -> float:
        """By how much it has got worse."""
        return before - now if self.higher_is_better else now - before


def _mean_share(part: Floats, whole: Floats) -> float | None:
    """A class with nothing to take a share of counts as 0, unless that leaves none."""
    some = whole > 0
    shares = part[some] / whole[some]
    return float(shares.sum() / len(whole)) if len(shares) else None


def _effective(whole: Floats) -> float:
    whole = whole[whole > 0]
    return float(len(whole) ** 2 / (1 / whole).sum()) if len(whole) else 0.0


def _accuracy(s: Sums) -> tuple[Floats, Floats]:
    return s.confusion.right.sum(keepdims=True), s.confusion.predicted.sum(keepdims=True)


def _f1(s: Sums) -> tuple[Floats, Floats]:
    return s.counted.right, (s.counted.predicted + s.counted.actual) / 2


def _area_under_roc(ranking: Ranking) -> float:
    """The share of pairs in which the positive outscores the negative. Ties count as half."""
    return float(ranking.positives @ (ranking.negatives.cumsum() - ranking.negatives / 2) / ranking.pairs)


METRICS = {
    metric.name: metric
    for metric in [
        Metric.share("accuracy", "accuracy", _accuracy),
        Metric.share("balanced_accuracy", "balanced accuracy", lambda s: (s.occurring.right, s.occurring.actual)),
        Metric.share("precision", "precision", lambda s: (s.counted.right, s.counted.predicted), one_sided=True),
        Metric.share("recall", "recall", lambda s: (s.counted.right, s.counted.actual), one_sided=True),
        Metric.share("f1", "F1", _f1, percent=False),
        Metric.ranking("roc_auc", "ROC AUC", _area_under_roc),
    ]
}
"""As scikit-learn defines them. Precision, recall, F1 and ROC AUC are the positive class's, or else macro averages."""


def values(sums: Sums) -> dict[str, float | None]:
    """Every metric of some rows.

    >>> import numpy as np
    >>> from leery.metrics import Confusion
    >>> values(Sums(Confusion.of(np.array([1, 1, 0, 0]), np.array([1, 0, 0, 0]), 2), positive=1))["precision"]
    0.5
    """
    return {name: metric.value(sums) for name, metric in METRICS.items()}


def effective_rows(sums: Sums) -> dict[str, float]:
    return {name: metric.rows(sums) for name, metric in METRICS.items()}


def metric_named(name: object) -> Metric:
    if not isinstance(name, str) or name not in METRICS:
        raise InputError(f"there is no metric {name!r}; choose from {', '.join(METRICS)}")
    return METRICS[name]
