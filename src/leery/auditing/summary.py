"""The whole audit in a few sentences: its verdict, the headline, the findings and the advice."""

from dataclasses import dataclass
from typing import Literal

from leery.auditing.guard_results import BlindSpot, GuardResult
from leery.auditing.labelling import share_of_rows
from leery.auditing.results import ReferenceResult, ShiftedResult, SweepResult
from leery.auditing.sentences import joined, recall_change
from leery.auditing.verdicts import BEST_FIRST, ENOUGH_ROWS, HARMLESS_LOSS, HIDING, Verdict, severity

_HEADLINES: dict[Verdict, str] = {
    "harmless": "Accuracy held on every shift that was judged.",
    "tracks": "Where this model's accuracy fell, its confidence fell with it.",
    "understates": "When this model's accuracy falls, its confidence can hide most of the damage.",
    "blind": "This model can stay confident while its accuracy goes.",
    "unknown": "There is too little labelled, shifted data to judge this model's confidence.",
}
_TOO_FEW = "There are too few rows to tell whether this model's accuracy fell."
_ADVICE: dict[Verdict, str] = {
    "harmless": "No shift cost enough accuracy to put confidence to the test. Try harder shifts, above all real ones "
    "from your own traffic.",
    "tracks": "Decide whether you can bear the loss itself: `--max-loss` holds a release to that. A fall in mean "
    "confidence warned of it, so run `leery watch`, but do not read the level of confidence as accuracy.",
    "understates": "Treat even a small fall in confidence as serious, and do not read confidence as accuracy. "
    "Run `leery watch` for the alarm, and `leery estimate` for the size of the loss.",
    "blind": "Do not let confidence alone decide what to trust. Run "
    "`leery watch`, which also sees rising confidence and a changed mix of classes.",
    "unknown": f"Give a reference, and a shifted set or a sweep, each with labels on {ENOUGH_ROWS} or more rows that "
    "were picked at random.",
}
_LABEL_MORE = "Label more rows and audit again. Until then, no gate fails on a loss that may be noise."
_BEHAVIOUR = {
    "blind": "confidence is blind",
    "understates": "confidence understates the loss",
    "tracks": "confidence tracks the loss",
    "unproven": "there are too few rows to tell a loss from noise",
    "harmless": "accuracy holds",
    "unknown": "the labels do not allow a verdict",
}
_PREPOSITIONS = {"shifted": "on", "sweep": "under"}
_GUARDED: dict[BlindSpot | None, str] = {
    "closed": "closes the blind spot",
    "narrowed": "only narrows the blind spot",
    "open": "leaves the blind spot open",
    None: "could not be judged",
}
_MOST_NAMED, _MOST_RECALLS = 3, 2


@dataclass(frozen=True)
class Part:
    """A shifted set or a sweep."""

    name: str
    kind: Literal["shifted", "sweep"]
    result: ShiftedResult | SweepResult

    @property
    def where(self) -> str:
        return f"{_PREPOSITIONS[self.kind]} {self.name}"

    @property
    def may_be_noise(self) -> bool:
        return self.result.rows_needed is not None

    @property
    def surely_loses(self) -> bool:
        return self.result.verdict in BEST_FIRST[1:] and not self.may_be_noise

    def loss(self) -> str:
        words = f"{self.where}{', ' if self.kind == 'shifted' else ' '}{self.result.loss}"
        if self.may_be_noise:
            words += (
                ", but there are too few rows to tell that from a harmless loss: "
                f"about {self.result.rows_needed:,} labelled rows in each set would do"
            )
        return _sentence(words)


class Summary:
    """`deciding` is the part that gives the audit its `verdict`, or None if no part has one."""

    def __init__(
        self,
        reference: ReferenceResult,
        shifted: dict[str, ShiftedResult],
        sweeps: dict[str, SweepResult],
        guard: GuardResult | None,
    ) -> None:
        self.reference, self._guard = reference, guard
        self._real = [Part(name, "shifted", result) for name, result in shifted.items()]
        self._swept = [Part(name, "sweep", result) for name, result in sweeps.items()]
        self._parts = self._real + self._swept
        self._judged = [part for part in self._parts if part.result.verdict != "unknown"]
        self.deciding = max(self._judged, key=_rank, default=None)
        self.verdict: Verdict = self.deciding.result.verdict if self.deciding else "unknown"
        self._in_doubt = self.deciding is not None and self.deciding.may_be_noise
        self.proven = self.verdict == "harmless" or not self._in_doubt

    def headline(self) -> str:
        """The verdict, and the losses of the deciding part, the costliest real set, and one that may be noise."""
        real = sorted((part for part in self._real if part in self._judged), key=lambda part: -(part.result.lost or 0))
        costliest = [part for part in real if part.surely_loses][:1]
        doubtful = [part for part in real if part.may_be_noise and not self._in_doubt][:1]
        quoted = {part.where: part for part in (self.deciding, *costliest, *doubtful) if part}
        lead = _TOO_FEW if self._in_doubt else _HEADLINES[self.verdict]
        return " ".join([lead, *(part.loss() for part in quoted.values()), *self._not_ruled_out(), *self._uncovered()])

    def findings(self, doubt: str | None) -> tuple[str, ...]:
        """A sentence on the real sets and another on the sweeps, since one says little about the other.

        A doubt about the labels comes last, since a forwarded report leaves its warnings behind.
        """
        real = f"On real shifted data, {_by_verdict(self._real)}." if self._real else None
        swept = f"On degraded inputs, {_by_verdict(self._swept)}." if self._swept else None
        slip = [f"These figures may rest on a slip: {doubt}."] if doubt else []
        verdicts = real or "No real shifted set was given.", swept or "No sweep was given."
        return *verdicts, *self._recall(), *self._guarded(), *slip

    def advice(self) -> str:
        if self._in_doubt:
            return _LABEL_MORE
        advice, spots = [_ADVICE[self.verdict]], self._blind_spots()
        if "closed" in spots or "narrowed" in spots:
            advice.append("Use `leery guard` to turn away the errors that it catches.")
        if self._guard and spots.keys() - {"closed"} and {"embeddings", "features"}.isdisjoint(self._guard.signals):
            advice.append("A guard has more to go on if you log embeddings or features with the outputs.")
        return " ".join(advice)

    def _blind_spots(self) -> dict[BlindSpot | None, list[Part]]:
        """The parts whose confidence surely hides a loss, by what the guard does to them."""
        tried = {"shifted": self._guard.shifted, "sweep": self._guard.sweeps} if self._guard else {}
        spots: dict[BlindSpot | None, list[Part]] = {}
        for part in self._parts:
            if part.surely_loses and part.result.verdict in HIDING:
                guarded = tried.get(part.kind, {}).get(part.name)
                spots.setdefault(guarded.blind_spot if guarded else None, []).append(part)
        return spots

    def _guarded(self) -> list[str]:
        spots = self._blind_spots()
        clauses = [f"{does} {_places(spots[spot])}" for spot, does in _GUARDED.items() if spot in spots]
        return [f"A guard {'; it '.join(clauses)}."] if clauses else []

    def _recall(self) -> list[str]:
        """Where classes lose recall. Real sets go first, and then the parts whose overall figures hide it best."""
        losing = [part for part in self._judged if part.result.recall_losses]
        losing.sort(key=lambda p: (p.kind != "shifted", (p.result.lost or 0) - p.result.recall_losses[0].size))
        sentences = [_recall_sentence(part) for part in losing[:_MOST_RECALLS]]
        if rest := losing[_MOST_RECALLS:]:
            sentences.append(f"Recall also falls {_places(rest, most=_MOST_NAMED)}.")
        return [" ".join(sentences)] if sentences else []

    def _not_ruled_out(self) -> list[str]:
        """What `harmless` leaves open, on few rows."""
        ends = {
            p.name: p.result.lost_range[1]
            for p in self._real
            if isinstance(p.result, ShiftedResult) and p.result.lost_range
        }
        name = max(ends, key=ends.__getitem__, default=None)
        if self.verdict != "harmless" or self._in_doubt or name is None or ends[name] < HARMLESS_LOSS:
            return []
        return [f"The rows do not rule out a loss of {100 * ends[name]:.1f} points on {name}."]

    def _uncovered(self) -> list[str]:
        sets = [("the reference", self.reference.labelling), *((p.name, p.result.labelling) for p in self._parts)]
        gaps = [f"{share_of_rows(how.uncovered)} of {name}" for name, how in sets if how and how.uncovered]
        return (
            [f"No label speaks for {joined(gaps, most=_MOST_NAMED)}, so the figures rest in part on an assumption."]
            if gaps
            else []
        )


def _rank(part: Part) -> tuple[bool, int, bool, bool, float]:
    """A sure loss goes first, then the worse verdict, a real set before a sweep, and the part that hides more."""
    result = part.result
    hidden = (result.lost or 0) - (result.shown or 0)
    return part.surely_loses, severity(result.verdict), part.may_be_noise, part.kind == "shifted", hidden


def _recall_sentence(part: Part) -> str:
    losses = part.result.recall_losses
    many = f"in {len(losses):,} classes, at worst " if len(losses) > 1 else ""
    return _sentence(f"{part.where}, recall falls {many}{recall_change(losses[0])}")


def _places(parts: list[Part], *, most: int | None = None) -> str:
    """Such as: on night and rain, and under blur."""
    names = {word: [part.name for part in parts if part.kind == kind] for kind, word in _PREPOSITIONS.items()}
    return ", and ".join(f"{word} {joined(some, most=most)}" for word, some in names.items() if some)


def _by_verdict(parts: list[Part]) -> str:
    clauses = []
    for word, behaviour in _BEHAVIOUR.items():
        if some := [part for part in parts if word == ("unproven" if part.may_be_noise else part.result.verdict)]:
            clauses.append(f"{behaviour} {_places(some)}")
    return "; ".join(clauses)


def _sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}."
