"""Inputs to show beside the figures, when the audit ran the model itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Example:
    """One input, as a short text or a small picture, and the model's answer to it."""

    predicted: str
    confidence: float
    label: str | None = None
    text: str | None = None
    png: bytes | None = None
    level: float | None = None


@dataclass(frozen=True)
class Gallery:
    """The most confident examples of each shifted set, and one input along each sweep."""

    surest: dict[str, tuple[Example, ...]]
    strips: dict[str, tuple[Example, ...]]
