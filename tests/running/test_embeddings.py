import numpy as np
import onnx
import pytest
import torch
import transformers
from sklearn.linear_model import LogisticRegression
from torch import nn

import leery
from leery import InputError

X = np.random.default_rng(0).random((70, 1, 6, 6), dtype=np.float32)
FLAT = X.reshape(70, 36)
Y = FLAT[:, :3].argmax(axis=1)


class Network(nn.Module):
    """Its head is defined first, and another linear layer runs after it."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.head, self.projection = nn.Linear(5, 3), nn.Linear(5, 7)
        self.body = nn.Sequential(nn.Conv2d(1, 2, 3), nn.ReLU(inplace=True), nn.Flatten(), nn.Linear(32, 5), nn.Tanh())

    def forward(self, batch):
        hidden = self.body(batch)
        return self.head(hidden), self.projection(hidden)


def pair(batch):
    flat = batch.reshape(len(batch), -1)
    return flat[:, :3] * 5, flat[:, 3:8]


@torch.no_grad()
def test_a_module_gives_the_input_of_its_head_or_the_output_of_a_named_layer():
    network, inputs = Network(), torch.tensor(X)
    assert leery.predict(network, X).embeddings is None
    last = leery.predict(network, X, embeddings=True, batch_size=32)
    assert last.embeddings == pytest.approx(network.body(inputs).numpy(), abs=1e-6)
    named = leery.predict(network, X, embeddings="body.0")
    assert named.embeddings == pytest.approx(network.body[0](inputs).mean(dim=(2, 3)).numpy(), abs=1e-6)
    assert not any(part._forward_hooks for part in network.modules())


@pytest.mark.parametrize(
    ("kind", "head", "layer"), [("bert", "classifier", "bert.encoder"), ("gpt2", "score", "transformer.ln_f")]
)
@torch.no_grad()
def test_a_texts_embedding_is_what_the_head_scored_whatever_the_padding(kind, head, layer):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "cat", "dog"]
    tokenizer = transformers.BertTokenizer(vocab={word: i for i, word in enumerate(words)})
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "initializer_range": 0.5}
    config = transformers.AutoConfig.for_model(kind, vocab_size=7, pad_token_id=0, **sizes)
    network = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    pipeline = transformers.pipeline("text-classification", network, tokenizer=tokenizer, device="cpu")
    texts = ["cat", "dog cat dog dog", "cat dog"]

    rows = leery.predict(pipeline, texts, embeddings=True)
    assert getattr(network, head)(torch.tensor(rows.embeddings)).numpy() == pytest.approx(rows.logits, abs=1e-5)
    alone = [network.base_model(**tokenizer(text, return_tensors="pt"))[0][0].mean(dim=0) for text in texts]
    assert leery.predict(pipeline, texts, embeddings=layer).embeddings == pytest.approx(np.stack(alone), abs=1e-5)


def test_a_functions_second_value_is_kept_unless_declined():
    assert np.array_equal(leery.predict(pair, X, batch_size=23).embeddings, FLAT[:, 3:8])
    assert leery.predict(pair, X, embeddings=False).embeddings is None
    as_dict = leery.predict(lambda batch: dict(zip(["logits", "embeddings"], pair(batch), strict=True)), X)
    assert np.array_equal(as_dict.embeddings, FLAT[:, 3:8])
    two_rows = leery.predict(lambda batch: tuple([2.0, 1.0] for _ in batch), X[:2])
    assert (two_rows.logits.tolist(), two_rows.embeddings) == ([[2, 1]] * 2, None)


@pytest.fixture
def graph(tmp_path):
    text = """<ir_version: 9, opset_import: ["": 17]>
    model (float[4, 36] x) => (float[4, 36] first, float[4, 36] second) { first = Neg (x)  second = Exp (x) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "two.onnx")
    onnx.save(onnx.parser.parse_model(text.replace("first", "logits")), tmp_path / "named.onnx")
    return tmp_path


def test_an_onnx_output(graph):
    for file, which in (("two.onnx", "second"), ("named.onnx", True)):
        rows = leery.predict(graph / file, FLAT, embeddings=which)
        assert np.array_equal(rows.logits, -FLAT)
        assert rows.embeddings == pytest.approx(np.exp(FLAT), rel=1e-5)
    with pytest.raises(InputError, match="out of 'second'"):
        leery.predict(graph / "named.onnx", FLAT, embeddings="third")
    with pytest.raises(InputError, match="cannot tell which of its outputs"):
        leery.predict(graph / "two.onnx", FLAT)


def test_a_sweep_has_each_levels_own():
    swept = leery.sweep(pair, X, Y, leery.ToConstant(0.25), n_levels=2)
    assert np.array_equal(swept.at(0).embeddings, FLAT[:, 3:8])
    assert (swept.at(1).embeddings == 0.25).all()


def test_a_saved_run_keeps_them_and_refuses_others(tmp_path):
    def run(embeddings):
        network = Network()
        labels = leery.predict(network, X).predicted
        return leery.audit_model(network, X, labels, sweeps=["grey"], n_levels=2, save=tmp_path, embeddings=embeddings)

    assert run(True).to_dict() == run(True).to_dict()
    expected = leery.predict(Network(), X, embeddings=True).embeddings
    assert np.array_equal(leery.read(tmp_path / "reference.parquet").embeddings, expected)
    assert leery.read_sweep(tmp_path / "sweep-grey.parquet").at(0).embeddings == pytest.approx(expected, abs=1e-6)
    for other in (None, "body.3"):
        with pytest.raises(InputError, match="its embeddings differed"):
            run(other)


@pytest.mark.parametrize(
    ("model", "embeddings", "message"),
    [
        (lambda batch: pair(batch)[0], True, "returned scores alone"),
        (pair, "body", "no named layers"),
        (lambda batch: (pair(batch)[0], FLAT[:3]), True, r"shape \(3, 36\) for 70 inputs"),
        (lambda batch: (pair(batch)[0], np.full((70, 2), np.nan)), True, "embeddings.*row 0"),
        (Network(), "neck", "no layer 'neck'; its last ones are 'body.4'"),
        (nn.Sequential(nn.Conv2d(1, 3, 6), nn.Flatten()), True, "no linear layer"),
        (LogisticRegression().fit(FLAT, Y), True, "no embeddings to capture"),
        (pair, FLAT, "give True"),
    ],
)
def test_mistakes_are_named(model, embeddings, message):
    with pytest.raises(InputError, match=message):
        leery.predict(model, X, embeddings=embeddings)
