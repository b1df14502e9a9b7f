import numpy as np
import pytest
import torch
from torch import nn

from leery.paper import convnets, training
from leery.paper.bilstm import EMBEDDING_WIDTH, MASK, BiLSTM
from leery.paper.distillation import augment as augment_texts
from leery.paper.distillation import distillation_loss
from leery.paper.image_recipe import augment
from leery.paper.workspace import Workspace


def workspace_in(folder):
    return Workspace(folder, torch.device("cpu"), seed=0)


class Killed(Exception):
    pass


def fitted_weights(folder, *, kill_at=None):
    """Train a network with dropout for 12 steps; return its weights and how many steps this call took."""
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(3, 8), nn.Dropout(0.5), nn.Linear(8, 1))
    inputs, taken = torch.randn(24, 3), []

    def loss_of(rows):
        if len(taken) == kill_at:
            raise Killed
        taken.append(rows)
        return network(inputs[rows]).square().mean()

    batches = training.plan_batches([1] * 24, epochs=2, size=4, seed=0)
    optimiser = torch.optim.AdamW(network.parameters(), 0.1)
    training.fit(network, optimiser, loss_of, batches, workspace=workspace_in(folder), stage="toy")
    return nn.utils.parameters_to_vector(network.parameters()), len(taken)


def test_killed_training_ends_with_the_weights_of_an_unbroken_run(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(training, "_CHECKPOINT_SECONDS", 0)
    unbroken, _ = fitted_weights(tmp_path / "unbroken")
    with pytest.raises(Killed):
        fitted_weights(tmp_path / "broken", kill_at=5)
    with caplog.at_level("INFO", "leery"):
        resumed, steps = fitted_weights(tmp_path / "broken")

    assert steps == 7
    assert torch.equal(resumed, unbroken)
    assert caplog.messages[-1].startswith("toy: step 12 of 12")
    assert caplog.messages[-1].endswith("0:00:00 left")
    assert fitted_weights(tmp_path / "broken")[1] == 0


def test_each_epoch_has_every_row_once_with_like_lengths_together():
    lengths = np.random.default_rng(0).integers(1, 100, size=1001)
    batches = training.plan_batches(lengths, epochs=2, size=10, seed=0)

    for epoch in np.split(np.concatenate(batches), 2):
        assert sorted(epoch) == list(range(1001))
    assert all(2 <= len(rows) <= 10 for rows in batches)
    assert sum(lengths[rows].max() * len(rows) for rows in batches) < 1.1 * 2 * lengths.sum()


@pytest.mark.parametrize(
    ("batch", "other"),
    [(["ab", "c"], ["a", "bc"]), ([("a", "b")], [("b", "a")]), (np.zeros((2, 3)), np.ones((2, 3)))],
)
def test_a_remembered_model_runs_once_per_distinct_batch(tmp_path, batch, other):
    calls = []

    def model(inputs):
        calls.append(inputs)
        return np.full((len(inputs), 2), len(calls), np.float32)

    answers = [workspace_in(tmp_path).remembering(model, "toy")(inputs)[0, 0] for inputs in (batch, other, batch)]
    assert answers == [1, 2, 1]
    assert list(workspace_in(tmp_path).stages()) == ["toy"]


@pytest.mark.parametrize(
    ("build", "classes", "parameters"), [(convnets.resnet18, 1000, 11_689_512), (convnets.dla, 10, 15_142_970)]
)
def test_networks_have_their_usual_sizes(build, classes, parameters):
    with torch.device("meta"):
        assert sum(weights.numel() for weights in build(3, classes, 64).parameters()) == parameters


def test_image_augmentation_gives_every_padded_crop_and_its_mirror():
    torch.manual_seed(0)
    image = torch.arange(1.0, 33.0).reshape(2, 4, 4)
    padded = nn.functional.pad(image, [1] * 4)
    crops = [padded[:, y : y + 4, x : x + 4] for y in range(3) for x in range(3)]

    def distinct(images):
        return {tuple(each.flatten().tolist()) for each in images}

    batch = image.expand(400, -1, -1, -1)
    assert torch.equal(augment(batch, shift=0, flip=False), batch)
    assert distinct(augment(batch, shift=1, flip=True)) == distinct(crops + [crop.flip(-1) for crop in crops])


def test_the_student_equals_torchs_bidirectional_lstm_whatever_the_padding():
    torch.manual_seed(0)
    student = BiLSTM("abc", torch.randn(3, EMBEDDING_WIDTH), classes=3, pairs=True, words=4, dropout=0.5).eval()
    both = nn.LSTM(EMBEDDING_WIDTH, 150, bidirectional=True)
    reverse = {f"{name}_reverse": weights for name, weights in student.backwards.state_dict().items()}
    both.load_state_dict(student.forwards.state_dict() | reverse)

    def expected(*sentences):
        a, b = (both(student.embedding(torch.tensor(ids)))[1][0].flatten() for ids in sentences)
        return student.head(torch.cat([a, b, (a - b).abs(), a * b])).detach().numpy()

    logits = training.Trained(student.embed, student.last_layer).model([("A b", "c unseen a b c"), ("c b a", "")])
    np.testing.assert_allclose(logits, [expected([1, 2], [3, 0, 1, 2]), expected([3, 2, 1], [0])], atol=1e-6)


def test_distillation_loss_uses_whichever_of_logits_and_label_a_row_has():
    logits = torch.zeros(2, 2, requires_grad=True)
    targets = torch.tensor([[3.0, -1.0], [np.nan, np.nan]])
    loss = distillation_loss(logits, targets, torch.tensor([-100, 1]))
    loss.backward()

    assert loss.item() == pytest.approx(((9 + 1) / 2 + np.log(2)) / 2)
    np.testing.assert_allclose(logits.grad, [[-1.5, 0.5], [0.25, -0.25]])


def test_text_augmentation_masks_swaps_and_crops_at_the_stated_rates():
    words = [f"w{position}" for position in range(100)]
    copies = [copy.split() for copy in augment_texts([" ".join(words)], 2000, seed=0)]
    whole = np.array([copy for copy in copies if len(copy) == 100])

    assert {len(copy) for copy in copies} == {1, 2, 3, 4, 5, 100}
    assert len(whole) / len(copies) == pytest.approx(0.75, abs=0.03)
    assert (whole == MASK).mean() == pytest.approx(0.1, abs=0.005)
    assert (whole == words).mean() == pytest.approx(0.8, abs=0.005)
