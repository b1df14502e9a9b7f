"""The versions of a saved estimator, which a monitor keeps in its state."""

from typing import Any

import numpy as np

from leery.estimation.cells import BINS, bins_of
from leery.storage import Format


def _from_version_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept twelve bands of confidence a class, so one cell stands for all the cells of each band.

    It kept no names of classes and no ROC AUC. No state that it was part of had sweeps.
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
    return kept | {"profile": profile, "classes": names, "roc_auc": None, "levels": []}


def _from_version_2(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 2 had ROC AUC as its one metric that ranks rows, and no task."""

    def ranked(record: dict[str, Any]) -> dict[str, Any]:
        return record | {"ranked": {} if record["roc_auc"] is None else {"roc_auc": record["roc_auc"]}}

    task = {"classes": fields["classes"], "positive": fields["profile"]["positive"]}
    return ranked(fields) | {"task": task, "levels": list(map(ranked, fields["levels"]))}


def _from_version_3(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 3 was of classifiers alone. If it was `tempered`, that was at six lower temperatures too."""
    return fields | {"tempered": fields.get("tempered") and fields["tempered"][6:]}


FORMAT = Format("the saved estimator", 4, migrations={1: _from_version_1, 2: _from_version_2, 3: _from_version_3})
