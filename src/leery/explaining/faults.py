"""Data faults by name and date, from the symptoms that each column shows in each period."""

from collections.abc import Iterator, Sequence

import numpy as np

from leery.estimation import FEWEST_ROWS, LossEstimator
from leery.explaining.movements import ABRUPT, Feature, Movements, Symptom
from leery.explaining.records import Fault
from leery.periods import Slot, Tally


def faults_in(movements: Movements, slots: Sequence[Slot]) -> tuple[Fault, ...]:
    """One for each column and kind, the earliest first. `slots` are the log's periods, oldest first."""
    used = [slot for slot in slots if slot.number >= 0]
    with np.errstate(invalid="ignore", divide="ignore"):  # a period may have no value at all
        symptoms = [
            (feature, each) for feature in movements.features for each in feature.symptoms() if each.shown.any()
        ]
        found = [each for feature, symptom in symptoms for each in _fault(feature, symptom, used)]
    return tuple(fault for _, fault in sorted(found, key=lambda each: each[0]))


def label_faults(tally: Tally, slots: Sequence[Slot]) -> tuple[Fault, ...]:
    """The runs of periods in which a regressor's labels are in other units than its predictions."""
    estimator, used = tally.estimator, [slot for slot in slots if slot.number in tally.counts]
    if not isinstance(estimator, LossEstimator):
        return ()
    return tuple(
        Fault(
            column="label",
            kind="units",
            periods=tuple(used[at].name for at in units.span),
            start=used[units.first].start,
            ongoing=units.ongoing,
            before=1.0,
            now=units.factor,
            factor=units.factor,
            offset=units.offset,
            examples=(),
        )
        for units in estimator.units([tally.counts[slot.number] for slot in used])
    )


def _fault(feature: Feature, symptom: Symptom, slots: list[Slot]) -> Iterator[tuple[int, Fault]]:
    """With the position of its first period."""
    numbers = np.array([slot.number for slot in slots])
    shown, moved, rows = symptom.shown[numbers], feature.moved[numbers], feature.rows[numbers]
    at = np.flatnonzero(shown)
    now, factor = symptom.now[numbers[at]], None
    if symptom.kind == "constant" and not np.allclose(now, now[0]):  # such as the month, in monthly periods
        return
    if symptom.factor is not None:
        logs = np.log(symptom.factor[numbers])
        jump = np.median(logs[at])
        at, factor = np.flatnonzero(abs(logs - jump) < abs(jump) / 4), float(np.exp(jump))
        wander = np.nanquantile(np.minimum(abs(logs - jump), abs(logs)), 0.75, method="lower")
        if not (len(at) and wander < abs(jump) / ABRUPT):  # a drift
            return
    whole = symptom.kind in ("constant", "units")
    if whole and at[0] and moved[at[0] - 1] and not moved[: at[0] - 1][-1:].any():  # it began within that period
        at = np.r_[at[0] - 1, at]
    fault = Fault(
        column=feature.name,
        kind=symptom.kind,
        periods=tuple(slots[each].name for each in at),
        start=slots[at[0]].start,
        ongoing=not (rows[at[-1] + 1 :] >= FEWEST_ROWS).any(),
        before=symptom.before,
        now=float(np.median(now) if whole else now.max()),
        factor=factor,
        examples=symptom.examples,
    )
    yield int(at[0]), fault
