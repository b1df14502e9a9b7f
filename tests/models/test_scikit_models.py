import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC, LinearSVC

import leery

X = np.random.default_rng(0).normal(size=(200, 3))
Y = np.array([30, 10, 20])[X.argmax(axis=1)]


def test_classes_are_the_estimators_own():
    fitted = LogisticRegression().fit(X, Y)
    for model in (fitted, fitted.predict_proba):
        rows = leery.predict(model, X, Y)
        assert rows.predicted.tolist() == fitted.predict(X).tolist()
        assert rows.correct.mean() == fitted.score(X, Y)
    with pytest.raises(leery.InputError, match="another order"):
        leery.predict(fitted, X, Y, classes=[30, 10, 20])


FIXED = FixedThresholdClassifier(LogisticRegression(), threshold=0.1, pos_label="fraud")
FRAUD = np.where(X[:, 0] + X[::-1, 1] > 1, "fraud", "ok")


@pytest.mark.filterwarnings("ignore:the FixedThresholdClassifier gives no probabilities")
@pytest.mark.parametrize("options", [{}, {"positive": "fraud"}, {"positive": "ok"}, {"classes": ["fraud", "ok"]}])
@pytest.mark.parametrize(
    "model",
    [
        FIXED,
        make_pipeline(make_pipeline(FIXED)),
        GridSearchCV(FIXED, {"threshold": [0.1]}, cv=2),
        FixedThresholdClassifier(LinearSVC(), threshold=-0.5, pos_label="fraud"),
        TunedThresholdClassifierCV(
            LogisticRegression(), scoring=make_scorer(fbeta_score, beta=3, pos_label="fraud"), cv=2
        ),
    ],
)
def test_a_threshold_of_its_own_is_kept(model, options):
    fitted = model.fit(X, FRAUD)
    assert leery.predict(fitted, X, **options).predicted.tolist() == fitted.predict(X).tolist()


def test_a_new_threshold_stays_on_the_models_positive_class():
    assert leery.predict(FIXED.fit(X, FRAUD), X, threshold=0.3).positive == "fraud"


@pytest.mark.parametrize("labels", [Y, Y == 10])
def test_a_decision_function_is_used_with_a_warning(labels):
    fitted = LinearSVC().fit(X, labels)
    with pytest.warns(leery.LeeryWarning, match="CalibratedClassifierCV"):
        assert leery.predict(fitted, X, labels).correct.mean() == fitted.score(X, labels)


@pytest.mark.parametrize(
    ("model", "message"),
    [(LogisticRegression(), "fitted"), (SVC(decision_function_shape="ovo").fit(X, Y), "no score for each class")],
)
def test_refusals(model, message):
    with pytest.raises(leery.InputError, match=message):
        leery.predict(model, X)


def test_a_pipeline_on_a_mixed_frame():
    frame = pd.DataFrame(X, columns=list("abc")).assign(town=["x", "y"] * 100, shop=[1, 4] * 100)
    encode = make_column_transformer((OneHotEncoder(), ["town", "shop"]), remainder="passthrough")
    fitted = make_pipeline(encode, LogisticRegression()).fit(frame, Y)
    accuracy = leery.audit_model(fitted, frame, Y, n_levels=3).to_dict()["sweeps"]["noise"]["accuracy"]
    assert accuracy[0] == fitted.score(frame, Y) > accuracy[1] > accuracy[2]


def test_the_command_gives_a_pipeline_its_columns_by_name(cli, tmp_path, monkeypatch):
    frame = pd.DataFrame(X, columns=list("abc"))
    fitted = make_pipeline(make_column_transformer(("passthrough", list("abc"))), LogisticRegression()).fit(frame, Y)
    monkeypatch.setitem(sys.modules, "mine", SimpleNamespace(named=fitted, bare=LogisticRegression().fit(X, Y)))
    frame.assign(label=Y, other=1.5)[["c", "other", "label", "a", "b"]].to_csv(tmp_path / "data.csv", index=False)
    command = ["audit", tmp_path / "data.csv", "--n-levels", 2, "--json", "--model"]
    assert cli(*command, "mine:named").json["reference"]["accuracy"] == fitted.score(frame, Y)
    assert "check which columns it is given" in cli(*command, "mine:bare").err


def test_twenty_newsgroups(shared):
    train, test = (pl.read_parquet(shared / f"data/20newsgroups/{split}.parquet") for split in ("train", "test"))
    even = pl.col("label") % 2 == 0
    train, in_domain, target = train.filter(even)[:2000], test.filter(even)[:400], test.filter(~even)[:400]
    pipeline = make_pipeline(TfidfVectorizer(), SGDClassifier("log_loss", alpha=1e-5, random_state=0))
    pipeline.fit(train["text"], train["label"] // 2)

    shifted = {"odd": (target["text"], target["label"] // 2)}
    result = leery.audit_model(
        pipeline, in_domain["text"], in_domain["label"] // 2, shifted=shifted, n_levels=3
    ).to_dict()
    assert result["reference"]["accuracy"] == pipeline.score(in_domain["text"], in_domain["label"] // 2) > 0.75
    assert result["shifted"]["odd"]["confidence"] == pytest.approx(pipeline.predict_proba(target["text"]).max(1).mean())
    assert result["sweeps"]["swap"]["accuracy"][-1] < 0.2
