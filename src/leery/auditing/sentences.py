"""What the audit finds on one set or sweep, in plain words."""

from collections.abc import Iterable

from leery.auditing.tally import Tally
from leery.auditing.verdicts import ENOUGH_PER_CLASS, ENOUGH_ROWS, HARMLESS_LOSS, Damage, RecallLoss, Verdict
from leery.stats.arrays import Range
from leery.stats.intervals import Z90

_WORTH_SAYING = 0.03  # by which balanced accuracy must fall further than accuracy


def loss(harm: Damage) -> str:
    """What became of accuracy, and of recall where accuracy hides that."""
    words = f"accuracy {moves(harm.baseline.accuracy.value, harm.shifted.accuracy.value)}"
    recall = harm.recall_losses()
    if recall and recall[0].size >= harm.accuracy.value + HARMLESS_LOSS:
        return f"{words}, and recall falls {recall_change(recall[0])}"
    return f"{words}, and {_balanced(harm)}" if _balanced(harm) else words


def recall_change(loss: RecallLoss) -> str:
    return f"from {loss.before:.1%} to {loss.after:.1%} for the class {loss.name}"


def shifted_reason(reference: Tally, shifted: Tally, harm: Damage | None, foreign: int) -> str:
    if harm is None:
        parts = [unjudged(reference, shifted, "the reference"), f"{_confidence(reference, shifted).capitalize()}."]
    else:
        verdict = harm.verdict()
        parts = [f"{_change(harm, verdict).capitalize()}."]
        others = [other for other in (harm.verdict(allowing=Z90), harm.verdict(allowing=-Z90)) if other != verdict]
        if others:
            parts.append(f"Within its 90% interval the verdict could also be {' or '.join(dict.fromkeys(others))}.")
        parts += _scarce(harm)
    if foreign:
        parts.append(f"{foreign:,} of {shifted.labelled:,} labels are outside the known classes, and count as errors.")
    return " ".join(parts)


def sweep_reason(level: float, harm: Damage, verdict: Verdict, hides_from: float | None) -> str:
    reason = f"At its worst, level {level:.2f}, {_change(harm, verdict)}."
    if harm.verdict() != verdict:
        reason += f" Taken at face value that is {harm.verdict()}, but it is within two standard errors of {verdict}."
    if hides_from is not None:
        reason += (
            f" Of the levels tried, {hides_from:.2f} is the first at which confidence clearly hides most of a loss."
        )
    return " ".join([reason, *_scarce(harm)])


def features(rebounds: tuple[Range, ...], plateaus: tuple[Range, ...]) -> str:
    """Sentences to add to a sweep's reason."""
    return "".join(
        f" Confidence {what} {joined(f'from level {start:.2f} to {end:.2f}' for start, end in where)}."
        for what, where in (("rebounds", rebounds), ("stays flat as accuracy falls", plateaus))
        if where
    )


def unjudged(baseline: Tally, shifted: Tally, name: str) -> str:
    """Why there is no verdict. `name` is the baseline's."""
    if min(baseline.labelled, shifted.labelled) < ENOUGH_ROWS:
        lacking = name if baseline.labelled < ENOUGH_ROWS else "the shifted data"
        return f"A verdict needs {ENOUGH_ROWS} labelled rows on each side, and {lacking} has fewer."
    if baseline.uncovered > HARMLESS_LOSS:
        return (
            f"The labels of {name} speak for only some of its rows, so a verdict needs a random sample of it labelled."
        )
    return (
        "The outputs point to a loss that the labelled rows do not show. The verdict turns on the rows that no label "
        "speaks for, so label a random sample of those."
    )


def noticed(auroc: float, *, level: float | None = None) -> str:
    """Whether confidence shows the shift as a rank, whatever it shows as a figure."""
    figure = f"AUROC {auroc:.2f}" + ("" if level is None else f" at level {level:.2f}")
    if auroc >= 0.8:
        return f"As a rank, confidence is plainly lower ({figure}), so a monitor would soon notice."
    if auroc >= 0.55:
        return f"As a rank, confidence is somewhat lower ({figure}), so a monitor would notice in time."
    if auroc > 0.45:
        return f"As a rank, confidence barely moves ({figure}), so a monitor would need another signal."
    return f"As a rank, confidence is higher than in the reference ({figure}), so a monitor must watch for rises."


def moves(before: float, after: float) -> str:
    if f"{before:.1%}" == f"{after:.1%}":
        return f"stays at {after:.1%}"
    return f"{'rises' if after > before else 'falls'} from {before:.1%} to {after:.1%}"


def joined(items: Iterable[str], *, most: int | None = None) -> str:
    """
    >>> joined("abc"), joined("abcde", most=2)
    ('a, b and c', 'a, b and 3 more')
    """
    every = list(items)
    *first, last = every if most is None or len(every) <= most + 1 else [*every[:most], f"{len(every) - most:,} more"]
    return f"{', '.join(first)} and {last}" if first else last


def _change(harm: Damage, verdict: Verdict) -> str:
    change = f"accuracy {moves(harm.baseline.accuracy.value, harm.shifted.accuracy.value)}"
    if _balanced(harm):
        change += f", {_balanced(harm)},"
    elif verdict != "harmless" and harm.lost.value < HARMLESS_LOSS:
        change += ", which at least triples the errors,"
    return f"{change} and {_confidence(harm.baseline, harm.shifted)}"


def _balanced(harm: Damage) -> str | None:
    """The fall in balanced accuracy, if it is well beyond that in accuracy, or is what makes the loss harmful."""
    lost, accuracy = harm.lost.value, harm.accuracy.value
    if lost > max(accuracy, 0) + _WORTH_SAYING or lost >= HARMLESS_LOSS > accuracy:
        return f"balanced accuracy falls by {100 * lost:.1f} points"
    return None


def _confidence(baseline: Tally, shifted: Tally) -> str:
    return f"confidence {moves(baseline.confidence.value, shifted.confidence.value)}"


def _scarce(harm: Damage) -> list[str]:
    classes = "one class" if harm.scarce == 1 else f"{harm.scarce:,} classes"
    sentence = f"Recall is not judged for {classes} with under {ENOUGH_PER_CLASS} rows in one of the sets."
    return [sentence] if harm.scarce else []
