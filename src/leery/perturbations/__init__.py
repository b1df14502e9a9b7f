"""Ways to degrade inputs. Each is an `f(batch, level, rng) -> batch`, and level 0 changes nothing."""

from leery.perturbations.base import Perturbation, suited
from leery.perturbations.catalogue import CATALOGUE, InputKind, choose, kind_of
from leery.perturbations.images import JPEG, Blur, Brightness, GaussianNoise, Shift, ToConstant
from leery.perturbations.tables import ColumnNoise, MissingValues
from leery.perturbations.text import Truncation, Typos, WordSwap

__all__ = [
    "CATALOGUE",
    "JPEG",
    "Blur",
    "Brightness",
    "ColumnNoise",
    "GaussianNoise",
    "InputKind",
    "MissingValues",
    "Perturbation",
    "Shift",
    "ToConstant",
    "Truncation",
    "Typos",
    "WordSwap",
    "choose",
    "kind_of",
    "suited",
]
