"""A monitor as bytes: a NumPy .npz archive of plain arrays, with a JSON header and no pickle.

The ranks and bets are not stored but fitted again, so the format rises whenever they or the records change.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, TypeAlias

import numpy as np

from leery.errors import InputError
from leery.estimation import Estimator, HarmRule
from leery.guarding import Familiarity
from leery.monitoring import migrations
from leery.monitoring.episodes.events import Episode
from leery.monitoring.episodes.standing import Standing
from leery.monitoring.fitted.calibration import Calibration
from leery.monitoring.fitted.reference import Reference, describe_form, empty_form
from leery.monitoring.fitted.yardstick import Yardstick
from leery.monitoring.logs import SeenLogs
from leery.monitoring.records import Records
from leery.monitoring.settings import Settings
from leery.monitoring.tracking import Position, Tracker
from leery.storage import Format

FORMAT = Format("the state", 2, migrations={1: migrations.from_1})
_REFERENCE_COLUMNS = ("confidence", "ranked", "spread", "keys", "familiar")
_YARDSTICK_COLUMNS = ("cells", "cell_shares", "label_shares")
_REMEDY = "or keep the state elsewhere to start afresh"

Fitted: TypeAlias = tuple[Calibration, Yardstick | None]
Header: TypeAlias = dict[str, Any]
Arrays: TypeAlias = dict[str, Any]


def pack(tracker: Tracker, *, with_reference: bool) -> bytes:
    header = {
        "format": FORMAT.version,
        "settings": asdict(tracker.calibration.settings),
        "position": asdict(tracker.position),
        "phase_from": tracker.changes.phase_from,
        "standing": asdict(tracker.harms.standing),
        "changes": [episode.to_dict() for episode in tracker.changes.episodes.listed],
        "harms": [episode.to_dict() for episode in tracker.harms.episodes.listed],
        "logs": tracker.logs.to_dict(),
        "notes": tracker.notes,
    }
    arrays: Arrays = _fixed_arrays(tracker)
    arrays |= {"verdicts": tracker.harms.verdicts.listed, "window": tracker.window.kept(tracker.history.steps)}
    if with_reference:
        _add_reference(header, arrays, tracker.calibration.reference, tracker.yardstick)
    file = io.BytesIO()
    np.savez(file, header=_as_array(json.dumps(header, separators=(",", ":")).encode()), **arrays)
    return file.getvalue()


def unpack(state: bytes, given: Fitted | None = None) -> Tracker:
    """The tracker in `state`, which must suit what is `given`, or else on the reference that the state holds."""
    with _readable():
        header, arrays = _open(state)
        position = Position(**header["position"])
        position.references = [(fingerprint, labels) for fingerprint, labels in position.references]
        position.rebaselines = [(row, time) for row, time in position.rebaselines]
        settings = _settings(header["settings"], given)
        if given and given[0].reference.fingerprint not in dict(position.references):
            raise InputError(f"the state was made with another reference; give that one, {_REMEDY}")

        calibration, yardstick = _fitted(header, arrays, settings) if given is None or position.rebaselines else given
        position.embeddings &= len(arrays["embeddings"]) > 0
        if len(arrays["embeddings"]) and calibration.reference.familiarity is None:
            raise InputError(f"the state was made with embeddings in the reference; give them, {_REMEDY}")
        if yardstick is None and (header["harms"] or len(arrays["window"])):
            raise InputError(f"the state was made with labels in the reference; give them, {_REMEDY}")

        suited = calibration.for_stream(position.kind, embeddings=len(arrays["embeddings"]) > 0)
        tracker = Tracker(suited, yardstick)
        tracker.position = position
        _fill(tracker, header, arrays)
        return tracker


def _fixed_arrays(tracker: Tracker) -> dict[str, Records]:
    """The live arrays whose shapes follow from the reference and the settings."""
    harms, tallies = tracker.harms, tracker.tallies
    return {
        **tracker.changes.detector.wealth._asdict(),
        **vars(tracker.history),
        "stretch": harms.stretches.stretch,
        "stretch_tests": harms.stretches.tests,
        "label_ledger": harms.labels.ledger,
        "label_sides": harms.labels.sides,
        "window_extent": tracker.window.extent,
        "tallies": tallies.parts,
        "tally_doublings": tallies.doublings,
    }


def _fill(tracker: Tracker, header: Header, arrays: Arrays) -> None:
    """An array that is None stays as a new tracker has it."""
    for name, array in _fixed_arrays(tracker).items():
        if arrays[name] is not None:
            if (arrays[name].shape, arrays[name].dtype) != (array.shape, array.dtype):
                raise ValueError(name)
            array[:] = arrays[name]
    changes, harms = tracker.changes, tracker.harms
    changes.phase_from, harms.standing = header["phase_from"], Standing(**header["standing"])
    changes.episodes.listed = [Episode.from_dict(record) for record in header["changes"]]
    harms.episodes.listed = [Episode.from_dict(record) for record in header["harms"]]
    if tracker.yardstick and len(arrays["window"]):  # the reference may have gained labels since, and so other cells
        arrays["window"]["cell"] = tracker.yardstick.cells_of(arrays["window"])
    tracker.window.refill(arrays["window"], tracker.history.steps)
    tracker.notes = header["notes"]
    tracker.logs = SeenLogs.from_dict({"classes": tracker.logs.classes} | header["logs"])
    if arrays["verdicts"] is not None:
        harms.verdicts.listed = arrays["verdicts"]
    else:
        migrations.judge_open_episode(tracker)
    harms.keep_judging()


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error):
        raise InputError("this is not a monitor's state, or it is damaged; remove it to start afresh") from None


def _open(state: bytes) -> tuple[Header, Arrays]:
    with np.load(io.BytesIO(state), allow_pickle=False) as archive:
        header = json.loads(archive["header"].tobytes())
        return FORMAT.upgraded((header, dict(archive)), header["format"])


def _settings(stored: dict[str, Any], given: Fitted | None) -> Settings:
    """The settings to carry on with. One that the state is too old to have is the monitor's, or else the default."""
    if given is None:
        return Settings.checked(**migrations.NEW_SETTINGS | stored)
    settings = given[0].settings
    for name, then in asdict(Settings.checked(**asdict(settings) | stored)).items():
        if name != "alarm_on" and (now := getattr(settings, name)) != then:
            raise InputError(f"the state was made with {name} {then}, not {now}; set it as it was, {_REMEDY}")
    return settings


def _add_reference(header: Header, arrays: Arrays, reference: Reference, yardstick: Yardstick | None) -> None:
    header |= {"form": describe_form(reference.form), "seconds_per_row": reference.seconds_per_row}
    arrays |= {name: getattr(reference, name) for name in _REFERENCE_COLUMNS}
    arrays["familiarity"] = _as_array(reference.familiarity.to_bytes() if reference.familiarity else b"")
    arrays["estimator"] = _as_array(yardstick.estimator.to_bytes() if yardstick else b"")
    if yardstick:
        header["yardstick"] = {"positive": yardstick.positive, "redundancy": yardstick.redundancy}
        arrays |= {name: getattr(yardstick, name) for name in _YARDSTICK_COLUMNS}


def _fitted(header: Header, arrays: Arrays, settings: Settings) -> Fitted:
    if "form" not in header:
        raise InputError("this is a snapshot, which holds no reference; build the monitor, then restore it")
    reference = Reference(
        form=empty_form(**header["form"]),
        seconds_per_row=header["seconds_per_row"],
        familiarity=Familiarity.from_bytes(arrays["familiarity"].tobytes()) if len(arrays["familiarity"]) else None,
        **{name: arrays[name] for name in _REFERENCE_COLUMNS},
    )
    calibration = Calibration.fit(reference, settings)
    if len(arrays["estimator"]) == 0:
        return calibration, None
    return calibration, Yardstick(
        estimator=Estimator.from_bytes(arrays["estimator"].tobytes()),
        rule=HarmRule(metric=settings.metric, margin=settings.margin),
        **{name: arrays[name] for name in _YARDSTICK_COLUMNS},
        **header["yardstick"],
    )


def _as_array(data: bytes) -> Records:
    return np.frombuffer(data, np.uint8)
