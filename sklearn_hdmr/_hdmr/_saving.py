"""The state of an HDMRKernelSVR as it is saved: arrays, dicts and the public kernels."""

from typing import Any

import numpy as np
from sklearn.base import clone

from .._anova import FullKernel, InputTerms, Surrogate
from .._inputs import Input, Measure
from .._solver import Loss
from ._fitting import Settings
from ._portable import from_portable, to_portable
from ._posterior import FeaturePosterior
from ._uncertainty import ErrorBars


def to_saved(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes with the fitted objects as plain data, less what can be derived."""
    state = state | {"distributions": to_portable(state["distributions"])}
    surrogate, bars = state.pop("_surrogate", None), state.pop("_error_bars", None)
    if surrogate is None:
        return state
    if isinstance(bars.posterior, FeaturePosterior):
        state["_posterior"] = bars.posterior.to_state()
    return state | {
        "_function": surrogate.to_state(),
        "_measures": [vars(own.measure) for own in bars.inputs],
        "_declared": [own.is_declared for own in bars.inputs],
        "_settings": bars.settings and bars.settings._asdict(),
        "_sample": bars.sample,
        "_calibration": bars.calibration,
    }


def from_saved(state: dict[str, Any]) -> dict[str, Any]:
    """Undo `to_saved`. Formats 1 and 2 lack the attributes that have a default here."""
    state = {"robust": False} | state | {"distributions": from_portable(state["distributions"])}
    if not {"_function", "_centres"} & set(state):
        return state
    state = {"outliers_": np.empty(0, dtype=np.intp), "_kernel": clone(state["kernel_"])} | state
    kernel, measures = state["_kernel"], [Measure(**own) for own in state.pop("_measures")]
    terms = list(map(InputTerms, kernel.inputs.values(), measures))
    full = FullKernel(terms, np.array(list(kernel.order_weights.values()), dtype=float))
    if "_centres" in state:
        surrogate = Surrogate.exact(full, state.pop("_centres"), state["dual_coef_"][0])
    else:
        surrogate = Surrogate.from_state(full, state.pop("_function"))

    sample, settings = state.pop("_sample", None), state.pop("_settings", None)
    declared = state.pop("_declared", [False] * len(measures))
    varies = [len(np.unique(x)) > 1 for x in sample["X"].T] if sample else declared
    described = zip(kernel.inputs, state["_columns"], varies, measures, declared, strict=True)
    inputs = [
        Input(name, column["kind"] == "category", not varying, measure, is_declared)
        for name, column, varying, measure, is_declared in described
    ]
    posterior = state.pop("_posterior", None)
    bars = ErrorBars(
        surrogate,
        state["mean_"],
        Loss(state["C_"], state["epsilon_"], kernel.noise or 0.0),
        settings and Settings(**settings),
        inputs,
        sample,
        posterior and FeaturePosterior.from_state(full, posterior),
        state.pop("_calibration", None),
    )
    return state | {"_surrogate": surrogate, "_error_bars": bars}
