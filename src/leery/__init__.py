"""leery tells you when a classifier's confidence stops meaning anything.

`audit` a model for blind spots, watch a live stream with a `Monitor`, and `estimate` accuracy
without labels. All three work on `Predictions`: a model's outputs, from any framework.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `import leery` costs nothing.
_HOMES = {
    "auditing": ["Audit", "audit", "audit_model"],
    "errors": ["InputError", "LeeryWarning"],
    "estimation": ["Estimate", "estimate"],
    "monitoring": ["Event", "Monitor", "Timeline"],
    "models": ["load_model"],
    "perturbations": [
        *("Blur", "Brightness", "GaussianNoise", "JPEG", "Shift", "ToConstant"),
        *("Truncation", "Typos", "WordSwap"),
        *("ColumnNoise", "MissingValues"),
    ],
    "predictions": ["Predictions", "Sweep"],
    "readers": ["read", "read_sweep"],
    "report": ["save_charts", "save_report"],
    "running": ["predict", "sweep"],
}
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"leery.{home}"), name)
            return globals()[name]
    raise AttributeError(f"module 'leery' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
