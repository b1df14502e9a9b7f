"""The audit's findings in plain words."""

from collections.abc import Mapping

from leery.auditing.results import ShiftedResult, SweepResult
from leery.auditing.tally import Tally
from leery.auditing.verdicts import BEST_FIRST, ENOUGH_PER_CLASS, ENOUGH_ROWS, Damage, Verdict
from leery.stats.arrays import Range
from leery.stats.intervals import Z90

HEADLINES: dict[Verdict, str] = {
    "harmless": "Accuracy held on every shift that was judged.",
    "tracks": "When this model's accuracy falls, its confidence falls with it.",
    "understates": "When this model's accuracy falls, its confidence hides most of the damage.",
    "blind": "This model can stay confident while its accuracy goes.",
    "unknown": "There is too little labelled, shifted data to judge this model's confidence.",
}
ADVICE: dict[Verdict, str] = {
    "harmless": "Nothing here hurt the model, so its confidence was not put to the test. Try harder shifts, "
    "above all real ones from your own traffic.",
    "tracks": "Mean confidence is a fair guide on shifts like these. Keep it under `leery watch`, and audit again "
    "when the model or its traffic changes.",
    "understates": "Treat even a small fall in confidence as serious, and do not read confidence as accuracy. "
    "Run `leery watch` for the alarm, and `leery estimate` for the size of the loss.",
    "blind": "Do not let confidence alone decide what to trust. Screen out inputs like the blind cases before they "
    "reach the model, and run `leery watch`, which also sees rising confidence and a changed mix of classes.",
    "unknown": f"Give a labelled reference, and a shifted set or a sweep with at least {ENOUGH_ROWS} labelled rows.",
}
_BEHAVIOUR: dict[Verdict, str] = {
    "harmless": "accuracy holds",
    "tracks": "confidence tracks the loss",
    "understates": "confidence understates the loss",
    "blind": "confidence is blind",
    "unknown": "there are too few labels to say",
}


def findings(
    shifted: Mapping[str, ShiftedResult], sweeps: Mapping[str, SweepResult], doubt: str | None
) -> tuple[str, ...]:
    """A sentence on the real sets and another on the sweeps, since one says little about the other.

    A doubt about the labels follows, since a forwarded report leaves its warnings behind.
    """
    real = f"On real shifted data, {_by_verdict(shifted, 'on')}." if shifted else "No real shifted set was given."
    made = f"On degraded inputs, {_by_verdict(sweeps, 'under')}." if sweeps else "No sweep was given."
    return (real, made, f"These figures may rest on a slip: {doubt}.") if doubt else (real, made)


def shifted_reason(home: Tally, away: Tally, harm: Damage | None, foreign: int) -> str:
    if harm is None:
        parts = [too_few_labels(home, "the reference"), f"{_confidence_change(home, away).capitalize()}."]
    else:
        verdict = harm.verdict()
        parts = [f"{_change(home, away, harm, verdict).capitalize()}."]
        others = [other for other in (harm.verdict(allowing=Z90), harm.verdict(allowing=-Z90)) if other != verdict]
        if others:
            parts.append(f"Within its 90% interval the verdict could also be {' or '.join(dict.fromkeys(others))}.")
        parts += _unjudged(harm)
    if foreign:
        parts.append(f"{foreign:,} of {away.labelled:,} labels are outside the known classes, and count as errors.")
    return " ".join(parts)


def sweep_reason(level: float, home: Tally, away: Tally, harm: Damage, verdict: Verdict, holds: float | None) -> str:
    reason = f"At its worst, level {level:.2f}, {_change(home, away, harm, verdict)}."
    if harm.verdict() != verdict:
        reason += f" Taken at face value that is {harm.verdict()}, but it is within two standard errors of {verdict}."
    if verdict in ("understates", "blind") and holds is not None:
        reason += f" Confidence can be believed up to level {holds:.2f}."
    return " ".join([reason, *_unjudged(harm)])


def _unjudged(harm: Damage) -> list[str]:
    classes = "one class" if harm.scarce == 1 else f"{harm.scarce:,} classes"
    sentence = f"Recall is not judged for {classes} with under {ENOUGH_PER_CLASS} rows in one of the sets."
    return [sentence] if harm.scarce else []


def features(rebounds: tuple[Range, ...], plateaus: tuple[Range, ...]) -> str:
    """Sentences to add to a sweep's reason."""
    return "".join(
        f" Confidence {what} {_and([f'from level {start:.2f} to {end:.2f}' for start, end in where])}."
        for what, where in (("rebounds", rebounds), ("stays flat as accuracy falls", plateaus))
        if where
    )


def too_few_labels(baseline: Tally, name: str) -> str:
    lacking = name if baseline.labelled < ENOUGH_ROWS else "the shifted data"
    return f"A verdict needs {ENOUGH_ROWS} labelled rows on each side, and {lacking} has fewer."


def noticed(auroc: float, *, level: float | None = None) -> str:
    """Whether confidence shows the shift as a rank, whatever it shows as a figure."""
    figure = f"AUROC {auroc:.2f}" + ("" if level is None else f" at level {level:.2f}")
    if auroc >= 0.8:
        return f"As a rank, confidence is plainly lower ({figure}), so a monitor would soon notice."
    if auroc >= 0.55:
        return f"As a rank, confidence is somewhat lower ({figure}), so a monitor would notice in time."
    if auroc > 0.45:
        return f"As a rank, confidence barely moves ({figure}), so a monitor would need another signal."
    return (
        f"As a rank, confidence is higher than at home ({figure}): only a monitor that watches for rises would notice."
    )


def _change(home: Tally, away: Tally, harm: Damage, verdict: Verdict) -> str:
    change = f"accuracy {_moves(home.accuracy.value, away.accuracy.value)}"
    if harm.lost.value > max(harm.accuracy.value, 0) + 0.03:
        change += f", balanced accuracy falls by {100 * harm.lost.value:.1f} points,"
    elif verdict != "harmless" and harm.lost.value < 0.05:
        change += ", which at least triples the errors,"
    return f"{change} and {_confidence_change(home, away)}"


def _confidence_change(home: Tally, away: Tally) -> str:
    return f"confidence {_moves(home.confidence.value, away.confidence.value)}"


def _moves(before: float, after: float) -> str:
    if f"{before:.1%}" == f"{after:.1%}":
        return f"stays at {after:.1%}"
    return f"{'rises' if after > before else 'falls'} from {before:.1%} to {after:.1%}"


def _by_verdict(parts: Mapping[str, ShiftedResult] | Mapping[str, SweepResult], preposition: str) -> str:
    clauses = []
    for verdict in (*reversed(BEST_FIRST), "unknown"):
        if names := [name for name, part in parts.items() if part.verdict == verdict]:
            clauses.append(f"{_BEHAVIOUR[verdict]} {preposition} {_and(names)}")
    return "; ".join(clauses)


def _and(items: list[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"
