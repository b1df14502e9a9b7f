"""One contract for every kind of model: leery's decisions, accuracy and confidence are the model's own.

Each case fits a real model, and says what the model itself makes of the same rows.
"""

import sys
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
import torch
import transformers
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from PIL import Image
from skl2onnx import to_onnx
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from xgboost import XGBClassifier

import leery

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")


@dataclass
class Case:
    model: Any
    inputs: Any
    labels: Any
    predicted: Any
    confidence: Any = None  # the probability of the class predicted, if the model gives one
    options: dict = field(default_factory=dict)


CASES = {}


def case(*variants):
    """Register a function of a folder, once for each variant."""

    def register(build):
        for variant in variants or [None]:
            name = build.__name__ if variant is None else f"{build.__name__}-{variant}"
            CASES[name] = build if variant is None else lambda folder, variant=variant: build(folder, variant)
        return build

    return register


# Tables


def table(rows=300):
    """Every column bears on the label, and so does a missing town."""
    rng = np.random.default_rng(0)
    town, shop, member = rng.integers(4, size=rows), rng.integers(3, size=rows), rng.random(rows) < 0.5
    frame = pd.DataFrame(
        {
            "net income": rng.normal(size=rows).round(3),
            "town": np.array(["York", "Leeds", "Bath", np.nan], object)[town],
            "shop": np.array([10, 3, 7])[shop],
            "member": member,
            "age": rng.normal(size=rows).round(3),
        }
    )
    lead = frame["net income"] + np.array([-2, 1, -1, 2])[town] + 1.5 * (shop - 1) + 2 * member - 1
    return frame, (lead + rng.normal(size=rows) > 0.5).to_numpy().astype(int)


FRAME, Y = table()
FILLED = FRAME.fillna({"town": "unknown"})
TYPED = FRAME.astype({"town": pd.CategoricalDtype(["York", "Bath", "Leeds"]), "shop": "category"})
ORDERED = TYPED.assign(town=TYPED["town"].cat.as_ordered())
CODES = FRAME.assign(shop=FRAME["shop"].map("{:03}".format))
POLARS = pl.from_pandas(FRAME)
CATEGORIES = ["town", "shop", "member"]


def encoded(*steps, columns=CATEGORIES):
    encoder = make_pipeline(*steps, OneHotEncoder(handle_unknown="ignore"))
    return make_pipeline(make_column_transformer((encoder, columns), remainder="passthrough"), LogisticRegression())


def lightgbm():
    return LGBMClassifier(n_estimators=15, min_child_samples=5, min_data_per_group=5, n_jobs=1, verbose=-1)


def catboost(**options):
    return CatBoostClassifier(iterations=15, thread_count=1, verbose=0, allow_writing_files=False, **options)


def in_polars(frame):
    return frame.select(pl.col("net income", "age") * 2)


ON_FRAMES = {
    "one-hot": (encoded(), FRAME),
    "imputed": (encoded(SimpleImputer(strategy="constant", fill_value="?"), columns=["town"]), FRAME),
    "codes": (encoded(), CODES),
    "cast": (encoded(FunctionTransformer(lambda frame: frame.astype(str)), columns=["town", "shop"]), FRAME),
    "search": (GridSearchCV(encoded(), {"logisticregression__C": [1]}, cv=2), FRAME),
    "polars": (encoded(columns=["town", "shop"]), POLARS),
    "polars-code": (make_pipeline(FunctionTransformer(in_polars), LogisticRegression()), POLARS),
    "histogram": (HistGradientBoostingClassifier(max_iter=10), TYPED),
    "lightgbm": (lightgbm(), TYPED),
    "lightgbm-ordered": (lightgbm(), ORDERED),
    "lightgbm-voting": (VotingClassifier([("only", lightgbm())], voting="soft"), TYPED),
    "xgboost": (XGBClassifier(n_estimators=8, enable_categorical=True, n_jobs=1), TYPED),
    "catboost": (catboost(cat_features=CATEGORIES), FILLED),
    "catboost-codes": (catboost(cat_features=CATEGORIES), CODES.fillna({"town": "unknown"})),
}


def own(fitted, inputs, labels, given=None):
    predicted = np.ravel(fitted.predict(inputs))
    confidence = None
    if hasattr(fitted, "predict_proba"):
        columns = np.searchsorted(fitted.classes_, predicted)
        confidence = fitted.predict_proba(inputs)[np.arange(len(predicted)), columns]
    return Case(fitted, inputs if given is None else given, labels, predicted, confidence)


def on_frame(name):
    estimator, frame = ON_FRAMES[name]
    return own(estimator.fit(frame, Y), frame, Y)


@case(*ON_FRAMES)
def reordered_frame(_, name):
    made = on_frame(name)
    made.inputs = made.inputs[list(made.inputs.columns)[::-1]]
    return made


@case(*(name for name, (_, frame) in ON_FRAMES.items() if frame is not POLARS))
def polars_for_pandas(_, name):
    made = on_frame(name)
    made.inputs = pl.from_pandas(made.inputs).cast({pl.Categorical: pl.String})
    return made


X = np.random.default_rng(1).normal(size=(300, 4)).astype(np.float32)
THREE = (X[:, :3] + X[::-1, :3] / 2).argmax(axis=1) + 1
RARE = np.where(X[:, 0] + X[::-1, 1] > 1.5, "fraud", "ok")
BALANCED_SVC = SVC(probability=True, class_weight="balanced", random_state=0)
ON_ARRAYS = {
    "balanced-svc": (BALANCED_SVC, RARE),
    "svc-of-three": (BALANCED_SVC, THREE),
    "svc-margins": (SVC(), RARE),
    "svc-margins-of-three": (SVC(), THREE),
    "linear-svc": (LinearSVC(), RARE),
    "logistic": (LogisticRegression(), THREE),
    "forest-with-ties": (RandomForestClassifier(2, random_state=0), np.array(["10", "2", "1"])[THREE - 1]),
    "bayes": (GaussianNB(), THREE),
}


@case(*ON_ARRAYS)
def array(_, name):
    estimator, labels = ON_ARRAYS[name]
    return own(clone(estimator).fit(X, labels), X, labels)


@case()
def column_binned_on_the_way(_):
    binned = FunctionTransformer(lambda frame: frame.assign(age=(frame["age"] // 1).astype(int).astype("category")))
    return own(make_pipeline(binned, lightgbm()).fit(TYPED, Y), TYPED, Y)


@case()
def threshold_on_margins(_):
    model = FixedThresholdClassifier(LogisticRegression(), threshold=2.0, response_method="decision_function")
    return own(model.fit(X, RARE), X, RARE)


@case()
def catboost_threshold(_):
    fitted = catboost().fit(X, RARE)
    fitted.set_probability_threshold(0.8)
    return own(fitted, X, RARE)


@case("catboost", "lightgbm")
def booster_of_three(_, name):
    return own({"catboost": catboost, "lightgbm": lightgbm}[name]().fit(X, THREE), X, THREE)


# ONNX


def exported(folder, fitted, example, **options):
    path = folder / "model.onnx"
    path.write_bytes(to_onnx(fitted, example, options=options or None).SerializeToString())
    return path


@case(*(name for name in ON_ARRAYS if name != "forest-with-ties"))
def onnx_array(folder, name):
    made = array(folder, name)
    options = {} if isinstance(made.model, LinearSVC) else {"zipmap": False}
    made.model = exported(folder, made.model, X[:1], **options)
    made.predicted = onnxruntime.InferenceSession(made.model).run(None, {"X": X})[0]
    if made.confidence is None:
        assert leery.predict(made.model, X).confidence.min() >= (0.5 if made.labels is RARE else 0.25)
    return made


@case("balanced-svc", "logistic")
def onnx_zipmap(folder, name):
    made = array(folder, name)
    made.model = exported(folder, made.model, X[:1])
    return made


@case("two", "three")
def onnx_of_catboost(folder, classes):
    labels = RARE if classes == "two" else THREE
    made = own(catboost().fit(X, labels), X, labels)
    made.model.save_model(str(folder / "model.onnx"), format="onnx")
    made.model = folder / "model.onnx"
    return made


@case()
def onnx_input_per_column(folder):
    frame = FRAME.drop(columns="member").astype({"net income": "float32", "age": "float32"})
    columns = (OneHotEncoder(), ["town"]), (OneHotEncoder(), ["shop"]), (StandardScaler(), ["net income", "age"])
    made = own(make_pipeline(make_column_transformer(*columns), LogisticRegression()).fit(frame, Y), frame, Y)
    made.model = exported(folder, made.model, frame.dropna().astype({"town": object})[:1])
    return made


# torch and Hugging Face


@case()
def torch_module_with_two_outputs(_):
    class Network(torch.nn.Linear):
        def forward(self, batch):
            return super().forward(batch), batch.sum()

    torch.manual_seed(0)
    network = Network(4, 3)
    confidence, predicted = network(torch.tensor(X))[0].detach().softmax(dim=1).max(dim=1)
    return Case(network, X, THREE - 1, predicted, confidence)


WORDS = ["<s>", "<pad>", "</s>", "<unk>", "cat", "dog", "runs", "sleeps", "about"]
TEXTS = [" ".join(np.random.default_rng(n).choice(WORDS[4:8], 1 + n % 9)) for n in range(12)]
NAMES = {0: "contradiction", 1: "neutral", 2: "entailment"}
SMALL = {"vocab_size": len(WORDS), "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}


def tokenizer(**options):
    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    words.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", "<s> $A </s> $B </s>", [("<s>", 0), ("</s>", 2)]
    )
    options = {
        "pad_token": "<pad>",
        "eos_token": "</s>",
        "model_input_names": ["input_ids", "attention_mask"],
    } | options
    return transformers.PreTrainedTokenizerFast(tokenizer_object=words, **options)


def network(kind, auto=transformers.AutoModelForSequenceClassification, **options):
    torch.manual_seed(0)
    options = SMALL | {"id2label": NAMES, "initializer_range": 0.5, "pad_token_id": 1} | options
    return auto.from_config(transformers.AutoConfig.for_model(kind, **options)).eval()


def piped(pipeline, inputs=TEXTS):
    """Labels that are right on two rows in three."""
    answers = [pipeline(each)[0] for each in inputs]
    predicted = [answer["label"] for answer in answers]
    labels = [predicted[row if row % 3 else -1 - row] for row in range(len(inputs))]
    return Case(pipeline, inputs, labels, predicted, [answer["score"] for answer in answers])


def classifier(model, words=None, **options):
    return transformers.pipeline("text-classification", model, tokenizer=words or tokenizer(), device="cpu", **options)


DECODERS = {
    "no-pad-token": ({"pad_token_id": None}, {"pad_token": None}),
    "no-pad-id": ({"pad_token_id": None}, {}),
    "another-pad-id": ({"pad_token_id": 3}, {}),
    "left-padding": ({}, {"padding_side": "left"}),
}


@case(*DECODERS)
def decoder(folder, name):
    config, words = DECODERS[name]
    made = piped(classifier(network("gpt2", **config), tokenizer(**words)))
    made.model.save_pretrained(folder)
    made.model = folder
    return made


@case()
def bart_on_its_end_token(_):
    sizes = {"decoder_layers": 1, "decoder_attention_heads": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
    return piped(classifier(network("bart", init_std=0.5, **sizes)), [*TEXTS, "cat </s> dog"])


@case()
def pipeline_max_length(_):
    return piped(classifier(network("bert"), max_length=4, truncation=True))


@case()
def text_that_fills_every_position(_):
    return piped(classifier(network("bert", max_position_embeddings=11)))


@case()
def softmax_on_request(_):
    return piped(classifier(network("bert", problem_type="multi_label_classification"), function_to_apply="softmax"))


@case()
def tuple_outputs(_):
    made = piped(classifier(network("bert")))
    made.model.model.config.return_dict = False
    return made


@case("single_label", "multi_label")
def one_logit(_, trained_as):
    problem = "multi_label_classification" if trained_as == "multi_label" else None
    model = network("bert", id2label={0: "toxic"}, problem_type=problem)
    chance = np.array(piped(classifier(model)).confidence)
    return Case(classifier(model), TEXTS, [0, 1] * 6, (chance > 0.5).astype(int), np.maximum(chance, 1 - chance))


@case("at-creation", "as-classes")
def zero_shot(_, given):
    candidates, model = ["runs", "cat", "dog"], network("bert", label2id={name: i for i, name in NAMES.items()})
    options = {"hypothesis_template": "about {}"} | ({"candidate_labels": candidates} if given == "at-creation" else {})
    pipeline = transformers.pipeline("zero-shot-classification", model, tokenizer=tokenizer(), device="cpu", **options)
    answers = pipeline(TEXTS, candidate_labels=candidates)
    predicted, confidence = ([answer[key][0] for answer in answers] for key in ("labels", "scores"))
    classes = {} if given == "at-creation" else {"classes": candidates}
    return Case(pipeline, TEXTS, candidates * 4, predicted, confidence, classes)


PICTURES = [Image.new("RGB", (8, 8), tuple(np.random.default_rng(n).integers(256, size=3))) for n in range(12)]
VISION = {"image_size": 8, "patch_size": 4, "intermediate_size": 8}


@case()
def two_classes_called_crane(_):
    model = network(
        "vit",
        transformers.AutoModelForImageClassification,
        id2label=dict(enumerate(["crane", "cat", "crane"])),
        **VISION,
    )
    processor = transformers.ViTImageProcessor(size={"height": 8, "width": 8})
    return piped(
        transformers.pipeline("image-classification", model, image_processor=processor, device="cpu"), PICTURES
    )


@case()
def zero_shot_images(_):
    torch.manual_seed(0)
    text = SMALL | {"intermediate_size": 8, "bos_token_id": 0, "eos_token_id": 2}
    model = transformers.CLIPModel(transformers.CLIPConfig(text_config=text, vision_config=SMALL | VISION)).eval()
    parts = {
        "tokenizer": tokenizer(),
        "image_processor": transformers.ViTImageProcessor(size={"height": 8, "width": 8}),
    }
    pipeline = transformers.pipeline(
        "zero-shot-image-classification", model, device="cpu", hypothesis_template="{}", **parts
    )
    made = piped(lambda picture: pipeline(picture, candidate_labels=["dog", "cat"]), PICTURES)
    made.model, made.options = pipeline, {"classes": ["dog", "cat"]}
    return made


def check(rows, made):
    theirs = [str(name) for name in np.asarray(made.predicted).tolist()]
    assert [str(name).partition(" (")[0] for name in rows.predicted] == theirs
    assert rows.correct.tolist() == [name == str(label) for name, label in zip(theirs, made.labels, strict=True)]
    if made.confidence is not None:
        assert rows.confidence == pytest.approx(np.asarray(made.confidence), abs=1e-4)


@pytest.mark.filterwarnings("ignore:.*gives no probabilities")
@pytest.mark.parametrize("name", CASES)
def test_predictions_are_the_models_own(name, tmp_path):
    made = CASES[name](tmp_path)
    rows = leery.predict(made.model, made.inputs, made.labels, **made.options)
    check(rows, made)

    file = tmp_path / "rows.parquet"
    leery.Predictions.concat([rows[:5], rows[5:]]).save(file)
    check(leery.read(file).aligned_to(rows), made)


@pytest.mark.parametrize("name", [name for name in CASES if "frame" in name or "per_column" in name])
def test_the_command_gives_the_same_from_a_file_and_at_the_start_of_a_sweep(name, tmp_path, cli, monkeypatch):
    made = CASES[name](tmp_path)
    monkeypatch.setitem(sys.modules, "mine", SimpleNamespace(model=made.model))
    frame = made.inputs.to_pandas() if isinstance(made.inputs, pl.DataFrame) else made.inputs
    frame.assign(label=made.labels, note="spare").to_csv(tmp_path / "data.csv", index=False)
    model = made.model if "onnx" in name else "mine:model"

    run = cli(
        "audit", tmp_path / "data.csv", "--model", model, "--perturb", "noise", "--n-levels", 2, "--save", tmp_path
    )
    assert run.status == 0, run.err
    check(leery.read(tmp_path / "reference.parquet"), made)
    check(leery.read_sweep(tmp_path / "sweep-noise.parquet").at(0), made)


@pytest.mark.parametrize("name", ["cast", "catboost", "lightgbm", "xgboost"])
def test_a_sweep_of_a_pandas_frame_starts_from_the_models_own(name):
    made = on_frame(name)
    check(leery.sweep(made.model, made.inputs, Y, leery.ColumnNoise(), n_levels=2).at(0), made)


def test_a_threshold_of_the_users_overrules_the_model():
    fitted = clone(BALANCED_SVC).fit(X, RARE)
    by_probability = np.where(fitted.predict_proba(X)[:, 0] >= 0.5, "fraud", "ok")
    assert (by_probability != fitted.predict(X)).any()
    assert leery.predict(fitted, X, threshold=0.5, positive="fraud").predicted.tolist() == by_probability.tolist()


def test_own_decisions_follow_renamed_classes():
    fitted = clone(BALANCED_SVC).fit(X, THREE)
    assert leery.predict(fitted, X, classes=[11, 12, 13]).predicted.tolist() == (fitted.predict(X) + 10).tolist()


class Abstaining(LogisticRegression):
    def predict(self, inputs):
        return np.where(self.predict_proba(inputs).max(axis=1) > 0.9, super().predict(inputs), "unsure")


@pytest.mark.parametrize(
    ("build", "inputs", "message"),
    [
        (lambda _: Abstaining().fit(X, RARE), X, "predicts 'unsure', which is not among its classes"),
        (lambda _: on_frame("xgboost").model, FRAME.assign(town="Zennor"), "category not in the training set"),
        (
            lambda _: clone(ON_FRAMES["xgboost"][0]).fit(TYPED[["shop"]], Y),
            pl.DataFrame({"shop": [3, 99]}),
            "category not in the training set",
        ),
        (
            lambda folder: exported(folder, SVC(decision_function_shape="ovo").fit(X, THREE), X[:1], zipmap=False),
            X,
            "each pair of classes",
        ),
        (lambda _: classifier(network("bert"), function_to_apply="sigmoid"), TEXTS, "multi-label"),
        (lambda _: classifier(network("bert", id2label={0: "stars"}, problem_type="regression")), TEXTS, "regression"),
        (lambda folder: zero_shot(folder, "as-classes").model, TEXTS, "candidate labels"),
    ],
)
def test_where_it_cannot_follow_it_stops(build, inputs, message, tmp_path):
    with pytest.raises(leery.InputError, match=message):
        leery.predict(build(tmp_path), inputs)
