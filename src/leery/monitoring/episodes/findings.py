"""Asking the estimator about some of the stream's rows: about their outputs, or about their labels."""

import math
from dataclasses import dataclass

from leery.estimation import FEWEST_ROWS, Judgement, Performance
from leery.monitoring.episodes.explaining import Evidence
from leery.monitoring.episodes.history import Moment
from leery.monitoring.fitted.calibration import Calibration
from leery.monitoring.fitted.yardstick import Yardstick
from leery.monitoring.records import Records

_SIGMAS = 2.0
_LEAST_SCATTER = 0.4  # of a label's: that of a middling model's outputs, which a good one comes to under shift


@dataclass(frozen=True)
class Finding:
    """What one look showed.

    Attributes:
        first: the step of the first row looked at, and `since` that row.
        performance: None if the reference has no labels.
        judgement: what the rule makes of that, once it has been asked.
        fall: in the main limit's metric. Chance could have moved it by `doubt`.
        readings: the rows, if it was their outputs that were looked at. `size` is the share of them that moved.
    """

    first: int
    since: Moment
    performance: Performance | None = None
    fall: float = 0.0
    doubt: float = 0.0
    readings: Records | None = None
    size: float | None = None
    judgement: Judgement | None = None

    @property
    def harmed(self) -> bool:
        return self.judgement is not None and self.judgement.harmed

    @property
    def hurt(self) -> bool:
        return self.judgement is not None and self.judgement.state == "hurt"

    @property
    def clears(self) -> bool:
        """Whether it has the labels to show that there is no harm."""
        judgement = self.judgement
        return judgement is not None and judgement.state == "changed" and judgement.labelled_rows >= FEWEST_ROWS

    @property
    def of_class(self) -> int | None:
        """The position of the class whose recall it is about, if any."""
        return self.judgement.limit.position if self.judgement and self.judgement.limit else None


def of_outputs(calibration: Calibration, readings: Records, *, first: int, longest: int) -> Finding:
    """The doubt is only what these readings add to that of the `longest` look, since none can do better."""
    since, size, yardstick = Moment.of(readings[0]), Evidence(calibration, readings).size(), calibration.yardstick
    if yardstick is None:
        return Finding(first, since, readings=readings, size=size)
    performance, losses = yardstick.from_outputs(readings), yardstick.losses
    scatter = max(_LEAST_SCATTER * yardstick.scatter, losses.scale * losses.scatter)
    doubt = _SIGMAS * scatter * math.sqrt(calibration.dependence.repeats) * (len(readings) ** -0.5 - longest**-0.5)
    return Finding(first, since, performance, yardstick.fall(performance), doubt, readings, size)


def of_labels(yardstick: Yardstick, rows: Records, *, first: int, looks: int) -> Finding | None:
    """For rows of the label window. None if they have no labels."""
    performance = yardstick.with_labels(rows)
    if not performance.labelled_rows:
        return None
    worth = performance.labelled_rows / (yardstick.losses.scale if yardstick.of_a_share else 1)
    doubt = _SIGMAS * yardstick.scatter / math.sqrt(worth)
    judgement = yardstick.judge(performance, looks=looks)
    return Finding(first, Moment.of(rows[0]), performance, yardstick.fall(performance), doubt, judgement=judgement)
