"""A table seen with what is known about it: the user's options, the reference, and labels that came apart."""

from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from leery.errors import InputError, listing
from leery.labels import Labels
from leery.labels.classes import Names, checked_names, name_of
from leery.options import ROLES, Options, TaskKind
from leery.predictions import Predictions
from leery.predictions.spec import TASKS
from leery.predictions.task import NOUNS
from leery.readers import answers, cells
from leery.readers.formats.table import Table
from leery.readers.keywords import NAMES, keyword


class MissingColumn(InputError):
    """The user named a column for a `role`, and the table has none of that name."""

    role = ""


@dataclass(frozen=True)
class View:
    """Answers which column has which role.

    Attributes:
        given_labels: all those in a file of their own, and `key`, the column that they are joined by.
        lenient: a column that the user named may be missing.
        request: the table is one request's, whose values cannot overrule the reference.
    """

    table: Table
    options: Options
    like: Predictions | None
    given_labels: Labels | None = None
    key: str | None = None
    lenient: bool = False
    request: bool = False

    @cached_property
    def task(self) -> TaskKind:
        """As a saved file, the reference or the user says. They must agree."""
        kinds = {"it is": self.table.header, "the reference is": self.like}
        said = {who: TASKS.get(each.kind, "classification") for who, each in kinds.items() if each is not None}
        said |= {"--task says that it is": self.options.task} if self.options.task else {}
        if len({*said.values()}) > 1:
            claims = ", but ".join(f"{who} {NOUNS[task]}'s" for who, task in said.items())
            raise InputError(f"{claims}; give the outputs of one model, and its own --task")
        return next(iter(said.values()), "classification")

    def column(self, role: str, *, besides: Collection[str] = ()) -> str | None:
        """The column that the user named for a role, or else the one whose name suggests it."""
        if (chosen := self.chosen(role)) is not None:
            return chosen[0] if chosen else None
        return next((name for name in self.named(role) if name not in besides and self._could_hold(role, name)), None)

    def named(self, role: str) -> list[str]:
        """The columns whose names suggest a role, the likeliest first."""
        return [name for word in NAMES[role] for name in self._by_keyword.get(word, ())]

    def _could_hold(self, role: str, name: str) -> bool:
        """A class may be called "y", y_pred may be a probability, and a list of ids is no row's id."""
        column = self.table[name]
        if role == "id":
            return cells.is_plain(column)
        if (
            self.task == "regression"
            or role not in ("label", "predicted")
            or any(sure in keyword(name) for sure in ("label", "class", "true"))
        ):
            return True
        return not cells.has_fractions(column) or all(value in self.names for value in cells.first_values(column))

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
            wanted = [wanted] if self.matches(wanted) else str(wanted).split(",")
        absent = [name for name in wanted if not self.matches(name)]
        in_labels = role in ("label", "id") and self.options.labels_apart  # the column may be theirs alone
        if absent and self.like is None and not self.lenient and not in_labels:
            raise self.missing(absent, role)
        return None if absent else [match for name in wanted for match in self.matches(name)]

    def missing(self, names: list[str], role: str) -> MissingColumn:
        choices = listing([*self.names, *self.table.paths], most=30)
        error = MissingColumn(f"there is no column {listing(names)} for the {role}; choose from {choices}")
        error.role = role
        return error

    def matches(self, wanted: Any) -> list[str]:
        """The columns that a name, a path or a pattern stands for."""
        name = str(wanted).strip()
        if self.table.has(name):
            return [name]
        if "*" in name:
            return [each for each in (*self.names, *self.table.paths) if fnmatchcase(each.casefold(), name.casefold())]
        return self._by_keyword.get(keyword(name), [])[:1]

    def labels(self, *columns: str | None) -> Labels | None:
        """The labels that are known so far, as the user has mapped them."""
        if self.options.foreign or self.given_labels is not None or not any(columns):
            return None if self.options.foreign else self.given_labels
        return answers.labels_in(self.table, [*filter(None, columns)], self.task, self.options.label_map)

    @cached_property
    def given_classes(self) -> Names | None:
        """The classes that the user listed, or that came beside the scores."""
        given = self.table.classes if self.options.classes is None else self.options.classes
        return None if given is None else checked_names(given, None)

    @property
    def every_class(self) -> Names:
        """The reference's classes, if it has a score for each."""
        return self.like.classes if self.like is not None and self.like.spec.complete else ()

    @cached_property
    def class_names(self) -> set[str]:
        """In lower case, the classes that the user, the reference or the labels name."""
        label = self.column("label")
        labels = self.labels(label if label and cells.is_plain(self.table[label]) else None)
        known = (
            *(() if self.options.classes is None else self.options.classes),
            *(() if self.like is None else self.like.classes),
            *(() if labels is None else cells.without_missing(labels, self.names).used()),
        )
        return {name_of(name).casefold() for name in known} - {""}

    @property
    def names(self) -> list[str]:
        return self.table.names

    @cached_property
    def free(self) -> list[str]:
        """The columns that the user has not given to some other role than the scores."""
        taken = {name for role in ROLES if role != "scores" for name in self.chosen(role) or []}
        return [name for name in self.names if name not in taken and name != self.key]

    @cached_property
    def _by_keyword(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.names:
            found.setdefault(keyword(name), []).append(name)
        return found
