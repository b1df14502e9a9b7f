"""What a page says about where it came from, so that it can be forwarded."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from leery.errors import hidden

Files: TypeAlias = Mapping[str, str | PathLike[str]]

_FOLDERS = re.compile(r"""(?<![^\s'"=(])/(?:[^/\s'"]+/)+(?=[^/\s])""")


@dataclass(frozen=True, kw_only=True)
class About:
    """The model's name, each file by the part that it played, and when the page was made."""

    model: str | None = None
    files: Files = field(default_factory=dict)
    made: datetime = field(default_factory=lambda: datetime.now(UTC))


def unrooted(text: object) -> str:
    """Without secrets, and with each absolute path made relative to the working directory, or else cut to its name.

    >>> unrooted("read /home/kim/may.csv, logs/june.csv and s3://logs/july.csv")
    'read may.csv, logs/june.csv and s3://logs/july.csv'
    """
    here = f"{Path.cwd()}/"
    return _FOLDERS.sub(lambda found: found[0].removeprefix(here) * found[0].startswith(here), hidden(str(text)))
