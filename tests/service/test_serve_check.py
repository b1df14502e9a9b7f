"""POST /v1/check, held to the library's guard."""

import numpy as np
import polars as pl

from leery import Predictions
from leery.guarding import Guard


def test_it_answers_as_the_saved_guard_does_and_records_nothing(serve, reference, model, tmp_path, check_schema):
    def rows(count, offset):
        extras = {
            "embeddings": model.rng.normal(size=(count, 8)) + offset,
            "features": {"age": model.rng.random(count)},
        }
        logits, labels = model.draw(count)
        return Predictions.from_logits(
            logits, labels, classes=model.classes, **extras | {"features": pl.DataFrame(extras["features"])}
        )

    Guard(rows(2000, 2 * np.arange(8))).save(tmp_path / "guard")
    server = serve("--guard", tmp_path / "guard", "--skip-bad")
    before = server.status(), {file: file.read_bytes() for file in (tmp_path / "state").iterdir()}

    asked = Predictions.concat([rows(20, 2 * np.arange(8)), rows(20, -2 * np.arange(8))])
    body = {
        "logits": asked.logits.tolist(),
        "embeddings": asked.embeddings.tolist(),
        "age": list(asked.features["age"]),
    }
    answer = server.post(body, to="check")
    check_schema(answer, "serve-check")
    assert answer == {"format": 1} | Guard.load(tmp_path / "guard").check(asked).to_dict()
    assert (sum(answer["accepted"][:20]) > 14, set(answer["reason"][20:]) >= {"unfamiliar"}) == (True, True)
    one = server.post({name: column[0] for name, column in body.items()}, to="check")
    assert one["accepted"] == answer["accepted"][:1]

    for wrong, cause in [
        (body | {"logits": [[None, 1, 2, 3], *body["logits"][1:]]}, "row 0"),
        (body | {"embeddings": [[1, 2]] * 40}, "embeddings"),
        ({"logits": body["logits"], "embeddings": body["embeddings"]}, "age"),
    ]:
        refusal = server.send(wrong, to="check")
        assert (refusal.status_code, cause in refusal.text) == (422, True), refusal.text
    assert (server.status(), {file: file.read_bytes() for file in (tmp_path / "state").iterdir()}) == before


def test_a_missing_guard_and_another_model_s_are_named(serve, model, tmp_path):
    refusal = serve().send(model.body(1), to="check")
    assert (refusal.status_code, "--guard" in refusal.text) == (404, True)

    Guard(model.reference(classes=list("abcd"))).save(tmp_path / "guard")
    refused = serve("--guard", tmp_path / "guard", state="other")
    assert (refused.exit_status, "not the reference's" in refused.log) == (2, True)
    assert not (tmp_path / "other").exists()
