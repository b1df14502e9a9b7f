"""`Model`: all that the routes know of one model. No two would share any of it."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

from leery.config import ModelConfig
from leery.errors import InputError, listing
from leery.estimation import HarmRule
from leery.guarding import Guard
from leery.inputs import keywords_for
from leery.monitoring.monitor import Monitor, read_reference
from leery.predictions import Predictions
from leery.repairing import Repair
from leery.repairing.aims import Aim
from leery.repairing.repairer import can_be_repaired
from leery.service.learner import Learner
from leery.service.queueing import Queue
from leery.service.sidecar import Sidecar
from leery.service.tally import Tally


class Model:
    """Reads the `reference`, and carries on from the folder `state`. A `guard` shares nothing with the monitor.

    A `log` is looked at only for the columns that `config` names and the reference lacks.

    Attributes:
        name: its name in leery.toml, or "".
        files: those that the live page names.
    """

    def __init__(
        self,
        reference: Any,
        state: Path,
        config: ModelConfig,
        *,
        guard: Path | None = None,
        name: str = "",
        log: Any = None,
    ) -> None:
        if config.nonrandom_labels is not None:
            raise InputError("a sidecar takes late labels by post; send these to /v1/labels?random=false")
        rows = read_reference(reference, config, labelled=config.alarm_on == "harm", stream=log)
        self.guard = None if guard is None else _guard_for(rows, guard)
        self.name, self.config, self.files = name, config, {"reference": reference, "state": str(state)}
        monitor = Monitor(rows, config=config)
        if rows.features is not None:
            rows = rows.with_columns(features=rows.features[list(monitor.features)] if monitor.features else None)
        options = keywords_for(config, "stream", rows.features is not None, embeddings=rows.embeddings is not None)
        self.sidecar = Sidecar(monitor, rows, state, options, _learner_for(rows, config))
        self.queue, self.tally = Queue(self.sidecar), Tally(f"/v1/models/{quote(name)}" if name else "/v1")


def _learner_for(reference: Predictions, config: ModelConfig) -> Learner | None:
    """A post need have no features and no embeddings, so its repair reads the outputs alone."""
    if not can_be_repaired(reference):
        return None
    aim = Aim(
        reference.task, HarmRule(metric=config.metric).metric_for(reference.task.name).name, costs=None, stated=True
    )
    metric = config.metric if not (aim.of_probs or aim.is_one_sided or aim.metric == "coverage") else None
    outputs = reference.with_columns(features=None, embeddings=None)
    return Learner(Repair(outputs, metric=metric, costs=config.costs), config.label_window)


def _guard_for(reference: Predictions, path: Path) -> Guard:
    reference.task.require("classification", by="a guard")
    guard = Guard.load(path)
    if set(guard.classes) != set(reference.classes):
        raise InputError(
            f"{path}: the guard's classes ({listing(guard.classes)}) are not the reference's "
            f"({listing(reference.classes)}); give a guard that was fitted for this model"
        )
    return guard
