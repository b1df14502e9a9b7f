"""What can be posted, and how a request's body becomes one of those things."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from pydantic_core import from_json

from leery.errors import InputError
from leery.labels import Delivery
from leery.predictions import Predictions
from leery.readers import Reader, Schema, read_labels
from leery.readers.features import type_of
from leery.readers.lone_row import lone_row

Route: TypeAlias = Literal["predictions", "labels", "rebaseline"]
ROUTES: tuple[Route, ...] = get_args(Route)
# Distinct outputs in a batch. Chance repeats the order of 16 once in 10¹³ times, and a stuck model has fewer.
_VARIED = 16


class NotJson(InputError):
    """The body cannot be decoded."""


@dataclass(frozen=True)
class Rebaseline:
    """The new normal: these `rows`, or the `last` so many that were posted, or else those of the open change."""

    rows: Predictions | None = None
    last: int | None = None


@dataclass(frozen=True)
class Post:
    """One request, parsed. `digest` is its body's, and `schema` is there if reading it settled something new.

    A body that cannot be read is a post too, since it may be the retry of one that was taken under other flags.
    """

    route: Route
    content: Predictions | Delivery | Rebaseline | InputError
    key: str | None
    digest: bytes
    schema: Schema | None = None

    @property
    def identity(self) -> bytes | None:
        """What tells a retry: the key, or else the body of a batch that has no ids and cannot recur by chance.

        Each route has keys of its own, so a batch and its labels may share one. No header holds a line break.
        """
        if self.key is not None:
            return _digest((self.key if self.route == "predictions" else f"{self.route}\n{self.key}").encode())
        rows = self.content
        if isinstance(rows, Predictions) and len(rows) >= _VARIED and rows.columns.ids is None:
            shown = rows.columns.shown
            varied = len(np.unique(np.asarray(rows.probs).max(axis=1) if shown is None else shown)) >= _VARIED
            return _digest(b"\n" + self.digest) if varied else None
        return None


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

    def post(self, route: Route, body: bytes, key: str | None = None, random: str = "true") -> Post:
        """`random` is the query's word on whether labels were drawn at random."""
        try:
            if route == "predictions":
                rows, schema = self._read(_decoded(body))
                return Post(route, rows, key, _digest(body), schema)
            content = self._labels(body, random) if route == "labels" else self._rebaseline(body)
            return Post(route, content, key, _digest(body))
        except InputError as refusal:
            return Post(route, refusal, key, _digest(body))

    def rows(self, body: bytes) -> Predictions:
        return self._read(_decoded(body))[0]

    def _read(self, body: Any) -> tuple[Predictions, Schema | None]:
        """With the schema, if these rows settled a new one."""
        if self.schema and not self.options.get("foreign") and (row := lone_row(body, self.schema)) is not None:
            return row.aligned_to(self.like), None
        reader = Reader(like=self.like, schema=self.schema, **self.options)
        rows = reader.body(body)
        if reader.schema and reader.schema != self.schema and self.like.features is not None:
            # The first body settles the schema, and may lack features that later ones have.
            theirs = tuple((column.name, type_of(column)) for column in self.like.features)
            reader.schema = replace(reader.schema, features=theirs)
            rows = reader.body(body)
        return rows, None if reader.schema == self.schema else reader.schema

    def _labels(self, body: bytes, random: str) -> Delivery:
        if random.lower() not in ("true", "false"):
            raise InputError(f"random is {random!r}; give ?random=false for labels that were not drawn at random")
        options = {name: self.options.get(name) for name in ("columns", "label_map")}
        return read_labels(body, empty_ok=True, random=random.lower() == "true", task=self.like.task.kind, **options)

    def _rebaseline(self, body: bytes) -> Rebaseline:
        match request := _decoded(body.strip() or b"{}"):
            case {"last": last, **rest} if not rest:
                if type(last) is not int or last < 1:
                    raise InputError('"last" must be a number of rows, as in {"last": 5000}')
                return Rebaseline(last=last)
        return Rebaseline() if request == {} else Rebaseline(self._read(request)[0])


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:16]


def _decoded(body: bytes) -> Any:
    try:
        return from_json(body)
    except ValueError as error:
        if "recursion" in str(error):
            raise NotJson("the body is not JSON that leery reads, since it is nested over 200 deep") from None
        raise NotJson(f'the body is not JSON ({error}); send something like {{"logits": [[...]]}}') from None
