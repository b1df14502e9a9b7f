"""Which classes and rows lost the accuracy, and for what kind of reason."""

from leery.explaining.causes import causes_of
from leery.explaining.classes import classes_of
from leery.explaining.excerpts import Excerpt
from leery.explaining.explainer import Explainer
from leery.explaining.faults import faults_in
from leery.explaining.records import Cause, Change, ClassChange, Explanation, Fault, Group, Slice
from leery.explaining.verb import explain

__all__ = [
    "Cause",
    "Change",
    "ClassChange",
    "Excerpt",
    "Explainer",
    "Explanation",
    "Fault",
    "Group",
    "Slice",
    "causes_of",
    "classes_of",
    "explain",
    "faults_in",
]
