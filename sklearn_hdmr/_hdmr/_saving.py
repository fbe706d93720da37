"""The state of an HDMRKernelSVR as it is saved: arrays, dicts and the public kernels."""

from typing import Any

import numpy as np
from sklearn.base import clone

from .._anova import FullKernel, InputTerms, Mixture, Surrogate
from .._inputs import Input, Measure, declared_by_position, from_portable, plain_form, to_portable
from .._solver import Loss
from ..kernels import HDMRKernel
from ._fitting import Settings
from ._processes import FeatureProcess
from ._reading import Layout
from ._response import Response, seen_values
from ._uncertainty import Calibration, ModePosterior, Posterior

# The parts of a sample that differ between modes.
_PER_MODE = "y", "gradients", "precisions", "residuals", "errors"
_PLAIN = "target_names", "seen", "crashed", "stated_noise"


def to_saved(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes with the fitted objects as plain data, less what can be derived."""
    state = state | {"distributions": to_portable(state["distributions"])}
    if (response := state.pop("_response", None)) is None:
        return state
    layout = response.layout._replace(declared=to_portable(response.layout.declared))
    state |= {f"_{name}": value for name, value in layout._asdict().items()}
    mixture, posterior = response.mixture, response.known_posterior
    modes = [
        {"function": mode.to_state(), "measures": [vars(t.measure) for t in mode.kernel.inputs]}
        for mode in mixture.modes
    ]
    saved = {"modes": modes, "loadings": mixture.loadings, "offsets": mixture.offsets}
    saved |= {name: getattr(response, name) for name in _PLAIN}
    if posterior:
        sample = {key: value for key, value in response.sample.items() if key not in _PER_MODE}
        saved |= {"sample": sample, "centres": posterior.centres, "targets": posterior.targets}
        for mode, mode_posterior in zip(modes, posterior.modes, strict=True):
            mode |= _posterior_to_saved(mode_posterior)
    return state | {"_saved": saved}


def from_saved(state: dict[str, Any]) -> dict[str, Any]:
    """Undo `to_saved`. Older formats lack the parameters that have a default here."""
    state = {"robust": False, "link": "identity", "noise": "auto", "n_jobs": None, **state}
    state["distributions"] = from_portable(state["distributions"])
    if "_centres" in state:
        state = _migrated(state)
    if "_saved" not in state:
        return state
    saved: Any = state.pop("_saved")
    state = {"_target_name": "y"} | state | {"_declared": from_portable(state["_declared"])}
    layout = Layout._make(state.pop(f"_{name}") for name in Layout._fields)
    kernels, sample = state["_kernels"], saved.get("sample")
    surrogates = list(map(_surrogate, kernels, saved["modes"]))
    mixture = Mixture(surrogates, saved["loadings"], saved["offsets"])
    declared = [entry is not None for entry in layout.declared]
    varies = [len(np.unique(x)) > 1 for x in sample["X"].T] if sample else declared
    described = zip(layout.names, layout.columns, varies, mixture.measures, declared, strict=True)
    inputs = [
        Input(name, column["kind"] == "category", not varying, measure, is_declared)
        for name, column, varying, measure, is_declared in described
    ]
    link, posterior, targets = state["link_"], None, saved.get("targets", np.empty((0, 0)))
    if sample:
        pairs = zip(surrogates, saved["modes"], strict=True)
        modes = [_posterior(surrogate, inputs, sample, mode) for surrogate, mode in pairs]
        posterior = Posterior(modes, mixture.loadings, saved["centres"], targets)
    if "seen" not in saved:
        saved["seen"] = [seen_values(y, np.zeros_like(y), link) for y in targets.T]
        saved |= {"crashed": np.empty((0, len(inputs))), "stated_noise": np.nan * mixture.offsets}
    plain = {name: saved[name] for name in _PLAIN}
    response = Response(mixture, link, layout, inputs, known_posterior=posterior, **plain)
    return state | {"_response": response}


def _surrogate(kernel: HDMRKernel, mode: dict[str, Any]) -> Surrogate:
    measures = [Measure(**fields) for fields in mode["measures"]]
    terms = list(map(InputTerms, kernel.given_inputs().values(), measures))
    full = FullKernel(terms, np.array(list((kernel.order_weights or {}).values()), dtype=float))
    if "function" in mode:
        return Surrogate.from_state(full, mode["function"])
    return Surrogate.exact(full, mode["centres"], mode["coef"])


def _posterior_to_saved(mode: ModePosterior) -> dict[str, Any]:
    return {
        "mean": mode.mean,
        "loss": list(mode.loss),
        "settings": mode.settings._asdict(),
        "sample": {key: value for key, value in mode.sample.items() if key in _PER_MODE},
        "posterior": mode.features and mode.features.to_state(),
        "held_out": mode.held_out,
        "calibration": mode.calibration,
    }


def _posterior(
    surrogate: Surrogate, inputs: list[Input], sample: Any, mode: dict[str, Any]
) -> ModePosterior:
    features, held_out = mode.get("posterior"), mode.get("held_out")
    return ModePosterior(
        surrogate,
        mode["mean"],
        Loss(*mode["loss"]),
        Settings(**mode["settings"]),
        inputs,
        sample | mode["sample"],
        features and FeatureProcess.from_state(surrogate.kernel, features),
        np.empty(0) if held_out is None else held_out,
        mode["calibration"] or Calibration(),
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
