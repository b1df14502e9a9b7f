"""Bringing the states that earlier releases saved up to the present format."""

from typing import Any

import numpy as np

from leery.estimation import Estimator
from leery.monitoring.episodes.history import POINT
from leery.monitoring.fitted.ranks import BINS
from leery.monitoring.records import READING, Records
from leery.monitoring.settings import LABEL_WINDOW
from leery.monitoring.tracking import Tracker

NEW_SETTINGS: dict[str, Any] = {
    "alarm_on": "change",
    "metric": "accuracy",
    "margin": 0.05,
    "label_window": LABEL_WINDOW,
}
"""What a state of format 1 is taken to have had, when no monitor says otherwise."""

_BEGIN_EMPTY = (
    *("verdicts", "stretch", "stretch_tests", "label_ledger", "label_sides"),
    *("window_extent", "tallies", "tally_doublings"),
)


def from_1(state: tuple[dict[str, Any], dict[str, Any]]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Format 1 knew nothing of harm, labels or embeddings, and remembered one log."""
    header, arrays = state
    position = dict(header["position"])
    log = {"rows": position.pop("log_rows"), "digest": position.pop("log_digest")}
    header = header | {
        "phase_from": position.pop("phase_from"),
        "position": position | {"references": [(header["reference"], 0)]},
        "standing": {},
        "changes": [_with_length(episode, position["rows"]) for episode in header["episodes"]],
        "harms": [],
        "logs": {"marks": [log] if log["rows"] else []},
        "notes": {},
    }
    points = _widened(arrays["points"], POINT)
    points["start_time"] = points["time"]
    arrays = arrays | dict.fromkeys(_BEGIN_EMPTY) | {"points": points, "recent": _widened(arrays["recent"], READING)}
    arrays |= {"embeddings": np.empty(0, np.float32), "back_by_familiarity": np.zeros(BINS)}
    arrays |= dict.fromkeys(("window", "familiarity", "familiar"), np.empty(0))
    if len(arrays.get("estimator", ())):
        _add_yardstick(header, arrays)
    return header, arrays


def judge_open_episode(tracker: Tracker) -> None:
    """Give a migrated tracker the states that its episodes imply. An open one is judged with the next row."""
    harms, steps, rows = tracker.harms, tracker.history.steps, max(tracker.position.rows, 1)
    usual = tracker.yardstick.estimator.reference_metrics if tracker.yardstick else {}
    for episode in tracker.changes.episodes.listed:
        harms.verdicts.add(episode.start * steps // rows, "changed", 0.0, {})
        if episode.end is not None:
            harms.verdicts.add(episode.end * steps // rows, "steady", 0.0, usual)
    harms.stretches.stop()
    if tracker.changes.episodes.open:
        harms.change_began(tracker.changes.phase_from)


def _with_length(episode: dict[str, Any], rows: int) -> dict[str, Any]:
    """The times of the alarm and of the close stand in for those of the first and the last changed row."""
    length = (episode["until"] or rows) - episode["since"]
    ended = episode["end_time"]
    return episode | {"rows": length, "since_time": episode["time"], "until_time": ended, "last_time": ended}


def _add_yardstick(header: dict[str, Any], arrays: dict[str, Any]) -> None:
    """The reference's labels were not kept. Accuracy, the only metric then, needs no more than the predictions."""
    estimator, form, keys = Estimator.from_bytes(arrays["estimator"].tobytes()), header["form"], arrays["keys"]
    arrays["cells"], counts = np.unique(estimator.cells_of(arrays["ranked"], keys), return_counts=True)
    arrays["cell_shares"] = counts / len(keys)
    arrays["label_shares"] = np.bincount(keys, minlength=len(form["classes"]) + 1) / len(keys)
    positive = None if form["positive"] is None else form["classes"].index(form["positive"])
    header["yardstick"] = {"positive": positive, "redundancy": 1.0}


def _widened(old: Records, layout: np.dtype[Any]) -> Records:
    new = np.zeros(len(old), layout)
    for name in old.dtype.names or ():
        new[name] = old[name]
    return new
