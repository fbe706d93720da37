"""Layers that oscillate: each is a steady tone, plus envelopes that let its amplitude drift."""

from itertools import pairwise

import numpy as np
from scipy import ndimage

from ..._typing import Floats, Indices
from .._neighbours import Neighbours
from .._spectra import Tones
from ._lattices import Part, lattice_part, lattice_term
from ._stages import Stages
from ._terms import Term, features, new_term
from ._variances import LOCAL_COST, NARROWEST, squared

# The strongest tones may drift, on these shares of the span but over no less than about a period.
_N_DRIFTING, _DRIFT_SCALES = 8, 0.5 / 4.0 ** np.arange(5)
# What the prior charges a steady tone for being in use.
_TONE_COST = 4.0
# In units of the samples' spacing: a carrier, and the scale of envelopes that span 1/4 to 1/2
_FAST_FREQUENCY, _FAST_SCALE = 0.375, 4.0
# Passes the frequencies around 0.2, and keeps the variance of white noise.
_BAND_BELOW = np.array([1, 2, -1, -4, -1, 2, 1]) / np.sqrt(28)
# Bursts are sought if there are this many gaps between samples, and last this many narrowest hats.
_BURST_GAPS, _BURST_HATS = 64, 4
# Their noise is this many times the power in the band below, smoothed over this many samples, plus
# this share of the noise of the other layers.
_EXCESS, _WINDOW, _FLOOR = 1.5, 16, 1e-3
# An envelope's scale exceeds this many periods. The steady tone that is taken out before it lacks
# any phase whose amplitude at the samples is below this share of the other's.
_DRIFT_PERIODS, _FAINT_PHASE = 0.3, 0.05


def tone_parts(
    data: Neighbours, tones: Tones, layers: Indices, frequencies: Floats, place: Indices
) -> list[Part]:
    """Return the parts for tones that have had a first fit. `place` is each row's sample in it."""
    parts, powers = [], np.array([np.mean(tones.wave(i) ** 2) for i in range(len(layers))])
    for rank, number in enumerate(np.argsort(-powers, kind="stable").tolist()):
        steady = new_term(int(layers[number]), "constant", frequency=float(frequencies[number]))
        own = [Part.uniform(steady, powers[number], _TONE_COST)]
        waves = features([steady], data.X).toarray()
        if rank < _N_DRIFTING:
            own += _envelopes(data, steady, waves, (tones.residual + tones.wave(number))[place])
        # Near half the sampling rate the sine is hardly seen, and could swing between samples.
        # A phase counts in full from a mean square of 1/4, which is half the usual one.
        seen = np.minimum(4 * np.mean(waves**2, axis=0), 1)
        for part in own:
            hats = part.gains.hats
            hats.data *= seen[2 * hats.indices // hats.shape[0]]
        parts += own
    return parts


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
    noise = _EXCESS * ndimage.gaussian_filter1d(below, _WINDOW) + _FLOOR * stages.noise
    matrix = features([term], data.X)
    part = lattice_part(term, data, matrix, stages.tail.reach)
    # A burst must last for some cycles, or any sharp feature would ring in this band.
    part.gains.costs[part.gains.hats.sum(axis=0) < _BURST_HATS * NARROWEST] = 1e9
    part.gains.costs[-1] = LOCAL_COST
    return [part] if stages.solve(part, matrix, noise, 1).any() else []


def _envelopes(data: Neighbours, steady: Term, waves: Floats, y: Floats) -> list[Part]:
    """Return an envelope for each band around the tone that is denser than the next wider one."""
    layer, frequency, roots = steady["layer"], steady["frequency"], np.sqrt(data.weights)
    waves = waves * roots[:, None]
    drift = roots * (roots * y - waves @ np.linalg.lstsq(waves, roots * y, rcond=_FAINT_PHASE)[0])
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
