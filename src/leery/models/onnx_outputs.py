"""Which of an ONNX graph's outputs is which, and from those to an `Answer`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from leery.errors import InputError, listing
from leery.labels import Labels
from leery.labels.classes import name_of, positions_as_names
from leery.models.answers import Answer, as_embeddings, as_scores
from leery.models.onnx_graph import Graph
from leery.predictions.deciding import two_columns
from leery.stats.arrays import Floats, Ints

_LABEL = re.compile("label|class|pred", re.IGNORECASE)
_EMBEDDINGS = re.compile("embed|feature|hidden|pool", re.IGNORECASE)
_LIST_OF_CLASSES = "class_labels"  # an extra output of skl2onnx


def names_its_classes(outputs: Sequence[Any]) -> bool:
    """Whether some output is a label or a dict, so that the graph itself is worth reading."""
    return any("map(" in each.type or not _is_float(each) for each in outputs)


@dataclass(frozen=True)
class Reading:
    """`floats` are the outputs that could hold scores or embeddings; `set_up` settles which do."""

    floats: Sequence[str]
    scores: str | None
    label: str | None = None
    embeddings: str | None = None
    classes: Sequence[Any] | None = None  # as the graph names them
    given_classes: Sequence[Any] | None = None
    label_is_position: bool = False
    svm_margins: bool = False

    @classmethod
    def of(cls, outputs: Sequence[Any], graph: Graph | None) -> Self:
        floats = [each.name for each in outputs if _is_float(each)]
        scores = _scores_among(floats)
        if graph is None:
            return cls(floats, scores)
        label = _label_among(outputs, graph)
        classes, margins = graph.classes(label, scores or ""), graph.gives_svm_margins(scores or "")
        if margins and classes and len(classes) > 2:
            raise InputError(
                "it gives a score for each pair of classes, and none for each class; export an SVC with "
                "decision_function_shape='ovr', or wrapped in CalibratedClassifierCV"
            )
        return cls(
            floats, scores, label, classes=classes, label_is_position=graph.is_a_position(label), svm_margins=margins
        )

    def set_up(self, embeddings: bool | str | None, classes: Sequence[Any] | None) -> Self:
        scores = self.scores or _scores_among([name for name in self.floats if name != embeddings])
        if scores is None:
            raise InputError(
                f"cannot tell which of its outputs ({listing(self.floats)}) holds the scores; call that one 'logits'"
            )
        others = [name for name in self.floats if name != scores]
        chosen = _embeddings_among(others, embeddings) if embeddings else None
        return replace(self, scores=scores, embeddings=chosen, given_classes=classes)

    @property
    def names(self) -> list[str]:
        return [name for name in (self.scores, self.label, self.embeddings) if name]

    def answer(self, outputs: Mapping[Any, Any], rows: int, attention_mask: Any) -> Answer:
        values = outputs[self.scores]
        if isinstance(values, list):  # a dict for each row
            values = [[row[name] for name in self.classes or ()] for row in values]
        scores = as_scores(values, rows)
        if self.classes and scores.shape[1] == 1:  # a linear classifier's margin for the second class
            scores = two_columns(scores[:, 0], "logits")
        decisions = self._decisions(outputs[self.label], scores) if self.label else None
        if self.svm_margins and decisions is not None:  # onnxruntime gives each class the other's margin
            scores = np.where((scores.argmax(axis=1) == decisions)[:, None], scores, scores[:, ::-1])
        vectors = as_embeddings(outputs[self.embeddings], rows, attention_mask) if self.embeddings else None
        return Answer(scores, decisions, vectors)

    def _decisions(self, values: Any, scores: Floats) -> Ints:
        """The label output, as columns of the scores."""
        labels = Labels.of(values, what=f"the output {self.label!r}")
        numbered = positions_as_names(max(2, scores.shape[1]))
        named = (
            numbered if self.label_is_position else tuple(map(name_of, self.classes or self.given_classes or numbered))
        )
        decisions = labels.spelt_as(named, positions=not self.classes).index_in(named)
        # Where the graph lists no classes, only the top scores vouch for the order. Two classes may have a threshold.
        vouched = self.classes or self.label_is_position or len(numbered) == 2
        if (decisions >= 0).all() and (vouched or np.array_equal(decisions, scores.argmax(axis=1))):
            return decisions
        raise InputError(
            f"its output {self.label!r} ({listing(labels.used())}) does not match the columns of its scores "
            f"({listing(named)}); name the classes in the order of those columns (--classes)"
        )


def _is_float(output: Any) -> bool:
    return "float" in output.type or "double" in output.type


def _scores_among(floats: Sequence[str]) -> str | None:
    for named in (
        [name for name in floats if "logit" in name.lower()],
        [name for name in floats if "prob" in name.lower()],
        [name for name in floats if not _EMBEDDINGS.search(name)],
        floats,
    ):
        if named:
            return named[0] if len(named) == 1 else None
    return None


def _label_among(outputs: Sequence[Any], graph: Graph) -> str | None:
    one_per_row = [each.name for each in outputs if not _is_float(each) and each.shape[1:] in ([], [1])]
    labels = [name for name in one_per_row if name != _LIST_OF_CLASSES]
    return next((name for name in labels if _LABEL.search(name) or graph.is_a_decision(name)), None)


def _embeddings_among(others: Sequence[str], wanted: bool | str) -> str:
    if wanted is True:
        found = [name for name in others if _EMBEDDINGS.search(name)] or [
            name for name in others if "prob" not in name.lower()
        ]
    else:
        found = [name for name in others if name == wanted]
    if len(found) == 1:
        return found[0]
    if not others:
        raise InputError("it has no output for embeddings; export it with one beside the scores")
    raise InputError(f"name the output that holds the embeddings, out of {listing(others)}")
