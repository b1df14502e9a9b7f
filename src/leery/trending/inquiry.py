"""Looking into the few episodes that a summary tells of: where they lie, why, and what would have helped."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from polars.selectors import by_name

from leery.estimation import Counts, LossEstimator
from leery.estimation.details import Points
from leery.estimation.selection import Selection
from leery.explaining import Excerpt, Explainer, Explanation
from leery.explaining.movements import Movements
from leery.explaining.records import FaultKind
from leery.periods import Slot, Tally
from leery.periods.logs import times_of
from leery.predictions import Predictions
from leery.repairing import Remedies, remedies
from leery.stats.arrays import Floats
from leery.trending.episodes import Episode, counts_in
from leery.trending.records import Detail, Lead
from leery.trending.results import Trend


@dataclass(frozen=True, eq=False)
class Inquiry:
    """What is kept of a log's rows for the purpose. `slots` are the trend's periods."""

    reference: Predictions
    explainer: Explainer
    whole: Tally
    features: Movements
    excerpt: Excerpt
    slots: Sequence[Slot]
    costs: Any

    def into(self, trend: Trend) -> Trend:
        told, pressing = trend.told, trend.pressing
        episodes = (self._explained(trend, each, each is pressing) if each in told else each for each in trend.episodes)
        leads = tuple(dict.fromkeys(self._leads(trend)))
        return replace(trend, episodes=tuple(episodes), leads=leads, detail=self._detail(trend))

    def _detail(self, trend: Trend) -> Detail | None:
        estimator, episode = self.whole.estimator, trend.pressing
        if not isinstance(estimator, LossEstimator):
            return None
        first, last = (episode.first, episode.last) if episode and not episode.segment else (0, len(self.slots) - 1)
        counts, then = counts_in(self.whole, self.slots[first : last + 1]), self.reference[self.reference.labelled]
        return Detail(
            first=first,
            last=last,
            tags=estimator.by_tag(counts),
            points=estimator.points(counts),
            reference_points=Points.of(then.predicted_values, then.label_values) if then.kind == "values" else None,
        )

    def _explained(self, trend: Trend, episode: Episode, pressing: bool) -> Episode:
        if episode.segment or not episode.labelled_rows:
            return episode
        slots = [self.slots[at] for at in episode.span if trend.periods[at].rows]
        faults = [fault for fault in trend.faults if any(slot.name in fault.periods for slot in slots)]
        if any(fault.of_labels for fault in faults):  # which dwarfs any other cause
            return replace(episode, causes=())
        new_classes = list(trend.labels.new_classes)

        def explain() -> Explanation:
            return self.explainer.explain(counts_in(self.whole, slots), self.excerpt, slots, faults, new_classes)

        given = [slot.name for slot in slots], faults, new_classes
        why, found = self.excerpt.finding(Explanation, [slot.number for slot in slots], given, explain), None
        if pressing and episode.state == "hurt" and (why.fell or why.metric != trend.metric):
            numbers, names = zip(*((slot.number, slot.name) for slot in self.slots[: episode.last + 1]), strict=True)
            kind: Any = Remedies | None
            found = self.excerpt.finding(
                kind, numbers, (names, episode.first, trend.metric), lambda: self._remedies(trend, episode, numbers)
            )
        return replace(episode, explanation=why, causes=why.causes if why.fell else (), remedies=found)

    def _remedies(self, trend: Trend, episode: Episode, numbers: Sequence[int]) -> Remedies | None:
        kept, _ = self.excerpt.within(numbers, labelled=True)
        names = [feature.name for feature in self.features.features]
        rows, period = kept.rows, kept.period
        rows = rows.with_columns(
            features=pl.DataFrame(rows.features).select(by_name(names)).rechunk() if names else None
        )
        order = np.lexsort([_key(rows), times_of(rows)])  # so that the order of the log's pieces does not matter
        used = {at: rows[order[period[order] == number]] for at, number in enumerate(numbers) if number in period}
        used = {at: each for at, each in used.items() if not trend.mislabelled([trend.periods[at]])}
        used = {at: each for at, each in used.items() if Selection(self.whole.counts[numbers[at]]).representative}
        weights = [self._weights(each, self.whole.counts[numbers[at]]) for at, each in used.items()]
        metric = None if trend.metric == "accuracy" else trend.metric  # to state that would move the threshold
        return remedies(
            self.reference, [*used.values()], weights, [at in episode.span for at in used], metric, self.costs
        )

    def _weights(self, labelled: Predictions, counts: Counts) -> Floats:
        cells = self.whole.estimator.cells(labelled)
        chance = np.full(len(labelled), np.nan) if labelled.chance is None else labelled.chance
        return 1 + Selection(counts).weigh(np.searchsorted(counts.cells, cells), chance)

    def _leads(self, trend: Trend) -> Iterator[Lead]:
        """The faults, and what moved most now and at the worst of each episode."""
        positions = {period.name: at for at, period in enumerate(trend.periods)}
        in_features = [fault for fault in trend.faults if not fault.of_labels]
        named: list[tuple[str, int, FaultKind | None]] = []
        named += [(fault.column, positions[fault.periods[-1]], fault.kind) for fault in in_features]
        worst = [episode.worst for episode in trend.told if not episode.segment]
        named += [(each.name, at, None) for at in (trend.now, *worst) for each in trend.periods[at].leads]
        features = {feature.name: feature for feature in self.features.features}
        for name, at, fault in named:
            found = features[name].statistic(self.slots[at].number, fault)
            values = (found.values[slot.number] if slot.number >= 0 else np.nan for slot in self.slots)
            known = tuple(None if np.isnan(value) else float(value) for value in values)
            yield Lead(feature=name, statistic=found.name, reference=float(found.reference), values=known)


def _key(rows: Predictions) -> Floats:
    """A number from each row's outputs that few others share."""
    if rows.task.kind == "classification":
        return rows.log_odds
    return rows.predicted_values if rows.task.kind == "regression" else np.asarray(rows.probs).sum(axis=1)
