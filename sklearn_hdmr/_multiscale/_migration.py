"""The state of a HierarchicalSVR that was saved in an earlier format, in today's form."""

from typing import Any

import numpy as np

from ._layers import SignalFit, new_term
from ._model import Model
from ._spectra import TONE, with_all_fields


def migrated(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state with the attributes that it lacks, and its layers as terms."""
    # A model from before covariates is refitted as it was fitted, on all its columns.
    state = {"noise": "auto", "robust": False, "periods": None, "covariates": None, **state}
    if "_model" in state:
        return {"_covariates": [], **state, "tones_": with_all_fields(state["tones_"])}
    if "_layers" not in state:
        return state
    terms, on_lattice = [], "bumps" if np.count_nonzero(state["_factors"]) <= 1 else "splines"
    layers = zip(state.pop("_layers"), state.pop("_ratios"), strict=True)
    for number, (layer, scale) in enumerate(layers):
        terms.append(new_term(number, "constant", weights=np.array([layer["intercept"]])))
        if len(centres := layer["centres"]):
            kind: Any = "gaussians" if centres.ndim == 2 else on_lattice
            terms.append(new_term(number, kind, centres, float(scale), weights=layer["weights"]))
    model = Model(
        fits=[SignalFit(terms=terms)],
        loadings=np.array([[state.pop("_unit")]]),
        offsets=np.zeros(1),
        epsilon=np.array([state["epsilon_"]]),
    )
    return state | {
        "_model": model,
        "_shape": (),
        "_covariates": [],
        "_warp": np.inf,
        "layer_kinds_": np.full(state["n_layers_"], "bumps"),
        "tones_": np.empty(0, TONE),
        "jumps_": np.empty(0),
        "noise_": np.nan,
        "outliers_": np.empty(0, dtype=np.intp),
        "selector_": None,
    }
