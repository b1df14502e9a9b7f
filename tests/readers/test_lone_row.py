"""The quick way to read a request of one row gives what the full way does."""

import warnings
from itertools import product

import numpy as np
import pytest

from leery import Predictions
from leery.readers import Reader
from leery.readers.lone_row import lone_row

THREE = Predictions.from_logits(5 * np.eye(3), classes=["a", "b", "c"])
TWO = Predictions.from_probs([0.2, 0.9, 0.4], threshold=0.3)
ODD = [None, True, 1, 0.25, float("nan"), "", "007", "2026-02-01", 2**70, [], [0.5], [0.2, 0.3, 0.5], [9.0, 1, "x"], {}]


@pytest.mark.parametrize(
    ("like", "outputs"),
    [
        (THREE, {"logits": [2.0, -1.0, 0.5]}),
        (THREE, {"prob_c": 0.5, "prob_a": 0.25, "prob_b": 0.25}),
        (THREE, {"logprobs": np.log([0.1, 0.2, 0.7]).tolist()}),
        (TWO, {"prob": 0.4}),
        (TWO, {"probs": [0.6, 0.4]}),
        (Predictions.from_values([1.5, 2.5]), {"prediction": 3.5}),
        (Predictions.from_tags(np.eye(3), classes=["a", "b", "c"]), {"probs": [0.9, 0.8, 0.1]}),
    ],
)
@pytest.mark.parametrize("beside", [{}, {"id": "r1"}, {"id": 7, "time": "2026-01-31T09:30:00Z"}])
def test_it_agrees_with_the_reader_or_leaves_the_body_to_it(like, outputs, beside):
    usual, reader = outputs | beside, Reader(like=like)
    reader.body([usual] * 3)
    records = [usual, *(usual | {name: odd} for name, odd in product([*usual, "label"], ODD))]
    assert lone_row({name: [cell] for name, cell in usual.items()}, reader.schema) is not None
    for body in [*records, *({name: [cell] for name, cell in record.items()} for record in records)]:
        if (row := lone_row(body, reader.schema)) is not None:
            again = Reader(like=like, schema=reader.schema)
            with warnings.catch_warnings(action="error"):
                assert row.aligned_to(like).to_bytes() == again.body(body).to_bytes(), body
            assert again.schema == reader.schema
