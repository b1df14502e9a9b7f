"""Each recipe learns a task that is easy to state, on every device that is here."""

import itertools

import numpy as np
import pytest
import torch
from transformers import BertConfig, BertModel, BertTokenizer

from leery import InputError
from leery.paper import convnets, fine_tuning
from leery.paper.data import Data, Split
from leery.paper.distillation import Distillation
from leery.paper.fine_tuning import FineTuning, WordTuning
from leery.paper.image_recipe import ImageRecipe
from leery.paper.workspace import Workspace

FILLERS = ["a", "b", "c", "d"]
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=NEEDS_GPU)])
def workspace(request, tmp_path):
    return Workspace(tmp_path, torch.device(request.param), seed=0)


@pytest.fixture(scope="module")
def tiny_bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "no", "yes", "##s", *FILLERS]
    BertTokenizer({word: position for position, word in enumerate(words)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 300, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    BertModel(BertConfig(vocab_size=len(words), **sizes)).save_pretrained(folder)
    return str(folder)


def tuning(pretrained):
    return FineTuning(
        pretrained=pretrained, epochs=3, learning_rate=1e-3, batch_size=16, train_tokens=9, tokens=12, tuned_layers=1
    )


def held_out(inputs, labels):
    """Two classes, with the last 32 rows kept for testing."""
    return Data(["no", "yes"], Split(inputs[:-32], labels[:-32]), Split(inputs[-32:], labels[-32:]), {})


def yes_or_no(*, pairs=False):
    """Texts of mixed lengths whose first word is their class."""
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=192)
    texts = [" ".join([("no", "yes")[label], *rng.choice(FILLERS, rng.integers(4))]) for label in labels]
    return held_out(list(zip(itertools.cycle(FILLERS), texts)) if pairs else texts, labels)


def accuracy(trained, data):
    return (trained.model(data.test.inputs).argmax(axis=1) == data.test.labels).mean()


@pytest.mark.parametrize("architecture", ["resnet18", "dla"])
def test_an_image_recipe_tells_dark_from_light(workspace, architecture):
    labels = np.arange(160) % 2
    noise = np.random.default_rng(0).random((160, 1, 8, 8))
    data = held_out((noise + labels[:, None, None, None]).astype(np.float32) / 2, labels)
    recipe = ImageRecipe(architecture=architecture, width=16, epochs=6, learning_rate=0.02, batch_size=16)

    assert accuracy(recipe.train(data, workspace), data) == 1


def test_fine_tuning_learns_and_answers_in_the_order_asked(workspace, tiny_bert):
    data = yes_or_no()
    trained = tuning(tiny_bert).train(data, workspace)

    assert accuracy(trained, data) == 1
    one_by_one = np.concatenate([trained.model([text]) for text in data.test.inputs])
    np.testing.assert_allclose(trained.model(data.test.inputs), one_by_one, atol=0.1)  # bf16 has three digits
    assert trained.vocabulary == [*FILLERS, "no", "yes"]


def test_word_tuning_moves_the_words_that_it_meets_and_no_lower_layer(workspace, tiny_bert):
    recipe = WordTuning(**vars(tuning(tiny_bert)), word_rate=1e-2)
    before = BertModel.from_pretrained(tiny_bert).state_dict()
    network = recipe.tune(yes_or_no(), workspace, stage="training")
    moved = {name: (after.cpu() - before[name]).abs() for name, after in network.encoder.state_dict().items()}

    words = moved.pop("embeddings.word_embeddings.weight").amax(dim=1)
    met, unmet = network.tokenizer.convert_tokens_to_ids(["yes", "##s"])
    assert words[met] > 0.02  # more than the layers' rate adds up to
    assert words[unmet] < 1e-3  # weight decay alone
    assert {name[:15] for name, change in moved.items() if change.any()} == {"encoder.layer.1"}


@pytest.mark.parametrize("pairs", [False, True])
def test_a_student_learns_from_its_teacher(workspace, tiny_bert, pairs):
    data = yes_or_no(pairs=pairs)
    recipe = Distillation(teacher=tuning(tiny_bert), taught_rows=100, augmented_rows=50, words=5, epochs=4)
    trained = recipe.train(data, workspace)

    assert trained.facts == {"teacher_accuracy": 1, "teacher_test_rows": 32}
    assert accuracy(trained, data) == 1
    assert set(workspace.stages()) == {"teacher", "labelling", "training"}


def test_missing_pretrained_weights_say_how_to_get_them(tmp_path):
    with pytest.raises(InputError, match="hf download"):
        tuning(str(tmp_path / "absent")).train(yes_or_no(), Workspace(tmp_path, torch.device("cpu"), seed=0))


@pytest.mark.parametrize(("size", "stride"), [(3, 1), (3, 2), (1, 2)])
@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (1, 2), (3, 3)])
def test_the_shortcut_for_tiny_maps_is_a_convolution(size, stride, shape):
    torch.manual_seed(0)
    layer = convnets._Convolution(4, 6, size, stride, padding=size // 2, bias=False)
    maps = torch.randn(5, 4, *shape, requires_grad=True)

    def with_gradients(output):
        return output, torch.autograd.grad(output.square().sum(), [maps, layer.weight])

    torch.testing.assert_close(with_gradients(layer(maps)), with_gradients(torch.nn.Conv2d.forward(layer, maps)))


def test_windows_start_anywhere_that_leaves_enough_words():
    torch.manual_seed(0)
    assert {fine_tuning._window("a b c d", 2) for _ in range(50)} == {"a b c d", "b c d", "c d"}
    assert fine_tuning._window("a", 2) == "a"
