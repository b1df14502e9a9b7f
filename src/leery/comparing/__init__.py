"""Which of two models is better on the same rows, and which labels would tell."""

from leery.comparing.comparisons import compare
from leery.comparing.results import Comparison, ComparisonRecord, Example, Part, Summary, Verdict

__all__ = ["Comparison", "ComparisonRecord", "Example", "Part", "Summary", "Verdict", "compare"]
