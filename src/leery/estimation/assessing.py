"""From the counts of some periods to the `Performance` of each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from leery.estimation import outputs, pooling
from leery.estimation.correction import Correction
from leery.estimation.counts import Counts
from leery.estimation.outputs import Outlook
from leery.estimation.performance import Performance
from leery.estimation.profile import Profile
from leery.estimation.signs import Signs
from leery.metrics import Basis, Figure, Span, Sums, metrics_of
from leery.metrics.figures import spanning
from leery.metrics.table import effective_rows, values


def no_rows() -> Performance:
    undefined = _figures({}, "outputs")
    return Performance(rows=0, labelled_rows=0, metrics=undefined, from_outputs=undefined)


def of_reference(profile: Profile, ranked: dict[str, float]) -> Performance:
    """With the sampling error of the reference's own rows."""
    sums = Sums(profile.confusion, profile.positive)
    spans = {name: spanning(value) for name, value in (values(sums) | ranked).items()}
    rows = effective_rows(sums)
    figures = _figures({name: span and span.with_sampling(rows[name]) for name, span in spans.items()}, "labels")
    recall, class_rows = profile.by_class(profile.confusion)
    return Performance(
        rows=round(profile.rows),
        labelled_rows=round(profile.rows),
        metrics=figures,
        from_outputs=figures,
        effective_rows=rows,
        class_recall=recall,
        class_rows=class_rows,
    )


def from_outputs(profile: Profile, counts: Counts, view: Outlook) -> Performance:
    spans, rows = outputs.spans(profile, view)
    figures = _figures(spans, "outputs")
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
    periods: Sequence[Correction], so_far: Sequence[Performance], classes: tuple[str, ...], *, ordered: bool
) -> list[Performance]:
    """The same periods, corrected by their own labels and by each other's."""
    readings = [period.readings() for period in periods]
    pooled = {name: pooling.pooled([each[name] for each in readings], ordered=ordered) for name in readings[0]}
    corrected = []
    for at, (period, performance) in enumerate(zip(periods, so_far, strict=True)):
        shares = {name: spans[at] for name, spans in pooled.items()}
        if period.counts.labelled_rows:
            alone = {name: pooling.alone(reading) for name, reading in readings[at].items()}
            performance = _with_own_labels(period, performance, shares, alone, classes)
        elif any(shares.values()):
            performance = replace(performance, metrics=_borrowed(period, performance, shares))
        corrected.append(performance)
    return corrected


def _with_own_labels(
    period: Correction,
    performance: Performance,
    shares: Mapping[str, Span | None],
    alone: Mapping[str, Span | None],
    classes: tuple[str, ...],
) -> Performance:
    recall, class_rows = period.recalls()
    performance = replace(performance, class_recall=recall, class_rows=class_rows)
    if performance.labelled_rows == performance.rows:
        exact = _figures(period.spans(shares), "labels")
        rows = effective_rows(Sums(period.known, period.profile.positive))
        return replace(performance, metrics=exact, from_labels=exact, effective_rows=rows)
    return replace(
        performance,
        metrics=_figures(period.spans(shares), "both"),
        from_labels=_figures(period.spans(alone), "labels"),
        unspoken_share=period.selection.unspoken / performance.rows,
        drawn=period.selection.basis,
        gaps=period.gaps(classes),
    )


def _borrowed(period: Correction, performance: Performance, shares: Mapping[str, Span | None]) -> dict[str, Figure]:
    """For a period without labels: only the metrics that other periods' labels have moved."""
    by_class = shares.get("positives") or shares.get("negatives") if "positives" in shares else shares["accuracy"]
    new = _figures(period.spans(shares), "both")
    return {name: new[name] if shares.get(name, by_class) else old for name, old in performance.metrics.items()}


def _figures(spans: Mapping[str, Span | None], basis: Basis) -> dict[str, Figure]:
    return {name: Figure.of(spans.get(name), basis, each.scale) for name, each in metrics_of("binary").items()}
