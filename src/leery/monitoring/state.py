"""A monitor as bytes, in `storage.archive`.

The ranks and bets are not stored but fitted again, so the format rises whenever they or the records change.
A field that an array has gained since is 0, and one that it has lost is passed over.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from leery.config import MONITORING, ModelConfig
from leery.errors import InputError
from leery.estimation import Estimator
from leery.monitoring import migrations
from leery.monitoring.episodes.events import Episode
from leery.monitoring.episodes.standing import Standing
from leery.monitoring.fitted.calibration import Calibration
from leery.monitoring.fitted.reference import Reference
from leery.monitoring.fitted.yardstick import LossYardstick, Yardstick
from leery.monitoring.intake import DoorState
from leery.monitoring.old_logs import OldLogs
from leery.monitoring.records import Records, widened
from leery.monitoring.tracking import Position, Tracker
from leery.readers.sources import Cursor
from leery.storage import Format, archive, codec

FORMAT = Format("the monitor's state", 4, migrations={1: migrations.from_1, 2: migrations.from_2, 3: dict})
_AFRESH = "remove it to start afresh"
_ELSEWHERE = "or keep the state elsewhere to start afresh"


@dataclass
class Bookmark:
    """What one `Job` leaves for the next.

    Attributes:
        schema: by which the log was read, as its `to_dict`. It holds only under the same reading `options`.
        unreported_episode: whether a job that saw an episode was stopped before it could fail its gate.
    """

    cursor: Cursor = field(default_factory=Cursor)
    schema: dict[str, Any] | None = None
    options: dict[str, Any] = field(default_factory=dict)
    unreported_episode: bool = False
    old_logs: OldLogs | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Saved:
    """All that is stored.

    Attributes:
        settings: by name. One that is missing is whatever the monitor is next run with.
        metrics: the names of those in the array `verdicts`.
        arrays: where the detectors and the history stand. One that is missing stays as a new monitor has it.
        reference: None in a snapshot. `estimator` has a format of its own, and is None without labels.
        redundancy: with `depth`, the yardstick's.
    """

    settings: dict[str, Any]
    position: Position
    phase_from: int
    standing: Standing
    changes: list[Episode]
    harms: list[Episode]
    metrics: tuple[str, ...]
    arrays: dict[str, np.ndarray]
    door: DoorState = field(default_factory=DoorState)
    bookmark: Bookmark = field(default_factory=Bookmark)
    reference: Reference | None = None
    estimator: bytes | None = None
    redundancy: float = 1.0
    depth: float = 1.0


def pack(tracker: Tracker, door: DoorState, bookmark: Bookmark, *, with_reference: bool) -> bytes:
    calibration, yardstick, harms = tracker.calibration, tracker.yardstick, tracker.harms
    growing = {"verdicts": harms.verdicts.listed, "window": tracker.window.kept(tracker.history.steps)}
    saved = Saved(
        settings={name: getattr(calibration.config, name) for name in MONITORING},
        position=tracker.position,
        phase_from=tracker.changes.phase_from,
        standing=harms.standing,
        changes=tracker.changes.episodes.listed,
        harms=harms.episodes.listed,
        metrics=harms.verdicts.metrics,
        arrays=_fixed_arrays(tracker) | growing | {"label_sides": harms.labels.sides},
        door=door,
        bookmark=bookmark,
        reference=calibration.reference if with_reference else None,
        estimator=yardstick.estimator.to_bytes() if yardstick and with_reference else None,
        redundancy=yardstick.redundancy if yardstick else 1.0,
        depth=yardstick.depth if yardstick else 1.0,
    )
    return archive.pack(saved, FORMAT)


def unpack(packed: bytes) -> Saved:
    with archive.readable(FORMAT, _AFRESH):
        if (fields := migrations.fields_of(packed)) is not None:
            return codec.from_plain(Saved, FORMAT.upgraded(fields, fields["format"]))
    return archive.unpack(Saved, packed, FORMAT, remedy=_AFRESH)


def config_for(saved: Saved, asked: ModelConfig | None) -> ModelConfig:
    """The options to carry on with. They must be those that are `asked` for, but a mode that is named may differ."""
    with archive.readable(FORMAT, _AFRESH):
        then = replace(asked or ModelConfig(), **saved.settings)
    for name in MONITORING if asked else ():
        if name != "alarm_on" and (was := getattr(then, name)) != (now := getattr(asked, name)):
            raise InputError(f"the state was made with {name} {was}, not {now}; set it as it was, {_ELSEWHERE}")
    return replace(then, alarm_on=asked.alarm_on) if asked and asked.alarm_on else then


def tracker_of(saved: Saved, config: ModelConfig, given: Calibration | None) -> Tracker:
    """On the reference that is `given`, which must suit the state, or else on the one that the state holds."""
    position, arrays = saved.position, saved.arrays
    if given and given.reference.fingerprint not in dict(position.references):
        raise InputError(f"the state was made with another reference; give that one, {_ELSEWHERE}")
    with archive.readable(FORMAT, _AFRESH):
        calibration = _fitted(saved, config) if given is None or position.rebaselines else given
        embeddings = len(arrays["embeddings"]) > 0
        if embeddings and calibration.reference.familiarity is None:
            raise InputError(f"the state was made with embeddings in the reference; give them, {_ELSEWHERE}")
        if calibration.yardstick is None and (saved.harms or len(arrays["window"])):
            raise InputError(f"the state was made with labels in the reference; give them, {_ELSEWHERE}")
        watched = arrays["recent"][: arrays["clock"]["steps"][0]]
        if isinstance(calibration.yardstick, LossYardstick) and len(watched) and not watched["outputs"].any():
            raise InputError(f"the state was made without labels in the reference; leave them out, {_ELSEWHERE}")
        tracker = Tracker(replace(calibration, config=config).for_stream(position.kind, embeddings=embeddings))
        tracker.position = replace(position, embeddings=position.embeddings and embeddings)
        _fill(tracker, saved)
        return tracker


def _fitted(saved: Saved, config: ModelConfig) -> Calibration:
    if saved.reference is None:
        raise InputError("this is a snapshot, which holds no reference; build the monitor, then restore it")
    estimator = saved.estimator and Estimator.from_bytes(saved.estimator)
    yardstick = Yardstick.of(estimator, config.rule, saved.redundancy, saved.depth) if estimator else None
    return replace(Calibration.fit(saved.reference, config), yardstick=yardstick)


def _fixed_arrays(tracker: Tracker) -> dict[str, Records]:
    """The live arrays whose shapes follow from the reference and the settings."""
    harms, tallies = tracker.harms, tracker.tallies
    return {
        **tracker.changes.detector.wealth._asdict(),
        **vars(tracker.history),
        "stretch": harms.stretches.stretch,
        "stretch_tests": harms.stretches.tests,
        "label_ledger": harms.labels.ledger,
        "window_extent": tracker.window.extent,
        "tallies": tallies.parts,
        "tally_totals": tallies.totals,
        "tally_doublings": tallies.doublings,
    }


def _fill(tracker: Tracker, saved: Saved) -> None:
    changes, harms, arrays = tracker.changes, tracker.harms, saved.arrays
    for name, array in _fixed_arrays(tracker).items():
        if name in arrays:
            if (arrays[name].shape, arrays[name].dtype.kind) != (array.shape, array.dtype.kind):
                raise ValueError(name)
            array[:] = widened(arrays[name], array.dtype) if array.dtype.names else arrays[name]
    harms.labels.sides = widened(arrays.get("label_sides", harms.labels.sides), harms.labels.sides.dtype)
    harms.labels.use(tracker.yardstick, changed=saved.standing.changed)
    changes.phase_from, changes.episodes.listed = saved.phase_from, saved.changes
    harms.standing, harms.episodes.listed = saved.standing, saved.harms
    if tracker.yardstick and len(arrays["window"]):  # the reference may have gained labels since, and so other cells
        arrays["window"]["cell"] = tracker.yardstick.cells_of(arrays["window"])
    tracker.window.refill(widened(arrays["window"], tracker.window.rows.dtype), tracker.history.steps)
    if "verdicts" in arrays:
        harms.verdicts.restore(arrays["verdicts"], saved.metrics)
    else:
        migrations.judge_open_episode(tracker)
    harms.keep_judging()
