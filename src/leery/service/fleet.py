"""`Fleet`: the models that one process serves, and which of them a request is for."""

from dataclasses import dataclass, field

from fastapi import HTTPException, Request

from leery.errors import listing
from leery.service.model import Model


@dataclass
class Fleet:
    """The `models` by name, and why each of the `failures` did not load. A model without leery.toml is named ""."""

    models: dict[str, Model] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def model_for(self, request: Request) -> Model:
        name = request.path_params.get("model")
        if (model := self.find(name)) is not None:
            return model
        if name in self.failures:
            raise HTTPException(503, f"{name} did not load ({self.failures[name]}); mend that, and restart the sidecar")
        if "" in self.models:
            raise HTTPException(404, "this sidecar has one model, under /v1/; for several, start it with leery.toml")
        names = listing([*self.models, *self.failures])
        raise HTTPException(404, f"this sidecar's models are {names}; address one as /v1/models/NAME/")

    def find(self, name: str | None) -> Model | None:
        """A path that names no model is for the only one."""
        if name is None and len(self.models) == 1 and not self.failures:
            return next(iter(self.models.values()))
        return self.models.get(name) if name else None
