"""Plots of fitted models, in the style of scikit-learn's displays. They need the `plot` extra."""

from ._components import ComponentDisplay
from ._distribution import OutputDistributionDisplay
from ._fit import FitDisplay
from ._indices import InteractionDisplay, SobolCurvesDisplay, SobolIndicesDisplay
from ._inferred import InferredInputsDisplay
from ._layers import LayerErrorDisplay, LayersDisplay
from ._spectrum import SpectrumDisplay

__all__ = [
    "ComponentDisplay",
    "FitDisplay",
    "InferredInputsDisplay",
    "InteractionDisplay",
    "LayerErrorDisplay",
    "LayersDisplay",
    "OutputDistributionDisplay",
    "SobolCurvesDisplay",
    "SobolIndicesDisplay",
    "SpectrumDisplay",
]
