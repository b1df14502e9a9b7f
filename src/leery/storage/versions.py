"""`Format`: the version of something that leery stores, and the steps that bring older ones up to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from leery.errors import InputError

Record = TypeVar("Record")


@dataclass(frozen=True)
class Format:
    """What any release wrote opens in every later one.

    Attributes:
        name: what messages call it, such as "the state".
        version: the one that this release writes.
        migrations: for each older version, a function that turns its record into the next version's.

    >>> notes = Format("the note", 2, migrations={1: lambda note: note | {"author": None}})
    >>> notes.upgraded({"text": "hello"}, 1)
    {'text': 'hello', 'author': None}
    """

    name: str
    version: int = 1
    migrations: Mapping[int, Callable[[Any], Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if set(self.migrations) != set(range(1, self.version)):
            raise ValueError(f"{self.name} needs one migration from each version before {self.version}")

    def upgraded(self, record: Record, found: object) -> Record:
        """A record of version `found`, as this release would have written it."""
        if type(found) is not int or found < 1:
            raise InputError(f"{self.name} is damaged: its format is {found!r}, which no release wrote")
        if found > self.version:
            raise InputError(
                f"{self.name} has format {found}, and this leery reads up to format {self.version}; upgrade leery"
            )
        for version in range(found, self.version):
            record = self.migrations[version](record)
        return record
