import json
from dataclasses import dataclass, field
from datetime import UTC, datetime

import jsonschema
import numpy as np
import pytest

from leery import InputError
from leery.stats.arrays import Floats
from leery.storage import Format, archive, codec

FORM = Format("the note", 2, migrations={1: lambda note: note | {"weights": note["weights"] * 2}})


@dataclass(frozen=True)
class Note:
    at: datetime
    ends: tuple[float, float | None]
    tags: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Weighted:
    note: Note
    weights: Floats


NOTE = Note(datetime(2026, 1, 2, tzinfo=UTC), (0.5, None), {"array": 1, "of": 2})


def test_a_record_comes_back_from_strict_json_that_its_schema_describes():
    plain = codec.to_plain(Note(NOTE.at, (np.float32(0.5), float("inf")), {"array": np.int64(1), "of": 2}))
    jsonschema.validate(plain, codec.schema_of(Note, "a note"))
    assert codec.loads(Note, json.dumps(plain, allow_nan=False)) == NOTE
    with pytest.raises(ValueError, match=r"\$\.ends\[0\]"):
        codec.from_plain(Note, plain | {"ends": ["half", None]})


def test_an_archive_keeps_arrays_bit_for_bit_and_migrates():
    weights = np.array([np.nan, 1 / 3], np.float32)
    back = archive.unpack(Weighted, archive.pack(Weighted(NOTE, weights), FORM), FORM, remedy="")
    assert (back.note, back.weights.tobytes()) == (NOTE, weights.tobytes())
    old = archive.pack(Weighted(NOTE, weights), Format("the note"))
    assert archive.unpack(Weighted, old, FORM, remedy="").weights[1] == 2 * weights[1]


@pytest.mark.parametrize(
    "spoil", [lambda data: data[:-30], lambda data: b"text", lambda data: data.replace(b"note", b"nose")]
)
def test_a_damaged_archive_is_one_message(spoil):
    with pytest.raises(InputError, match=r"the note is damaged.*; write it again"):
        archive.unpack(Weighted, spoil(archive.pack(Weighted(NOTE, np.ones(3)), FORM)), FORM, remedy="write it again")
