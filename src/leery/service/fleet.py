"""`Fleet`: the models that one process serves, and which of them a request is for."""

import logging
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from fastapi import HTTPException, Request

from leery.config import as_keys
from leery.errors import InputError, hidden, listing
from leery.project.file import Project
from leery.project.notices import Notifier
from leery.report.project.standing import Standing
from leery.report.timeline.standing import standing_of
from leery.service import store
from leery.service.model import Model

_log = logging.getLogger("leery")


@dataclass
class Fleet:
    """The `models` by name, and why each of the `failures` did not load. A model without leery.toml is named "".

    Attributes:
        notices: for each model that has some, its notifier and URLs.
    """

    models: dict[str, Model] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    notices: dict[str, tuple[Notifier, tuple[str, ...]]] = field(default_factory=dict)
    silent_after_days: dict[str, float | None] = field(default_factory=dict)

    @classmethod
    def of(cls, project: Project, state: Path) -> Self:
        """Each model carries on from its own folder in `state`. It is an error only if none loads."""
        fleet, was_lone = cls(), (state / store.FILE).exists()
        if was_lone and len(project.names) > 1:
            raise InputError(f"{state} holds one model's state; move its files to {state / 'NAME'}, for that model")
        for name in project.names:
            folder = state if was_lone else state / name
            _log.info(f"loading {name}")
            try:
                given = project.model(name)
                config = replace(given.config, labels=None, nonrandom_labels=None, since=None, until=None)  # the log's
                fleet.models[name] = Model(given.reference, folder, config, guard=given.guard, name=name, log=given.log)
                fleet.silent_after_days[name] = given.silent_after_days
            except Exception as error:
                fleet.failures[name] = hidden(as_keys(str(error)) if isinstance(error, InputError) else repr(error))
                _log.warning(f"{name} is not served: {fleet.failures[name]}")
            if urls := project.notify(name):
                fleet.notices[name] = Notifier(folder / "notices.json"), urls
        if not fleet.models:
            raise InputError("no model could be loaded, for the reasons above")
        return fleet

    @property
    def names(self) -> list[str]:
        return [*self.models, *self.failures]

    def standing(self, name: str) -> Standing:
        if (model := self.models.get(name)) is None:
            return Standing.failed(name, self.failures[name])
        monitor, clock = model.sidecar.current()
        days = self.silent_after_days.get(name)
        standing = standing_of(name, monitor.timeline, silence=clock.silence, silent_after_days=days)
        return replace(standing, link=f".{model.tally.prefix}/")

    def model_for(self, request: Request) -> Model:
        name = request.path_params.get("model")
        if (model := self.find(name)) is not None:
            return model
        if name in self.failures:
            raise HTTPException(503, f"{name} did not load ({self.failures[name]}); mend that, and restart the sidecar")
        if "" in self.models:
            raise HTTPException(404, "this sidecar has one model, under /v1/; for several, start it with leery.toml")
        raise HTTPException(404, f"this sidecar's models are {listing(self.names)}; address one as /v1/models/NAME/")

    def find(self, name: str | None) -> Model | None:
        """A path that names no model is for the only one."""
        if name is None and not self.failures and len(self.models) == 1:
            return next(iter(self.models.values()))
        return self.models.get(name) if name else None
