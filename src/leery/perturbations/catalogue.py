"""The perturbations by name, and which of them an audit runs unless told otherwise."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

from leery.errors import InputError, listing
from leery.labels.convert import to_array
from leery.perturbations.base import Perturbation, is_frame
from leery.perturbations.images import JPEG, SHADES, Blur, Brightness, GaussianNoise, Shift, ToConstant
from leery.perturbations.tables import ColumnNoise, MissingValues, numeric_columns
from leery.perturbations.text import Truncation, Typos, WordSwap, is_text

InputKind: TypeAlias = Literal["images", "text", "table"]

_USUAL: dict[InputKind, dict[str, Perturbation]] = {
    "images": {"noise": GaussianNoise(), **{shade: ToConstant(shade) for shade in SHADES}},
    "text": {"swap": WordSwap()},
    "table": {"noise": ColumnNoise(), "imputed": MissingValues("median")},
}
_ON_REQUEST: dict[InputKind, dict[str, Perturbation]] = {
    "images": {"blur": Blur(), "jpeg": JPEG(), "brightness": Brightness(), "shift": Shift()},
    "text": {"typos": Typos(), "truncation": Truncation()},
    "table": {"missing": MissingValues()},
}
CATALOGUE = {kind: usual | _ON_REQUEST[kind] for kind, usual in _USUAL.items()}


def kind_of(inputs: Any) -> InputKind | None:
    """What the inputs are, going by the first. None for others, such as token ids in lists or sparse matrices."""
    if is_frame(inputs):
        return "table" if numeric_columns(inputs) else "text"
    if isinstance(inputs, Mapping) or hasattr(inputs, "tocsr"):
        return None
    if is_text(inputs[0]):
        return "text"
    first = to_array(inputs[0], "the first input")
    if first.dtype.kind not in "biuf":
        return None
    if first.ndim == 1:
        return None if isinstance(inputs, list) and len({len(row) for row in inputs}) > 1 else "table"
    return "images" if first.ndim in (2, 3) else None


def choose(sweeps: Mapping[str, Perturbation] | Iterable[str] | None, inputs: Any) -> dict[str, Perturbation]:
    """The perturbations that an audit was asked for: by name, as they are, or by default the usual ones."""
    if isinstance(sweeps, Mapping):
        return dict(sweeps)
    kind = kind_of(inputs)
    if kind is None:
        raise InputError(
            "the inputs are not images, text or a numeric table, so no ready-made sweep suits them; "
            "give sweeps={'name': f} with your own f(batch, level, rng), or sweeps={}"
        )
    if sweeps is None:
        return dict(_USUAL[kind])
    names = [sweeps] if isinstance(sweeps, str) else list(sweeps)
    if unknown := [name for name in names if name not in CATALOGUE[kind]]:
        choices = listing(CATALOGUE[kind], most=len(CATALOGUE[kind]))
        raise InputError(f"there is no sweep {listing(unknown)} for {kind}; choose from {choices}")
    return {name: CATALOGUE[kind][name] for name in names}
