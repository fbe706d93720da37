"""Dependent inputs: noticing them, and sharing out variance in spite of them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import stats

from .._typing import Floats
from ._distributions import Input

_MAX_ROWS = 2000
_MAX_LEVELS = 5


class CovarianceShare(NamedTuple):
    """One component's share of the variance of the predictions over some rows.

    Attributes
    ----------
    structural : float
        The component's own variance.
    correlative : float
        Its covariance with all the other components. It can be negative.
    total : float
        The sum of the two.
    """

    structural: float
    correlative: float
    total: float


def covariance_shares(
    components: Iterable[tuple[tuple[str, ...], Floats]], prediction: Floats
) -> dict[tuple[str, ...], CovarianceShare]:
    """Return the share of each component, and of what they leave of the prediction."""
    if not (unit := np.ptp(prediction)):
        raise ValueError(
            "The predictions for X are all equal, so there is no variance to share out. "
            "Give several different rows."
        )
    centred = (prediction - prediction.mean()) / unit

    def share(values: Floats) -> CovarianceShare:
        own = (values - values.mean()) / unit
        structural, total = (
            float(own @ own / (centred @ centred)),
            float(own @ centred / (centred @ centred)),
        )
        return CovarianceShare(structural, total - structural, total)

    shares, rest = {}, prediction
    for names, values in components:
        shares[names], rest = share(values), rest - values
    return shares | {("higher orders",): share(rest)}


def dependent_inputs(X: Floats, inputs: list[Input]) -> list[int]:
    """Return the inputs with no declared distribution that clearly go with another input.

    That is a rank correlation above 0.4 that chance cannot explain. A categorical input takes
    part through its commonest levels.
    """
    X = X[np.random.default_rng(0).permutation(len(X))[:_MAX_ROWS]]
    scores, owners = [], []
    for position, (column, x) in enumerate(zip(inputs, X.T, strict=True)):
        if column.is_category:
            levels = column.measure.nodes[np.argsort(-column.measure.weights)[:_MAX_LEVELS]]
            own = list((x == levels[:, None]).astype(float))
        else:
            ranks = stats.rankdata(x, nan_policy="omit")
            own = [np.nan_to_num(ranks - (np.sum(~np.isnan(x)) + 1) / 2)]
        varying = [score for score in own if np.ptp(score)]
        scores += varying
        owners += [position] * len(varying)
    if len(set(owners)) < 2:
        return []
    by_chance = stats.norm.isf(1e-3 / len(scores) ** 2) / np.sqrt(len(X))
    strong = np.abs(np.corrcoef(scores)) > max(0.4, by_chance)
    tied = (strong & np.not_equal.outer(owners, owners)).any(axis=1)
    return sorted(
        {
            i
            for i, is_tied in zip(owners, tied, strict=True)
            if is_tied and not inputs[i].is_declared
        }
    )
