import shutil

import numpy as np
import onnx
import pytest
import torch
from torch import nn
from transformers import AutoModelForSequenceClassification

import leery

PIXELS = np.random.default_rng(0).integers(0, 256, (37, 8, 6, 3), dtype=np.uint8)
FLOATS = np.moveaxis(PIXELS, 3, 1).astype(np.float32) / 255


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 2, 3), nn.ReLU(), nn.Flatten(), nn.Linear(48, 3)).eval()


@pytest.fixture(scope="module")
def export(network, tmp_path_factory):
    """With torch's defaults, so the batch size is fixed: at 5, which does not divide the rows."""
    path = tmp_path_factory.mktemp("onnx") / "network.onnx"
    torch.onnx.export(network, (torch.zeros(5, 3, 8, 6),), path, verbose=False)
    return path


def parsed(path, graph):
    onnx.save(onnx.parser.parse_model('<ir_version: 9, opset_import: ["": 17, "ai.onnx.ml": 1]>' + graph), path)
    return path


def test_an_export_audits_as_its_module_does(network, export, tmp_path, cli):
    labels = leery.predict(network, FLOATS).predicted
    np.savez(tmp_path / "data.npz", x=FLOATS, y=labels)
    ours = cli("audit", tmp_path / "data.npz", "--model", export, "--n-levels", 3, "--json").json
    theirs = leery.audit_model(network, FLOATS, labels, n_levels=3).to_dict()
    assert ours["reference"]["accuracy"] == 1
    for name, sweep in theirs["sweeps"].items():
        assert ours["sweeps"][name]["confidence"] == pytest.approx(sweep["confidence"], abs=1e-4)


@pytest.mark.parametrize(
    ("pixels", "mean", "spread"),
    [("unit", 0, 1), ("raw", 0, 1 / 255), ("imagenet", [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])],
)
def test_pixels_are_scaled_as_told(network, export, pixels, mean, spread):
    expected = leery.predict(network, np.moveaxis((PIXELS / 255 - mean) / spread, 3, 1), device="cpu").logits
    assert leery.predict(leery.load_model(export, pixels=pixels), PIXELS).logits == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("inputs", "message"), [(PIXELS, "--pixels"), (PIXELS / 255, r"\(3, 8, 6\), not \(8, 6, 3\)"), (["a"], "float32")]
)
def test_inputs_that_do_not_fit_are_refused(export, inputs, message):
    with pytest.raises(leery.InputError, match=message):
        leery.predict(export, inputs)


def test_probabilities_keyed_by_class_as_scikit_learn_exports_them(tmp_path):
    graph = """model (float[N, 2] x) => (int64[N, 1] label, seq(map(string, float)) chances) {
        label = ArgMax <axis = 1> (x)
        probs = Softmax (x)
        chances = ai.onnx.ml.ZipMap <classlabels_strings = ["zebra", "ant"]> (probs)
    }"""
    rows = leery.predict(parsed(tmp_path / "model.onnx", graph), np.log([[0.9, 0.1], [0.2, 0.8]]))
    assert (rows.kind, rows.predicted.tolist()) == ("probs", ["zebra", "ant"])
    assert rows.confidence == pytest.approx([0.9, 0.8])


def test_independent_sigmoids_are_refused(tmp_path):
    path = parsed(tmp_path / "model.onnx", "model (float[N, 3] x) => (float[N, 3] y) { y = Sigmoid (x) }")
    with pytest.raises(leery.InputError, match="multi-label"):
        leery.predict(path, np.ones((4, 3)))


def test_a_text_export_uses_the_tokenizer_beside_it(tiny_bert, tmp_path):
    folder = shutil.copytree(tiny_bert, tmp_path / "export")
    ids = torch.ones(2, 5, dtype=torch.long)
    free = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    torch.onnx.export(
        AutoModelForSequenceClassification.from_pretrained(tiny_bert),
        f=folder / "model.onnx",
        kwargs={"input_ids": ids, "attention_mask": ids.clone()},
        dynamic_shapes={"input_ids": free, "attention_mask": free},
        verbose=False,
    )
    texts = ["cat runs", "dog", "dog sleeps " * 30]
    ours, theirs = leery.predict(folder / "model.onnx", texts), leery.predict(tiny_bert, texts)
    assert ours.classes == theirs.classes
    assert ours.logits == pytest.approx(theirs.logits, abs=1e-3)


def test_labels_that_the_graph_does_not_list_must_be_named(tmp_path):
    graph = """model (float[N, 3] x) => (int64[N] label, float[N, 3] logits) <int64 one = {1}> {
        top = ArgMax <axis = 1, keepdims = 0> (x)
        label = Add (top, one)
        logits = Identity (x)
    }"""
    path, inputs = parsed(tmp_path / "model.onnx", graph), 3 * np.eye(3)[:2]
    with pytest.raises(leery.InputError, match="name the classes"):
        leery.predict(path, inputs)
    assert leery.predict(path, inputs, classes=[1, 2, 3]).predicted.tolist() == [1, 2]
