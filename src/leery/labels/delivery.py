"""`Delivery`: labels that come apart from their rows, checked once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from leery.errors import InputError
from leery.labels import convert
from leery.labels.names import UNLABELLED, Labels, is_blank
from leery.labels.numbers import Numbers
from leery.stats.arrays import Floats, Ints

if TYPE_CHECKING:
    import polars as pl

_NO_TIME = np.datetime64("NaT", "us")


@dataclass(frozen=True, eq=False)
class Delivery:
    """A file or a request of labels, line by line. Any may be blank, and an id may come more than once.

    Attributes:
        chance: the probability that each row had of being picked for labelling; NaN where it is not known.
        labelled_at: when each label was given, in UTC; NaT where it is not known.
        no_answer: how many labels `spelt_as` has blanked for saying "unsure" or the like.
        confidence: what a sample says that each row's is, for `SampleCheck`.
    """

    ids: "pl.Series"
    labels: Labels
    chance: Floats
    labelled_at: NDArray[np.datetime64]
    no_answer: int = 0
    confidence: Floats | None = None

    @classmethod
    def of(
        cls, ids: Any, labels: Any = None, chance: Any = None, *, labelled_at: Any = None, random: bool = True
    ) -> "Delivery":
        """From array-likes, or from a `Delivery` in the place of `ids`.

        Labels that were not drawn at `random`, such as complaints, get a chance of 1: each speaks for its row alone.
        """
        if isinstance(ids, Delivery):
            return ids if random else replace(ids, chance=np.ones(len(ids)))
        if labels is None:
            raise InputError("there are ids but no labels; give one label per id")
        ids, labels = convert.to_ids(ids), Labels.of(labels)
        chance = np.broadcast_to(np.nan, len(ids)) if chance is None else convert.to_chances(chance)
        times = np.broadcast_to(_NO_TIME, len(ids)) if labelled_at is None else convert.to_times(labelled_at)
        for what, column in (("labels", labels), ("chances", chance), ("times of labelling", times)):
            if len(column) != len(ids):
                raise InputError(f"there are {len(column):,} {what} for {len(ids):,} ids; give one per id")
        if ids.has_nulls() and (nameless := ids.is_null().to_numpy() & (labels.index_in(()) != UNLABELLED)).any():
            raise InputError(f"the label in row {nameless.argmax()} has no id; give it one, or leave it out")
        return cls.of(cls(ids, labels, chance, times), random=random)

    @classmethod
    def join(cls, parts: Sequence["Delivery"]) -> "Delivery":
        """One after the other."""
        import polars as pl

        said = [np.full(len(part), np.nan) if part.confidence is None else part.confidence for part in parts]
        return cls(
            pl.concat([part.ids.to_frame() for part in parts], how="vertical_relaxed").to_series(),
            Labels.join([part.labels for part in parts]),
            np.concatenate([part.chance for part in parts]),
            np.concatenate([part.labelled_at for part in parts]),
            sum(part.no_answer for part in parts),
            None if all(part.confidence is None for part in parts) else np.concatenate(said),
        )

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, lines: Ints) -> "Delivery":
        confidence = None if self.confidence is None else self.confidence[lines]
        return Delivery(self.ids[lines], self.labels[lines], self.chance[lines], self.labelled_at[lines], 0, confidence)

    def spelt_as(self, classes: tuple[str, ...], *, positions: bool) -> "Delivery":
        """With the labels spelt as `Labels.spelt_as` spells them, and blank wherever they are no answer."""
        if isinstance(self.labels, Numbers):
            return self
        labels = self.labels.spelt_as(classes, positions=positions)
        each = Labels(np.arange(len(labels.names)), labels.names).index_in(classes)
        void = {name for name, index in zip(labels.names, each, strict=True) if index == UNLABELLED}
        if not void:
            return replace(self, labels=labels)
        no_answer = int(np.count_nonzero(labels.named(lambda name: name in void and not is_blank(name))))
        labels = labels.renamed(lambda name: "" if name in void else name)
        return replace(self, labels=labels, no_answer=self.no_answer + no_answer)

    def to_plain(self) -> dict[str, list[Any] | None]:
        """The arguments of `of`, as JSON can hold them."""
        chance = [None if each != each else each for each in self.chance.tolist()]
        times = [each and each.isoformat() for each in self.labelled_at.tolist()]
        given = {"chance": chance if any(chance) else None, "labelled_at": times if any(times) else None}
        return {"ids": self.ids.to_list(), "labels": self.labels.to_list()} | given
