"""Precision and recall of a binary model, for when accuracy says little."""

import math

import numpy as np

from leery.estimation.evidence import Evidence
from leery.estimation.headline import Span, allowing_for_few, blend, home_share, sampled, with_sampling
from leery.estimation.profile import Profile
from leery.stats.arrays import Bools, Floats
from leery.stats.intervals import Z90

_LIKELY = 0.75  # the skill that shifted rows are credited with, while the model flags as many as usual
_RARE = 0.1
_FEW_POSITIVES = 3  # rows that should hold fewer may well hold none, and then have no recall


def positives_unaccounted(profile: Profile, positive: int, observed: Floats, mixed: Floats, rows: int) -> float:
    """The share of rows that a rare positive class has lost, if the model flags clearly fewer than it did; else 0.

    Outputs cannot say whether those positives are gone, or now pass for negatives.
    """
    occurs, usual = profile.label == positive, float(profile.cells[positive].sum())
    prevalence, error = float(profile.mass @ occurs), math.sqrt(usual * (1 / rows + 1 / profile.rows))
    if prevalence > _RARE or usual - observed[positive].sum() <= 2 * error:
        return 0.0
    return min(prevalence, max(0.0, prevalence - float(mixed @ occurs)) + Z90 * error)


def precision_and_recall(
    profile: Profile, positive: int, observed: Floats, mixed: Floats, seen: Evidence, unaccounted: float
) -> tuple[Span | None, Span | None]:
    """Precision is None if the target flags nothing, and both are if the reference has no positive to learn from."""
    flagged, occurs = profile.predicted == positive, profile.label == positive
    if not occurs.any():
        return None, None
    flagged_share, prevalence = float(observed[positive].sum()), float(profile.mass @ occurs)
    if flagged_share == 0:
        return None, Span(0.0, 0.0, 0.0) if seen.rows * prevalence >= _FEW_POSITIVES else None
    hits = _hits_abroad(profile, flagged & occurs, flagged_share, float(profile.mass @ flagged), prevalence, seen)

    def share_of(among: Floats, share_abroad: float, share_at_home: float) -> Span:
        """Hits as a share of the flagged rows, or of the positive ones."""
        rows = max(1, round(seen.rows * share_abroad))
        away = with_sampling(Span(*np.divide(hits, share_abroad)), rows, int(profile.count @ occurs))
        if not among.any():
            return Span(0.0, away.best, 1.0)
        witnesses = among.sum() ** 2 / (among**2 / profile.count).sum()
        rows = max(1, round(seen.rows * share_at_home))
        home = sampled(min(1.0, float(among @ (flagged & occurs) / among.sum())), rows, witnesses)
        return allowing_for_few(blend(seen, home, away), seen.rows)

    precision = share_of(mixed * flagged, flagged_share, flagged_share)
    recall = share_of(mixed * occurs, prevalence, float(mixed @ occurs))
    if not unaccounted:
        return precision, recall
    # The few hits that are left are a small difference between the rows flagged and the usual false ones.
    doubt = (
        Z90 * math.sqrt(float(profile.mass @ (flagged & ~occurs)) * (1 / seen.rows + 1 / profile.rows)) / flagged_share
    )
    precision = Span(
        min(precision.low, precision.best - doubt), precision.best, max(precision.high, precision.best + doubt)
    )
    return precision.ordered(), recall._replace(low=recall.low * (1 - unaccounted / prevalence))


def _hits_abroad(
    profile: Profile, is_hit: Bools, flagged: float, usually_flagged: float, prevalence: float, seen: Evidence
) -> Span:
    """The share of rows that are true positives under shift, if positives are as common as before.

    At worst only the rows from home are flagged with any skill. At best, so are all, and a model
    that flags more finds more.
    """
    usual = float(profile.mass @ is_hit)
    home = home_share(seen)
    from_home = home * usual
    by_chance = max(0.0, flagged - home * usually_flagged) * prevalence
    most = min(flagged, prevalence, usual * max(1.0, flagged / max(usually_flagged, 1e-9)))
    steadiness = min(flagged, usually_flagged) / max(flagged, usually_flagged)
    at_stake = max(0.0, min(flagged, usual) - from_home - by_chance)
    best = from_home + by_chance + _LIKELY * steadiness * at_stake
    return Span(home_share(seen, cautious=True) ** 2 * usual, min(best, flagged, prevalence), max(most, best))
