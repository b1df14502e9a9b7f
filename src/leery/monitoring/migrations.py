"""Bringing the states that earlier releases saved up to the present format.

Formats 1 and 2 were NumPy archives of named arrays, with a JSON `header`.
"""

import io
import json
from typing import Any

import numpy as np

from leery.estimation import Estimate
from leery.guarding import Familiarity
from leery.monitoring.episodes.history import POINT
from leery.monitoring.fitted.ranks import BINS
from leery.monitoring.records import widened
from leery.monitoring.tracking import Tracker

Fields = dict[str, Any]

_METRICS_OF_2 = ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "roc_auc")
_PERHAPS_UNCHOSEN = (("metric", "accuracy"), ("margin", 0.05))  # the defaults of format 2


def fields_of(packed: bytes) -> Fields | None:
    """The header of a state of format 1 or 2, with its `arrays`. None for a later one."""
    members = np.lib.npyio.NpzFile(io.BytesIO(packed), allow_pickle=False)
    if "header" not in members:
        return None
    fields: Fields = json.loads(members["header"].tobytes())
    return fields | {"arrays": {name: members[name] for name in members if name != "header"}}


def from_1(old: Fields) -> Fields:
    """Format 1 knew nothing of harm, labels or embeddings, and remembered one log."""
    position, arrays = dict(old["position"]), old["arrays"]
    log = {"rows": position.pop("log_rows"), "digest": position.pop("log_digest")}
    points = widened(arrays["points"], POINT)
    points["start_time"] = points["time"]
    arrays = arrays | {"points": points, "embeddings": np.empty(0, np.float32), "back_by_familiarity": np.zeros(BINS)}
    return old | {
        "settings": old["settings"] | {"alarm_on": "change"},
        "phase_from": position.pop("phase_from"),
        "position": position | {"references": [(old["reference"], 0)]},
        "standing": {},
        "changes": [_with_length(episode, position["rows"]) for episode in old["episodes"]],
        "harms": [],
        "logs": {"marks": [log] if log["rows"] else []},
        "notes": {},
        "arrays": arrays | dict.fromkeys(("window", "familiarity", "familiar"), np.empty(0)),
    }


def from_2(old: Fields) -> Fields:
    """Format 2 held sentences where there are now reasons, and knew a log by a fingerprint of all its rows."""
    arrays, settings, standing, notes = old["arrays"], old["settings"], old["standing"], old["notes"]
    settings = {name: value for name, value in settings.items() if (name, value) not in _PERHAPS_UNCHOSEN}
    if standing:
        state = next((name for name in ("hurt", "at_risk", "changed") if standing[name]), "steady")
        standing |= {name: {"fall": standing[name]} for name in ("excused", "accepted")}
        standing["reason"] = {"state": state, "text": standing["reason"]}
    reading = notes.get("reading", {"flags": {}, "schema": None})
    return old | {
        "settings": settings,
        "changes": list(map(_with_reason, old["changes"])),
        "harms": list(map(_with_reason, old["harms"])),
        "metrics": _METRICS_OF_2,
        "bookmark": {
            "schema": reading["schema"],
            "options": {name: value for name, value in reading["flags"].items() if value is not None},
            "unreported_episode": notes.get("unreported_episode", False),
            "old_logs": old["logs"] if old["logs"]["marks"] else None,
        },
        "reference": _reference(old) if "form" in old else None,
        "estimator": arrays.pop("estimator", np.empty(0)).tobytes() or None,
        "redundancy": old.get("yardstick", {}).get("redundancy", 1.0),
    }


def judge_open_episode(tracker: Tracker) -> None:
    """Give a tracker of format 1 the states that its episodes imply. An open one is judged with the next row."""
    harms, steps, rows = tracker.harms, tracker.history.steps, max(tracker.position.rows, 1)
    usual = tracker.yardstick.estimator.reference.metrics if tracker.yardstick else {}
    for episode in tracker.changes.episodes.listed:
        harms.verdicts.add(episode.start * steps // rows, "changed", 0.0, {})
        if episode.end is not None:
            harms.verdicts.add(episode.end * steps // rows, "steady", 0.0, usual)
    harms.stretches.stop()
    if tracker.changes.episodes.open:
        harms.change_began(tracker.changes.phase_from)


def _with_length(episode: Fields, rows: int) -> Fields:
    """The times of the alarm and of the close stand in for those of the first and the last changed row."""
    length = (episode["until"] or rows) - episode["since"]
    ended = episode["end_time"]
    return episode | {"rows": length, "since_time": episode["time"], "until_time": ended, "last_time": ended}


def _with_reason(episode: Fields) -> Fields:
    estimate = episode["estimate"] and Estimate.from_dict(episode["estimate"]).to_dict()
    reason = {"state": episode.get("worst", "changed"), "text": episode["detail"]}
    return episode | {"reason": reason, "estimate": estimate}


def _reference(old: Fields) -> Fields:
    arrays = old["arrays"]
    scorer = arrays["familiarity"].tobytes()
    columns = {name: arrays[name] for name in ("confidence", "ranked", "spread", "keys", "familiar")}
    familiarity = Familiarity.from_bytes(scorer) if scorer else None
    return columns | {"outline": old["form"], "seconds_per_row": old["seconds_per_row"], "familiarity": familiarity}
