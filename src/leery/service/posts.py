"""What can be posted, and how a request's body becomes one of those things."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

from pydantic_core import from_json

from leery.errors import InputError
from leery.predictions import Predictions
from leery.readers import Reader, Schema, read_labels

Route: TypeAlias = Literal["predictions", "labels", "rebaseline"]
ROUTES: tuple[Route, ...] = get_args(Route)


class NotJson(InputError):
    """The body cannot be decoded."""


@dataclass(frozen=True)
class LateLabels:
    """The arguments of `Monitor.add_labels`, as plain lists."""

    ids: list[Any]
    labels: list[Any]
    chance: list[float] | None


@dataclass(frozen=True)
class Rebaseline:
    """The new normal: these `rows`, or the `last` so many that were posted, or else those of the open change."""

    rows: Predictions | None = None
    last: int | None = None


Content: TypeAlias = Predictions | LateLabels | Rebaseline | InputError


@dataclass(frozen=True)
class Post:
    """One request, parsed. `digest` is its body's, and `schema` is there if reading it settled something new.

    A body that cannot be read is a post too, since it may be the retry of one that was taken under other flags.
    """

    route: Route
    content: Content
    key: str | None
    digest: bytes
    schema: Schema | None = None

    @property
    def key_digest(self) -> bytes:
        """Each route has keys of its own, so a batch and its labels may share one. No header holds a line break."""
        return _digest((f"{self.key}" if self.route == "predictions" else f"{self.route}\n{self.key}").encode())


@dataclass(frozen=True)
class Parser:
    """Reads bodies and changes nothing, so a copy in another process gives the same results.

    Attributes:
        like: rows of the reference.
        options: the reading flags.
        schema: what the first accepted body settled for all the rest.
    """

    like: Predictions
    options: Mapping[str, Any]
    schema: Schema | None = None

    def post(self, route: Route, body: bytes, key: str | None = None) -> Post:
        reader = self._reader()
        content: Content
        try:
            if route == "predictions":
                content = reader.body(_decoded(body))
            else:
                content = self._labels(body) if route == "labels" else self._rebaseline(body)
        except InputError as refusal:
            content = refusal
        return Post(route, content, key, _digest(body), None if reader.schema == self.schema else reader.schema)

    def rows(self, body: bytes) -> Predictions:
        return self._reader().body(_decoded(body))

    def _reader(self) -> Reader:
        return Reader(like=self.like, schema=self.schema, **self.options)

    def _labels(self, body: bytes) -> LateLabels:
        found = read_labels(body, columns=self.options.get("columns"), label_map=self.options.get("label_map"))
        return LateLabels(found.ids.to_list(), found.labels.to_list(), found.to_plain()["chance"])

    def _rebaseline(self, body: bytes) -> Rebaseline:
        match request := _decoded(body.strip() or b"{}"):
            case {"last": last, **rest} if not rest:
                if type(last) is not int or last < 1:
                    raise InputError('"last" must be a number of rows, as in {"last": 5000}')
                return Rebaseline(last=last)
        return Rebaseline() if request == {} else Rebaseline(self._reader().body(request))


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:16]


def _decoded(body: bytes) -> Any:
    try:
        return from_json(body)
    except ValueError as error:
        raise NotJson(f'the body is not JSON ({error}); send something like {{"logits": [[...]]}}') from None
