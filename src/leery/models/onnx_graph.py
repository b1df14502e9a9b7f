"""What the graph of an exported classifier says about itself: its classes, and what kind of scores it gives."""

from pathlib import Path
from typing import Any

from leery.errors import require

_PASS_ON = ("Cast", "Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "ZipMap")
_LOOK_UP = ("ArrayFeatureExtractor", "Gather")


class Graph:
    def __init__(self, path: Path) -> None:
        require("onnx", extra="onnx", purpose="an ONNX model that names its classes")
        import onnx

        graph = onnx.load(path, load_external_data=False).graph
        self._makers = {output: node for node in graph.node for output in node.output}
        self._constants = {tensor.name: tensor for tensor in graph.initializer}

    def classes(self, label: str | None, scores: str) -> list[Any] | None:
        """From the classifier that makes the label, the table in which it is looked up, or the keys of the scores."""
        from onnx.numpy_helper import to_array

        if keys := _class_labels(self._makers.get(scores), "ZipMap"):
            return keys
        source = self._source(label)
        if source is not None and source.op_type in _LOOK_UP and source.input[0] in self._constants:
            return list(to_array(self._constants[source.input[0]]).ravel().tolist())
        return _class_labels(source, "Classifier")

    def is_a_decision(self, output: str) -> bool:
        source = self._source(output)
        return source is not None and source.op_type.endswith(("ArgMax", "Classifier", *_LOOK_UP))

    def is_a_position(self, label: str | None) -> bool:
        source = self._source(label)
        return source is not None and source.op_type == "ArgMax"

    def gives_svm_margins(self, scores: str) -> bool:
        """Whether these are the raw outputs of a support vector machine, one for each pair of classes."""
        source = self._source(scores)
        return source is not None and source.op_type == "SVMClassifier" and not _attributes(source).get("prob_a")

    def missing_text(self) -> str:
        """How the graph's encoders spell a missing category, since ONNX has no missing text."""
        known = {name for node in self._makers.values() for name in _attributes(node, "cats_").get("cats_strings", ())}
        return next((word for word in ("nan", "None") if word.encode() in known), "")

    def _source(self, value: str | None) -> Any:
        """The node that computes a value, looking through those that only change its type or shape."""
        node = self._makers.get(value)
        while node is not None and node.op_type in _PASS_ON:
            node = self._makers.get(node.input[0])
        return node


def _attributes(node: Any, prefix: str = "") -> dict[str, Any]:
    from onnx.helper import get_attribute_value

    return {each.name: get_attribute_value(each) for each in node.attribute if each.name.startswith(prefix)}


def _class_labels(node: Any, operator: str) -> list[Any] | None:
    if node is None or not node.op_type.endswith(operator):
        return None
    labels: list[Any] = next(filter(None, _attributes(node, "classlabels_").values()), [])
    return [label.decode() if isinstance(label, bytes) else label for label in labels] or None
