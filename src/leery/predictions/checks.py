"""The door: which rows of scores are sound, and what to tell the user about those that are not."""

import numpy as np

from leery.errors import InputError, warn
from leery.labels.tags import EMPTY_REMEDY
from leery.stats.arrays import Bools, Floats, row_blocks

SLACK = 0.01
"""How far a row of probabilities may sum from 1: enough for bfloat16 or four decimals."""

_TELLING_ROWS = 30
_LOOK_LIKE_PROBS = "so they look like probabilities; call them probs (from_probs, --outputs probs)"
_WIDEST_ROUNDING = 0.1
_SURE = 4  # standard errors, since every piece of a log is looked at
_OVERSHOOT = 1e-3  # how far rounding may carry one probability past 0 or 1


class RowError(InputError):
    """One row is at fault. Readers use `row` and `column` to point into their own file."""

    def __init__(self, what: str, row: int, problem: str, column: int | None = None) -> None:
        place = f"{what} row {row}" if column is None else f"{what} row {row}, column {column},"
        super().__init__(f"{place} {problem}")
        self.what, self.row, self.problem, self.column = what, row, problem, column

    def __reduce__(self) -> tuple[type[InputError], tuple[str]]:
        return InputError, (str(self),)  # so that it can travel back from a worker process


def in_unit_range(values: Floats) -> Bools:
    return (values >= -_OVERSHOOT) & (values <= 1 + _OVERSHOOT)


def sound_probs(probs: Floats, *, partial: bool = False) -> Bools:
    """Which rows are probabilities that sum to 1, or with `partial` to at most 1."""
    sound = np.empty(len(probs), dtype=bool)
    for rows in row_blocks(probs):
        block = probs[rows]
        with np.errstate(invalid="ignore", over="ignore"):
            excess = np.einsum("ij->i", block, dtype=np.float64) - 1
        error = np.maximum(excess, 0) if partial else np.abs(excess)
        fits = error <= SLACK
        if not fits.all():
            fits[~fits] = error[~fits] <= _rounding_allowance(block[~fits])
        if not (block.min() >= -_OVERSHOOT and block.max() <= 1 + _OVERSHOOT):
            fits &= in_unit_range(block).all(axis=1)
        sound[rows] = fits & (excess > -1)
    return sound


def finite_rows(values: Floats) -> Bools:
    finite = np.empty(len(values), dtype=bool)
    for rows in row_blocks(values):
        finite[rows] = np.isfinite(values[rows]).all(axis=1)
    return finite


def _rounding_allowance(probs: Floats) -> Floats:
    """How far each row's sum may be off because it was written with few decimals."""
    allowance = np.zeros(len(probs))
    for decimals in (4, 3, 2):
        with np.errstate(invalid="ignore", over="ignore"):
            rounded = (np.abs(probs - probs.round(decimals)) < 1e-7).all(axis=1)
        allowance[rounded] = min(_WIDEST_ROUNDING, probs.shape[1] * 0.5 * 10.0**-decimals) + 1e-6
    return allowance


def refuse_probs_as_logits(logits: Floats) -> None:
    """Real logits almost never are all non-negative and sum to 1; a lone row must do so exactly."""
    if logits.shape[1] == 2 and len(logits) and logits[0, 0] == 0 and not logits[:, 0].any():  # one score per row
        lone = logits[:, 1]
        if len(lone) >= _TELLING_ROWS and in_unit_range(lone).all() and np.ptp(lone) > 0:  # a stuck input tells nothing
            remedy = "from_scores(kind='logits') takes them as they are"
            raise InputError(f"these logits all lie between 0 and 1, {_LOOK_LIKE_PROBS}. If they are logits, {remedy}")
        return
    if len(logits) == 0 or abs(sum(logits[0].tolist()) - 1) > (1e-6 if len(logits) == 1 else _WIDEST_ROUNDING):
        return
    finite = ~np.isnan(logits).any(axis=1)
    if finite.any() and sound_probs(logits)[finite].all():
        raise InputError(f"these logits are all non-negative and sum to 1, {_LOOK_LIKE_PROBS}")


def doubt_empty_tags(probs: Floats, labelled: Bools, empty: Bools) -> None:
    """Text that joins a row's tags is empty if there are none, and so is a cell that nobody has filled in.

    It is refused if the model expects far fewer tags in the `empty` rows than in the labelled ones.
    """
    if not (empty.any() and labelled.any()):
        return
    expected = probs.sum(axis=1)
    error = expected[empty | labelled].std() * np.sqrt(1 / empty.sum() + 1 / labelled.sum())
    if expected[labelled].mean() - expected[empty].mean() > _SURE * error:
        raise InputError(f"the labels have empty cells, mostly where the model expects few tags; {EMPTY_REMEDY}")
    warn(f"the labels have empty cells, which count as unlabelled, and no label without tags; {EMPTY_REMEDY}")


def fault_in(what: str, values: Floats, row: int) -> RowError:
    """Why a row of logits, probs, embeddings or confidences is not sound."""
    found = values[row]
    if what == "confidence" and in_unit_range(found):
        return RowError("predicted", row, "is empty; mend or drop that row")
    if what == "confidence":
        return RowError(what, row, f"is {found:.6g}; give a probability from 0 to 1")
    usable = found < np.inf if what == "logits" else np.isfinite(found)  # a logit of −inf masks its class
    if what != "probs" or not usable.all():
        return RowError(what, row, f"is {found[usable.argmin()]}; mend or drop that row", int(usable.argmin()))
    remedy = "raw scores go in as logits (from_logits)"
    for column in np.flatnonzero(~in_unit_range(found)).tolist():
        return RowError(what, row, f"is {found[column]:.6g}, which is no probability; {remedy}", column)
    sigmoids = "independent sigmoid outputs are multi-label (--task multilabel, or from_tags)"
    return RowError(what, row, f"sums to {found.sum():.6g}, not 1; {sigmoids}, and {remedy}")


def fault_in_values(row: int, predicted: Floats, low: Floats | None, high: Floats | None) -> RowError:
    """Why a regressor's row is not sound."""
    if low is None or high is None or not np.isfinite(predicted[row]):
        return RowError("predicted", row, f"is {predicted[row]}; mend or drop that row")
    if np.isnan([low[row], high[row]]).any():
        return RowError("low" if np.isnan(low[row]) else "high", row, "is nan; mend or drop that row")
    return RowError("low", row, f"is {low[row]:.6g}, above its high bound of {high[row]:.6g}; put the two in order")
