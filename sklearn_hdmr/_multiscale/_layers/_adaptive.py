"""The adaptive rule: propose the terms of each layer, start their gains, and fit them jointly."""

import warnings

import numpy as np

from ..._solver import extent
from ..._typing import Floats
from .._neighbours import MAX_FIELD_INPUTS, Neighbours, Tail
from .._spectra import Tones, average_repeats
from ._alone import fit_alone
from ._fit import Fit, Plan, Spread
from ._joint import fit_jointly, weights_with_tube
from ._jumps import find_jumps, staircase
from ._lattices import Part, lattice_term, mean_power
from ._noise import Noise, resolution
from ._oscillations import tone_parts
from ._scattered import scattered_fit
from ._terms import Term, new_term, pruned, spline_pitch

# The most weights of splines that are fitted jointly, for one, two and three inputs. Finer layers
# follow one at a time.
_JOINT_WEIGHTS = 400_000, 8_000, 3_000
# Up to this many rows of three inputs are far fewer than the cells that they touch.
_SPARSE_ROWS = 2000
# A layer of this few weights starts out equally strong everywhere.
_SMALL_LAYER = 300
# The prior variance of the level of y
_LEVEL = 100.0


def adaptive_fit(data: Neighbours, plan: Plan) -> Fit:
    """Fit a y of zero mean and unit variance."""
    n_rows, n_inputs = data.X.shape
    if n_inputs > MAX_FIELD_INPUTS or (n_inputs == MAX_FIELD_INPUTS and n_rows <= _SPARSE_ROWS):
        return scattered_fit(data, plan)
    least = max(plan.noise**2 if plan.noise else data.rounding, plan.least, resolution(n_rows))
    parts, residual = [Part.uniform(new_term(0, "constant"), _LEVEL)], data.y
    if n_inputs == 1 and np.ptp(data.X):
        further, residual = _tones_and_jumps(data, plan, least)
        parts += further
    tail = Tail() if plan.noise else data.tail(residual)

    terms = _lattice_terms(data, plan)
    sizes = np.cumsum([len(term["weights"]) for term in terms])
    n_joint = int(sizes.searchsorted(_JOINT_WEIGHTS[n_inputs - 1]))
    start = _first_noise(data, plan, residual, tail, least)
    for term in terms[:n_joint]:
        plan.on_step()
        part, fitted, _ = fit_alone(term, data, residual, start, tail.reach, final=False)
        parts.append(_evened(part, start))
        if fitted.any():
            residual = residual - fitted
            start = _first_noise(data, plan, residual, tail, least)

    # What the joint layers leave to finer ones is noise to them, whatever the user has stated.
    noise = None if plan.noise and n_joint == len(terms) else Noise(data, start, tail.reach)
    fit, residual = _joint_fit(parts, data, plan, noise, least)
    spread = fit["spread"]
    start = _first_noise(data, plan, residual, tail, least)
    for term in terms[n_joint:]:
        plan.on_step()
        part, fitted, variances = fit_alone(term, data, residual, start, tail.reach, final=True)
        if variances.any():
            term, places = pruned(term, variances > 0, n_inputs)
            fit["terms"].append(term)
            spread["posteriors"].append(np.append(variances, 0)[places])
            spread["powers"].append(mean_power(part, part.gains.values, n_inputs))
            residual = residual - fitted
            spread["noise"] = start = _first_noise(data, plan, residual, tail, least)
    return fit


def _joint_fit(
    parts: list[Part], data: Neighbours, plan: Plan, noise: Noise | None, least: float
) -> tuple[Fit, Floats]:
    """Return the fit of the parts, without what it leaves unused, and the residual."""
    posterior = fit_jointly(parts, data, noise, least, plan.on_step)
    weights = weights_with_tube(posterior, plan.epsilon) if plan.epsilon else posterior.mean
    levels = noise.values if noise and not plan.noise else np.full(len(data.y), least)
    spread = Spread(
        priors=[], row_variances=1 / posterior.precision, posteriors=[], powers=[], noise=levels
    )
    terms, stop = [], 0
    for part in parts:
        own = slice(stop, stop := stop + len(part.overlap))
        if (prior := posterior.prior[own]).any():
            term, places = pruned(
                part.term | {"weights": weights[own].copy()}, prior > 0, data.X.shape[1]
            )
            terms.append(term)
            spread["priors"].append(np.append(prior, 0)[places])
            spread["powers"].append(mean_power(part, prior, data.X.shape[1]))
    return Fit(terms=terms, spread=spread), data.y - posterior.design @ weights


def _first_noise(
    data: Neighbours, plan: Plan, residual: Floats, tail: Tail, least: float
) -> Floats:
    """Return the stated noise, or else the roughness of the residual."""
    return np.maximum(np.zeros(len(residual)) if plan.noise else data.noise(residual, tail), least)


def _evened(part: Part, noise: Floats) -> Part:
    """Give a small layer one variance, and enough of it that the joint fit can judge the layer."""
    gains = part.gains
    if len(part.overlap) <= _SMALL_LAYER and (n_cells := gains.hats[:, [-1]].sum()):
        level = max(gains.values.sum() / n_cells, 10 * noise.min() / len(noise))
        gains.sizes[:-1], gains.sizes[-1] = 0, level
    return part


def _lattice_terms(data: Neighbours, plan: Plan) -> list[Term]:
    n_inputs, terms = data.X.shape[1], []
    for layer in np.flatnonzero(~plan.is_tone).tolist():
        scale = float(plan.scales[layer])
        pitch = spline_pitch(scale, n_inputs)
        if data.X.max() < pitch * extent(n_inputs):
            terms.append(lattice_term(layer, scale, data))
        elif pitch > data.spacing.min():
            warnings.warn(
                f"The layers from number {layer} on are flat, because the data is over "
                f"{extent(n_inputs):.0e} times as wide as their scale. Fit far clusters separately.",
                UserWarning,
                stacklevel=5,
            )
            break
    return [term for term in terms if term]


def _tones_and_jumps(data: Neighbours, plan: Plan, least: float) -> tuple[list[Part], Floats]:
    """Return their parts, and y less a first fit of them."""
    signal = average_repeats(data.X[:, 0], data.y, data.weights)
    place = signal.x.searchsorted(data.X[:, 0])
    parts, waves = [], np.zeros(len(signal.x))
    if len(layers := np.flatnonzero(plan.is_tone)):
        tones, frequencies = Tones(signal), 1 / (6 * plan.scales[layers])
        for frequency in frequencies:
            tones.add(frequency)
        tones.refit()
        parts, waves = tone_parts(data, tones, layers, frequencies, place), tones.total()
    residual = data.y - waves[place]
    if plan.finds_jumps:
        tail = data.tail(residual)
        noise = _first_noise(data, plan, residual, tail, least)
        variance = np.bincount(place, data.weights * noise) / signal.weights**2
        starts, heights = find_jumps(signal.x, signal.y - waves, variance, tail.reach)
        if len(starts):
            ends = np.column_stack([starts, starts + 1]).ravel()
            term = new_term(
                len(plan.scales), "steps", np.interp(ends, np.arange(len(waves)), signal.x)
            )
            steps = staircase(len(waves), starts, heights)[place]
            parts.append(Part.uniform(term, float(np.mean(heights**2) + steps.var())))
            residual -= steps - steps.mean()
    return parts, residual
