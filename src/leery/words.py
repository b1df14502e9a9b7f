"""How a result comes by its sentences, although the package that computes it knows no words and imports no `report`.

`leery/__init__.py` names the writer, which is loaded when the first result needs it.
"""

from collections.abc import Callable
from typing import Any, Protocol


class Writer(Protocol):
    def words_of(self, record: object) -> dict[str, Any]: ...

    def notebook_html(self, result: object) -> str: ...


writer: Callable[[], Writer] = NotImplemented


class Worded:
    """A dataclass whose fields with `init=False` are sentences, which `report` writes from its other fields.

    `dataclasses.replace` writes them anew, and a record that is read back keeps those that it was stored with.
    """

    def __post_init__(self) -> None:
        for name, words in writer().words_of(self).items():
            vars(self).setdefault(name, words)


class Drawn:
    """A result that shows its page in a notebook."""

    def _repr_html_(self) -> str:
        return writer().notebook_html(self)
