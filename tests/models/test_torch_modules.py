import numpy as np
import pytest
import torch
from torch import nn

import leery
from leery.models.pytorch import default_device

X = np.random.default_rng(0).random((50, 1, 6, 6))


def network():
    torch.manual_seed(0)
    module = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Dropout(), nn.Flatten(), nn.Linear(32, 3))
    module[2].eval()
    return module


def modes(module):
    return [part.training for part in module.modules()]


@pytest.mark.parametrize("inputs", [X, torch.tensor(X), list(X), list(torch.tensor(X))])
def test_a_module_runs_in_eval_mode_and_is_put_back(inputs):
    module = network()
    rows = leery.predict(module, inputs, batch_size=16, device="cpu")
    assert modes(module) == modes(network())
    assert module[1].num_batches_tracked == 0
    assert rows.logits == pytest.approx(module.eval()(torch.tensor(X).float()).detach().numpy(), abs=1e-5)


def test_it_is_put_back_after_an_error():
    module = network()
    with pytest.raises(ZeroDivisionError):
        leery.sweep(module, X, None, lambda batch, level, rng: batch * (1 / (1 - level)), n_levels=2)
    assert modes(module) == modes(network())


def test_bfloat16():
    exact = leery.predict(network(), X).logits
    assert leery.predict(network().bfloat16(), X).logits == pytest.approx(exact, abs=0.02)


def test_uint8_is_not_scaled_on_a_guess():
    with pytest.raises(leery.InputError, match="images / 255"):
        leery.predict(network(), (X * 255).astype(np.uint8))


def test_token_ids_stay_integers():
    bag, ids = nn.EmbeddingBag(9, 3), np.arange(8).reshape(4, 2)
    assert leery.predict(bag, ids).logits == pytest.approx(bag(torch.tensor(ids)).detach().numpy(), abs=1e-6)


def test_an_unknown_device_is_named():
    with pytest.raises(leery.InputError, match="cannot use the device 'abacus'"):
        leery.predict(network(), X, device="abacus")


def test_token_ids_stay_ids_under_the_usual_sweeps():
    ids = np.random.default_rng(0).integers(20, size=(40, 5))
    module = torch.nn.EmbeddingBag(20, 2)
    result = leery.audit_model(module, ids, leery.predict(module, ids).predicted, n_levels=2)
    assert result.sweeps["noise"].accuracy[0] == 1 > result.sweeps["noise"].accuracy[1]


def test_a_dataset_of_inputs_with_their_labels_is_refused():
    with pytest.raises(leery.InputError, match="the inputs and the labels apart"):
        leery.predict(torch.nn.Linear(3, 2), torch.utils.data.TensorDataset(torch.zeros(4, 3), torch.zeros(4)))


@pytest.mark.parametrize(
    ("cuda", "dtype", "expected"),
    [(True, torch.float32, "cuda"), (False, torch.float32, "mps"), (False, torch.float64, "cpu")],
)
def test_apples_gpu_is_chosen_for_a_module_that_it_can_hold(monkeypatch, cuda, dtype, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert default_device([torch.zeros(1, dtype=dtype)]).type == expected
