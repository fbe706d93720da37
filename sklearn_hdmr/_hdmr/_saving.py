"""The state of an HDMRKernelSVR as it is saved: arrays, dicts and the public kernels."""

from typing import Any

import numpy as np
from sklearn.base import clone

from .._anova import FullKernel, InputTerms, Mixture, Surrogate
from .._inputs import Input, Measure, declared_by_position, plain_form
from .._solver import Loss
from ..kernels import HDMRKernel
from ._fitting import Settings
from ._portable import from_portable, to_portable
from ._posterior import FeaturePosterior
from ._response import Response
from ._uncertainty import ErrorBars, ModeErrors

_PORTABLE = "distributions", "_declared"
# The parts of a sample that differ between modes.
_OWN = "y", "precisions", "residuals", "errors"


def to_saved(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes with the fitted objects as plain data, less what can be derived."""
    state = state | {name: to_portable(state[name]) for name in _PORTABLE if name in state}
    if (response := state.pop("_response", None)) is None:
        return state
    mixture, bars = response.mixture, response.known_bars
    modes = [
        {"function": mode.to_state(), "measures": [vars(t.measure) for t in mode.kernel.inputs]}
        for mode in mixture.modes
    ]
    saved = {"modes": modes, "loadings": mixture.loadings, "offsets": mixture.offsets}
    saved["target_names"] = response.target_names
    if bars:
        sample = {key: value for key, value in response.sample.items() if key not in _OWN}
        saved |= {"sample": sample, "centres": bars.centres, "targets": bars.targets}
        for mode, errors in zip(modes, bars.modes, strict=True):
            mode |= _errors_to_saved(errors)
    return state | {"_saved": saved}


def from_saved(state: dict[str, Any]) -> dict[str, Any]:
    """Undo `to_saved`. Formats 1 and 2 lack the parameters that have a default here."""
    state = {"robust": False, "link": "identity", **state}
    state |= {name: from_portable(state[name]) for name in _PORTABLE if name in state}
    if "_centres" in state:
        state = _migrated(state)
    if "_saved" not in state:
        return state
    saved: Any = state.pop("_saved")
    kernels, sample = state["_kernels"], saved.get("sample")
    surrogates = list(map(_surrogate, kernels, saved["modes"]))
    mixture = Mixture(surrogates, saved["loadings"], saved["offsets"])
    declared = [entry is not None for entry in state["_declared"]]
    varies = [len(np.unique(x)) > 1 for x in sample["X"].T] if sample else declared
    described = zip(
        state["_names"], state["_columns"], varies, mixture.measures, declared, strict=True
    )
    inputs = [
        Input(name, column["kind"] == "category", not varying, measure, is_declared)
        for name, column, varying, measure, is_declared in described
    ]
    bars = None
    if sample:
        pairs = zip(surrogates, saved["modes"], strict=True)
        errors = [_errors(surrogate, inputs, sample, mode) for surrogate, mode in pairs]
        bars = ErrorBars(errors, mixture.loadings, saved["centres"], saved["targets"])
    response = Response(mixture, state["link_"], inputs, saved["target_names"], bars)
    return state | {"_response": response}


def _surrogate(kernel: HDMRKernel, mode: dict[str, Any]) -> Surrogate:
    measures = [Measure(**own) for own in mode["measures"]]
    terms = list(map(InputTerms, kernel.given_inputs().values(), measures))
    full = FullKernel(terms, np.array(list((kernel.order_weights or {}).values()), dtype=float))
    if "function" in mode:
        return Surrogate.from_state(full, mode["function"])
    return Surrogate.exact(full, mode["centres"], mode["coef"])


def _errors_to_saved(errors: ModeErrors) -> dict[str, Any]:
    posterior = errors.known_posterior
    return {
        "mean": errors.mean,
        "loss": list(errors.loss),
        "settings": errors.settings._asdict(),
        "sample": {key: value for key, value in errors.sample.items() if key in _OWN},
        "posterior": posterior.to_state() if isinstance(posterior, FeaturePosterior) else None,
        "held_out": errors.known_held_out,
        "calibration": errors.known_calibration,
    }


def _errors(
    surrogate: Surrogate, inputs: list[Input], sample: Any, mode: dict[str, Any]
) -> ModeErrors:
    posterior = mode.get("posterior")
    return ModeErrors(
        surrogate,
        mode["mean"],
        Loss(*mode["loss"]),
        Settings(**mode["settings"]),
        inputs,
        sample | mode["sample"],
        posterior and FeaturePosterior.from_state(surrogate.kernel, posterior),
        mode.get("held_out"),
        mode["calibration"],
    )


def _migrated(state: dict[str, Any]) -> dict[str, Any]:
    """Return a fitted model of format 1 or 2 as one mode, which is an exact sum of kernels."""
    state, kernel, mean = dict(state), clone(state["kernel_"]), state["mean_"]
    mode = {"measures": state.pop("_measures"), "centres": state.pop("_centres")}
    mode |= {"coef": state["dual_coef_"][0], "mean": mean, "loss": [state["C_"], state["epsilon_"]]}
    mode |= {"settings": state.pop("_settings", None), "sample": {}}
    mode["calibration"] = state.pop("_calibration", None)
    saved = {"modes": [mode], "loadings": np.ones((1, 1)), "offsets": np.array([mean])}
    saved["target_names"] = None
    if sample := state.pop("_sample", None):
        saved |= {"sample": sample, "centres": np.zeros(1), "targets": sample["y"][:, None]}
    names = list(kernel.inputs)
    return state | {
        "link_": "identity",
        "loadings_": np.ones((1, 1)),
        "outliers_": np.empty(0, dtype=np.intp),
        "_saved": saved,
        "_kernels": [kernel],
        "_names": names,
        "_declared": declared_by_position(state["distributions"], names),
        "_groups": {},
        "_form": plain_form(state["_columns"], has_names="feature_names_in_" in state),
    }
