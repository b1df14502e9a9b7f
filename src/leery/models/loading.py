"""Choosing the adapter for whatever the user calls a model."""

import inspect
import os
import re
import sys
from functools import partial, reduce
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from leery.errors import InputError, located, require
from leery.models.base import Model
from leery.models.onnx import OnnxModel
from leery.models.onnx_inputs import Pixels
from leery.models.scikit import ScikitModel
from leery.models.zero_shot import ZeroShotModel, is_zero_shot

_IN_MODULE = re.compile(r"(?P<module>[\w.]+|.+\.py):(?P<name>[\w.]+)")
_ON_HUB = re.compile(r"\w[\w.-]*(/[\w.-]+)?")
_PICKLES = (".bin", ".ckpt", ".joblib", ".pickle", ".pkl", ".pt", ".pth")
_CHOICES = "give a Hugging Face name or folder, an .onnx file, or module:function"


def load_model(model: Any, *, pixels: Pixels | None = None) -> Model:
    """Make a model ready for `predict`, `sweep` and `audit_model`. They call this themselves; you need
    it only to load a model once for several calls, or to give `pixels`.

    Args:
        model: an object that `predict` takes, or the name or folder of a Hugging Face classifier, an
            .onnx file, "module:name" or "file.py:name".
        pixels: the scale on which an ONNX model wants images: "unit" (0 to 1), "imagenet" (standardised)
            or "raw" (0 to 255). Images are then also resized and laid out as its input declares.
    """
    named = isinstance(model, str | os.PathLike)
    if pixels is not None and not (named and Path(model).suffix.lower() == ".onnx"):
        raise InputError("pixels is for ONNX files only; leave it out")
    if not named:
        return _adapted(model)
    with located(model):
        return _named(os.fspath(model), pixels)


def _named(name: str, pixels: Pixels | None) -> Model:
    path = Path(name)
    if found := _IN_MODULE.fullmatch(name):
        return _imported(found["module"], found["name"], Path.cwd())
    if path.suffix.lower() == ".onnx":
        return OnnxModel(path, pixels)
    if path.suffix.lower() in _PICKLES:
        raise InputError("leery opens no pickles, since they can run code; load it yourself and give module:function")
    if path.is_file():
        raise InputError(f"this file is not a model that leery can load; {_CHOICES}")
    if not (path.is_dir() or _ON_HUB.fullmatch(name)):
        raise InputError(f"there is no such folder; {_CHOICES}")
    require("torch", "transformers", extra="torch", purpose="a Hugging Face model")
    from leery.models.huggingface import HuggingFaceModel

    return HuggingFaceModel.named(name)


def _adapted(model: Any) -> Model:
    if isinstance(model, Model):
        return model
    if hasattr(model, "named_parameters"):
        from leery.models.pytorch import TorchModel

        return TorchModel(model)
    if hasattr(model, "postprocess") and hasattr(model, "image_processor"):
        from leery.models.huggingface import HuggingFaceModel

        return ZeroShotModel(model) if is_zero_shot(model) else HuggingFaceModel.in_pipeline(model)
    if inspect.ismethod(model) and model.__name__ == "predict_proba" and hasattr(model.__self__, "classes_"):
        return ScikitModel(model.__self__)
    if callable(model):
        return Model(model)
    if hasattr(model, "fit") or hasattr(model, "predict_proba"):
        return ScikitModel(model)
    raise InputError(f"the model is a {type(model).__name__}; give a function from a batch to its logits")


def _imported(module: str, name: str, folder: Path) -> Model:
    """The model called `name` in a module, or the one that it builds if it takes no arguments."""
    namespace = _from_file(folder / module) if module.endswith(".py") else _from_folder(module, folder)
    try:
        found: Any = reduce(getattr, name.split("."), namespace)
    except AttributeError:
        raise InputError(f"{module} has nothing called {name!r}; name the model, or a function for it") from None
    if inspect.isfunction(found) and not inspect.signature(found).parameters:
        found = found()
    model = _adapted(found)
    if type(model) is Model:
        model.outputs = None
    model.reload = partial(_imported, module, name, folder)
    return model


def _from_folder(module: str, folder: Path) -> ModuleType:
    _search(folder)
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f"{error}; install it, or run leery from the folder that holds it") from error


def _from_file(path: Path) -> ModuleType:
    spec = spec_from_file_location(f"leery_model_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError("there is no such file; check the path")
    _search(path.parent)
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _search(folder: Path) -> None:
    """Let imports find the user's own modules, as `python -m` would."""
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
