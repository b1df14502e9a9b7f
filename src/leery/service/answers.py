"""The sidecar's JSON answers, each of which follows a published schema."""

import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from fastapi.responses import JSONResponse

FORMAT = 1


def answer(record: Mapping[str, Any], headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"format": FORMAT, **record}, headers=headers)


def documented(name: str) -> dict[int | str, dict[str, Any]]:
    """For OpenAPI: that a 200 follows schemas/serve-`name`.json."""
    schema = json.loads((files("leery") / "schemas" / f"serve-{name}.json").read_bytes())
    return {200: {"content": {"application/json": {"schema": schema}}}}
