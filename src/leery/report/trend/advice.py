"""What to do about a trend. It may end with a command, in backticks."""

import shlex
from collections.abc import Sequence

from leery.config import as_keys
from leery.errors import hidden
from leery.metrics import METRICS
from leery.report.estimate.sentences import MEND_UNITS
from leery.report.numbers import figure
from leery.report.repair.sentences import gained
from leery.report.trend.wording import PeriodNames, listed
from leery.sampling import labels_to_settle
from leery.trending import Episode, Period, Trend

_BY_CAUSE = {
    "class_mix": "Retrain with the new mix of classes.",
    "bias": "Check that labels are measured as before. If they are, correct the predictions, or retrain.",
    "input_mix": "Check that the new kinds of rows belong in the model's traffic, and if so train on some.",
    "same_inputs": "Check whether labels are still given in the same way. If they are, retrain on recent rows.",
}
_NOW_AND_THEN = 100  # labels, where nothing is in doubt: enough to show a fall of about ten points
_SURE = 6  # standard errors: a guard's cost grows with the fall, which is then known to within about a quarter
_SLIGHT = 0.01  # a gain that is not worth a repair; for an error, as a share of it


def advice(trend: Trend) -> str:
    pressing = trend.periods[trend.pressing.first : trend.pressing.last + 1] if trend.pressing else ()
    if trend.mislabelled(pressing) or any(fault.of_labels and fault.ongoing for fault in trend.faults):
        return MEND_UNITS
    faulty = dict.fromkeys(fault.column for fault in trend.faults if fault.ongoing)
    mend = f"Check how {listed(faulty)} {'reach' if len(faulty) > 1 else 'reaches'} the model." if faulty else ""
    words = f"{mend} {_next_step(trend)}".strip() or "Nothing."
    return as_keys(words) if trend.sample_arguments[0].endswith(".toml") else words


def in_doubt(trend: Trend) -> Period:
    """The largest of the latest periods that could not be judged."""
    return max(trend.lately(), key=lambda period: (period.state == "unknown", period.rows))


def _next_step(trend: Trend) -> str:
    episode, now, lately = trend.pressing, trend.periods[trend.now], trend.periods[trend.now :]
    if trend.state == "unknown":
        end = in_doubt(trend)
        if end.judgement.doubt == "few_rows" or end.labelled_rows == end.rows:
            return "Choose longer periods, or wait for more rows."
        return _label(trend, trend.lately(), "to settle how the model is doing")
    if episode is None:
        return _while_fine(trend)
    if episode.state == "hurt" and episode.segment:
        return f"Look at the errors where {episode.segment}, and at where those rows come from."
    if episode.segment:
        return f"Label some rows where {episode.segment}, to settle how the model does there."
    doubted = [period for period in trend.periods if period.state == "at_risk"]
    if episode in trend.current and episode.last < trend.now:
        return "Outputs alone cannot show that the model has recovered. " + _label(trend, lately, "to find out")
    if now.state == "at_risk":
        return _label(trend, lately, "to settle how the model is doing", earlier=doubted)
    said = [] if episode.state == "at_risk" else [_after_hurt(trend, episode), _remedies(trend, episode)]
    if doubted and episode not in trend.current:
        said.append(_label(trend, doubted, f"to settle the {PeriodNames(trend).count(len(doubted))} at risk"))
    return " ".join(filter(None, said)) or _while_fine(trend)


def _while_fine(trend: Trend) -> str:
    lately = trend.periods[trend.now :]
    if trend.groups:
        return "Read the examples of unfamiliar rows, and decide whether they belong in the model's traffic."
    if not lately[0].labelled_rows:
        return "Outputs cannot show that the right answers have changed. " + _label(trend, lately, "now and then")
    if not trend.rules_out_harm(trend.limits[0]):
        return _label(trend, lately, "to narrow the range")
    if trend.reference.commonest and trend.metric == "accuracy":
        return "Check that the model does what it is for, by a --metric such as recall."
    return "Nothing is urgent." if trend.state == "changed" and not trend.faults else ""


def _after_hurt(trend: Trend, episode: Episode) -> str:
    if episode not in trend.current:
        return (
            f"Find out what happened {PeriodNames(trend).during(trend.periods[episode.worst])}, since it may come back."
        )
    said = [_BY_CAUSE[episode.causes[0].name if episode.causes else "same_inputs"]]
    if trend.task == "multilabel":
        said = [said[0].replace("classes", "tags")]
    if episode.limit.of_class is not None and not episode.causes:
        said = [f"Check how often the model still predicts {episode.limit.of_class!r}."]
    if any(fault.ongoing for fault in trend.faults):
        said = [f"If that is not the cause: {said[0][0].lower()}{said[0][1:]}"]
    if episode.explanation and any(each.new for each in episode.explanation.classes):
        said.append("If the new labels are other spellings of its classes, give --label-map.")
    if episode.labelled_rows < episode.rows:
        said.append("If labels came from complaints, give them as --nonrandom-labels.")
    return " ".join(said)


def _remedies(trend: Trend, episode: Episode) -> str:
    found, why = episode.remedies, episode.explanation
    if found is None or why is None:
        return ""
    if trend.metric == "coverage":
        return "`leery repair` gives intervals that keep their coverage."
    metric, gain = METRICS[found.metric], gained(found.metric, found)
    aim = "" if found.metric == trend.metric else f" {metric.title}"
    if found.gain.low > 0 and not metric.percent:
        raw, repaired = (figure(found.metric, each) for each in (found.raw, found.repaired))
        repair = f"would have taken {metric.title} from {raw} to {repaired}, a gain of {gain}"
    elif found.gain.low > 0:
        repair = f"would have won {gain} of {metric.title}"
    elif found.gain.high < _SLIGHT * (abs(found.raw) if metric.relative else 1):
        repair = f"would not have helped{aim}"
    else:
        repair = f"may not have helped{aim}, at {gain}"
    if found.metric != "accuracy":
        return f"In that episode `leery repair` {repair}."
    if episode.labelled_rows < episode.rows and why.fall < _SURE * found.error:
        guard = "there are too few labels to say how many rows `leery guard` would have had to reject"
    elif found.rejected is None:
        guard = "no `leery guard` on confidence would have kept the reference's accuracy"
    else:
        guard = f"`leery guard` would have had to reject {found.rejected:.0%} of rows to keep the reference's accuracy"
    return f"In that episode `leery repair` {repair}, and {guard}."


def _label(trend: Trend, periods: Sequence[Period], purpose: str, earlier: Sequence[Period] = ()) -> str:
    """As many labels as it takes to settle these periods, and as an alternative the `earlier` ones too."""
    total, in_all = (labels_to_settle((p.judgement for p in each), trend.reference.rows) for each in (periods, earlier))
    total = total or _NOW_AND_THEN
    last = sum(period.rows > 0 for period in trend.periods if period.start_row >= periods[0].start_row)
    options = ["--total", str(total), "--every", str(trend.every)]
    options += ["--zone", trend.zone] if trend.zone != "UTC" else []
    command = hidden(f"leery sample {shlex.join([*trend.sample_arguments, *options, '--last', str(last)])}")
    others = f" (or {in_all:,} without --last, to settle every {trend.unit} at risk)" if in_all > total else ""
    return f"Label {total:,} rows {purpose}{others}: `{command}`"
