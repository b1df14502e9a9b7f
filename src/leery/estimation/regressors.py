"""`ErrorModel`: what a regressor's prediction and features lead one to expect of its error.

As in NannyML's direct loss estimation, a second model predicts the first one's absolute error. Here it is a product of
one factor for the prediction's range and one for each feature's. It is tried on stretches of the reference that it was
not fitted on, and trusted by the slope of their errors on what it said.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from leery.estimation.outputs import scaled
from leery.metrics.terms import Errors, value_terms
from leery.predictions import Predictions
from leery.stats.arrays import Floats, Ints, sums

# benchmarks/quality/tasks.py shows what these four do on the development streams.
_RANGES = 10  # of a feature. The prediction has twice as many
_BORROWED_ROWS = 30  # with the usual error, added to each range, so that a thin one has a factor near 1
_MOST_FACTORS = 16
_SWEEPS = 3
_FOLDS = 5
_MOST_VALUES = 30  # of a column of text; the others count as one
_MOST_ROWS = 20_000  # that the factors are fitted on, which is ample for a few hundred of them
_LEAST = 0.05  # of the usual error: no row is trusted to have less
_SHARES = np.linspace(0, 1, 51)
_PLAIN = (pl.Boolean, pl.String, pl.Categorical, pl.Enum)


@dataclass(frozen=True, eq=False)
class Factor:
    """A feature, or the prediction if it has no `name`, cut at some `edges` or into its commonest `values`."""

    name: str | None
    edges: Floats
    values: tuple[str, ...] | None
    sizes: Floats

    @classmethod
    def of(cls, name: str | None, column: pl.Series) -> Self:
        if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
            counts = column.cast(pl.String).drop_nulls().alias("value").value_counts()
            common = counts.sort("count", "value", descending=True).head(_MOST_VALUES)["value"]
            return cls(name, np.empty(0), tuple(common), np.ones(len(common) + 1))
        numbers, ranges = column.cast(pl.Float64).to_numpy(), _RANGES * (1 + (name is None))
        known = np.unique(finite := numbers[np.isfinite(numbers)])
        at = np.unique(known.searchsorted(np.sort(finite)[np.arange(1, ranges) * len(finite) // ranges][: len(finite)]))
        at = at[at < len(known) - 1]  # edges lie between values, so that a value in fewer digits stays in its range
        return cls(name, (known[at] + known[at + 1]) / 2, None, np.ones(len(at) + 2))

    def places(self, column: pl.Series) -> Ints:
        """The last place is for what is missing or rare."""
        last = len(self.sizes) - 1
        if self.values is not None:
            known = column.cast(pl.String).cast(pl.Enum(self.values), strict=False)
            return known.to_physical().fill_null(last).to_numpy()
        numbers = column.cast(pl.Float64, strict=False).to_numpy()
        return np.where(np.isnan(numbers), last, self.edges.searchsorted(numbers))


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """A row's `outputs` are its prediction, its expected absolute error, and the two ends of its interval or NaN.

    Attributes:
        usual: the reference's mean absolute error. A row's is `base` and `gain` times the product of its `factors`.
        squares: the squared error, over the square of the expected one.
        bias: the mean error at the mean prediction, which is `centre`. It grows with the prediction by `tilt`.
        covered: the reference's coverage, if it has intervals. Then it has `misses` too: quantiles of the label less
            the prediction, in expected errors. By those its intervals would hold a share, `held`, of the labels.
        edges: the least prediction, the deciles, and the greatest.
        level: the median that the reference's `levels` had before it was taken off, and `scatter`, their deviation.
        whole: whether its labels are whole numbers.
    """

    errors = np.isin(Errors._fields, ("absolute", "squared"))
    power = 1.0  # an error's standard deviation grows as its expected size does
    # How far a figure strays from what the outputs say, in standard deviations of one row. With less, its range holds
    # under nine times in ten on the development streams of benchmarks/quality/tasks.py.
    drift = 0.3

    factors: tuple[Factor, ...]
    trust: float
    usual: float
    base: float
    gain: float
    squares: float
    centre: float
    bias: float
    tilt: float
    covered: float | None
    edges: Floats
    level: float = 0.0
    scatter: float = 0.0
    whole: bool = False
    misses: Floats | None = None
    held: float = 0.0

    @classmethod
    def fit(cls, rows: Predictions, weights: Floats) -> Self:
        """On rows that all have labels, with weights whose mean is 1."""
        predicted, labels = rows.predicted_values, rows.label_values
        error, step = predicted - labels, 1 + len(rows) // _MOST_ROWS
        columns = {name: column.gather_every(step) for name, column in _columns(rows).items()}
        factors, trust = _fitted(columns, abs(error[::step]), weights[::step])
        usual, centre, product = np.mean(weights * abs(error)), np.mean(weights * predicted), _product(factors, rows)
        base, gain, off = usual * (1 - trust), usual * trust / np.mean(weights * product), predicted - centre
        seen = Errors(*weights @ value_terms(predicted, labels, rows.low, rows.high))
        least, most = predicted.min(), predicted.max()
        fitted = cls(
            factors=factors,
            trust=trust,
            usual=float(usual),
            base=float(base),
            gain=float(gain),
            squares=_ratio(seen.squared, weights @ (base + gain * product) ** 2),
            centre=float(centre),
            bias=float(seen.signed / seen.rows),
            tilt=_ratio(weights @ (off * error), weights @ off**2) if least < most else 0.0,
            covered=float(seen.covered / seen.bounded) if seen.bounded else None,
            edges=np.r_[least, np.quantile(predicted, np.arange(1, 10) / 10), np.nextafter(most, np.inf)],
        )
        outputs = fitted.outputs_of(rows)
        if seen.bounded and usual:
            fitted = replace(fitted, misses=np.quantile(-error / outputs[:, 1], _SHARES))
            fitted = replace(fitted, held=float(np.nansum(weights * fitted._within(outputs)) / seen.bounded))
        levels = fitted.levels(outputs, labels)
        low, level, high = np.quantile(levels, [0.16, 0.5, 0.84]).tolist() if len(levels) else (0.0, 0.0, np.inf)
        return replace(fitted, level=level, scatter=min((high - low) / 2, 1e3), whole=is_whole(labels))

    def outputs_of(self, rows: Predictions) -> Floats:
        ends = [np.full(len(rows), np.nan) if end is None else end for end in (rows.low, rows.high)]
        return np.column_stack([rows.predicted_values, self.base + self.gain * _product(self.factors, rows), *ends])

    def kinds(self, outputs: Floats) -> Ints:
        """What labels may have been picked by: the prediction's decile."""
        return self.edges.searchsorted(outputs[:, 0], side="right")

    def expected_loss(self, outputs: Floats) -> Floats:
        return outputs[:, 1]

    def loss(self, outputs: Floats, labels: Floats) -> Floats:
        error: Floats = abs(outputs[:, 0] - labels.ravel())
        return error

    def implied(self, outputs: Floats) -> Floats:
        """The label to expect. The tilt ends where the reference's predictions do."""
        within = outputs[:, 0].clip(*self.edges[[0, -1]])
        label: Floats = outputs[:, 0] - self.bias - self.tilt * (within - self.centre)
        return label

    def levels(self, outputs: Floats, labels: Floats) -> Floats:
        """The logarithm of each label's size, over the one to expect. A label of 0 has none, in any units."""
        sizes, labels = abs(self.implied(outputs)) + outputs[:, 1], abs(labels.ravel())
        some = (labels > 0) & (sizes > 0)
        return np.log(labels[some] / sizes[some]) - self.level

    def expected(self, outputs: Floats) -> Floats:
        (predicted, size, low, _), implied = outputs.T, self.implied(outputs)
        signed, label, squared = predicted - implied, implied - self.centre, self.squares * size**2
        bounded = ~np.isnan(low) & (self.covered is not None)
        label_squared, covered = label**2 + squared - signed**2, bounded * self._coverage(outputs)
        terms = Errors(np.ones(len(size)), size, squared, signed, label, label_squared, covered, bounded)
        return np.column_stack(terms)

    def actual(self, outputs: Floats, labels: Floats) -> Floats:
        return value_terms(outputs[:, 0], labels.ravel(), outputs[:, 2], outputs[:, 3], self.centre)

    def ratios(self, found: Floats, hoped: Floats) -> Floats:
        """How much of a difference in what was expected carries over. Errors grow in proportion: a ratio estimator."""
        ratios: Floats = np.divide(found, hoped, out=np.ones(len(found)), where=self.errors & (hoped > 0))
        return ratios

    def steadied(self, measured: Floats, expected: Floats, labels: float) -> Floats:
        """Every label tells of every term, so none needs it."""
        return measured

    def _coverage(self, outputs: Floats) -> Floats | float:
        """The reference's, and more or less as a row's interval is wide or narrow for its expected error."""
        if self.misses is None or self.covered is None or not 0 < self.held < 1:
            return self.covered or 0.0
        return scaled(np.nan_to_num(self._within(outputs)), self.held, self.covered)

    def _within(self, outputs: Floats) -> Floats:
        assert self.misses is not None
        low, high = np.interp((outputs[:, 2:] - outputs[:, :1]) / outputs[:, 1:2], self.misses, _SHARES).T
        within: Floats = high - low
        return within


def is_whole(values: Floats) -> bool:
    """But for the rounding of 32 bits, and unless they are so large that it would hide anything."""
    return bool((abs(values - values.round()) < 0.01).all() and abs(values).min() < 1e5)


def _columns(rows: Predictions) -> dict[str | None, pl.Series]:
    features = pl.DataFrame(rows.features).select(pl.selectors.numeric() | pl.selectors.by_dtype(_PLAIN))
    return {None: pl.Series(rows.predicted_values)} | {column.name: column for column in features}


def _product(factors: Sequence[Factor], rows: Predictions) -> Floats:
    """A feature that the rows lack has a factor of 1."""
    product, columns = np.ones(len(rows)), _columns(rows)
    for factor in factors:
        if factor.name in columns:
            product *= factor.sizes[factor.places(columns[factor.name])]
    return product.clip(_LEAST, 1 / _LEAST)


def _fitted(columns: dict[str | None, pl.Series], loss: Floats, weights: Floats) -> tuple[tuple[Factor, ...], float]:
    """The factors, and how far they can be trusted."""
    if len(loss) < 2 * _BORROWED_ROWS or not loss.any():
        return (), 0.0
    factors = [Factor.of(*each) for each in columns.items()]
    places = [factor.places(columns[factor.name]).astype(np.intp) for factor in factors]
    loss = loss / np.average(loss, weights=weights)
    fold, said = np.arange(len(loss)) * _FOLDS // len(loss), np.zeros(len(loss))
    for held in range(_FOLDS):
        _, product = _backfitted(factors, places, loss, weights * (fold != held))
        said[fold == held] = product[fold == held] - 1
    trust = min(1.0, max(0.0, _ratio(weights @ (said * (loss - 1)), weights @ said**2)))
    return (_backfitted(factors, places, loss, weights)[0] if trust else ()), trust


def _backfitted(
    factors: Sequence[Factor], places: Sequence[Ints], loss: Floats, weights: Floats
) -> tuple[tuple[Factor, ...], Floats]:
    """Poisson regression by iterative scaling, on the columns that tell most; and each row's product."""
    loss = weights * loss / (np.average(loss, weights=weights) or 1)
    found = [sums(at, loss, len(factor.sizes)) + _BORROWED_ROWS for factor, at in zip(factors, places, strict=True)]

    def sizes_of(k: int, expected: Floats) -> Floats:
        return found[k] / (sums(places[k], expected, len(found[k])) + _BORROWED_ROWS)

    telling = sorted(range(len(factors)), key=lambda k: -found[k] @ np.log(sizes_of(k, weights)))
    sizes, product = {k: factors[k].sizes for k in sorted(telling[:_MOST_FACTORS])}, np.ones(len(loss))
    for k in [*sizes] * _SWEEPS:
        product /= sizes[k][places[k]]
        sizes[k] = sizes_of(k, weights * product)
        product *= sizes[k][places[k]]
    return tuple(replace(factors[k], sizes=each) for k, each in sizes.items()), product.clip(_LEAST, 1 / _LEAST)


def _ratio(part: Any, whole: Any) -> float:
    return float(part / whole) if whole else 0.0
