"""These need a GPU, and of leery's dependencies only NumPy, SciPy, Numba and Rich."""

import numpy as np
import pytest
import torch
from torch import nn

import leery

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
X = np.random.default_rng(0).random((100, 6, 6), dtype=np.float32)


class Recorder(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Flatten(), nn.BatchNorm1d(36), nn.Linear(36, 3))
        self.ran_on = set()

    def forward(self, batch):
        self.ran_on.add(batch.device.type)
        return self.layers(batch)

    def devices(self):
        return {tensor.device.type for tensor in self.state_dict().values()}


@pytest.mark.parametrize(
    ("origin", "device", "used"), [("cpu", None, "cuda"), ("cuda", None, "cuda"), ("cuda", "cpu", "cpu")]
)
def test_the_module_runs_there_and_goes_back(origin, device, used):
    module = Recorder().to(origin)
    leery.predict(module, X, device=device)
    assert (module.ran_on, module.devices(), module.training) == ({used}, {origin}, True)


def test_it_goes_back_after_an_error():
    module = Recorder()
    with pytest.raises(RuntimeError):
        leery.predict(module, X[:, :5])
    assert (module.ran_on, module.devices()) == ({"cuda"}, {"cpu"})


def test_inputs_on_the_gpu_give_the_sweep_that_the_cpu_gives():
    module, labels = Recorder(), torch.arange(100) % 3
    there = leery.sweep(module, torch.tensor(X).cuda(), labels.cuda(), leery.GaussianNoise(), n_levels=3)
    here = leery.sweep(module, X, labels, leery.GaussianNoise(), n_levels=3, device="cpu")
    for ours, theirs in zip(there.predictions, here.predictions, strict=True):
        assert ours.logits == pytest.approx(theirs.logits, abs=1e-4)
