"""The sizes at which an experiment can run. Kept apart so that `leery --help` loads nothing heavy."""

from enum import StrEnum


class Scale(StrEnum):
    SMOKE = "smoke"  # a few rows through the real code
    CPU = "cpu"  # an hour or two on two cores
    FULL = "full"  # the study's scale, for a GPU
