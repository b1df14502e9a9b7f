"""A saved guard behind POST /v1/check. It shares nothing with the monitor."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from leery.errors import InputError, listing
from leery.guarding import Guard
from leery.predictions import Predictions
from leery.service.posts import Parser


class Checker:
    """The guard in the file at `path`, which must be for the same model as `reference`.

    Attributes:
        parser: reads a body with the features that the guard needs. It skips no row, since each needs its answer.
    """

    def __init__(self, path: Path, reference: Predictions, options: Mapping[str, Any]) -> None:
        self._guard = Guard.load(path)
        if set(self._guard.classes) != set(reference.classes):
            raise InputError(
                f"{path}: the guard's classes ({listing(self._guard.classes)}) are not the reference's "
                f"({listing(reference.classes)}); give a guard that was fitted for this model"
            )
        self.parser = Parser(
            self._guard.like, {**options, "skip_bad": False, "features": self._guard.features or False}
        )

    def decide(self, rows: Predictions) -> dict[str, Any]:
        return self._guard.check(rows).to_dict()
