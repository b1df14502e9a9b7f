import numpy as np
import polars as pl
import pytest
from scipy import optimize, special
from sklearn import metrics

import leery
from leery import InputError, Predictions, Sweep

FOLDERS = ["mnist-resnet", "fashion-resnet-weak", "news-logistic", "fashion-forest"]


def model(seed, size=4.0, temperature=1.0, rows=3000):
    """Logits of this size, that are calibrated at this temperature."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, size, (rows, 5))
    return Predictions.from_logits(logits, (logits / temperature + rng.gumbel(size=logits.shape)).argmax(axis=1))


def independently(table):
    scores = table.select(pl.col("^(logit|prob)_.*$")).to_numpy().astype(float)
    logits = "logit_0" in table.columns
    probs = special.softmax(scores, axis=1) if logits else scores
    return probs, table["label"].to_numpy(), scores if logits else np.log(scores + 1e-12)


def ece(probs, labels):
    confidence, correct = probs.max(axis=1), probs.argmax(axis=1) == labels
    bins = np.digitize(confidence, np.linspace(0, 1, 16), right=True)
    return sum(abs((confidence - correct)[bins == b].sum()) for b in set(bins)) / len(labels)


def auroc(usual, target):
    return metrics.roc_auc_score(np.repeat([1, 0], [len(usual), len(target)]), np.concatenate([usual, target]))


@pytest.mark.filterwarnings("ignore:y_pred contains")
@pytest.mark.parametrize("name", FOLDERS)
def test_real_predictions_agree_with_scipy_and_sklearn(name, shared, cli, check_schema):
    folder = shared / "predictions" / name
    shifted, sweeps = ({p.stem: p for p in folder.glob(f"{kind}-*")} for kind in ("shifted", "sweep"))
    flags = [f"--{part.split('-')[0]}={part}={path}" for part, path in (shifted | sweeps).items()]
    result = cli("audit", folder / "in-domain.parquet", *flags, "--json").json
    check_schema(result, "audit")

    usual, usual_labels, usual_logits = independently(pl.read_parquet(folder / "in-domain.parquet"))
    best = optimize.minimize_scalar(
        lambda t: -special.log_softmax(usual_logits / t, axis=1)[np.arange(len(usual)), usual_labels].mean(),
        bounds=(0.1, 10),
    )
    assert result["reference"]["temperature"] == pytest.approx(best.x, abs=1e-4)
    for found, path in [(result["reference"], folder / "in-domain.parquet")] + [
        (result["shifted"][part], path) for part, path in shifted.items()
    ]:
        probs, labels, logits = independently(pl.read_parquet(path))
        assert found["rows"] == len(labels)
        assert found["confidence"] == pytest.approx(probs.max(axis=1).mean())
        assert found["accuracy"] == pytest.approx(metrics.accuracy_score(labels, probs.argmax(axis=1)))
        assert found["balanced_accuracy"] == pytest.approx(
            metrics.balanced_accuracy_score(labels, probs.argmax(axis=1))
        )
        recall = metrics.recall_score(labels, probs.argmax(axis=1), average=None)
        assert [one["recall"] for one in found["recall"].values()] == pytest.approx(recall)
        assert found["ece"] == pytest.approx(ece(probs, labels))
        assert found["scaled"]["ece"] == pytest.approx(ece(special.softmax(logits / best.x, axis=1), labels), abs=1e-3)
        if "auroc" in found:
            assert found["auroc"] == pytest.approx(auroc(usual.max(axis=1), probs.max(axis=1)))
            if "energy" in found["scores"]:
                energies = special.logsumexp(usual_logits, axis=1), special.logsumexp(logits, axis=1)
                assert found["scores"]["energy"]["auroc"] == pytest.approx(auroc(*energies))
    for part, path in sweeps.items():
        found, table = result["sweeps"][part], pl.read_parquet(path)
        assert found["levels"] == sorted(table["level"].unique())
        for i, level in enumerate(found["levels"]):
            probs, labels, _ = independently(table.filter(pl.col("level") == level))
            expected = (
                probs.max(axis=1).mean(),
                np.mean(probs.argmax(axis=1) == labels),
                auroc(usual.max(axis=1), probs.max(axis=1)),
            )
            assert (found["confidence"][i], found["accuracy"][i], found["auroc"][i]) == pytest.approx(expected)


def test_confidences_that_round_to_one_still_separate():
    gaps = np.linspace(0, 5, 100)
    usual, target = (Predictions.from_logits(base + gaps, np.ones(100)) for base in (60, 50))
    assert set(usual.confidence) | set(target.confidence) == {1}
    assert leery.audit(usual, shifted={"s": target}).shifted["s"].auroc == 1


def test_scores_that_need_more_than_the_model_gave_are_left_out_with_the_reason(check_schema):
    usual, target = model(0), model(1, size=1)
    reduced = {
        "probs": lambda p: Predictions.from_probs(p.probs, p.labels),
        "top_k": lambda p: Predictions.from_scores(np.where(p.probs > 0.1, p.probs, 0), p.labels, kind="top_k"),
        "top": lambda p: Predictions.from_top(p.confidence, p.predicted, p.labels),
    }
    kept = {"probs": {"margin", "entropy", "gen"}, "top_k": {"margin"}, "top": set()}
    full = leery.audit(usual, shifted={"s": target}).shifted["s"]
    for kind, reduce in reduced.items():
        result = leery.audit(reduce(usual), shifted={"s": reduce(target)})
        check_schema(result.to_dict(), "audit")
        part = result.shifted["s"]
        assert set(part.scores) == kept[kind] | {"confidence"}
        assert "raw logits" in part.scores_left_out["energy"]
        assert (part.auroc, part.ece, part.verdict) == (
            pytest.approx(full.auroc),
            pytest.approx(full.ece),
            full.verdict,
        )
        assert (result.reference.temperature is None) == (kind != "probs")


def test_steering_works_only_where_the_real_shift_is_like_the_sweep():
    levels = np.linspace(0, 1, 9)
    sweep = Sweep(levels, [model(i, size=4 - 2.5 * level, temperature=1 + 3 * level) for i, level in enumerate(levels)])
    shifted = {"alike": model(20, size=2, temperature=3.4), "unlike": model(21, size=4, temperature=8)}
    result = leery.audit(model(30), shifted=shifted, sweeps={"s": sweep})
    alike, unlike = (part.recalibration for part in result.shifted.values())
    assert alike.steering_works
    assert alike.steered < 0.05 < 0.2 < alike.in_domain
    assert not unlike.steering_works
    assert unlike.best < 0.03 < 0.3 < unlike.steered
    assert unlike.best_temperature == pytest.approx(8, rel=0.2)


def test_the_class_that_absorbs_confident_errors_is_named():
    labels = np.arange(500) % 5
    target = Predictions.from_logits(np.tile([0, 0, 0, 9.0, 0], (500, 1)), labels)
    confident = leery.audit(model(0), shifted={"s": target}).shifted["s"].confident_errors
    assert (confident.errors, confident.share_of_rows) == (400, 0.8)
    assert [(one.name, one.share) for one in confident.absorbers] == [("3", 1)]


def test_the_study_s_views():
    day, night = (Predictions.from_logits(np.full(50, gap), np.full(50, label)) for gap, label in ((5.0, 1), (2.0, 0)))
    views = leery.audit(day, shifted={"s": night}).views["s"]
    bins = views.linear
    assert bins.edges[bins.shifted.argmax()] < special.expit(2) < bins.edges[bins.shifted.argmax() + 1]
    assert (bins.reference.sum(), views.log_odds.shifted.sum()) == (1, 1)

    stream = views.stream
    for first, last in stream.shifted_runs:
        assert 500 <= last - first + 1 <= 1000
        inside = (stream.row >= first + 99) & (stream.row <= last)
        np.testing.assert_allclose(stream.confidence[inside], special.expit(2))
        assert set(stream.accuracy[inside]) == {0}
    assert stream.accuracy[0] == stream.accuracy[-1] == 1


def test_a_seed_repeats_and_single_rows_do_not_crash(check_schema):
    def run(rows):
        sweep = Sweep([0, 1], [model(2, rows=rows), model(3, size=1, rows=rows)])
        return leery.audit(model(0, rows=rows), shifted={"s": model(1, rows=rows)}, sweeps={"s": sweep}).to_dict()

    assert run(200) == run(200)
    check_schema(run(1), "audit")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shifted": [model(1)]}, "needs a name"),
        ({"shifted": {"s": 5}}, "shifted set 's'"),
        ({"sweeps": {"s": model(1)}}, "give a leery.Sweep"),
        ({"shifted": {"s": model(1)[:0]}}, "no rows"),
        ({"shifted": {"s": Predictions.from_logits(np.zeros((3, 4)))}}, "4 columns of scores, but the reference has 5"),
    ],
)
def test_wrong_parts_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        leery.audit(model(0), **options)
