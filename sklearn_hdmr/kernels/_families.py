"""The built-in one-input kernels, with the closed forms of their means."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from math import comb
from numbers import Integral, Real

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy import interpolate, special

from .._arrays import Floats
from .._inputs import Measure
from ._base import Family, Range

MATERN_POLYNOMIALS = {0.5: (1.0,), 1.5: (1.0, 1.0), 2.5: (1.0, 1.0, 1 / 3)}


@dataclass(repr=False, eq=False)
class Gaussian(Family):
    """The kernel ``exp(-(x - z)² / (2 length_scale²))``, for smooth effects.

    Parameters
    ----------
    length_scale : float, default=None
        In a model, in standard deviations of the input. None learns it.
    weight : float, default=None
        The multiplier of this term. None learns it.
    """

    length_scale: float | None = None
    ranges = {"length_scale": Range(0.01, 2.5, 100.0)}

    def evaluate(self, x: Floats, z: Floats) -> Floats:
        """Return K(x, z) element by element."""
        assert self.length_scale is not None
        return np.exp((x - z) ** 2 * (-0.5 / self.length_scale**2))

    def mean(self, x: Floats, measure: Measure) -> Floats:
        """Return m(x), in closed form for a uniform or normal input."""
        assert self.length_scale is not None
        if measure.uniform:
            low, high = measure.uniform
            reach = np.sqrt(2) * self.length_scale
            area = special.erf((high - x) / reach) + special.erf((x - low) / reach)
            return area * np.sqrt(np.pi) * reach / (2 * (high - low))
        if measure.normal:
            centre, deviation = measure.normal
            width = np.hypot(self.length_scale, deviation)
            return self.length_scale / width * np.exp(-(((x - centre) / width) ** 2) / 2)
        return super().mean(x, measure)

    def grand_mean(self, measure: Measure) -> float:
        """Return M, in closed form for a uniform or normal input."""
        assert self.length_scale is not None
        if measure.uniform:
            span = np.ptp(measure.uniform) / (np.sqrt(2) * self.length_scale)
            return (np.sqrt(np.pi) * span * special.erf(span) + np.expm1(-(span**2))) / span**2
        if measure.normal:
            return self.length_scale / np.hypot(self.length_scale, np.sqrt(2) * measure.normal[1])
        return super().grand_mean(measure)


@dataclass(repr=False, eq=False)
class Exponential(Family):
    """The kernel ``exp(-|x - z| / length_scale)``, for kinks, steps and rough effects.

    Li et al. write the decay length as 2l², so their l is ``sqrt(length_scale / 2)``.

    Parameters
    ----------
    length_scale : float, default=None
        In a model, in standard deviations of the input. None learns it.
    weight : float, default=None
        The multiplier of this term. None learns it.
    """

    length_scale: float | None = None
    ranges = {"length_scale": Range(0.01, 2.5, 100.0)}

    def evaluate(self, x: Floats, z: Floats) -> Floats:
        """Return K(x, z) element by element."""
        assert self.length_scale is not None
        return np.exp(np.abs(x - z) * (-1 / self.length_scale))

    def mean(self, x: Floats, measure: Measure) -> Floats:
        """Return m(x), in closed form for a uniform or normal input."""
        length = self.length_scale
        assert length is not None
        if measure.uniform:
            low, high = measure.uniform
            nearest = np.clip(x, low, high)
            area = -np.expm1((low - nearest) / length) - np.expm1((nearest - high) / length)
            return area * length / (high - low) * self.evaluate(x, nearest)
        if measure.normal:
            centre, deviation = measure.normal
            score, rate = (x - centre) / deviation, deviation / length
            return _one_sided_mean(score, rate) + _one_sided_mean(-score, rate)
        return super().mean(x, measure)

    def grand_mean(self, measure: Measure) -> float:
        """Return M, in closed form for a uniform or normal input."""
        assert self.length_scale is not None
        if measure.uniform:
            span = np.ptp(measure.uniform) / self.length_scale
            return 2 * (span + np.expm1(-span)) / span**2
        if measure.normal:
            return special.erfcx(measure.normal[1] / self.length_scale)
        return super().grand_mean(measure)


def _one_sided_mean(score: Floats, rate: float) -> Floats:
    """Integrate exp(-rate (score - t)) over t < score, for a standard normal t."""
    # Each form overflows on the side where the other is used.
    gap = rate - score
    near = np.exp(-(score**2) / 2) * special.erfcx(np.maximum(gap, 0) / np.sqrt(2)) / 2
    far = np.exp(rate * (np.minimum(gap, 0) - rate / 2)) * special.ndtr(-gap)
    return np.where(gap > 0, near, far)


@dataclass(repr=False, eq=False)
class Matern(Family):
    """The kernel ``p(r) exp(-r)``, for effects that are smooth only up to a point.

    r is ``sqrt(2 nu) |x - z| / length_scale``, and p is 1, ``1 + r`` or ``1 + r + r² / 3``. It
    rings less around a jump than a Gaussian kernel, and swings less beyond the data.

    Parameters
    ----------
    length_scale : float, default=None
        In a model, in standard deviations of the input. None learns it.
    nu : {0.5, 1.5, 2.5}, default=1.5
        The smoothness: the effect has ``nu - 0.5`` derivatives.
    weight : float, default=None
        The multiplier of this term. None learns it.
    """

    length_scale: float | None = None
    nu: float = 1.5
    ranges = {"length_scale": Range(0.01, 2.5, 100.0)}

    def evaluate(self, x: Floats, z: Floats) -> Floats:
        """Return K(x, z) element by element."""
        assert self.length_scale is not None
        r = np.abs(x - z) * ((2 * self.nu) ** 0.5 / self.length_scale)
        polynomial = reduce(lambda p, c: p * r + c, reversed(MATERN_POLYNOMIALS[self.nu]))
        return polynomial * np.exp(-r)

    def check(self) -> None:
        """Raise ValueError if a parameter is out of its domain."""
        super().check()
        if self.nu not in list(MATERN_POLYNOMIALS):
            raise ValueError(
                f"The nu of Matern must be 0.5, 1.5 or 2.5; got {self.nu!r}. "
                "For a smoother effect, use Gaussian."
            )


@dataclass(repr=False, eq=False)
class Polynomial(Family):
    """The kernel ``(x z + 1) ** degree``.

    Parameters
    ----------
    degree : int, default=3
        The highest power of the input.
    weight : float, default=None
        The multiplier of this term. None learns it.
    """

    degree: int = 3

    def evaluate(self, x: Floats, z: Floats) -> Floats:
        """Return K(x, z) element by element."""
        return (x * z + 1) ** self.degree

    def mean(self, x: Floats, measure: Measure) -> Floats:
        """Return m(x) from the moments of the input."""
        return polyval(x, self._mean_coefficients(measure))

    def grand_mean(self, measure: Measure) -> float:
        """Return M from the moments of the input."""
        return float(self._binomials() @ self._moments(measure) ** 2)

    def check(self) -> None:
        """Raise ValueError if a parameter is out of its domain."""
        super().check()
        if not (isinstance(self.degree, Integral) and 1 <= self.degree <= 20):
            raise ValueError(f"The degree must be an integer from 1 to 20; got {self.degree!r}.")

    def _mean_coefficients(self, measure: Measure) -> Floats:
        return self._binomials() * self._moments(measure)

    def _binomials(self) -> Floats:
        return np.array([comb(self.degree, j) for j in range(self.degree + 1)], dtype=float)

    def _moments(self, measure: Measure) -> Floats:
        powers = np.arange(self.degree + 1)
        if measure.uniform:
            low, high = measure.uniform
            return (high ** (powers + 1) - low ** (powers + 1)) / ((powers + 1) * (high - low))
        nodes, weights = measure.nodes, measure.weights
        if measure.normal:
            scores, weights = special.roots_hermitenorm(self.degree + 1)
            nodes = measure.normal[0] + measure.normal[1] * scores
        return np.average(nodes[:, None] ** powers, axis=0, weights=weights)


@dataclass(repr=False, eq=False)
class Fourier(Family):
    """The periodic kernel ``(1 - q²) / (2 (1 - 2 q cos(2π (x - z) / period) + q²))``.

    Parameters
    ----------
    q : float, default=None
        Between 0 and 1. Harmonic j has the variance ``q ** j``. None learns it.
    period : float, default=sqrt(12)
        In a model, in standard deviations of the input. The default is the whole interval of a
        uniform input.
    weight : float, default=None
        The multiplier of this term. None learns it.
    """

    q: float | None = None
    period: float = 12**0.5
    ranges = {"q": Range(1e-4, 0.3, 0.9)}

    def evaluate(self, x: Floats, z: Floats) -> Floats:
        """Return K(x, z) element by element."""
        assert self.q is not None
        cosine = np.cos((x - z) * (2 * np.pi / self.period))
        return (1 - self.q**2) / (2 * (1 - 2 * self.q * cosine + self.q**2))

    def mean(self, x: Floats, measure: Measure) -> Floats:
        """Return m(x), in closed form for a uniform input."""
        assert self.q is not None
        if not measure.uniform:
            return super().mean(x, measure)
        low, high = (2 * np.pi * (bound - x) / self.period for bound in measure.uniform)
        # Σ qʲ sin(jθ) / j = −arg(1 − q exp(iθ))
        start, end = (np.angle(1 - self.q * np.exp(1j * angle)) for angle in (low, high))
        return 0.5 + (start - end) * self.period / (2 * np.pi * np.ptp(measure.uniform))

    def check(self) -> None:
        """Raise ValueError if a parameter is out of its domain."""
        super().check()
        if self.q is not None and self.q >= 1:
            raise ValueError(f"The q of Fourier must lie between 0 and 1; got {self.q!r}.")
        if not (isinstance(self.period, Real) and 0 < self.period < np.inf):
            raise ValueError(f"The period must be a positive number; got {self.period!r}.")


@dataclass(repr=False, eq=False)
class Profile(Family):
    """The kernel ``1 + g(x) g(z)``, which lets an input act through one known shape g.

    The automatic kernel adds one to each input when interactions repeat the shapes of the main
    effects, as they do in a product. g is a quintic B-spline in the input's own units, continued
    as a straight line for one more width on each side. If the input has `gaps`, g is on the axis
    without them.

    Parameters
    ----------
    knots : sequence of float
        The knots of the spline, as ``scipy.interpolate.BSpline`` takes them.
    coef : sequence of float
        The coefficients of the spline.
    weight : float, default=None
        The multiplier of this term. None learns it.
    """

    knots: Sequence[float]
    coef: Sequence[float]

    @classmethod
    def through(cls, x: Floats, values: Floats, weight: float | None = None) -> Profile:
        """Return the profile whose shape has the given values at six or more ascending x."""
        spline = interpolate.make_interp_spline(x, values, k=5)
        return cls(tuple(spline.t.tolist()), tuple(spline.c.tolist()), weight=weight)

    def evaluate(self, x: Floats, z: Floats) -> Floats:
        """Return K(x, z) element by element."""
        return 1 + self.shape(x) * self.shape(z)

    def mean(self, x: Floats, measure: Measure) -> Floats:
        """Return m(x) from the mean of the shape."""
        return 1 + self.shape(x) * (measure.weights @ self.shape(measure.nodes))

    def shape(self, x: Floats) -> Floats:
        """Return g(x)."""
        spline, x = _quintic(tuple(self.knots), tuple(self.coef)), np.asarray(x)
        inside, width = np.clip(x, self.knots[0], self.knots[-1]), self.knots[-1] - self.knots[0]
        values = spline(inside)
        if (is_beyond := x != inside).any():
            reach = np.clip((x - inside)[is_beyond], -width, width)
            values[is_beyond] += spline(inside[is_beyond], 1) * reach
        return values

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"Profile(<{len(self.coef)} coefficients>, weight={self.weight})"


@lru_cache(maxsize=64)
def _quintic(knots: tuple[float, ...], coef: tuple[float, ...]) -> interpolate.BSpline:
    """Return the spline, cached since SciPy's checks take longer than evaluating it."""
    return interpolate.BSpline(knots, coef, 5)


@dataclass(repr=False, eq=False)
class Categorical(Family):
    """The kernel that is 1 for equal levels and 0 otherwise.

    Parameters
    ----------
    weight : float, default=None
        The multiplier of this term. None learns it.
    """

    def evaluate(self, x: Floats, z: Floats) -> Floats:
        """Return K(x, z) element by element."""
        return (x == z).astype(float)


@dataclass(repr=False, eq=False)
class Missing(Categorical):
    """The categorical kernel on whether a numeric input is missing.

    The other families are zero at a missing value; this term lets it have an effect.

    Parameters
    ----------
    weight : float, default=None
        The multiplier of this term. None learns it.
    """

    def _centred(self, x: Floats, z: Floats, measure: Measure) -> Floats:
        # A declared distribution has all its mass on present values, so centring removes their
        # block of the kernel and leaves that of the missing ones.
        return np.outer(np.isnan(x), np.isnan(z)).astype(float)
