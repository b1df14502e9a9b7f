import os

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # torch's exporter may import onnxruntime before leery does


@pytest.fixture(scope="session")
def from_hub():
    """Check that a model can be downloaded, and give its name back."""
    from huggingface_hub import hf_hub_download

    def fetch(name):
        try:
            hf_hub_download(name, "model.safetensors")
        except Exception as error:
            pytest.skip(f"cannot download {name}: {error}")
        return name

    return fetch


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """The folder of a small, random classifier of sentence pairs."""
    import torch
    from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

    folder = tmp_path_factory.mktemp("bert")
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[unused0]", "##s", "cat", "dog", "runs", "sleeps"]
    BertTokenizer(vocab={token: i for i, token in enumerate(tokens)}).save_pretrained(folder)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    names = {0: "contradiction", 1: "neutral", 2: "entailment"}
    config = BertConfig(
        vocab_size=len(tokens), max_position_embeddings=16, id2label=names, initializer_range=1.0, **sizes
    )
    torch.manual_seed(0)
    BertForSequenceClassification(config).save_pretrained(folder)
    return folder
