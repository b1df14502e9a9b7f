"""`Comparison`: a challenger against a champion."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from leery.comparing.pairs import MODELS, Pair
from leery.config import ModelConfig
from leery.errors import InputError
from leery.estimation.details import Points
from leery.metrics import Basis, Figure
from leery.options import TaskKind
from leery.sampling import draw, for_labelling
from leery.stats.arrays import Floats
from leery.storage.codec import to_plain
from leery.words import Drawn, Worded

Verdict: TypeAlias = Literal["better", "worse", "same", "undecided"]


@dataclass(frozen=True)
class Part:
    """A class, a tag, a segment or a period.

    Attributes:
        rows: for a class, those that belong to it, which is a guess unless all have labels.
        difference: in the metric; for a class or a tag, in the number of rows that are right about it.
        much_worse: whether it has lost more than 0.05, or a quarter of a loss, beyond chance among all the parts.
    """

    name: str | None
    rows: int
    disagreements: int
    difference: Figure
    much_worse: bool


@dataclass(frozen=True, kw_only=True)
class Example:
    """A row on which the models disagree. `inputs` has the columns that were to be kept, as text.

    It is `broken` if the challenger is more wrong than the champion: by its class, its error, or its wrong tags.
    """

    id: int | str
    outcome: Literal["broken", "fixed", "neither", "unlabelled"]
    label: str | float | None
    champion: str | float
    champion_confidence: float | None = None
    challenger: str | float
    challenger_confidence: float | None = None
    inputs: dict[str, str | None]


@dataclass(frozen=True)
class Summary:
    """A comparison in words, which may change between releases. `advice` may have a command in `backticks`."""

    headline: str
    warnings: tuple[str, ...]
    findings: tuple[str, ...]
    advice: str


@dataclass(frozen=True, repr=False, kw_only=True)
class ComparisonRecord(Worded):
    """How a challenger does beside a champion, on the rows that both have.

    Attributes:
        verdict: by the range from `sure_low` to `sure_high`, which allows for looking after each batch of labels.
            It is `same` if that lies within the `margin` of 0.
        difference: the challenger's metric minus the champion's. `low` and `high` are the ends of its 90% range.
        basis: "outputs" where no label speaks for another row. The ranges are then the most that labels could do.
        champion: its own metric, if the labels speak for all the rows. So for the `challenger`.
        labels_needed: about how many more from `sample` would settle an `undecided` verdict.
        unspoken: rows that bear on the difference, and have no label and none that speaks for them.
        outcomes: how many disagreements the challenger has `broken` or `fixed`, `neither` gets right, or are
            `unlabelled`.
        only_champion: how many rows the challenger lacks, which are left out. So for `only_challenger`.
        classes: or tags.
        segments: by column, its values. Regressors also have fifths of the `prediction`.
        distance: between two regressors' predictions, on average. `points` has some of each one's labelled rows.
    """

    format: Literal[1] = 1
    task: TaskKind
    verdict: Verdict
    metric: str
    margin: float
    difference: float
    low: float
    high: float
    sure_low: float
    sure_high: float
    basis: Basis
    champion: Figure | None
    challenger: Figure | None
    labels_needed: int
    summary: Summary = field(init=False)
    rows: int
    labelled_rows: int
    unspoken: int
    disagreements: int
    outcomes: dict[str, int]
    only_champion: int
    only_challenger: int
    only_champion_classes: tuple[str, ...]
    only_challenger_classes: tuple[str, ...]
    classes: tuple[Part, ...]
    segments: dict[str, tuple[Part, ...]]
    periods: tuple[Part, ...]
    examples: tuple[Example, ...]
    distance: float | None
    points: dict[str, Points]


@dataclass(frozen=True, repr=False, kw_only=True)
class Comparison(ComparisonRecord, Drawn):
    """The record, with the rows that it was made from, and the `worth` of each one's label."""

    pair: Pair = field(compare=False)
    worth: Floats = field(compare=False)

    def sample(self, rows: int = 100, *, seed: int = 0, keep: Sequence[str] = (), blind: bool = False) -> pl.DataFrame:
        """The unlabelled rows that tell most about the difference. With `label` filled in, it is a labels file.

        They come in random order, so the first few are a sample too. There are fewer if no others could matter.

        Args:
            keep: columns of inputs for the labeller to see.
            blind: leave out what the models say.
        """
        if not isinstance(rows, Integral) or rows < 1:
            raise InputError(f"rows is {rows!r}; give a whole number from 1 up")
        pair, by = self.pair, ["kind"] if self.task == "regression" else MODELS
        # Each round has its own offsets. The order is stirred, or the picks could fall in step with a cycle in the log.
        rng = np.random.default_rng([ModelConfig(seed=seed).seed, int(pair.labelled.sum())])
        places = pair.places + rng.normal(size=len(self.worth)) * len(self.worth) / rows
        candidates = pair.answers().with_columns(worth=self.worth, place=places)
        if self.task == "regression":  # numbers seldom repeat, so the picks are spread by which model says more
            candidates = candidates.with_columns(kind=pl.col("challenger") > pl.col("champion"))
        picks = draw(candidates.filter(~pair.labelled & (self.worth > 0)).sort("place"), rows, rng, by=by)
        return for_labelling(picks, answers=MODELS, inputs=pair.inputs(keep, picks["row"]), blind=blind)

    def to_frame(self) -> pl.DataFrame:
        """Every row on which the models disagree, with its `outcome`: those that the challenger breaks come first."""
        return self.pair.disagreements().drop("row")

    def to_dict(self) -> dict[str, Any]:
        """The record as plain JSON values, as schemas/compare.json describes them."""
        own = {each.name: getattr(self, each.name) for each in fields(ComparisonRecord) if each.init}
        record: dict[str, Any] = to_plain(ComparisonRecord(**own))
        return record

    def __repr__(self) -> str:
        return f"<Comparison: {self.verdict}. {self.summary.headline}>"
