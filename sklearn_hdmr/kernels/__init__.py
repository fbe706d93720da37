"""Zero-mean kernels on one input, and the HDMR kernel that joins them."""

from ._base import Family, Hybrid, Kernel, Range
from ._families import (
    Categorical,
    Exponential,
    Fourier,
    Gaussian,
    Matern,
    Missing,
    Polynomial,
    Profile,
)
from ._hdmr_kernel import HDMRKernel, InputKernel

__all__ = [
    "Categorical",
    "Exponential",
    "Family",
    "Fourier",
    "Gaussian",
    "HDMRKernel",
    "Hybrid",
    "InputKernel",
    "Kernel",
    "Matern",
    "Missing",
    "Polynomial",
    "Profile",
    "Range",
]
