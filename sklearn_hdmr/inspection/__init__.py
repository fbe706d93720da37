"""Plots of fitted models, in the style of scikit-learn's displays. They need the `plot` extra."""

from ._components import ComponentDisplay
from ._fit import FitDisplay
from ._indices import InteractionDisplay, SobolIndicesDisplay
from ._layers import LayerErrorDisplay, LayersDisplay
from ._spectrum import SpectrumDisplay

__all__ = [
    "ComponentDisplay",
    "FitDisplay",
    "InteractionDisplay",
    "LayerErrorDisplay",
    "LayersDisplay",
    "SobolIndicesDisplay",
    "SpectrumDisplay",
]
