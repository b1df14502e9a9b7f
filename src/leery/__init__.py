"""leery tells you when a model's confidence stops meaning anything, why, and what to do about it.

`audit` a model before release. Follow it in service with `trend`, `estimate` or a `Monitor`, and `sample` the rows that
are most worth labelling. Then `explain` a fall, `Repair` it, and `compare` a new model with the old. All of them work
on `Predictions`: the outputs of a classifier, a regressor or a multi-label model, from any framework.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from leery import words

__version__ = "0.2.0"

words.writer = lambda: import_module("leery.report")

_PACKAGES = {
    "auditing": "Audit audit audit_model",
    "comparing": "Comparison compare",
    "errors": "InputError LeeryWarning",
    "estimating": "estimate",
    "estimation": "Estimate",
    "explaining": "Explanation explain",
    "guarding": "Decisions Guard",
    "models": "load_model",
    "monitoring": "Episode Event Monitor Timeline",
    "perturbations": "Blur Brightness ColumnNoise GaussianNoise JPEG MissingValues Shift ToConstant "
    "Truncation Typos WordSwap",
    "predictions": "Predictions Sweep",
    "project.runs": "Run run",
    "readers": "read read_pieces read_sweep",
    "repairing": "Repair Replay repair",
    "report": "save_charts save_report",
    "report.labelling": "save_sample",
    "running": "predict sweep",
    "sampling": "sample",
    "trending": "Trend trend",
}
_PACKAGE_OF = {name: package for package, names in _PACKAGES.items() for name in names.split()}

if TYPE_CHECKING:  # the same names, for editors and type checkers; a test keeps the two in step
    from leery.auditing import Audit as Audit
    from leery.auditing import audit as audit
    from leery.auditing import audit_model as audit_model
    from leery.comparing import Comparison as Comparison
    from leery.comparing import compare as compare
    from leery.errors import InputError as InputError
    from leery.errors import LeeryWarning as LeeryWarning
    from leery.estimating import estimate as estimate
    from leery.estimation import Estimate as Estimate
    from leery.explaining import Explanation as Explanation
    from leery.explaining import explain as explain
    from leery.guarding import Decisions as Decisions
    from leery.guarding import Guard as Guard
    from leery.models import load_model as load_model
    from leery.monitoring import Episode as Episode
    from leery.monitoring import Event as Event
    from leery.monitoring import Monitor as Monitor
    from leery.monitoring import Timeline as Timeline
    from leery.perturbations import JPEG as JPEG
    from leery.perturbations import Blur as Blur
    from leery.perturbations import Brightness as Brightness
    from leery.perturbations import ColumnNoise as ColumnNoise
    from leery.perturbations import GaussianNoise as GaussianNoise
    from leery.perturbations import MissingValues as MissingValues
    from leery.perturbations import Shift as Shift
    from leery.perturbations import ToConstant as ToConstant
    from leery.perturbations import Truncation as Truncation
    from leery.perturbations import Typos as Typos
    from leery.perturbations import WordSwap as WordSwap
    from leery.predictions import Predictions as Predictions
    from leery.predictions import Sweep as Sweep
    from leery.project.runs import Run as Run
    from leery.project.runs import run as run
    from leery.readers import read as read
    from leery.readers import read_pieces as read_pieces
    from leery.readers import read_sweep as read_sweep
    from leery.repairing import Repair as Repair
    from leery.repairing import Replay as Replay
    from leery.repairing import repair as repair
    from leery.report import save_charts as save_charts
    from leery.report import save_report as save_report
    from leery.report.labelling import save_sample as save_sample
    from leery.running import predict as predict
    from leery.running import sweep as sweep
    from leery.sampling import sample as sample
    from leery.trending import Trend as Trend
    from leery.trending import trend as trend
else:
    __all__ = sorted(_PACKAGE_OF)

    def __getattr__(name: str) -> object:
        """Load each name on first use, so that `import leery` costs nothing."""
        if name not in _PACKAGE_OF:
            raise AttributeError(f"module 'leery' has no attribute {name!r}")
        return globals().setdefault(name, getattr(import_module(f"leery.{_PACKAGE_OF[name]}"), name))

    def __dir__() -> list[str]:
        return __all__
