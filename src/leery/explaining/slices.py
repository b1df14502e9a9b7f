"""The slices of a `Comparison`: where the model lost most or, without labels, where its outputs moved most."""

from collections.abc import Callable, Iterator

import numpy as np

from leery.estimation import LossEstimator
from leery.explaining.comparison import Comparison
from leery.explaining.fall import main_metric, on_labels, terms_of
from leery.explaining.records import Slice
from leery.explaining.search import Found, LossSearch, Search, Totals, apart
from leery.metrics import Span
from leery.predictions import Predictions
from leery.stats.arrays import Bools, Floats, sums

_TAIL = 0.01  # so many of the losses, and of a regressor's predictions, are drawn in, or a few rows would make a slice


def slices_of(both: Comparison) -> tuple[Slice, ...]:
    """The worst first."""
    if not both.columns or not both.now.stands.any():
        return ()
    if not both.fall.measured:
        moved = sorted(_moved(both), key=lambda each: -each[0].evidence)
        return tuple(moved[at][1] for at in apart([found.rows for found, _ in moved]))
    search, estimator = _by_labels(both, both.fall.estimator.loss), both.fall.estimator
    if isinstance(estimator, LossEstimator) and (tags := estimator.expectation.tags):
        # Wrong tags that the model did not expect show a slice through less noise. Their plain number must bear it out.
        surprises = _by_labels(both, lambda rows: tags.surprise(tags.outputs_of(rows), rows.label_values))
        slices = [each for each in surprises.slices() if search.bears_out(each.rows)]
    else:
        slices = search.slices()
    return tuple(sorted((_fallen(both, search, found) for found in slices), key=lambda each: -(each.fall or 0)))


def _by_labels(both: Comparison, loss_of: Callable[[Predictions], Floats]) -> Search:
    then, now, estimator = both.then, both.now, both.fall.estimator
    if estimator.task.kind == "classification":
        expected = 1 - estimator.expected_loss(now.rows)
        return Search(both.grid, _terms(both, then.weights, then.rows.correct, now.weights, now.rows.correct, expected))
    losses = [np.nan_to_num(loss_of(side.rows)) for side in (then, now)]
    weights = then.weights, now.weights
    most = max(np.quantile(loss[some > 0], 1 - _TAIL) for loss, some in zip(losses, weights, strict=True) if some.any())
    before, after = (np.minimum(loss / (most or 1), 1) for loss in losses)
    power = 2 if estimator.task.kind == "regression" else 1
    dispersion = max(_dispersion(before, then.weights, power), _dispersion(after, now.weights, power))
    return LossSearch(both.grid, _terms(both, then.weights, before, now.weights, after), 1 / dispersion, power=power)


def _dispersion(losses: Floats, weights: Floats, power: int) -> float:
    mean = weights @ losses / max(weights.sum(), 1e-12)
    return max(float(weights @ (losses - mean) ** 2 / weights.sum() / mean**power), 1e-3) if mean else 1e-3


def _fallen(both: Comparison, search: Search, found: Found) -> Slice:
    """By its labels alone, since its outputs may have lost their meaning."""
    inside, whole = search.totals(found.rows), search.totals()
    theirs, ours = np.split(np.isin(np.arange(len(search.terms)), found.rows), [len(both.then.rows)])
    new, share = bool(inside.is_new(whole)), float(inside.rows / whole.rows)
    before, after = both.then.weights * (theirs | new), both.now.weights * ours
    then, now = on_labels(both.then.rows, before), on_labels(both.now.rows, after)
    if np.count_nonzero(both.now.rows.labelled[ours]) >= inside.rows:
        now = Span(*[now.value] * 3)
    metric = main_metric(both.now.rows)
    fall = share * metric.fall(then.value, now.value)
    if both.now.rows.task.kind == "multilabel":  # F1 is a mean over tags, of which some rows have more than others
        terms = terms_of(both.now.rows)
        rest = both.now.weights * ~ours @ terms * (1 - share) / (both.now.weights * ~ours).sum()
        parts = share * before @ terms_of(both.then.rows) / before.sum(), share * after @ terms / after.sum()
        fall = metric.fall(*(metric.of(rest + part) or 0 for part in parts))
    return _slice(both, search, found, metric.name, then.value, now, fall)


def _moved(both: Comparison) -> Iterator[tuple[Found, Slice]]:
    """Up or down."""
    for measure, name, outputs in _outputs(both):
        least, most = np.quantile(np.concatenate(outputs), [_TAIL, 1 - _TAIL]) if measure == "prediction" else (0, 1)
        then, now = (np.clip((each - least) / (most - least or 1), 0, 1) for each in outputs)
        every = np.r_[then, now]
        worth = float(every.mean() * (1 - every.mean()) / max(every.var(), 1e-12))
        search = Search(both.grid, _terms(both, both.then.stands, then, both.now.stands, now), worth, either_way=True)
        for found in search.slices():
            inside = np.split(np.isin(np.arange(len(every)), found.rows), [len(then)])
            weights = (side.stands * some for side, some in zip((both.then, both.now), inside, strict=True))
            before, after = (each @ w / max(w.sum(), 1e-12) for each, w in zip(outputs, weights, strict=True))
            yield found, _slice(both, search, found, measure, float(before), Span(*[float(after)] * 3), None, name)


def _outputs(both: Comparison) -> Iterator[tuple[str, str | None, list[Floats]]]:
    """A regressor's prediction; or else confidence, and whether a row got the class or tag that moved most."""
    sides, kind = (both.then, both.now), both.now.rows.task.kind
    if kind == "regression":
        yield "prediction", None, [side.rows.predicted_values for side in sides]
        return
    size = max(len(side.rows.classes) for side in sides)
    before, after = (_given(side.rows, side.stands / side.stands.sum(), size) for side in sides)
    at = int(np.argmax(after - before if kind == "classification" else abs(after - before)))
    if kind == "classification":
        yield "confidence", None, [side.rows.confidence for side in sides]
    got = [each.predicted_values[:, at] if kind == "multilabel" else each.predicted_index == at for each, *_ in sides]
    yield "predicted", both.now.rows.classes[at], [1.0 * each for each in got]


def _given(rows: Predictions, weights: Floats, size: int) -> Floats:
    tagged = rows.task.kind == "multilabel"
    return weights @ rows.predicted_values if tagged else sums(rows.predicted_index, weights, size)


def _slice(
    both: Comparison,
    search: Search,
    found: Found,
    measure: str,
    then: float,
    now: Span,
    fall: float | None,
    of_class: str | None = None,
) -> Slice:
    inside, whole, first = search.totals(found.rows), search.totals(), len(both.then.rows)
    share = float(inside.rows / whole.rows)
    return Slice(
        conditions=tuple(both.grid.conditions[at] for at in sorted(found.conditions)),
        rows=round(share * both.fall.counts.rows),
        share=share,
        labelled_rows=int(np.count_nonzero(both.now.rows.labelled[found.rows[found.rows >= first] - first])),
        measure=measure,
        of_class=of_class,
        then=None if inside.is_new(whole) else then,
        now=now.value,
        low=now.low,
        high=now.high,
        fall=fall,
        part=None if fall is None else both.fall.part(fall),
    )


def _terms(
    both: Comparison,
    then: Floats,
    before: Floats | Bools,
    now: Floats,
    after: Floats | Bools,
    expected: Floats | int = 0,
) -> Floats:
    """The `Totals` of each row of the reference, and then of each new one. `then` and `now` weight the outcomes."""
    terms, stands = np.zeros((len(then) + len(now), len(Totals._fields))), both.now.stands
    terms[: len(then), :3] = np.column_stack([then, then * before, then**2])
    terms[len(then) :, 3:] = np.column_stack([now, now * (1.0 * after - expected), now**2, stands, stands * expected])
    return terms
