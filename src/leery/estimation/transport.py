"""The cheapest way to hand rows out to classes that each take a fixed share."""

import numpy as np

from leery.stats.arrays import Floats

_SMOOTHING = (0.1, 0.02, 0.002, 0.0002)
_LONGEST_MOVE = 100  # in units of the smoothing; this and the next keep every product a normal float64
_LEAST_APPEAL = -400


def transport_cost(probs: Floats, shares: Floats) -> float:
    """The least mean cost of moving rows onto classes in these `shares`, at 1 − p for each row.

    The dual has one price per class: each row takes the class where p + price is highest, and
    the prices are right when every class gets its share. We find them with that maximum smoothed,
    less and less, and then evaluate the exact dual, which is within about 0.001 of the optimum.

    >>> round(transport_cost(np.array([[0.9, 0.1], [0.7, 0.3]]), np.array([0.5, 0.5])), 3)
    0.4
    """
    from scipy.optimize import minimize

    probs, shares = probs[:, shares > 0], shares[shares > 0]
    prices = np.zeros(len(shares))
    for smoothing in _SMOOTHING:
        offers = (probs + prices) / smoothing
        appeal = np.exp(np.maximum(offers - offers.max(axis=1, keepdims=True), _LEAST_APPEAL))
        best = minimize(
            _smoothed_dual,
            np.zeros(len(shares)),
            args=(appeal, shares),
            jac=True,
            method="L-BFGS-B",
            bounds=[(-_LONGEST_MOVE, _LONGEST_MOVE)] * len(shares),
            options={"ftol": 1e-7, "gtol": 1e-3 / len(shares), "maxiter": 100},
        )
        prices += smoothing * best.x
    return float(np.clip(1 - (probs + prices).max(axis=1).mean() + shares @ prices, 0, 1))


def _smoothed_dual(moves: Floats, appeal: Floats, shares: Floats) -> tuple[float, Floats]:
    """Its value once the prices move, and its gradient: the share that each class draws, less its due."""
    boost = np.exp(moves)
    totals = appeal @ boost
    return float(np.log(totals).mean() - shares @ moves), boost * ((1 / totals) @ appeal) / len(totals) - shares
