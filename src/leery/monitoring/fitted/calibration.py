"""Everything that is worked out from the reference before the first row."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from leery.config import ModelConfig, Signal
from leery.errors import InputError, listing, warn
from leery.monitoring.fitted import dependence, kernels
from leery.monitoring.fitted.bets import Bets
from leery.monitoring.fitted.dependence import Dependence
from leery.monitoring.fitted.measures import SIGNAL_NAMES, coarse_value, measure
from leery.monitoring.fitted.ranks import BINS, Ranks
from leery.monitoring.fitted.reference import Reference, keys_of
from leery.monitoring.fitted.yardstick import LossYardstick, Yardstick
from leery.monitoring.records import READING, Records, common, layout
from leery.predictions import Predictions
from leery.predictions.task import Task
from leery.stats.arrays import Floats, Ints

_ENOUGH_ROWS = 500
_BUDGET_PER_ROW = 1000
_NEEDS = {
    "spread": "logits of three or more classes",
    "intervals": "a low and a high bound for each row",
    "embeddings": "an embedding for each row",
}
_NO_TIMES = np.empty(0, np.int64)


@dataclass(frozen=True)
class Calibration:
    """A reference's ranks and bets, and the `yardstick` for harm if it, or one before it, has labels.

    Attributes:
        coarse: the stream is of another kind than the reference, so only confidence and class are compared.
        signals: those that are watched, as the bets call them.
        distances: the ranks of the embeddings' familiarity, if those are watched.
        usual: for confidence and for spread, the reference's mean in each of the ranks' groups.
    """

    reference: Reference
    config: ModelConfig
    coarse: bool
    signals: tuple[Signal, ...]
    dependence: Dependence
    ranks: Ranks
    distances: Ranks | None
    bets: Bets
    usual: dict[str, Floats]
    yardstick: Yardstick | None = None

    @classmethod
    def of(cls, rows: Predictions, config: ModelConfig, *, labelled: bool) -> "Calibration":
        """With warnings of what makes the rows a weak reference. Only if they are `labelled` is there a yardstick."""
        bare = cls.fit(Reference.of(rows, config), config)
        bare._caution()
        in_order = not bare.dependence.sorted_by
        return replace(bare, yardstick=Yardstick.fit(rows, config, in_time_order=in_order)) if labelled else bare

    @classmethod
    def fit(
        cls, reference: Reference, config: ModelConfig, *, coarse: bool = False, embeddings: bool = True
    ) -> "Calibration":
        keys, classes = reference.keys, len(reference.class_counts)
        signals = _watched(
            config,
            reference.task,
            spread=len(reference.spread) > 0 and not coarse,
            embeddings=len(reference.familiar) > 0 and embeddings,
        )
        spread = reference.spread if "spread" in signals else np.zeros(len(keys))
        ranked = coarse_value(reference.confidence, reference.unit) if coarse else reference.ranked
        values = np.column_stack([ranked, spread])

        ranks = Ranks.fit(values, keys, classes)
        distances = None
        if "embeddings" in signals:
            distances = Ranks.fit(np.column_stack([reference.familiar, np.zeros(len(keys))]), keys, classes)
        familiarity = distances.cells // BINS if distances else np.empty(0, np.int32)
        bursts = Dependence(1.0, 1.0, reference.sorted_by)
        if not reference.sorted_by:
            bursts = dependence.learn(reference.confidence, ranks.cells, keys, familiarity, config.seed)
        if bursts.ranks > 1:
            ranks = Ranks.fit(values, keys, classes, redundancy=bursts.ranks)
        bets = Bets.fit(ranks.cells, familiarity, reference.class_counts, signals, bursts, config)

        groups = ranks.group[keys]
        sizes = np.bincount(groups, minlength=len(ranks.edges)) + 1e-6  # so an empty group gets the overall mean
        usual = {
            signal: (np.bincount(groups, column, len(sizes)) + 1e-6 * column.mean()) / sizes
            for signal, column in (("confidence", reference.confidence), ("spread", spread))
        }
        return cls(reference, config, coarse, signals, bursts, ranks, distances, bets, usual)

    @cached_property
    def usual_log_payoff(self) -> Floats:
        """Groups × bets on ranks: the log of the mean payoff on the group's own rows, which ties make differ."""
        shares = np.tile(self.bets.ranks.shares, (len(self.ranks.edges), 1))  # one imagined row, so that none is empty
        np.add.at(shares, (self.ranks.group[self.reference.keys], self.ranks.cells), 1)
        means: Floats = shares @ self.bets.ranks.payoff / shares.sum(axis=1, keepdims=True)
        return np.log(means)

    @cached_property
    def layout(self) -> np.dtype[Any]:
        """Of the readings."""
        return layout(READING, self.reference.task)

    @property
    def named_signals(self) -> tuple[Signal, ...]:
        return tuple(map(self.reference.name_of, self.signals))

    def for_stream(self, kind: str | None, *, embeddings: bool) -> "Calibration":
        """The calibration that suits a stream of this kind, with or without embeddings."""
        coarse = kind not in (None, self.reference.form.kind)
        embeddings &= len(self.reference.familiar) > 0
        if (coarse, embeddings) == (self.coarse, self.distances is not None):
            return self
        suited = self.fit(self.reference, self.config, coarse=coarse, embeddings=embeddings)
        return replace(suited, yardstick=self.yardstick)

    def check(self, batch: Predictions) -> None:
        """Refuse embeddings that `read` could not score."""
        if self.distances and self.reference.familiarity and batch.embeddings is not None:
            self.reference.familiarity.score(batch.embeddings[:0])

    def read(self, batch: Predictions, rows: Ints) -> Records:
        """The readings of a batch that is aligned to the reference, and has these row numbers."""
        reference, readings = self.reference, np.empty(len(rows), self.layout)
        found = measure(batch, reference.unit, spread="spread" in self.signals)
        keys = keys_of(batch.classes, found.keys, len(reference.form.classes), len(reference.class_counts))
        kernels.take_readings(
            common(readings, READING),
            rows,
            _NO_TIMES if batch.time is None else np.ascontiguousarray(batch.time).view(np.int64),
            np.ascontiguousarray(found.confidence),
            found.log_odds,
            coarse_value(found.confidence, reference.unit) if self.coarse else found.ranked,
            found.spread,
            np.ascontiguousarray(keys),
            self.ranks.group,
            self.ranks.edges.ravel(),
        )
        if reference.task.kind != "classification":
            readings["outputs"] = self.yardstick.outputs_of(batch) if isinstance(self.yardstick, LossYardstick) else 0
        if self.distances and reference.familiarity and batch.embeddings is not None:
            scores = reference.familiarity.score(batch.embeddings)
            readings["familiarity"] = self.distances.bins_of(scores, readings["key"])
        return readings

    def coarse_cells(self, readings: Records) -> Ints:
        """The cells that a coarse calibration gives to readings that another one took."""
        values = np.column_stack([coarse_value(readings["confidence"], self.reference.unit), np.zeros(len(readings))])
        keys = np.minimum(readings["key"], len(self.ranks.group) - 1)  # some may be from before a rebaseline
        bins = (values[..., None] >= self.ranks.edges[self.ranks.group[keys]]).sum(axis=-1)
        cells: Ints = bins @ (BINS, 1)
        return cells

    def _caution(self) -> None:
        if order := self.dependence.sorted_by:
            order = "its predictions" if self.reference.unit else order
            warn(
                f"the reference looks sorted by {order}, or drifts, so bursts cannot be learnt "
                "from it; give steady traffic in time order, or expect more false alarms if the stream has bursts"
            )
        rows, redundancy = len(self.reference.keys), self.dependence.outputs
        worth, budget = rows / redundancy, self.config.false_alarm_every
        size = f"{rows:,} rows" + (f", which in their bursts are worth {worth:,.0f}" if redundancy > 1 else "")
        if worth < _ENOUGH_ROWS:
            warn(
                f"the reference is too small ({size}) for any but large changes to show; "
                f"give {1000 * round(redundancy):,} rows or more"
            )
        elif budget >= _BUDGET_PER_ROW * rows:
            warn(
                f"a budget of one false alarm per {budget:,} is more than the reference ({size}) can support: it "
                f"cannot show how traffic behaves that rarely; give over {budget // _BUDGET_PER_ROW:,} rows, "
                "or a lower budget"
            )


def _watched(config: ModelConfig, task: Task, **there: bool) -> tuple[Signal, ...]:
    """The signals to watch, given whether the predictions have a spread and embeddings."""
    own = {name: signal for signal, name in SIGNAL_NAMES[task.kind].items()}
    own["embeddings"] = "embeddings"
    for name in config.signals or ():
        if name not in own:
            raise InputError(f"the signal {name!r} has no meaning for {task.noun}; choose from {listing(own)}")
        if not there.get(own[name], True):
            raise InputError(
                f"the signal {name!r} needs {_NEEDS.get(name)}, in the reference and in the stream; "
                "leave it out of signals"
            )
    return tuple(signal for name, signal in own.items() if name in (config.signals or own) and there.get(signal, True))
