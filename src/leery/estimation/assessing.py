"""From the counts of some periods to the `Performance` of each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from leery.estimation import outputs, pooling, reason
from leery.estimation.correction import Correction, Share
from leery.estimation.counts import Counts
from leery.estimation.metrics import METRICS
from leery.estimation.outputs import Outlook
from leery.estimation.profile import Profile
from leery.estimation.result import Performance
from leery.estimation.shift import PLAIN, SURE_ERRORS
from leery.metrics import Basis, Figure, Span

_UNDEFINED = dict.fromkeys(METRICS, Figure.of(None, "outputs"))
NO_ROWS = Performance(rows=0, labelled_rows=0, metrics=_UNDEFINED, from_outputs=_UNDEFINED, reason="There are no rows.")


def from_outputs(profile: Profile, counts: Counts, view: Outlook) -> Performance:
    spans, effective_rows = outputs.spans(profile, view)
    metrics, departure = _metrics(spans, "outputs"), min(1.0, view.shift.unexplained.less(SURE_ERRORS) / PLAIN)
    return Performance(
        rows=counts.rows,
        labelled_rows=counts.labelled_rows,
        metrics=metrics,
        from_outputs=metrics,
        effective_rows=effective_rows,
        departure=departure,
        moved=view.shift.total.less(SURE_ERRORS) > PLAIN,
        reason=reason.explain(view, departure),
    )


def with_labels(
    periods: Sequence[Correction], so_far: Sequence[Performance], classes: tuple[str, ...], *, ordered: bool
) -> list[Performance]:
    """The same periods, corrected by their own labels and by each other's."""
    readings = [period.readings() for period in periods]
    pooled = {name: pooling.pooled([each[name] for each in readings], ordered=ordered) for name in readings[0]}
    corrected = []
    for at, (period, performance) in enumerate(zip(periods, so_far, strict=True)):
        shares: dict[Share, Span | None] = {name: spans[at] for name, spans in pooled.items()}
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
    shares: Mapping[Share, Span | None],
    alone: Mapping[Share, Span | None],
    classes: tuple[str, ...],
) -> Performance:
    if performance.labelled_rows == performance.rows:
        exact = _metrics(period.spans(shares), "labels")
        rows = period.known.effective_rows(period.profile.positive)
        return replace(performance, metrics=exact, from_labels=exact, effective_rows=rows)
    share = period.unspoken
    return replace(
        performance,
        metrics=_metrics(period.spans(shares), "both"),
        from_labels=_metrics(period.spans(alone), "labels"),
        unspoken_share=share,
        unspoken=reason.unspoken(*period.unspoken_cells(), share, classes) if share else None,
    )


def _borrowed(period: Correction, performance: Performance, shares: Mapping[Share, Span | None]) -> dict[str, Figure]:
    """For a period without labels: only the metrics that other periods' labels have moved."""
    by_class = shares.get("positives") or shares.get("negatives") if "positives" in shares else shares["accuracy"]
    moved = dict.fromkeys(METRICS, by_class) | {"accuracy": shares["accuracy"], "roc_auc": shares["roc_auc"]}
    new = _metrics(period.spans(shares), "both")
    return {name: new[name] if moved[name] else old for name, old in performance.metrics.items()}


def _metrics(spans: Mapping[str, Span | None], basis: Basis) -> dict[str, Figure]:
    return {name: Figure.of(spans[name], basis) for name in METRICS}
