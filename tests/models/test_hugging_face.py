import importlib.util
import json
import os
import shutil
import socket
from functools import partial
from unittest import mock

import numpy as np
import polars as pl
import pytest
import transformers
from PIL import Image
from sklearn.datasets import load_sample_image

import leery
from leery.models.pretrained import synonyms_of

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
PAIRS = [("cat runs", "dog"), ("dog sleeps cat sleeps", "cats"), ("cat", "cat runs")]


def test_pairs_agree_with_the_pipeline(tiny_bert):
    pipeline = transformers.pipeline("text-classification", str(tiny_bert), device="cpu")
    theirs = pipeline([{"text": first, "text_pair": second} for first, second in PAIRS])
    for model, inputs in ((tiny_bert, PAIRS), (pipeline, pl.DataFrame(PAIRS, orient="row"))):
        rows = leery.predict(model, inputs)
        assert rows.predicted.tolist() == [each["label"] for each in theirs]
        assert rows.confidence == pytest.approx([each["score"] for each in theirs], abs=1e-4)


@pytest.mark.parametrize("setting", [None, "0"])
def test_no_service_is_asked_to_convert_a_model(tiny_bert, monkeypatch, setting):
    """The hub is a mock, on which the model has its config and no safetensors."""
    from transformers import modeling_utils

    from leery.models import huggingface

    config, asked = transformers.AutoConfig.from_pretrained(tiny_bert), mock.Mock(return_value=(None, "main", False))
    monkeypatch.setattr(transformers.AutoConfig, "from_pretrained", lambda *_, **__: config)
    network = transformers.BertForSequenceClassification
    monkeypatch.setitem(
        huggingface._NETWORKS, "text", mock.Mock(from_pretrained=partial(network.from_pretrained, config=config))
    )
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)  # for all but the step that finds the weights
    monkeypatch.setattr(modeling_utils, "cached_file", lambda *_, **__: None)
    monkeypatch.setattr(modeling_utils, "is_offline_mode", lambda: False)
    monkeypatch.setattr(modeling_utils, "auto_conversion", asked)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("the mock let a request through"))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("the mock let a request through"))
    monkeypatch.setenv(name := "DISABLE_SAFETENSORS_CONVERSION", setting or "")
    if setting is None:
        monkeypatch.delenv(name)

    with pytest.raises(leery.InputError, match="safetensors"):
        leery.load_model("acme/secret-project")
    assert (asked.call_count, os.environ.get(name)) == (0, setting)
    with pytest.raises(OSError, match="safetensors"):
        network.from_pretrained("acme/secret-project", config=config, use_safetensors=True)
    assert asked.call_count == 1  # as transformers does by itself


def test_long_texts_are_truncated(tiny_bert):
    logits = leery.predict(tiny_bert, ["cat " * 50, "cat " * 500, ""]).logits
    assert logits[0] == pytest.approx(logits[1], abs=1e-5)


def test_words_are_whole_ones_from_its_vocabulary(tiny_bert):
    assert leery.load_model(tiny_bert).words() == ["cat", "dog", "runs", "sleeps"]
    swapped = leery.sweep(tiny_bert, ["unknown"] * 40, None, leery.WordSwap(), n_levels=2)
    assert [len(np.unique(rows.confidence.round(4))) for rows in swapped.predictions] == [1, 4]


def test_a_data_sets_own_label_names_beat_its_numbers(tiny_bert, tmp_path, cli):
    names = ["neutral", "entailment", "contradiction"]  # none is where the model has it
    labels = [names.index(name) for name in leery.predict(tiny_bert, PAIRS).predicted]
    table = pl.DataFrame(PAIRS, ["premise", "hypothesis"], orient="row").with_columns(label=pl.Series(labels))
    notes = json.dumps({"info": {"features": {"label": {"names": names, "_type": "ClassLabel"}}}})
    table.select(reversed(table.columns)).write_parquet(tmp_path / "nli.parquet", metadata={"huggingface": notes})
    run = cli("audit", tmp_path / "nli.parquet", "--model", tiny_bert, "--perturb", "none", "--json")
    assert run.json["reference"]["accuracy"] == 1


def test_a_shared_synonym_means_neither_class():
    assert synonyms_of(["maillot", "maillot, tank suit"]).keys() == {"tank suit", "tank_suit"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"architectures": ["BertForMaskedLM"]}, "trained for sequence or image classification"),
        ({"problem_type": "multi_label_classification"}, "single-label"),
        ({"num_hidden_layers": 2}, "no weights for"),
        ({"model_type": "homemade", "auto_map": {"AutoConfig": "code.Config"}}, "no remote code"),
    ],
)
def test_refusals(tiny_bert, tmp_path, change, message):
    folder = shutil.copytree(tiny_bert, tmp_path / "model")
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | change))
    with pytest.raises(leery.InputError, match=message):
        leery.load_model(folder)


def test_images_are_not_text(tiny_bert):
    with pytest.raises(leery.InputError, match="takes text"):
        leery.predict(tiny_bert, np.zeros((2, 8, 8)))


def test_distilbert_on_a_text_file(from_hub, tmp_path, cli):
    texts = {"A wonderful, moving film.": "positive", "I loved it": "positive", "Dull and far too long": "negative"}
    pl.DataFrame({"text": list(texts), "label": list(texts.values())}).write_csv(tmp_path / "reviews.csv")
    run = cli("audit", tmp_path / "reviews.csv", "--model", from_hub(SST2), "--n-levels", 2, "--json")
    theirs = transformers.pipeline("text-classification", SST2)(list(texts))
    assert run.json["reference"]["accuracy"] == 1
    assert run.json["reference"]["confidence"] == pytest.approx(np.mean([each["score"] for each in theirs]), abs=1e-5)
    assert list(run.json["sweeps"]) == ["swap"]


def test_resnet_50_on_an_image_folder(from_hub, tmp_path, cli):
    name = from_hub("microsoft/resnet-50")
    photos = [Image.fromarray(load_sample_image("china.jpg")), Image.fromarray(load_sample_image("flower.jpg")[:300])]
    pipeline = transformers.pipeline("image-classification", name)
    theirs = [pipeline(photo)[0] for photo in photos]
    for photo, answer in zip(photos, theirs, strict=True):
        folder = tmp_path / "photos" / answer["label"].split(", ")[-1].replace(" ", "_")
        folder.mkdir(parents=True)
        photo.save(folder / "photo.png")

    run = cli("audit", tmp_path / "photos", "--model", name, "--perturb", "grey", "--n-levels", 2, "--json")
    assert run.json["reference"]["confidence"] == pytest.approx(np.mean([each["score"] for each in theirs]), abs=1e-4)
    assert run.json["sweeps"]["grey"]["accuracy"] == [1, 0]

    floats = np.moveaxis(np.asarray(photos[0]) / 255, 2, 0)[None]
    assert leery.predict(pipeline, floats).confidence[0] == pytest.approx(theirs[0]["score"], abs=1e-4)
    with pytest.raises(leery.InputError, match="own preprocessing"):
        leery.predict(pipeline, floats * 4 - 2)


def test_a_timm_checkpoint_says_what_it_needs(tmp_path):
    if importlib.util.find_spec("timm"):
        pytest.skip("timm is installed")
    config = {"architecture": "resnet18", "num_classes": 1000, "pretrained_cfg": {"input_size": [3, 224, 224]}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(leery.InputError, match=r"needs another package.*timm"):
        leery.load_model(tmp_path)


def test_a_data_sets_numbers_tell_two_classes_of_one_name_apart(tiny_bert, tmp_path, cli):
    folder = shutil.copytree(tiny_bert, tmp_path / "model")
    config = json.loads((folder / "config.json").read_text()) | {"id2label": {0: "crane", 1: "cat", 2: "crane"}}
    (folder / "config.json").write_text(json.dumps(config))
    table = {"text": ["cat", "dog", "runs"], "label": [0, 1, 2], "label_text": ["crane", "cat", "crane2"]}
    pl.DataFrame(table).write_csv(tmp_path / "data.csv")
    run = cli(
        "audit", tmp_path / "data.csv", "--model", folder, "--perturb", "none", "--embeddings", "--save", tmp_path
    )
    assert run.status == 0, run.err
    saved = leery.read(tmp_path / "reference.parquet")
    assert (saved.labels.tolist(), saved.embeddings.shape) == (["crane (0)", "cat", "crane (2)"], (3, 8))
