"""How one feature differs from the reference in one period."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from leery.words import Worded

Kind: TypeAlias = Literal["mean", "spread", "stuck", "unstuck", "category", "missing", "infinite", "text"]


@dataclass(frozen=True)
class Difference:
    """The main way in which a feature differs from the reference: a figure `before`, and the same `now`.

    Attributes:
        kind: which figure. `spread` is the standard deviation. It is the mean if the feature is `stuck` at one value,
            or was so in the reference (`unstuck`). The other kinds are shares of the rows.
        example: the category, which is None for all rare and new ones together; or some of the text among numbers.
        outside: the share of the numbers that lie beyond the reference's range.
    """

    kind: Kind
    before: float
    now: float
    example: str | None = None
    outside: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Movement(Worded):
    """How far one feature is from the reference in one period.

    Attributes:
        size: 1 is as far as the reference strays from itself over as many rows; above that the feature has `moved`.
        detail: the `difference`, in words.
        distance: the share of rows, from 0 to 1, that would have to change to match the reference.
        statistic: one figure that is followed through all periods, such as the mean or a category's share.
        value: that figure in this period. `reference` is the same in the reference.
    """

    name: str
    size: float
    detail: str = field(init=False)
    difference: Difference
    moved: bool
    distance: float
    statistic: str
    value: float | None
    reference: float
