"""`Estimate`: the answer to "how accurate is the model now?"."""

from dataclasses import asdict, dataclass
from typing import Any

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """Accuracy on rows without labels."""

    accuracy: float
    low: float
    high: float
    reason: str
    methods: dict[str, float]
    rows: int
    true_accuracy: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """The record that `leery estimate --json` prints."""
        return {"format": FORMAT, **asdict(self)}

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> "Estimate":
        """The inverse of `to_dict`."""
        return cls(**{name: value for name, value in record.items() if name != "format"})
