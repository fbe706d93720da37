"""What the neighbours of each row tell without a model, for several inputs: spikes and noise."""

from itertools import combinations_with_replacement

import numpy as np
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors

from .._runtime import blas_threads
from .._typing import Floats, Indices, Mask
from ._signal import robust_scale

# The rows from which one local noise level is taken.
_PATCH = 128
# Beyond this, a tree visits most rows anyway. scikit-learn's default switches here too.
_MAX_TREE_INPUTS = 15


def nearest_rows(X: Floats, count: int, probes: Floats | None = None) -> tuple[Floats, Indices]:
    """Return the distances and positions of the rows nearest to each probe, or to each row."""
    if X.shape[1] <= _MAX_TREE_INPUTS:
        return NearestNeighbors(n_neighbors=count, algorithm="kd_tree").fit(X).kneighbors(probes)
    # scikit-learn's exhaustive search sets and restores the BLAS limit itself.
    with blas_threads(wait=True):
        return NearestNeighbors(n_neighbors=count, algorithm="brute").fit(X).kneighbors(probes)


def spikes(X: Floats, y: Floats) -> Mask:
    """Find the rows that stand far outside the spread of their neighbours."""
    found = np.zeros(len(y), dtype=bool)
    if len(y) < 50:
        return found
    near = nearest_rows(X, 10)[1]
    # Twice, because a spike can hide among others.
    for _ in range(2):
        ranked = np.sort(y[near], axis=1)
        low, level, high = ranked[:, 2], ranked[:, 4:6].mean(axis=1), ranked[:, -3]
        typical = max(robust_scale(y - level), 0.01 * float(np.ptp(level)))
        found |= np.abs(y - level) > 6 * np.maximum(high - low, typical)
        y = np.where(found, level, y)
    return found


class Neighbours:
    """The nearest rows to each row. There must be a few hundred rows or more."""

    def __init__(self, X: Floats, weights: Floats) -> None:
        # Rounded, so that the units of X do not decide between equally near points of a grid.
        X = np.round(X / np.ptp(X), 10)
        tree = KDTree(X)
        blocks = np.array_split(np.arange(len(X)), 1 + len(X) // 4096)
        parts = [_contrasts(tree, rows, weights) for rows in blocks]
        self.near, self.contrasts = map(np.vstack, zip(*parts, strict=True))
        anchors = X[tree.indices[:: _PATCH // 4]]
        self.patches = tree.query(anchors, _PATCH)[1]
        self.patch_of_row = KDTree(anchors).query(X)[1]

    def noise(self, y: Floats) -> Floats:
        """Return the noise at each row, for unit weight, from the misfit of local quadratics."""
        contrasts = np.einsum("ij,ij->i", self.contrasts, y[self.near])
        # A median over a patch is not moved by a front that crosses it.
        local = np.median(np.abs(contrasts)[self.patches], axis=1) / 0.6745
        overall, doubt = robust_scale(contrasts), np.exp(3.3 / np.sqrt(_PATCH))
        level = np.clip(overall, local / doubt, local * doubt)
        # One level serves, unless it clearly fails in many patches.
        return (local if np.mean(level != overall) > 0.2 else level)[self.patch_of_row]

    def tame(self, y: Floats, noise: Floats) -> Floats:
        """Clip the values that stand alone, so that heavy-tailed noise does not pass for detail."""
        sizes = np.sort(np.abs(y)[self.near], axis=1)
        half = sizes.shape[1] // 2
        lone = np.mean(np.abs(y) > 4 * np.maximum(noise, sizes[:, half]))
        # The more of them there are, the more must stand together to rule out chance.
        together = min(3 + int(12 * half * lone), half + 1)
        limit = np.maximum(2.5 * noise, 1.5 * sizes[:, -together])
        return np.clip(y, -limit, limit)


def _contrasts(tree: KDTree, rows: Indices, weights: Floats) -> tuple[Indices, Floats]:
    """Return each row's nearest, and a sum of them that ignores quadratics, with unit variance."""
    pairs = np.array(list(combinations_with_replacement(range(tree.m + 1), 2)))
    near = tree.query(tree.data[rows], 2 * len(pairs) + 1)[1]
    # Among many repeats, the search can miss the row itself.
    near[:, 0] = np.where((near == rows[:, None]).any(axis=1), near[:, 0], rows)
    offsets = tree.data[near] - tree.data[rows, None]
    offsets /= np.abs(offsets).max(axis=(1, 2), keepdims=True) + 1e-300
    linear = np.insert(offsets, 0, 1, axis=2)
    design = linear[..., pairs[:, 0]] * linear[..., pairs[:, 1]]
    normal = design.swapaxes(1, 2) @ design + 1e-9 * np.eye(len(pairs))
    fit = design @ np.linalg.solve(normal, np.eye(len(pairs))[None, :, :1])
    values = (near == rows[:, None]) - fit[..., 0]
    return near, values / np.sqrt((values**2 / weights[near]).sum(axis=1, keepdims=True) + 1e-300)
