"""The elementary symmetric polynomials eᵣ, the sums of all r-way products, and their gradient."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._arrays import Floats


def symmetric_sums(
    factors: Iterable[Floats], max_order: int, shape: tuple[int, ...], dtype: DTypeLike = float
) -> Floats:
    """Return e₁, e₂, … of factors of this shape, along a new first axis."""
    sums: Floats = np.zeros((max_order, *shape), dtype)
    gained = np.empty_like(sums[1:])
    for count, factor in enumerate(factors):
        if top := min(count, max_order - 1):
            sums[1 : top + 1] += np.multiply(sums[:top], factor, out=gained[:top])
        sums[0] += factor
    return sums


def weighted_sum(factors: Iterable[Floats], count: int, weights: Floats) -> Floats | float:
    """Return Σ wᵣ eᵣ, for r from 2, of `count` factors, in fewer passes than all the eᵣ take.

    This is Horner's scheme, in which `tails[s]` multiplies the products of s factors yet to come.
    """
    top = int(np.flatnonzero(weights[1:]).max(initial=-1)) + 2
    if top < 2 or count < 2:
        return 0.0
    # In units of the highest weight, which then needs no product.
    tails: list[Any] = [0.0, 0.0, *(weights[1:top] / weights[top - 1])]
    for n_left, factor in zip(range(count, 0, -1), factors, strict=True):
        for s in range(min(n_left, top)):
            if s == top - 1:
                tails[s] += factor
            elif np.ndim(tails[s + 1]) or tails[s + 1]:
                tails[s] += factor * tails[s + 1]
    tails[0] *= weights[top - 1]
    return tails[0]


def extend_products(sums: list[Floats], factor: Floats, max_order: int) -> list[Floats]:
    """Given e₁, e₂, … of some factors, return e₁, e₂, … with `factor` included."""
    gained = [factor, *(products * factor for products in sums[: max_order - 1])]
    return [old + new for old, new in zip(sums, gained, strict=False)] + gained[len(sums) :]


def product_gradient(
    factors: Sequence[Floats], weights: Iterable[float]
) -> Iterator[tuple[int, Floats]]:
    """Yield the position of each factor, and the derivative of Σ wᵣ eᵣ in it.

    This runs the recurrence backwards, since dividing a factor out of eᵣ would cancel.
    """
    before: list[list[Floats]] = [[]]
    after: list[Any] = list(weights)
    for factor in factors[:-1]:
        before.append(extend_products(before[-1], factor, len(after) - 1))
    for i in reversed(range(len(factors))):
        derivative = after[0] + np.zeros_like(factors[i])
        for products, later in zip(before[i], after[1:], strict=False):
            derivative += products * later
        after[:-1] = [a + factors[i] * b for a, b in pairwise(after)]
        yield i, derivative
