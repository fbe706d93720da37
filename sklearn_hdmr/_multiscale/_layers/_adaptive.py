"""The adaptive rule: propose the terms of each layer, start their gains, and fit them jointly."""

import numpy as np

from ..._arrays import Floats
from ..._runtime import warn_caller
from ..._solver import extent
from .._jumps import find_jumps, staircase
from .._neighbours import MAX_FIELD_INPUTS, Neighbours
from .._spectra import SCALES_A_PERIOD, cycles_at
from ._effects import centring, effect_parts, first_effects
from ._fit import Plan, SignalFit, Spread, inflation
from ._gaps import hidden_jumps, restraints
from ._joint import fit_jointly, weights_with_tube
from ._lattices import Part, mean_power
from ._noise import Noise, resolution
from ._oscillations import cycle_parts, fastest_band
from ._scattered import scattered_fit
from ._stages import Stages
from ._terms import jump_table, new_term, pruned, spline_pitch

# The most weights of splines that are fitted jointly, for one, two and three inputs. Finer layers
# follow one at a time.
_JOINT_WEIGHTS = 250_000, 8_000, 3_000
# Up to this many rows of three inputs are far fewer than the cells that they touch.
_SPARSE_ROWS = 2000
# The prior variance of the level of y
_LEVEL_VARIANCE = 100.0
# A first fit's residual beyond this many times the noise of y is ripple that the fit itself made.
_MAX_NOISE_RATIO = 10
# A layer of at most _FEW_WEIGHTS cells starts with its gain raised by _DETECTABLE × noise / n.
_FEW_WEIGHTS, _DETECTABLE = 64, 10


def adaptive_fit(data: Neighbours, plan: Plan) -> SignalFit:
    """Fit a y of zero mean and unit variance."""
    n_rows, n_inputs = data.X.shape
    if n_inputs > MAX_FIELD_INPUTS or (n_inputs == MAX_FIELD_INPUTS and n_rows <= _SPARSE_ROWS):
        return scattered_fit(data, plan)
    least = max(plan.noise**2 if plan.noise else data.rounding, plan.least, resolution(n_rows))
    parts = [Part.uniform(new_term(0, "constant"), _LEVEL_VARIANCE)]
    parts += effect_parts(data, plan.n_levels, len(plan.scales))
    residual: Floats = data.y - first_effects(data, data.y[:, None], plan.n_levels)[:, 0]
    errors: dict[int, float] = {}
    hidden: Floats = np.empty((0, 3))
    if n_inputs == 1 and np.ptp(data.X):
        further, residual, errors = _cycles_and_jumps(data.with_target(residual), plan, least)
        parts += further
        hidden = hidden_jumps(data.with_target(residual).signal()[0])

    stages, layers = Stages(data, residual, least, bool(plan.noise)), _lattice_layers(data, plan)
    first_noise = stages.noise
    is_signal, finest = n_inputs == 1 and plan.is_open, layers[-1:]
    parts += _start_layers(stages, layers, plan)
    if is_signal and finest and not layers:
        parts += fastest_band(stages, *finest[0])

    # What the joint layers leave to finer ones is noise to them, whatever the user has stated.
    noise = None
    if layers or not plan.noise:
        start = stages.noise if layers else np.minimum(stages.noise, _MAX_NOISE_RATIO * first_noise)
        noise = Noise(data, start, data.y - stages.residual, stages.tail.reach)
    fit, stages.residual = _joint_fit(parts, data, plan, noise, least)
    spread, fit["errors"] = fit["spread"], errors
    spread["hidden_jumps"] = np.r_[hidden, jump_table(fit["terms"])]
    for layer in layers:
        plan.on_step()
        if term := stages.propose(*layer):
            part, variances = stages.fit(term, final=True)
            if variances.any():
                term, places = pruned(term, variances > 0, n_inputs)
                fit["terms"].append(term)
                spread["posteriors"].append(np.append(variances, 0)[places])
                spread["powers"].append(mean_power(part, part.gains.values, n_inputs))
                spread["noise"] = stages.noise
    further_terms = restraints(fit["terms"], data.X[:, 0], data.y) if n_inputs == 1 else []
    for term in further_terms + centring(fit["terms"], data):
        fit["terms"].append(term)
        spread["posteriors"].append(np.zeros(len(term["weights"])))
        spread["powers"].append(0.0)
    return fit


def _start_layers(stages: Stages, layers: list[tuple[int, float]], plan: Plan) -> list[Part]:
    """Take from `layers` those that can be fitted jointly, and return a first fit of them."""
    parts, n_needed, room = [], 0, _JOINT_WEIGHTS[stages.data.X.shape[1] - 1]
    while layers:
        plan.on_step()
        if term := stages.propose(*layers[0]):
            if (room := room - len(term["weights"])) < 0:
                break
            parts.append(part := stages.fit(term, final=False)[0])
            if part.n_cells <= _FEW_WEIGHTS:
                # A faint trend is then judged as a whole, before local hats can take parts of it.
                detectable = _DETECTABLE * stages.noise.min() / len(stages.noise)
                level = part.gains.values.sum() / part.n_cells + detectable
                part.gains.sizes[:-1], part.gains.sizes[-1] = 0, level
            n_needed = len(parts) if part.gains.sizes.any() else n_needed
        del layers[0]
    return parts[: n_needed + 1]


def _joint_fit(
    parts: list[Part], data: Neighbours, plan: Plan, noise: Noise | None, least: float
) -> tuple[SignalFit, Floats]:
    """Return the fit of the parts, without what it leaves unused, and the residual."""
    posterior = fit_jointly(parts, data, noise, least, plan.on_step)
    weights = weights_with_tube(posterior, plan.epsilon) if plan.epsilon else posterior.mean
    levels = noise.values if noise and not plan.noise else np.full(len(data.y), least)
    spread = Spread(
        inflation=inflation(float(data.counts.sum() - posterior.determined.sum())),
        priors=[],
        row_variances=1 / posterior.precision,
        posteriors=[],
        powers=[],
        noise=levels,
    )
    terms, stop = [], 0
    for part in parts:
        block = slice(stop, stop := stop + len(part.overlap))
        if (prior := posterior.prior[block]).any():
            term = part.term | {"weights": weights[block].copy()}
            term, places = pruned(term, prior > 0, data.X.shape[1])
            terms.append(term)
            spread["priors"].append(np.append(prior, 0)[places])
            spread["powers"].append(mean_power(part, prior, data.X.shape[1]))
    return SignalFit(terms=terms, spread=spread), data.y - posterior.design @ weights


def _lattice_layers(data: Neighbours, plan: Plan) -> list[tuple[int, float]]:
    """Return the number and the scale of each layer of bumps that a lattice can span."""
    n_inputs, layers = data.X.shape[1], []
    for layer in np.flatnonzero(~plan.is_tone).tolist():
        scale = float(plan.scales[layer])
        pitch = spline_pitch(scale, n_inputs)
        if data.X.max() < pitch * extent(n_inputs):
            layers.append((layer, scale))
        elif pitch > data.spacing.min():
            warn_caller(
                f"The layers from number {layer} on are flat, because the data is over "
                f"{extent(n_inputs):.0e} times as wide as their scale. Fit far clusters apart."
            )
            break
    if layers and len(data.y) > 1 and layers[0][1] < data.spacing.min() / 2 and not plan.is_open:
        warn_caller(
            "All the scales are far below the spacing of the rows, so the model is nearly flat. "
            "They are in the units of X: for times, give timedeltas or seconds."
        )
    return layers


def _cycles_and_jumps(
    data: Neighbours, plan: Plan, least: float
) -> tuple[list[Part], Floats, dict[int, float]]:
    """Return the parts of cycles and jumps, y less their first fit, and the frequency errors."""
    signal, place = data.signal()
    parts: list[Part] = []
    waves: Floats = np.zeros(len(signal.x))
    errors = {}
    if layers := np.flatnonzero(plan.is_tone)[::-1].tolist():
        frequencies = 1 / (SCALES_A_PERIOD * plan.scales[layers])
        cycles = cycles_at(signal, frequencies)
        parts = cycle_parts(data, cycles, layers, frequencies, plan.is_stated, place)
        waves = cycles.total()
        errors = {
            k: cycle.error / cycles.span * (not plan.is_stated[k])
            for k, cycle in zip(layers, cycles.found, strict=True)
        }
    residual = data.y - waves[place]
    if plan.is_open:
        starts, heights = find_jumps(data.with_target(residual), least, bool(plan.noise))
        if len(starts):
            ends = np.column_stack([starts, starts + 1]).ravel()
            edges = np.interp(ends, np.arange(len(waves)), signal.x)
            term = new_term(len(plan.scales) + len(plan.n_levels), "steps", edges)
            steps = staircase(len(waves), starts, heights)[place]
            parts.append(Part.uniform(term, float(np.mean(heights**2) + steps.var())))
            residual -= steps - steps.mean()
    return parts, residual, errors
