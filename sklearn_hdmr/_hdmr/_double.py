"""Arrays with about 32 significant digits, each element the unevaluated sum of two doubles."""

from typing import NamedTuple

import numpy as np

from .._typing import Floats

_SLICE_BITS = 20


class Double:
    """Element-wise double-double arithmetic, accurate relative to the size of the operands."""

    def __init__(self, high: Floats, low: Floats | float = 0.0) -> None:
        self.high, self.low = high, low

    def __add__(self, other: "Double") -> "Double":
        # Knuth's two-sum
        total = self.high + other.high
        part = total - self.high
        error = (self.high - (total - part)) + (other.high - part)
        return Double(total, error + self.low + other.low)

    def __sub__(self, other: "Double") -> "Double":
        return self + Double(-other.high, -other.low)

    def __mul__(self, other: "Double") -> "Double":
        # Dekker's two-product
        product = self.high * other.high
        (a, b), (c, d) = _halves(self.high), _halves(other.high)
        error = ((a * c - product) + a * d + b * c) + b * d
        return Double(product, error + (self.high + self.low) * other.low + self.low * other.high)

    def partial_sums(self) -> list[float]:
        """Return a few numbers whose exact sum is the sum of the elements."""
        coarse = _round(self.high, 50 - int(self.high.size).bit_length())
        return [float(coarse.sum()), float(np.sum((self.high - coarse) + self.low))]


class Sliced(NamedTuple):
    """A matrix as a sum of three, the first two so short that their products are exact."""

    first: Floats
    second: Floats
    rest: Floats

    @classmethod
    def of(cls, matrix: Floats) -> "Sliced":
        first, both = _round(matrix, _SLICE_BITS), _round(matrix, 2 * _SLICE_BITS)
        return cls(first, both - first, matrix - both)

    def gram(self, rows: slice, columns: slice) -> Double:
        """Return a block of the matrix times its transpose."""
        a, b, c = (part[rows] for part in self)
        d, e, f = (part[columns].T for part in self)
        return Double(a @ d) + Double(a @ e + b @ d, b @ e + (a + b) @ f + c @ (d + e + f))


def _halves(values: Floats) -> tuple[Floats, Floats]:
    scaled = values * (2.0**27 + 1)
    high = scaled - (scaled - values)
    return high, values - high


def _round(values: Floats, bits: int) -> Floats:
    """Round to multiples of one power of two, leaving the largest value this many bits."""
    unit = np.ldexp(1.0, max(int(np.frexp(np.abs(values).max())[1]) - bits, -1000))
    return np.rint(values / unit) * unit
