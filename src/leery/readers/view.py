"""A table seen with what is known about it: the user's options, and the reference."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from leery.errors import InputError, listing
from leery.predictions import Predictions
from leery.predictions.classes import name_of
from leery.readers import cells
from leery.readers.keywords import NAMES, keyword
from leery.readers.options import Options
from leery.readers.table import Table


@dataclass(frozen=True)
class View:
    """Answers which column has which role."""

    table: Table
    options: Options
    like: Predictions | None

    def column(self, role: str, *, besides: tuple[str, ...] = ()) -> str | None:
        """The column that the user named for a role, or else the one whose name suggests it."""
        if (chosen := self.chosen(role)) is not None:
            return chosen[0] if chosen else None
        for word in NAMES[role]:
            for name in self._by_keyword.get(word, ()):
                # A class may be called "y", and y_pred may be a probability.
                fractional = role in ("label", "predicted") and not any(
                    sure in word for sure in ("label", "class", "true")
                )
                if name not in besides and not (fractional and cells.has_fractions(self.table[name])):
                    return name
        return None

    def chosen(self, role: str) -> list[str] | None:
        """The columns that the user named for a role, which may be none at all. None if they did not say.

        One set of options serves all the files of a command, so only the reference must have them.
        """
        columns = self.options.columns or {}
        if role not in columns:
            return None
        wanted = columns[role]
        if wanted is None or (isinstance(wanted, str) and not wanted):
            return []
        if isinstance(wanted, str | int):
            wanted = [wanted] if self._matches(wanted) else str(wanted).split(",")
        absent = [name for name in wanted if not self._matches(name)]
        if absent and self.like is None:
            raise InputError(
                f"there is no column {listing(absent)} for the {role}; choose from {listing(self.names, most=30)}"
            )
        return None if absent else [match for name in wanted for match in self._matches(name)]

    @cached_property
    def class_names(self) -> set[str]:
        """In lower case, the classes that the user, the reference or the labels name."""
        label = self.column("label")
        listed = label is not None and not cells.holds_lists(self.table[label])
        labels = cells.names(self.table[label]).used() if label and listed else []
        known = (
            *(() if self.options.classes is None else self.options.classes),
            *(self.like.classes if self.like is not None else ()),
        )
        return {name_of(name).casefold() for name in (*known, *labels)}

    @property
    def names(self) -> list[str]:
        return list(self.table.columns)

    @cached_property
    def free(self) -> list[str]:
        """The columns that the user has not given to some other role than the scores."""
        taken = [name for role in self.options.columns or {} if role != "scores" for name in self.chosen(role) or []]
        return [name for name in self.names if name not in taken]

    def _matches(self, wanted: Any) -> list[str]:
        name = str(wanted).strip()
        if name in self.table.columns:
            return [name]
        if "*" in name:
            return [each for each in self.names if fnmatchcase(each.casefold(), name.casefold())]
        return self._by_keyword.get(keyword(name), [])[:1]

    @cached_property
    def _by_keyword(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.table.columns:
            found.setdefault(keyword(name), []).append(name)
        return found
