"""The saved guard."""

import io
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import leery
from leery import InputError, Predictions
from leery.guarding import Familiarity, Guard

FIXTURES = Path(__file__).parents[1] / "fixtures" / "guard-1"


@pytest.fixture
def saved(draw, tmp_path):
    Guard(draw(300)).save(path := tmp_path / "model.guard")
    return path


def rewritten(path, **changes):
    """The same archive with some of its members replaced."""
    packed = io.BytesIO()
    with np.load(path) as members:
        np.savez(packed, **{**members, **changes})
    path.write_bytes(packed.getvalue())
    return path


def test_a_loaded_guard_decides_the_same(draw, loans, tmp_path):
    features = loans(600, 3).features.rename({"branch": "array"})
    for rows in (
        draw(600, features=features),
        loans(600),
        Predictions.from_top(draw(600).confidence, draw(600).predicted),
    ):
        guard = Guard(rows[:500], reject=0.1)
        guard.save(tmp_path / "any name")
        loaded = Guard.load(tmp_path / "any name")
        assert loaded.check(rows[500:]).to_dict() == guard.check(rows[500:]).to_dict()
        assert (loaded.to_dict(), loaded.held_out) == (guard.to_dict(), None)


@pytest.mark.parametrize("path", [FIXTURES / "model.guard", FIXTURES.with_name("guard-2.guard")])
def test_each_format_opens_and_decides_as_it_did(path):
    guard, expected = Guard.load(path), json.loads((FIXTURES / "expected.json").read_text())
    rows = leery.read(FIXTURES / "rows.parquet")
    decisions = guard.check(rows)
    assert guard.to_dict() == expected["guard"] | {"format": 1, "target": None}
    assert decisions.reason.tolist() == expected["reason"] and set(expected["reason"]) == {"", "unsure", "unfamiliar"}
    np.testing.assert_allclose(decisions.score, expected["score"], rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(decisions.probs, expected["probs"], rtol=1e-6)
    folded = Familiarity.from_bytes((FIXTURES / "familiarity.npz").read_bytes())
    np.testing.assert_allclose(folded.score(rows.embeddings), expected["familiarity"], rtol=1e-3, atol=1e-3)


def test_the_releases_guard_gives_the_releases_answer(cli):
    release = FIXTURES.with_name("71e9a7f")
    run = cli("guard", release / "model.guard", release / "log.csv", "--json")
    assert run.json == json.loads((release / "guard.json").read_text())


@pytest.mark.parametrize(("rows", "width", "megabytes"), [(20_000, 12, 0.25), (1500, 3000, 8.5)])
def test_the_size_is_bounded(draw, tmp_path, rows, width, megabytes):
    Guard(draw(rows, width=width)).save(tmp_path / "model.guard")
    assert (tmp_path / "model.guard").stat().st_size < megabytes * 1e6


def test_loading_and_checking_need_no_framework(saved):
    program = """
import sys, leery
rows = leery.Predictions.from_logits([[9, 0, 0]], embeddings=[[2.5, 0, 0, 6] + [0] * 8])
print(leery.Guard.load(sys.argv[1]).check(rows).accepted, {"torch", "sklearn", "polars"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program, saved], text=True) == "[ True] set()\n"


def test_a_newer_format_is_refused(saved):
    with np.load(saved) as members:
        record = json.loads(members["leery"].tobytes()) | {"format": 3}
    with pytest.raises(InputError, match=r"format 3.*upgrade leery"):
        Guard.load(rewritten(saved, leery=np.frombuffer(json.dumps(record).encode(), np.uint8)))


def test_nothing_is_unpickled(saved, tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    with pytest.raises(InputError, match="damaged"):
        Guard.load(rewritten(saved, **{"1": np.array([Touch()])}))
    saved.write_bytes(pickle.dumps(Touch()))
    with pytest.raises(InputError, match="damaged"):
        Guard.load(saved)
    assert not (tmp_path / "touched").exists()


def test_damage_is_refused_or_harmless(draw, saved):
    whole, rows, rng = saved.read_bytes(), draw(20, 1), np.random.default_rng(0)
    right = Guard.load(saved).check(rows).to_dict()
    cut = [whole[:length] for length in (0, 10, len(whole) // 2, len(whole) - 1)]
    places = [*rng.integers(len(whole), size=100), *range(0, 200, 3), *range(len(whole) - 400, len(whole), 3)]
    for damaged in cut + [whole[:at] + bytes([whole[at] ^ 0x14]) + whole[at + 1 :] for at in places]:
        saved.write_bytes(damaged)
        try:
            assert Guard.load(saved).check(rows).to_dict() == right
        except InputError as error:
            assert "model.guard: the guard is damaged" in str(error)


def test_other_files_are_refused(tmp_path):
    with pytest.raises(InputError, match="some other kind of file"):
        Guard.load(FIXTURES / "familiarity.npz")
    with pytest.raises(InputError, match="No such file"):
        Guard.load(tmp_path / "absent.guard")
