"""The whole audit in a few sentences: the headline, the findings and the advice."""

from collections.abc import Iterable

from leery.auditing.guard_results import BlindSpot
from leery.auditing.overall import AuditRecord, Part, deciding
from leery.auditing.verdicts import HIDING, Damage, RecallLoss, Verdict
from leery.estimation import FEWEST_ROWS
from leery.estimation.states import MARGIN

_HEADLINES: dict[Verdict, str] = {
    "harmless": "{metric} held on every shift that was judged",
    "tracks": "where this model's {metric} fell, its confidence fell with it",
    "understates": "when this model's {metric} falls, its confidence can hide most of the damage",
    "blind": "this model can stay confident while its {metric} goes",
    "unknown": "there is too little labelled, shifted data to judge this model's confidence",
}
_TOO_FEW = "there are too few rows to tell whether this model's {metric} fell"
_ADVICE: dict[Verdict, str] = {
    "harmless": "No shift did enough harm to put confidence to the test. Try harder shifts, above all real ones "
    "from your own traffic.",
    "tracks": "Decide whether you can bear the loss itself: `--max-loss` holds a release to that. A fall in mean "
    "confidence warned of it, so run `leery watch`, but do not read the level of confidence as accuracy.",
    "understates": "Treat even a small fall in confidence as serious, and do not read confidence as accuracy. "
    "Run `leery watch` for the alarm, and `leery estimate` for the size of the loss.",
    "blind": "Do not let confidence alone decide what to trust. Run "
    "`leery watch`, which also sees rising confidence and a changed mix of classes.",
    "unknown": f"Give a reference, and a shifted set or a sweep, each with labels on {FEWEST_ROWS} or more rows that "
    "were picked at random.",
}
_LABEL_MORE = "Label more rows and audit again. Until then, a gate that this loss could fail does not pass."
_BEHAVIOUR = {
    "blind": "confidence is blind",
    "understates": "confidence understates the loss",
    "tracks": "confidence tracks the loss",
    "unproven": "there are too few rows to tell a loss from noise",
    "harmless": "{metric} holds",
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


class Summary:
    def __init__(self, audit: AuditRecord) -> None:
        self._audit, self._parts, self._metric = audit, audit.parts, audit.rule.metric_for("binary").title
        self._real = [part for part in self._parts if part.kind == "shifted"]

    def headline(self) -> str:
        """The verdict, and the losses of the deciding part, the costliest real set, and one that may be noise."""
        audit, real = self._audit, sorted(self._real, key=lambda part: -(part.damage.lost or 0))
        costliest = [part for part in real if part.damage.surely_loses][:1]
        doubtful = [part for part in real if part.damage.rows_needed and audit.proven][:1]
        quoted = {where(part): part for part in (deciding(self._parts), *costliest, *doubtful) if part}
        lead = sentence((_HEADLINES[audit.verdict] if audit.proven else _TOO_FEW).format(metric=self._metric))
        return " ".join([lead, *map(_loss, quoted.values()), *self._not_ruled_out(), *self._uncovered()])

    def findings(self) -> tuple[str, ...]:
        """A sentence on the real sets and another on the sweeps, since one says little about the other.

        Doubts about the reference come last, since a forwarded report leaves its warnings behind.
        """
        audit, swept = self._audit, [part for part in self._parts if part.kind == "sweep"]
        return (
            f"On real shifted data, {self._by_verdict(self._real)}."
            if self._real
            else "No real shifted set was given.",
            f"On degraded inputs, {self._by_verdict(swept)}." if swept else "No sweep was given.",
            *self._recall(),
            *self._guarded(),
            *([audit.reference.commonest.sentence] if audit.reference.commonest else []),
            *([f"These figures may rest on a slip: {audit.doubt}."] if audit.doubt else []),
        )

    def advice(self) -> str:
        if not self._audit.proven:
            return _LABEL_MORE
        advice, spots, guard = [_ADVICE[self._audit.verdict]], self._blind_spots(), self._audit.guard
        if "closed" in spots or "narrowed" in spots:
            advice.append("Use `leery guard` to turn away the errors that it catches.")
        if guard and spots.keys() - {"closed"} and {"embeddings", "features"}.isdisjoint(guard.signals):
            advice.append("A guard has more to go on if you log embeddings or features with the outputs.")
        return " ".join(advice)

    def _by_verdict(self, parts: list[Part]) -> str:
        clauses = []
        for word, behaviour in _BEHAVIOUR.items():
            if some := [p for p in parts if word == ("unproven" if p.damage.rows_needed else p.damage.verdict)]:
                clauses.append(f"{behaviour.format(metric=self._metric)} {_places(some)}")
        return "; ".join(clauses)

    def _blind_spots(self) -> dict[BlindSpot | None, list[Part]]:
        """The parts whose confidence surely hides a loss, by what the guard does to them."""
        guard = self._audit.guard
        tried = {"shifted": guard.shifted, "sweep": guard.sweeps} if guard else {}
        spots: dict[BlindSpot | None, list[Part]] = {}
        for part in self._parts:
            if part.damage.surely_loses and part.damage.verdict in HIDING:
                guarded = tried.get(part.kind, {}).get(part.name)
                spots.setdefault(guarded.blind_spot if guarded else None, []).append(part)
        return spots

    def _guarded(self) -> list[str]:
        spots = self._blind_spots()
        clauses = [f"{does} {_places(spots[spot])}" for spot, does in _GUARDED.items() if spot in spots]
        return [f"A guard {'; it '.join(clauses)}."] if clauses else []

    def _recall(self) -> list[str]:
        """Where classes lose recall. Real sets go first, and then the parts whose overall figures hide it best."""
        losing = [part for part in self._parts if part.result.recall_losses]
        losing.sort(key=lambda p: (p.kind != "shifted", (p.result.lost or 0) - p.result.recall_losses[0].size))
        sentences = [_recall_sentence(part) for part in losing[:_MOST_RECALLS]]
        if rest := losing[_MOST_RECALLS:]:
            sentences.append(f"Recall also falls {_places(rest, most=_MOST_NAMED)}.")
        return [" ".join(sentences)] if sentences else []

    def _not_ruled_out(self) -> list[str]:
        """What `harmless` leaves open, on few rows."""
        ends = [(part.damage.lost_range[1], part.name) for part in self._real if part.damage.lost_range]
        most, name = max(ends, default=(0, ""))
        if self._audit.verdict != "harmless" or most < (self._audit.rule.margin or MARGIN):
            return []
        return [f"The rows do not rule out a loss of {100 * most:.1f} points on {name}."]

    def _uncovered(self) -> list[str]:
        sets = [("the reference", self._audit.reference), *((part.name, part.result) for part in self._parts)]
        shares = [(name, result.labelling.uncovered) for name, result in sets if result.labelling]
        gaps = [f"{100 * share:.3g}% of the rows of {name}" for name, share in shares if share]
        if not gaps:
            return []
        return [f"No label speaks for {joined(gaps, most=_MOST_NAMED)}, so the figures rest in part on the outputs."]


def where(part: Part) -> str:
    return f"{_PREPOSITIONS[part.kind]} {part.name}"


def rows_that_would_do(harm: Damage) -> str:
    return f"about {harm.rows_needed:,} labelled rows in each set would do" if harm.rows_needed else "label more rows"


def recall_change(loss: RecallLoss) -> str:
    return f"from {loss.before:.1%} to {loss.after:.1%} for the class {loss.name}"


def joined(items: Iterable[str], *, most: int | None = None) -> str:
    """
    >>> joined("abc"), joined("abcde", most=2)
    ('a, b and c', 'a, b and 3 more')
    """
    every = list(items)
    *first, last = every if most is None or len(every) <= most + 1 else [*every[:most], f"{len(every) - most:,} more"]
    return f"{', '.join(first)} and {last}" if first else last


def _loss(part: Part) -> str:
    words = f"{where(part)}{', ' if part.kind == 'shifted' else ' '}{part.result.loss}"
    if part.damage.rows_needed:
        words += f", but there are too few rows to tell that from a harmless loss: {rows_that_would_do(part.damage)}"
    return sentence(words)


def _recall_sentence(part: Part) -> str:
    losses = part.result.recall_losses
    many = f"in {len(losses):,} classes, at worst " if len(losses) > 1 else ""
    return sentence(f"{where(part)}, recall falls {many}{recall_change(losses[0])}")


def _places(parts: list[Part], *, most: int | None = None) -> str:
    """Such as: on night and rain, and under blur."""
    names = {word: [part.name for part in parts if part.kind == kind] for kind, word in _PREPOSITIONS.items()}
    return ", and ".join(f"{word} {joined(some, most=most)}" for word, some in names.items() if some)


def sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}."
