"""An estimator's fields as JSON, which a monitor keeps in its state."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from leery.errors import InputError
from leery.estimation.cells import BINS, bins_of
from leery.estimation.landmarks import Level
from leery.estimation.methods import Baseline
from leery.estimation.profile import Profile
from leery.storage import Format


def _from_version_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept twelve bands of confidence a class, so one cell stands for all the cells of each band.

    It kept no names of classes, no ROC AUC and no other temperatures. No state that it was part of had sweeps.
    """
    old = {name: np.array(values) for name, values in fields["profile"].items()}
    edges = old["edges"]
    classes = len(edges) - 1
    last_bins = np.c_[bins_of(edges - 1e-3), np.full(classes + 1, BINS - 1)]  # version 1 put edges just past ties
    stands_for = np.c_[last_bins[:, :-1], np.minimum(last_bins[:, -2] + 1, BINS - 1)]
    stands_for += np.arange(classes + 1)[:, None] * BINS
    band = (np.arange(BINS)[None, :, None] > last_bins[:, None, :]).sum(axis=2)
    profile = {
        "classes": classes,
        "positive": fields["positive"],
        "cell": stands_for[old["predicted"], old["band"]].tolist(),
        "label": old["label"].tolist(),
        "count": old["count"].tolist(),
        "coarse": np.take_along_axis(stands_for, band, axis=1).ravel().tolist(),
    }
    kept = {name: fields[name] for name in ("unscaled", "scaled", "seed")}
    names = [str(k) for k in range(classes)]
    return kept | {"profile": profile, "classes": names, "roc_auc": None, "tempered": None, "levels": []}


FORMAT = Format("the saved estimator", 2, migrations={1: _from_version_1})


def dumps(estimator: Any) -> bytes:
    return json.dumps({"format": FORMAT.version, **asdict(estimator)}, default=np.ndarray.tolist).encode()


def loads(state: bytes) -> dict[str, Any]:
    """The arguments of `Estimator`."""
    try:
        fields = json.loads(state)
        fields = FORMAT.upgraded(fields, fields.pop("format"))
        return {
            "profile": Profile(**_with_arrays(fields["profile"])),
            "classes": tuple(fields["classes"]),
            "roc_auc": fields["roc_auc"],
            "tempered": fields["tempered"] and np.array(fields["tempered"]),
            "levels": tuple(Level(**_with_arrays(level)) for level in fields["levels"]),
            "unscaled": Baseline(**fields["unscaled"]),
            "scaled": fields["scaled"] and Baseline(**fields["scaled"]),
            "seed": fields["seed"],
        }
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, IndexError):
        raise InputError("the saved estimator is damaged; start again from the reference") from None


def _with_arrays(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: np.array(value) if isinstance(value, list) else value for name, value in fields.items()}
