"""`audit_model` on files of data, whose labels must first be spelt as the model's classes."""

import logging
from collections.abc import Mapping
from functools import partial
from typing import Any

from leery.auditing.model_audit import audit_model
from leery.auditing.overall import Audit
from leery.config import ModelConfig
from leery.errors import InputError, listing, located
from leery.labels import FOREIGN, Labels, is_integer, name_of
from leery.models import Model, load_model
from leery.readers import labels_in_order
from leery.running.datasets import Dataset, read_dataset


def audit_files(
    name: str,
    data: str,
    shifted: Mapping[str, str],
    config: ModelConfig,
    *,
    input: list[str] | None = None,
    perturb: list[str] | None = None,
    pixels: Any = None,
    embedding_layer: str | None = None,
    embeddings: bool | None = None,
    **options: Any,
) -> Audit:
    """The keywords are the flags of `leery audit --model`. The other `options` go to `audit_model` as they are."""
    config.check_names(list(shifted))
    columns = dict(config.columns or {})
    label = columns.pop("label", None)
    if columns or config.skip_bad:
        flag = f"--column {next(iter(columns))}=..." if columns else "--skip-bad"
        raise InputError(f"{flag} is for files of predictions; with --model, leave it out")

    model = load_model(name, pixels=pixels)
    read = partial(read_dataset, inputs=model.columns, label=label, as_frame=bool(model.columns))
    in_domain = read(data, inputs=input or model.columns)
    targets = {part: read(path, like=in_domain) for part, path in shifted.items()}
    return audit_model(
        model,
        in_domain.inputs,
        _labels("reference", in_domain, config, model, spared=bool(targets)),
        shifted={part: (each.inputs, _labels(part, each, config, model)) for part, each in targets.items()},
        foreign=[part for part in targets if config.keywords(part)["foreign"]],
        sweeps=[] if perturb == ["none"] else perturb,
        outputs="logits" if config.outputs == "logprobs" else config.outputs,
        classes=config.classes,
        threshold=config.threshold,
        positive=config.positive,
        embeddings=embedding_layer or embeddings,
        metric=config.metric,
        margin=config.margin,
        seed=config.seed,
        **options,
    )


def _labels(part: str, dataset: Dataset, config: ModelConfig, model: Model, *, spared: bool = False) -> Labels | None:
    """A set's labels, mapped. Where it has both numbers and names, the names, if the model knows them.

    If `spared`, a label map without a name applies only when some label is no class.
    """
    options = config.keywords(part)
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
        label_map = config.keywords(part, shared_map=False)["label_map"] or {}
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
        note = f"{part}: its labels are numbers, read as positions in {listing(classes)}; --label-map changes that"
        logging.getLogger("leery").info(note)
    return labels
