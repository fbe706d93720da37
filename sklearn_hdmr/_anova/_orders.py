"""Orders in which inputs join a coalition, for Shapley effects that do not visit all subsets."""

import numpy as np

from .._typing import Indices


def balanced_orders(n_inputs: int, n_squares: int, rng: np.random.Generator) -> Indices:
    """Return 2 × n_inputs × n_squares permutations, each of them uniformly random.

    In a Latin square each input takes each place once. Each order is followed by its reverse, which
    splits every interaction of two inputs exactly in half.
    """
    labels, shifts = rng.permuted(np.tile(np.arange(n_inputs), (2, n_squares, 1)), axis=-1)
    places = (shifts[:, None] + np.arange(n_inputs)[:, None]) % n_inputs
    orders = np.take_along_axis(labels[:, None], places, axis=-1)
    return np.stack([orders, orders[..., ::-1]], axis=-2).reshape(-1, n_inputs)
