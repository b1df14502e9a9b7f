"""`Spec`: what holds for all the rows of a set of predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from leery.errors import InputError, listing
from leery.labels.classes import name_of, obvious_positive
from leery.labels.convert import to_floats
from leery.options import TaskKind
from leery.predictions.task import Task

Kind: TypeAlias = Literal["logits", "probs", "top_k", "top", "values", "tags"]
Naming: TypeAlias = Literal["named", "unordered", "counted", "lone"]
TASKS: dict[Kind, TaskKind] = {"values": "regression", "tags": "multilabel"}  # every other kind is a classifier's
USUAL_THRESHOLD = 0.5


@dataclass(frozen=True, slots=True)
class Spec:
    """The kind of output, its classes, and how a row's class is decided.

    Attributes:
        naming: where `classes` came from. `named`: names, in the model's order. `unordered`: names, in an order
            of leery's. `counted`: columns without names. `lone`: two such, made from a binary model's one score.
        foreign: whether the rows are declared to be of no class.
        decided: whether the model made its own decisions, which need not follow from its scores.
        thresholds, interval: see `Task`.
    """

    kind: Kind
    classes: tuple[str, ...]
    naming: Naming
    threshold: float | None = None
    positive: str | None = None
    foreign: bool = False
    decided: bool = False
    thresholds: tuple[float, ...] = ()
    interval: bool = False

    @property
    def complete(self) -> bool:
        """Whether every class has a score."""
        return self.kind in ("logits", "probs", "tags")

    @property
    def numbered(self) -> bool:
        """Whether the classes are in the model's order, so that a label may be a position in it."""
        return self.kind != "top" and self.naming != "unordered"

    @property
    def task(self) -> Task:
        positive = None if self.positive is None else self.classes.index(self.positive)
        return Task(self.classes, positive, TASKS.get(self.kind, "classification"), self.thresholds, self.interval)

    def with_rule(self, threshold: float | None, positive: Any) -> Self:
        threshold, positive = checked_rule(self.classes, threshold, positive)
        return replace(self, threshold=threshold, positive=positive)


def checked_rule(classes: tuple[str, ...], threshold: Any, positive: Any) -> tuple[float | None, str | None]:
    """A binary model's threshold and positive class. Other models have neither."""
    if len(classes) != 2:
        if threshold is not None or positive is not None:
            raise InputError(
                f"a threshold or a positive class needs two classes, and there are {len(classes)}; leave it out"
            )
        return None, None
    if threshold is not None and (isinstance(threshold, Mapping | Sequence) or not 0 < threshold < 1):
        raise InputError(f"threshold is {threshold}; give a probability above 0 and below 1")
    name = obvious_positive(classes) or classes[1] if positive is None else name_of(positive)
    if name not in classes:
        raise InputError(f"the positive class {name!r} is not one of {listing(classes)}")
    return None if threshold is None else float(threshold), name


def checked_thresholds(tags: tuple[str, ...], threshold: Any) -> tuple[float, ...]:
    """One for each tag, from one for all, a sequence, or a mapping that may leave some tags at 0.5."""
    if isinstance(threshold, Mapping) or hasattr(threshold, "reindex"):  # a pandas Series goes by its names too
        given = {name_of(tag): value for tag, value in threshold.items()}
        if strangers := given.keys() - {*tags}:
            raise InputError(f"there is a threshold for {listing(sorted(strangers))}, but the tags are {listing(tags)}")
        threshold = [given.get(tag, USUAL_THRESHOLD) for tag in tags]
    values = to_floats(USUAL_THRESHOLD if threshold is None else threshold, "threshold")
    if values.shape not in ((), (len(tags),)):
        raise InputError(f"there are {values.size} thresholds for {len(tags)} tags; give one for all, or one for each")
    if not ((values > 0) & (values < 1)).all():
        raise InputError(f"threshold is {values.tolist()}; give probabilities above 0 and below 1")
    return tuple(np.broadcast_to(values, len(tags)).tolist())
