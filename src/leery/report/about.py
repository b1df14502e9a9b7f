"""What a page says about where it came from, so that it can be forwarded."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from os import PathLike
from typing import TypeAlias

Files: TypeAlias = Mapping[str, str | PathLike[str]]


@dataclass(frozen=True, kw_only=True)
class About:
    """The model's name, each file by the part that it played, and when the page was made."""

    model: str | None = None
    files: Files = field(default_factory=dict)
    made: datetime = field(default_factory=lambda: datetime.now(UTC))
