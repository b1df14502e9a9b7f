import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import leery
from leery import InputError, LeeryWarning

FIXTURE = Path(__file__).parents[1] / "fixtures" / "saved-run-1"
Y = np.arange(120) % 2
X = np.random.default_rng(0).random((120, 8, 8)) * 0.5
X[Y == 1, :4] += 0.5
X[Y == 0, 4:] += 0.5


def model(batch):
    """Is the top half the brighter one?"""
    return np.column_stack([batch[:, 4:].mean(axis=(1, 2)), batch[:, :4].mean(axis=(1, 2))]) * 10


def run(model=model, inputs=X, labels=Y, **changes):
    options = {"shifted": {"upside/down": (X[:, ::-1], Y)}, "sweeps": ["noise", "grey"], "n_levels": 6}
    return leery.audit_model(model, inputs, labels, **options | changes)


class Counting:
    def __init__(self, stop_after=np.inf):
        self.rows, self.stop_after = 0, stop_after

    def __call__(self, batch):
        self.rows += len(batch)
        if self.rows > self.stop_after:
            raise KeyboardInterrupt
        return model(batch)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_is_predict_sweep_and_audit():
    perturbations = {"noise": leery.GaussianNoise(), "grey": leery.ToConstant(0.5)}
    by_hand = leery.audit(
        leery.predict(model, X, Y),
        shifted={"upside/down": leery.predict(model, X[:, ::-1], Y)},
        sweeps={name: leery.sweep(model, X, Y, how, n_levels=6, seed=3) for name, how in perturbations.items()},
        seed=3,
    )
    assert run(seed=3).to_dict() == by_hand.to_dict()
    assert by_hand.verdict == "blind"


def test_the_gallery_shows_the_inputs_that_were_answered():
    large = np.kron(X, np.ones((1, 25, 25)))
    gallery = run(lambda batch: model(batch[:, ::25, ::25]), large, shifted={"up": (large[:, ::-1], Y)}).gallery
    strip, surest = gallery.strips["grey"], gallery.surest["up"]
    first, last = (np.asarray(Image.open(io.BytesIO(each.png))) for each in (strip[0], strip[-1]))
    assert first.shape == (96, 96)
    assert (last == 128).all()
    assert (strip[0].level, strip[-1].level, strip[-1].confidence) == (0, 1, 0.5)
    assert strip[0].predicted == strip[0].label == str(int(first[:48].mean() > first[48:].mean()))
    confidence = np.sort(leery.predict(model, X[:, ::-1]).confidence)[::-1]
    assert [each.confidence for each in surest] == pytest.approx(confidence[:8])


def test_the_gallery_cuts_texts_short():
    texts = [("good " * 200, "yes"), ("bad " * 200, "no")] * 20
    result = leery.audit_model(
        lambda batch: [[first.count("bad") + 2, first.count("good")] for first, _ in batch],
        texts,
        [1, 0] * 20,
        n_levels=2,
    )
    strip = result.gallery.strips["swap"]
    assert strip[0].text.endswith(("… | yes", "… | no"))
    assert max(len(each.text) for each in strip) <= 200


def test_foreign_and_unlabelled_sets():
    result = run(shifted={"alien": X, "bare": X}, foreign=["alien"], sweeps={})
    assert (result.shifted["alien"].accuracy, result.shifted["bare"].verdict) == (0, "unknown")


def test_a_model_at_chance_is_queried():
    with pytest.warns(LeeryWarning, match="guessing gives 50.0%"):
        run(labels=np.random.default_rng(0).permutation(Y), sweeps={})


def test_bad_labels_show_before_the_long_run():
    counting = Counting()
    with pytest.raises(InputError, match="shifted-odd: no label"):
        run(counting, shifted={"odd": (X, Y + 5)})
    assert counting.rows < len(X)


@pytest.mark.parametrize("stop_after", [200, 600, 1100, 1700])
def test_an_interrupted_run_goes_on_to_the_same_result(tmp_path, stop_after):
    whole, resumed = Counting(), Counting()
    expected = run(whole)
    with pytest.raises(KeyboardInterrupt):
        run(Counting(stop_after), save=tmp_path)
    result = run(resumed, save=tmp_path, batch_size=50)
    assert (result.to_dict(), result.gallery) == (expected.to_dict(), expected.gallery)
    rehearsal = 4 * 32
    assert resumed.rows <= whole.rows - stop_after + rehearsal + len(X)
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json"] + [".parquet"] * 4


@pytest.mark.parametrize(
    "options",
    [{}, {"classes": ["low", "high"], "threshold": 0.3, "positive": "low"}, {"foreign": ["upside/down"]}],
    ids=["plain", "threshold", "foreign"],
)
def test_saved_files_are_ordinary_predictions(tmp_path, cli, options):
    expected = run(save=tmp_path, **options).to_dict()
    sweeps = [f"--sweep={name}={tmp_path}/sweep-{name}.parquet" for name in ("noise", "grey")]
    shifted = f"--shifted=upside/down={tmp_path}/shifted-upside%2Fdown.parquet"
    assert cli("audit", tmp_path / "reference.parquet", shifted, *sweeps, "--json").json == expected
    assert run(save=tmp_path, **options).to_dict() == expected


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model": lambda batch: model(batch) * 1.02}, "model"),
        ({"inputs": np.concatenate([X[:-1], X[:1]])}, "inputs"),
        ({"labels": np.r_[Y[:-1], 0]}, "labels"),
        ({"seed": 1}, "seed"),
        ({"rows": 50}, "number of rows"),
        ({"n_levels": 7}, "number of levels"),
        ({"threshold": 0.2}, "classes or threshold"),
        ({"sweeps": {"grey": leery.ToConstant(0.6)}}, "perturbation"),
        ({"foreign": ["upside/down"]}, "labels"),
    ],
)
def test_another_run_is_refused_and_nothing_is_lost(tmp_path, changes, cause):
    run(save=tmp_path)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"from another run .its {cause} differed"):
        run(save=tmp_path, **changes)
    assert contents(tmp_path) == before


def test_another_model_is_told_apart_by_any_of_many_classes(tmp_path):
    def sure(share):
        return lambda batch: np.tile([0] * 98 + [1 - share, share], (len(batch), 1))

    options = {"labels": None, "shifted": None, "sweeps": {}, "outputs": "probs", "save": tmp_path}
    run(sure(0.9), **options)
    with pytest.raises(InputError, match="its model differed"):
        run(sure(0.8), **options)


def test_a_strangers_file_is_not_overwritten(tmp_path):
    (tmp_path / "reference.parquet").write_text("mine")
    with pytest.raises(InputError, match="no saved run"):
        run(save=tmp_path)
    assert contents(tmp_path) == {tmp_path / "reference.parquet": b"mine"}


def test_format_1_opens_and_a_newer_one_is_refused(tmp_path):
    folder = shutil.copytree(FIXTURE, tmp_path / "run")
    inputs, labels = np.array([[[0.0, 1.0]], [[1.0, 0.0]]] * 2), [1, 0] * 2

    def resume():
        return leery.audit_model(lambda x: x[:, 0] * 4, inputs, labels, sweeps=["grey"], n_levels=3, save=folder)

    assert resume().to_dict()["sweeps"]["grey"]["accuracy"] == [1, 1, 0.5]
    (folder / "run.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="upgrade leery"):
        resume()
