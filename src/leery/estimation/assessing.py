"""From the counts of some periods to the `Performance` of each."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from leery.estimation import outputs, pooling
from leery.estimation.counts import Counts
from leery.estimation.outputs import Outlook
from leery.estimation.performance import Performance
from leery.estimation.profile import Profile
from leery.estimation.scored import Scored
from leery.estimation.signs import Signs
from leery.metrics import METRICS, Basis, Figure, Span, Sums, metrics_of
from leery.metrics.figures import spanning
from leery.metrics.table import effective_rows, values
from leery.stats.arrays import effective


def of_reference(profile: Profile, ranked: dict[str, float]) -> Performance:
    """With the sampling error of the reference's own rows."""
    sums = Sums(profile.confusion, profile.positive)
    spans = {name: spanning(value) for name, value in (values(sums) | ranked | profile.scoring.usual).items()}
    rows = effective_rows(sums)
    spans = {name: span and span.with_sampling(rows[name], profile.scale(name)) for name, span in spans.items()}
    figures = _figures(spans, "labels")
    recall, class_rows = profile.by_class(profile.confusion)
    return Performance(
        rows=round(profile.rows),
        labelled_rows=round(profile.rows),
        metrics=figures,
        from_outputs=figures,
        effective_rows=rows,
        dispersion=profile.scoring.dispersion,
        class_recall=recall,
        class_rows=class_rows,
    )


def from_outputs(profile: Profile, counts: Counts, view: Outlook) -> Performance:
    spans, rows = outputs.spans(profile, view)
    figures = _figures(spans | outputs.loss_spans(profile, counts, view), "outputs")
    binary = profile.positive is not None
    recall, class_rows = profile.by_class(profile.confusion_at(view.predicted, view.accuracy)) if binary else ((), ())
    return Performance(
        rows=counts.rows,
        labelled_rows=counts.labelled_rows,
        metrics=figures,
        from_outputs=figures,
        effective_rows=rows,
        class_recall=recall,
        class_rows=class_rows,
        unpredicted=tuple((view.predicted[: profile.classes] == 0).nonzero()[0].tolist()),
        departure=view.shift.departure,
        moved=view.shift.moved,
        signs=Signs.of(view),
    )


def with_labels(
    periods: Sequence[Scored], so_far: Sequence[Performance], classes: tuple[str, ...], *, ordered: bool
) -> list[Performance]:
    """The same periods, corrected by their own labels and by each other's."""
    if all(each.labelled_rows == each.rows for each in so_far):  # there is nothing to pool them for
        return list(map(_exact, periods, so_far))
    readings = [period.readings() for period in periods]
    scales = {name: periods[0].profile.scale(name) for name in readings[0]}
    worse = {name: METRICS.get(name, METRICS["accuracy"]).worse for name in scales}  # or a class's share that is right
    pooled = {
        name: pooling.pooled([each[name] for each in readings], ordered=ordered, scale=scale, worse=worse[name])
        for name, scale in scales.items()
    }
    corrected = []
    for at, (period, performance) in enumerate(zip(periods, so_far, strict=True)):
        shares = {name: spans[at] for name, spans in pooled.items()}
        if performance.labelled_rows == performance.rows:
            performance = _exact(period, performance)
        elif performance.labelled_rows:
            alone = {name: pooling.alone(reading, scales[name]) for name, reading in readings[at].items()}
            performance = _with_own_labels(period, performance, shares, alone, classes)
        elif any(shares.values()):
            performance = replace(performance, metrics=_borrowed(period, performance, shares))
        corrected.append(performance)
    return corrected


def _exact(period: Scored, performance: Performance) -> Performance:
    """Every row has a label, so nothing is taken from other periods."""
    figures = _figures(period.spans(defaultdict(lambda: None)) | {"ece": period.ece(None)}, "labels")
    recall, class_rows = period.recalls()
    return replace(
        performance,
        metrics=figures,
        from_labels=figures,
        effective_rows=effective_rows(Sums(period.known, period.profile.positive)),
        inflation={"ece": (figures["ece"].value or 0) - period.own_ece},
        class_recall=recall,
        class_rows=class_rows,
    )


def _with_own_labels(
    period: Scored,
    performance: Performance,
    shares: Mapping[str, Span | None],
    alone: Mapping[str, Span | None],
    classes: tuple[str, ...],
) -> Performance:
    recall, class_rows = period.recalls()
    performance = replace(performance, class_recall=recall, class_rows=class_rows)
    labels = effective(period.selection.weights) * performance.effective_rows["ece"] / performance.rows
    ece = Span(*[period.own_ece] * 3).with_sampling(labels) if labels else None
    spans = period.spans(shares)
    return replace(
        performance,
        metrics=_figures(spans | {"ece": period.ece(spans["accuracy"])}, "both"),
        from_labels=_figures(period.spans(alone) | {"ece": ece}, "labels"),
        inflation={"ece": max(0.0, -period.own_ece)},
        unspoken_share=period.selection.unspoken / performance.rows,
        drawn=period.selection.basis,
        gaps=period.gaps(classes),
    )


def _borrowed(period: Scored, performance: Performance, shares: Mapping[str, Span | None]) -> dict[str, Figure]:
    """For a period without labels: only the metrics that other periods' labels have moved."""
    by_class = shares.get("positives") or shares.get("negatives") if "positives" in shares else shares["accuracy"]
    new = _figures(period.spans(shares), "both")
    return {name: new[name] if shares.get(name, by_class) else old for name, old in performance.metrics.items()}


def _figures(spans: Mapping[str, Span | None], basis: Basis) -> dict[str, Figure]:
    return {name: Figure.of(spans.get(name), basis, each.scale) for name, each in metrics_of("binary").items()}
