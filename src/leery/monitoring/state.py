"""A monitor as bytes: a NumPy .npz archive of plain arrays, with a JSON header and no pickle.

The ranks and bets are not stored but fitted again, so `FORMAT` rises whenever they or the records change.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np

from leery.errors import InputError
from leery.estimation import Estimator
from leery.monitoring.calibration import Calibration
from leery.monitoring.events import Episode
from leery.monitoring.records import Records
from leery.monitoring.reference import Reference, describe_form, empty_form
from leery.monitoring.settings import Settings
from leery.monitoring.tracking import Position, Tracker

FORMAT = 1
_REFERENCE_COLUMNS = ("confidence", "ranked", "spread", "keys")


def pack(tracker: Tracker, *, with_reference: bool) -> bytes:
    reference = tracker.calibration.reference
    header = {
        "format": FORMAT,
        "reference": reference.fingerprint,
        "settings": asdict(tracker.calibration.settings),
        "position": asdict(tracker.position),
        "episodes": [episode.to_dict() for episode in tracker.episodes],
    }
    arrays: dict[str, Any] = tracker.arrays()
    if with_reference:
        header |= {"form": describe_form(reference.form), "seconds_per_row": reference.seconds_per_row}
        arrays |= {name: getattr(reference, name) for name in _REFERENCE_COLUMNS}
        arrays["estimator"] = np.frombuffer(reference.estimator.to_bytes() if reference.estimator else b"", np.uint8)
    file = io.BytesIO()
    np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return file.getvalue()


def unpack(state: bytes, calibration: Calibration | None = None) -> Tracker:
    """The tracker in `state`, on the given calibration or else on the reference that the state holds."""
    with _readable():
        header, arrays = _open(state)
        settings, position = Settings.checked(**header["settings"]), Position(**header["position"])
        if calibration is None:
            calibration = Calibration.fit(_reference(header, arrays), settings)
        _check_match(calibration, header["reference"], settings)

        tracker = Tracker(calibration.for_kind(position.kind))
        tracker.position = position
        tracker.episodes.extend(map(Episode.from_dict, header["episodes"]))
        for name, array in tracker.arrays().items():
            if (arrays[name].shape, arrays[name].dtype) != (array.shape, array.dtype):
                raise ValueError(name)
            array[:] = arrays[name]
        return tracker


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error):
        raise InputError("this is not a monitor's state, or it is damaged; remove it to start afresh") from None


def _open(state: bytes) -> tuple[dict[str, Any], dict[str, Records]]:
    with np.load(io.BytesIO(state), allow_pickle=False) as archive:
        header = json.loads(archive["header"].tobytes())
        if header["format"] != FORMAT:
            raise InputError(f"the state has format {header['format']}, and this leery reads {FORMAT}; upgrade leery")
        return header, dict(archive)


def _reference(header: dict[str, Any], arrays: dict[str, Records]) -> Reference:
    if "form" not in header:
        raise InputError("this is a snapshot, which holds no reference; build the monitor, then restore it")
    return Reference(
        form=empty_form(**header["form"]),
        estimator=Estimator.from_bytes(arrays["estimator"].tobytes()) if len(arrays["estimator"]) else None,
        seconds_per_row=header["seconds_per_row"],
        **{name: arrays[name] for name in _REFERENCE_COLUMNS},
    )


def _check_match(calibration: Calibration, fingerprint: str, settings: Settings) -> None:
    remedy = "or keep the state elsewhere to start afresh"
    if fingerprint != calibration.reference.fingerprint:
        raise InputError(f"the state was made with another reference; give that one, {remedy}")
    for name, then in asdict(settings).items():
        if (now := getattr(calibration.settings, name)) != then:
            raise InputError(f"the state was made with {name} {then}, not {now}; set it as it was, {remedy}")
