"""`Metric`: one entry of the table, and the kinds that there are."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

import numpy as np

from leery.metrics.scales import SHARE, Scale
from leery.metrics.sums import Ranking, Sums
from leery.stats.arrays import Floats

CLASSIFIERS = ("binary", "multiclass")


@dataclass(frozen=True)
class Metric:
    """A name, which way is better, and a value from sums that add up.

    Attributes:
        name: as options and JSON spell it. `title` is what a sentence calls it.
        value: from the sums of a classifier's rows; None where it is undefined, or they do not hold what it reads.
        rows: the number of rows at which a plain mean would be as noisy as it is.
        formula: for a metric of terms, its value from their totals. `of` calls it.
        tasks: the names of those that have it.
        signed: whether it is best at 0, and worse on either side.
        relative: whether a fall in it means something only beside its own size, so that margins are shares of that.
        ranks: whether it reads the rankings.
        scored: whether it reads every class's score, which a log of winners among many classes lacks.
        needs_labels: whether outputs alone say nothing of it.
        percent: whether people write it as a percentage.
        one_sided: whether it tells one way in which a binary model can fail its positive class while others hold.
    """

    name: str
    title: str
    value: Callable[[Sums], float | None]
    rows: Callable[[Sums], float] = lambda sums: sums.rows
    formula: Callable[[Any], Any] | None = None
    tasks: tuple[str, ...] = CLASSIFIERS
    scale: Scale = SHARE
    higher_is_better: bool = True
    signed: bool = False
    relative: bool = False
    ranks: bool = False
    scored: bool = False
    needs_labels: bool = False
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

        return cls(name, title, value, options.pop("rows", rows), ranks=True, scored=True, percent=False, **options)

    @classmethod
    def loss(cls, name: str, title: str, **options: Any) -> Self:
        """The mean of what each of a classifier's rows loses."""
        return cls(
            name, title, lambda s: s.losses[name] / s.rows if name in s.losses else None, percent=False, **options
        )

    @classmethod
    def summed(
        cls, name: str, title: str, formula: Callable[[Any], Any], percent: bool = False, **options: Any
    ) -> Self:
        """A function of the totals of some terms. It is plain arithmetic, so that it also takes complex columns."""
        return cls(name, title, lambda _: None, formula=formula, percent=percent, **options)

    @property
    def of_probs(self) -> bool:
        """Whether it reads a classifier's probabilities, and not its decisions alone."""
        return self.scored or self.needs_labels

    def of(self, totals: Floats) -> float | None:
        """The value of a metric of terms, or None where it is undefined."""
        value = float(self._at(np.asarray(totals, np.float64)))
        return value if np.isfinite(value) else None

    def slopes(self, totals: Floats) -> Floats:
        """By how much the value moves with each total. An imaginary step gives that exactly (Squire and Trapp 1998)."""
        steps = 1e-20 * np.where(totals, abs(totals), 1)
        found: Floats = self._at(totals[:, None] + np.diag(1j * steps)).imag / steps
        return np.nan_to_num(found, posinf=0, neginf=0) * (self.of(totals) is not None)

    def variance(self, terms: Floats, weights: Floats | None = None) -> float:
        """Of one of these rows, to first order. The value's own is this over the number of rows."""
        influence = terms @ self.slopes(np.average(terms, axis=0, weights=weights))
        return float(np.average((influence - np.average(influence, weights=weights)) ** 2, weights=weights))

    def sign(self, value: float) -> int:
        """1 if more than this value would be better, and else −1."""
        return 1 if (value < 0 if self.signed else self.higher_is_better) else -1

    @property
    def worse(self) -> int:
        """The sign of a change for the worse; 0 if it may have either."""
        return 0 if self.signed else -1 if self.higher_is_better else 1

    def fall(self, before: float, now: float) -> float:
        """By how much it has got worse."""
        return self.sign(before) * before - self.sign(now) * now

    def after(self, value: float, fall: float) -> float:
        """What a fall makes of a value. For a signed metric, that is its size."""
        return abs(value) + fall if self.signed else value - self.sign(value) * fall

    def _at(self, totals: Any) -> Any:
        assert self.formula is not None
        with np.errstate(all="ignore"):
            return self.formula(totals)


def _mean_share(part: Floats, whole: Floats) -> float | None:
    """A class with nothing to take a share of counts as 0, unless that leaves none."""
    some = whole > 0
    shares = part[some] / whole[some]
    return float(shares.sum() / len(whole)) if len(shares) else None


def _effective(whole: Floats) -> float:
    whole = whole[whole > 0]
    return float(len(whole) ** 2 / (1 / whole).sum()) if len(whole) else 0.0
