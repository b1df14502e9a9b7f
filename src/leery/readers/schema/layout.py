"""`Layout`: where a table keeps its scores, as far as its names and shapes show."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from leery.errors import InputError, listing
from leery.labels.classes import is_integer
from leery.options import Outputs
from leery.readers.cells import class_name
from leery.readers.keywords import families, last_key, outputs_named
from leery.readers.schema.record import Shape
from leery.readers.schema.view import View

_RICHEST_FIRST = ("logits", "logprobs", "probs", None)


@dataclass(frozen=True)
class Layout:
    """See `Schema` for `shape`, `columns` (its `scores`) and `settled`.

    Attributes:
        classes: the class of each of `columns`, if the names say.
        says: what the names say that the scores are.
        roles: where this layout keeps other things, such as times.
    """

    shape: Shape
    columns: tuple[str, ...]
    classes: tuple[str, ...] | None = None
    says: Outputs | None = None
    roles: Mapping[str, str] = field(default_factory=dict)
    settled: bool = True


def per_class(classes: dict[str, str], says: Outputs | None, *, titled: bool = True) -> Layout:
    """Numbered classes go in order, so that logit_10 comes after logit_2 whatever wrote the file."""
    names = {column: class_name(name) for column, name in classes.items()}
    if titled and all(map(is_integer, names.values())):
        names = dict(sorted(names.items(), key=lambda item: int(item[1])))
    return Layout("columns", tuple(names), tuple(names.values()) if titled else None, says)


def lone(name: str) -> Layout:
    """A binary model's one score."""
    key = last_key(name)
    for says, classes in families([key]):
        return per_class({name: classes[key]}, says)
    return Layout("columns", (name,), says=outputs_named(key))


def richest(found: list[Layout], view: View) -> Layout | None:
    """Of logits and probabilities side by side, those that the user or the reference has, or else the logits."""
    wanted = view.options.outputs or (None if view.like is None else view.like.kind)
    for says in (*([wanted] if wanted else []), *_RICHEST_FIRST):
        if alike := [layout for layout in found if layout.says == says]:
            return only(alike)
    return None


def only(found: list[Layout]) -> Layout | None:
    if len(found) > 1:
        names = listing(layout.columns[-1] for layout in found)
        raise InputError(f"any of {names} could hold the scores; say which with --column scores=NAME")
    return found[0] if found else None
