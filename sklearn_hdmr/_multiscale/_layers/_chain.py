"""The prior on the layers' overall strengths: their logarithm bends little from one to the next."""

import numpy as np

from ..._typing import Floats, Indices

# The scale of a bend between octaves. Student's tails allow the cliff at the edge of a band.
_BEND, _TAIL_FREEDOM = 2.0, 4.0
# How fast a first guess falls away from a strong layer, in log strength an octave
_FIRST_SLOPE = 6.0
# Layers count as at least this many octaves apart, since the slopes are divided by that distance.
_LEAST_OCTAVES = 0.1
# Fisher scoring adds this to each curvature, and moves a log strength by at most this in a step.
_RIDGE, _MAX_STEP = 0.05, 2


def bends(scales: Floats) -> Floats:
    """Return the map from the log strengths to their standardised second differences."""
    octaves = np.maximum(-np.diff(np.log2(scales)), _LEAST_OCTAVES)
    slopes = np.diff(np.eye(len(scales)), axis=0) / octaves[:, None]
    return np.diff(slopes, axis=0) / np.sqrt(octaves[1:, None]) / _BEND


class Chain:
    """The flat hats of successive layers. Each keeps a log size even while it is idle."""

    def __init__(self, hats: Indices, scales: Floats, sizes: Floats) -> None:
        self.hats, self.bends = hats, bends(scales)
        octaves = np.abs(np.log2(scales)[:, None] - np.log2(scales))
        self.logarithms = (np.log(np.maximum(sizes, 1e-26)) - _FIRST_SLOPE * octaves).max(axis=1)

    def restart(self, sizes: Floats) -> Floats:
        """Raise the sizes to these where they are lower, and return them."""
        sizes = np.maximum(sizes, np.exp(self.logarithms))
        self.logarithms = np.log(sizes)
        return sizes

    def step(self, energy: Floats, freedom: Floats, costs: Floats) -> Floats:
        """Take a step of Fisher scoring, and return the sizes."""
        weights = (_TAIL_FREEDOM + 1) / (_TAIL_FREEDOM + (self.bends @ self.logarithms) ** 2)
        stiffness = self.bends.T * weights @ self.bends
        gradient = (energy - freedom - costs * freedom / (1 + freedom)) / 2
        curvature = stiffness + np.diag(np.maximum(energy, freedom) / 2 + _RIDGE)
        step = np.linalg.solve(curvature, gradient - stiffness @ self.logarithms)
        self.logarithms = (self.logarithms + step.clip(-_MAX_STEP, _MAX_STEP)).clip(-80, 20)
        return np.exp(self.logarithms)
