"""The `--model` side of `leery audit`: its flags, and the way from data files to an `Audit`."""

import sys
from contextlib import redirect_stdout
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from leery.cli.common import tell
from leery.cli.reading import Reading
from leery.errors import InputError, listing, located

if TYPE_CHECKING:
    from leery.auditing import Audit
    from leery.models import Model
    from leery.predictions.labels import Labels
    from leery.running.datasets import Dataset


def _flag(name: str, metavar: str | None, explanation: str, **limits: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=explanation, rich_help_panel="Running a model", **limits)


ModelName = Annotated[
    str | None,
    _flag("--model", "MODEL", "A Hugging Face name or folder, an .onnx file, or module:function. Paths are then data."),
]
Input = Annotated[list[str] | None, _flag("--input", "COLUMN", "A column that the model takes. Repeatable, in order.")]
Perturb = Annotated[
    list[str] | None, _flag("--perturb", "NAME", "A sweep to run instead of the usual ones, or none. Repeatable.")
]
NLevels = Annotated[int | None, _flag("--n-levels", "N", "Levels in each sweep: 40 by default.", min=2)]
Rows = Annotated[
    int | None, _flag("--rows", "N", "Use a random sample of each set. By default only sweeps do: 2,000 rows.", min=1)
]
Save = Annotated[Path | None, _flag("--save", "DIR", "Keep predictions here as they finish, and resume from them.")]
BatchSize = Annotated[int | None, _flag("--batch-size", "N", "Rows per call of the model.", min=1)]
Device = Annotated[str | None, _flag("--device", "DEVICE", "Such as cpu or cuda:1. By default a GPU if there is one.")]
Pixels = Annotated[
    Literal["unit", "imagenet", "raw"] | None, _flag("--pixels", None, "The scale on which an ONNX model wants images.")
]
Embeddings = Annotated[
    bool | None, _flag("--embeddings", None, "Capture embeddings: the input of the model's last linear layer.")
]
EmbeddingLayer = Annotated[
    str | None, _flag("--embedding-layer", "NAME", "Capture the output of this layer, or this ONNX output, instead.")
]
Ray = Annotated[str | None, _flag("--ray", "ADDRESS", "Run on this Ray cluster: HOST:PORT, or local.")]


@dataclass(frozen=True)
class Running:
    """The flags that need `--model`, as they were typed."""

    input: list[str] | None
    perturb: list[str] | None
    n_levels: int | None
    rows: int | None
    save: Path | None
    batch_size: int | None
    device: str | None
    pixels: Literal["unit", "imagenet", "raw"] | None
    ray: str | None
    embeddings: bool | None = None
    embedding_layer: str | None = None

    def refuse_without_model(self) -> None:
        for flag in fields(self):
            if getattr(self, flag.name) is not None:
                raise InputError(
                    f"--{flag.name.replace('_', '-')} is for running a model; add --model, or leave it out"
                )


def audit_data(name: str, data: str, shifted: dict[str, str], running: Running, reading: Reading, seed: int) -> "Audit":
    from leery.auditing import audit_model
    from leery.models import load_model
    from leery.running.calls import N_LEVELS
    from leery.running.datasets import read_dataset

    reading.check_names(list(shifted))
    options = reading.options("reference")
    columns = dict(options["columns"] or {})
    label = columns.pop("label", None)
    if columns or reading.skip_bad:
        flag = f"--column {next(iter(columns))}=..." if columns else "--skip-bad"
        raise InputError(f"{flag} is for files of predictions; with --model, leave it out")

    with redirect_stdout(sys.stderr):  # whatever the model's code prints is no part of the result
        model = load_model(name, pixels=running.pixels)
        read = partial(read_dataset, inputs=model.columns, label=label, as_frame=bool(model.columns))
        in_domain = read(data, inputs=running.input or model.columns)
        targets = {part: read(path, like=in_domain) for part, path in shifted.items()}
        return audit_model(
            model,
            in_domain.inputs,
            _labels("reference", in_domain, reading, model, spared=bool(targets)),
            shifted={part: (each.inputs, _labels(part, each, reading, model)) for part, each in targets.items()},
            foreign=reading.foreign or (),
            sweeps=[] if running.perturb == ["none"] else running.perturb,
            n_levels=running.n_levels or N_LEVELS,
            rows=running.rows,
            seed=seed,
            save=running.save,
            outputs="logits" if reading.outputs == "logprobs" else reading.outputs,
            classes=options["classes"],
            threshold=reading.threshold,
            positive=reading.positive,
            embeddings=running.embedding_layer or running.embeddings,
            batch_size=running.batch_size,
            device=running.device,
            ray=running.ray,
        )


def _labels(
    part: str, dataset: "Dataset", reading: Reading, model: "Model", *, spared: bool = False
) -> "Labels | None":
    """A set's labels, mapped. Where it has both numbers and names, the names, if the model knows them.

    If `spared`, a label map without a name applies only when some label is no class.
    """
    from leery.predictions.classes import is_integer, name_of
    from leery.predictions.labels import FOREIGN, Labels
    from leery.readers import labels_in_order

    options = reading.options(part)
    if options["foreign"]:
        return None
    label_map = options["label_map"] or {}
    classes = [name_of(name) for name in options["classes"] or model.classes or []]
    with located(part):
        if options["labels"]:
            labels = labels_in_order(options["labels"], columns=options["columns"])
        elif dataset.labels is None:
            return None
        else:
            labels = Labels.of(dataset.labels)

    spelt = labels.renamed(model.class_called).spelt_as(tuple(classes), positions=True)
    if spared and (
        (spelt.index_in(tuple(classes)) != FOREIGN).all() if classes else all(map(is_integer, labels.used()))
    ):
        label_map = reading.own_map(part)["label_map"] or {}
    if dataset.label_names and not options["labels"] and label_map.keys().isdisjoint(labels.names):
        named = Labels.of(dataset.label_names).mapped(label_map).renamed(model.class_called)
        by_name = named.spelt_as(tuple(classes), positions=False).index_in(tuple(classes))
        known = by_name >= 0
        if known.any():
            # Only numbers tell ImageNet's two cranes apart, so they are used if the other names bear them out.
            borne_out = (by_name == spelt.index_in(tuple(classes)))[known].all() and not label_map
            return labels if model.namesakes and borne_out else named
    labels = labels.mapped(label_map)
    if classes and any(map(is_integer, labels.used())) and not any(map(is_integer, classes)):
        tell(f"{part}: its labels are numbers, read as positions in {listing(classes)}; --label-map changes that")
    return labels
