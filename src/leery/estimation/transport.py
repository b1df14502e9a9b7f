"""The cheapest way to hand rows out to classes that each take a fixed share."""

import numpy as np

from leery.stats.arrays import Floats

_SMOOTHING = (0.1, 0.02, 0.003)  # exp(−2 / 0.003) is still a float64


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
        appeal = np.exp((probs - 1) / smoothing)
        prices = minimize(
            _smoothed_dual,
            prices,
            args=(appeal, shares, smoothing),
            jac=True,
            method="L-BFGS-B",
            bounds=[(-1, 1)] * len(shares),
            options={"ftol": 1e-7, "gtol": 1e-4 / len(shares), "maxiter": 100},
        ).x
    return float(np.clip(1 - (probs + prices).max(axis=1).mean() + shares @ prices, 0, 1))


def _smoothed_dual(prices: Floats, appeal: Floats, shares: Floats, smoothing: float) -> tuple[float, Floats]:
    """Its value, and its gradient: the share that each class draws, less the share that it should."""
    boost = np.exp((prices - prices.max()) / smoothing)
    totals = appeal @ boost
    value = smoothing * np.log(totals).mean() + prices.max() - shares @ prices
    return float(value), boost * ((1 / totals) @ appeal) / len(totals) - shares
