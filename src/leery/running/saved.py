"""A folder that keeps an audit's predictions as they finish, so that an interrupted run can go on.

Its files are ordinary predictions files. `run.json` records what each was made from, so that a
run with another model, other data or another seed is refused and never mixed in.
"""

import hashlib
import logging
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from leery.errors import InputError, located
from leery.labels.convert import to_array
from leery.perturbations.base import is_frame
from leery.predictions import Predictions, Sweep
from leery.running.inputs import take
from leery.running.job import Job
from leery.running.runner import Runner
from leery.running.work import BLOCK
from leery.storage import Format, archive, codec, replacing

FORMAT = Format("the saved run")
_REMEDY = "save this run in another folder, or delete that one"
_TOLERANCE = 2e-3  # the same model on another device, or with another batch size, agrees this closely
_COLUMNS_KEPT = 16


@dataclass(frozen=True)
class _Record:
    format: int
    parts: dict[str, dict[str, Any]]


class SavedRun:
    def __init__(self, folder: str | PathLike[str], runner: Runner) -> None:
        self._folder, self._runner = Path(folder), runner
        self._record = self._folder / "run.json"
        with located(self._record):
            self._origins = _read_origins(self._record) if self._record.exists() else {}

    def claim(self, part: str, job: Job, levels: Sequence[float], answers: Predictions, *, foreign: bool) -> None:
        """Refuse if the folder has this part from another run. `answers` are the model's to a few of its rows."""
        origin = _origin(job, levels, answers) | {"being foreign": foreign}
        if not (self._file(part).exists() or self._unfinished(part).exists()):
            self._origins[part] = origin
        elif part not in self._origins:
            raise InputError(f"{self._file(part)} is there already, and is from no saved run; {_REMEDY}")
        elif changed := [key for key, value in origin.items() if not _same(value, self._origins[part].get(key))]:
            raise InputError(f"{self._file(part)} is from another run (its {changed[0]} differed); {_REMEDY}")

    def write_claims(self) -> None:
        with replacing(self._record) as file:
            file.write(codec.dumps(_Record(FORMAT.version, self._origins)))

    def load(self, part: str) -> Predictions | None:
        from leery.readers import read

        return read(self._file(part)) if self._file(part).exists() else None

    def keep(self, part: str, predictions: Predictions) -> None:
        predictions.save(self._file(part))

    def sweep(self, part: str, job: Job, levels: Sequence[float]) -> Sweep:
        """Run the levels that are not there yet. Each has its own file until the last is done."""
        from leery.readers import read, read_sweep

        if self._file(part).exists():
            return read_sweep(self._file(part))
        files = {level: self._unfinished(part) / f"{step}.parquet" for step, level in enumerate(levels)}
        found = {level: read(file) for level, file in files.items() if file.exists()}
        if found:
            logging.getLogger("leery").info(f"{part}: going on after {len(found)} of {len(levels)} levels")
        missing = [level for level in levels if level not in found]
        for level, predictions in zip(missing, self._runner.at_levels(job, missing, title=part), strict=True):
            predictions.save(files[level])
            found[level] = predictions
        sweep = Sweep(found.keys(), found.values())
        sweep.save(self._file(part))
        shutil.rmtree(self._unfinished(part))
        return sweep

    def _file(self, part: str) -> Path:
        return self._folder / f"{quote(part, safe=' ')}.parquet"

    def _unfinished(self, part: str) -> Path:
        return self._file(part).with_suffix(".unfinished")


def _origin(job: Job, levels: Sequence[float], answers: Predictions) -> dict[str, Any]:
    """What a part is made from. A model or a perturbation may be any function, so it is known by what it does."""
    assert answers.scores is not None
    telling = np.column_stack([answers.confidence, answers.scores[:, :_COLUMNS_KEPT]])
    labels = [] if job.labels is None else [job.labels.names[code] for code in job.labels.codes.tolist()]
    blocks = (take(job.inputs, job.rows[start : start + BLOCK]) for start in range(0, len(job.rows), BLOCK))
    return {
        "seed": int(job.seed),
        "number of rows": len(job.rows),
        "number of levels": len(levels),
        "inputs": _digest(blocks),
        "labels": _digest(labels),
        "perturbation": _digest(job.sampled(BLOCK).batch(level) for level in (0.5, 1.0) if levels),
        "classes or threshold": _digest([answers.classes, repr((answers.threshold, answers.positive))]),
        "kind of outputs": answers.kind,
        "model": telling.clip(-1e30).round(5).tolist(),
        "embeddings": None if answers.embeddings is None else answers.embeddings[:, :_COLUMNS_KEPT].tolist(),
    }


def _read_origins(record: Path) -> dict[str, dict[str, Any]]:
    with archive.readable(FORMAT, _REMEDY):
        fields = codec.loads(dict, record.read_bytes())
        return codec.from_plain(_Record, FORMAT.upgraded(fields, fields["format"])).parts


def _same(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, list):
        return np.shape(ours) == np.shape(theirs) and np.allclose(ours, theirs, rtol=_TOLERANCE, atol=_TOLERANCE)
    return bool(ours == theirs)


def _digest(values: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for value in values:
        for piece in _pieces(value):
            digest.update(len(piece).to_bytes(8) + piece)
    return digest.hexdigest()


def _pieces(value: Any) -> Iterator[bytes]:
    """The content of any container of inputs, as bytes that are the same in every process."""
    if isinstance(value, str):
        yield value.encode(errors="surrogatepass")
    elif hasattr(value, "encoded"):
        yield value.encoded()
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _pieces(item)
    elif isinstance(value, dict):
        yield from _pieces(list(value.items()))
    elif is_frame(value):
        yield from _pieces([(str(name), value[name].to_numpy()) for name in value.columns])
    elif hasattr(value, "tocsr"):
        yield from _pieces([value.data, *value.nonzero()])
    elif (array := to_array(value, "the inputs")).dtype != object:
        yield f"{array.dtype}{array.shape}".encode() + array.tobytes()
    else:
        yield from _pieces(array.tolist() if array.ndim else repr(value))
