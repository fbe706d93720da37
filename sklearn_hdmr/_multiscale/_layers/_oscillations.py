"""Layers that oscillate: each is a steady tone, plus envelopes that let its amplitude drift."""

from heapq import nlargest
from itertools import pairwise

import numpy as np
from scipy import ndimage, sparse

from ..._arrays import Floats, Indices, Mask
from .._neighbours import Neighbours
from .._spectra import Cycle, Cycles
from ._lattices import Part, lattice_part, lattice_term
from ._stages import Stages
from ._terms import features, new_term
from ._variances import LOCAL_COST, NARROWEST, LocalVariances, squared

# How many of the strongest tones may drift, and their envelopes' scales as shares of the span
_N_DRIFTING, _DRIFT_SCALES = 8, 0.5 / 4.0 ** np.arange(5)
# What the prior charges a steady tone for being in use.
_TONE_COST = 4.0
# The least starting power of a period that the user states, in variances of y
_STATED_POWER = 0.1
# In units of the samples' spacing: a carrier, and the scale of envelopes that span 1/4 to 1/2
_FAST_FREQUENCY, _FAST_SCALE = 0.375, 4.0
# Passes the frequencies around 0.2, and keeps the variance of white noise.
_BAND_BELOW = np.array([1, 2, -1, -4, -1, 2, 1]) / np.sqrt(28)
# Bursts are sought given _BURST_GAPS gaps between samples, and must span _BURST_HATS narrowest hats
_BURST_GAPS, _BURST_HATS = 64, 4
# The noise of bursts is _BAND_FACTOR × the power in the band below, smoothed over _BAND_WINDOW
# samples, plus _NOISE_SHARE × the noise of the other layers.
_BAND_FACTOR, _BAND_WINDOW, _NOISE_SHARE = 1.5, 16, 1e-3
# An envelope's scale exceeds this many periods.
_DRIFT_PERIODS = 0.3


def cycle_parts(
    data: Neighbours,
    cycles: Cycles,
    layers: list[int],
    frequencies: Floats,
    is_stated: Mask,
    place: Indices,
) -> list[Part]:
    """Return the parts for cycles that have had a first fit. `place` is each row's sample in it."""
    parts, lines = [], []
    for layer, frequency, cycle in zip(layers, frequencies.tolist(), cycles.found, strict=True):
        term = new_term(layer, "harmonics", cycle.numbers.astype(float), frequency=frequency)
        gains = _harmonic_gains(cycle, is_stated[layer], cycles.periodogram.rhythm > 0)
        parts.append(Part(term, gains, np.ones(size := len(term["weights"])), size))
        lines += [
            (abs(c), layer, frequency * float(k))
            for k, c in zip(cycle.numbers, cycle.coef, strict=True)
        ]
    for _, layer, frequency in nlargest(_N_DRIFTING, lines):
        parts += _envelopes(data, layer, frequency, cycles.residual[place])
    return parts


def _harmonic_gains(cycle: Cycle, is_stated: bool, has_rhythm: bool) -> LocalVariances:
    """Return a gain on the power law that the harmonics share, and one for each alone.

    If the sampling has a rhythm, a few harmonics would explain the phases that it shows, and leave
    no uncertainty at the other phases. So then only harmonics that stand out get a separate gain.
    """
    powers = np.abs(cycle.coef) ** 2 / 2
    # The first fit takes a period that is long beside the rows for a trend.
    powers[0] = max(powers[0], is_stated * _STATED_POWER)
    powers *= powers > _TONE_COST * cycle.priors
    separate = np.flatnonzero((powers > 0) | (len(powers) > 1 and not has_rhythm))
    hats = np.c_[np.eye(len(powers))[:, separate], cycle.priors / cycle.priors.max()]
    costs = _TONE_COST * np.r_[np.ones(len(separate)), not is_stated]
    sizes = np.r_[powers[separate], cycle.priors.max()]
    return LocalVariances(sparse.csc_array(np.r_[hats, hats]), costs, sizes)


def fastest_band(stages: Stages, layer: int, scale: float) -> list[Part]:
    """Return a part of the finest layer for any bursts of two to four samples a cycle.

    Bumps carry these so poorly that they would pass for noise. But noise has slower bands too.
    """
    data, residual = stages.data, stages.residual
    gaps = np.diff(np.unique(data.X))
    if len(gaps) < _BURST_GAPS or scale > 2 * (spacing := float(np.median(gaps))):
        return []
    if not (term := lattice_term(layer, _FAST_SCALE * spacing, data, _FAST_FREQUENCY / spacing)):
        return []
    below = ndimage.convolve1d(np.sqrt(data.weights) * residual, _BAND_BELOW) ** 2
    below = ndimage.gaussian_filter1d(below, _BAND_WINDOW)
    noise = _BAND_FACTOR * below + _NOISE_SHARE * stages.noise
    matrix = features([term], data.X)
    part = lattice_part(term, data, matrix, stages.tail.reach)
    # A burst must last for some cycles, or any sharp feature would ring in this band.
    part.gains.costs[part.gains.hats.sum(axis=0) < _BURST_HATS * NARROWEST] = 1e9
    part.gains.costs[-1] = LOCAL_COST
    return [part] if stages.solve(part, matrix, noise, 1).any() else []


def _envelopes(data: Neighbours, layer: int, frequency: float, y: Floats) -> list[Part]:
    """Return an envelope for each band around the tone that is denser than the next wider one."""
    drift = data.weights * y
    span, bands, parts = float(np.ptp(data.X)), [], []
    for scale in (span * _DRIFT_SCALES[_DRIFT_SCALES * span * frequency > _DRIFT_PERIODS]).tolist():
        if term := lattice_term(layer, scale, data, frequency):
            matrix = features([term], data.X)
            information = data.weights @ squared(matrix)
            density = np.sum((drift @ matrix) ** 2) / (information.sum() or 1.0)
            bands.append((density, term, matrix, information.max()))
    for (density, term, matrix, information), (wider, *_) in pairwise(bands):
        if density > wider * (1 + np.sqrt(2 * term["scale"] / span)):
            parts.append(lattice_part(term, data, matrix, 0.0))
            parts[-1].gains.sizes[-1] = (density - wider) / information
    return parts
