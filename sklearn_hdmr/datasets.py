"""Standard test functions for sensitivity analysis, with their input distributions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from ._arrays import Floats

__all__ = [
    "Problem",
    "borehole",
    "friedman",
    "ishigami",
    "morris",
    "oakley_ohagan",
    "otl_circuit",
    "piston",
    "sobol_g",
    "wing_weight",
]


@dataclass(frozen=True, eq=False)
class Problem:
    """A function of independent random inputs.

    Attributes
    ----------
    function : callable
        Maps an array of shape (n_samples, n_features) to one of shape (n_samples,).
    distributions : list of frozen scipy.stats distributions
        One for each input.
    feature_names : list of str
        The names of the inputs.
    first_order, total_order : ndarray of shape (n_features,) or None
        The analytic Sobol indices, where they exist.
    variance : float or None
        The analytic variance, where it exists.

    Examples
    --------
    >>> from sklearn_hdmr.datasets import ishigami
    >>> X, y = ishigami().sample(100, random_state=0)
    >>> X.shape, y.shape
    ((100, 3), (100,))
    """

    function: Callable[[Floats], Floats]
    distributions: list[Any]
    feature_names: list[str]
    first_order: Floats | None = None
    total_order: Floats | None = None
    variance: float | None = None

    def sample(
        self, n_samples: int, *, noise: float = 0.0, random_state: Any = None
    ) -> tuple[Floats, Floats]:
        """Draw independent inputs and evaluate the function.

        Parameters
        ----------
        n_samples : int
            The number of rows.
        noise : float, default=0.0
            The standard deviation of Gaussian noise added to y.
        random_state : int, Generator or None, default=None
            The seed.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
            The inputs.
        y : ndarray of shape (n_samples,)
            The outputs.
        """
        rng = np.random.default_rng(random_state)
        levels = rng.random((len(self.distributions), n_samples))
        X = np.column_stack([d.ppf(p) for d, p in zip(self.distributions, levels, strict=True)])
        return X, self.function(X) + rng.normal(0, noise, n_samples)


def _physical(formula: Callable[..., Floats], **inputs: Any) -> Problem:
    """Return the problem for a formula of named inputs, each a distribution or a range."""
    distributions = [
        stats.uniform(d[0], d[1] - d[0]) if isinstance(d, tuple) else d for d in inputs.values()
    ]
    return Problem(lambda X: formula(*np.asarray(X, dtype=float).T), distributions, list(inputs))


def _numbered(
    formula: Callable[[Floats], Floats],
    distribution: Any,
    n_inputs: int,
    variances: tuple[ArrayLike, ArrayLike, float] | None = None,
) -> Problem:
    """Return the problem with inputs x0, x1, …; `variances` is (first-order, total, Var y)."""
    known: list[Any] = []
    if variances:
        first, total, overall = variances
        known = [np.divide(first, overall), np.divide(total, overall), float(overall)]
    names = [f"x{i}" for i in range(n_inputs)]
    return Problem(
        lambda X: formula(np.asarray(X, dtype=float)), [distribution] * n_inputs, names, *known
    )


def ishigami(a: float = 7.0, b: float = 0.1) -> Problem:
    """Return ``sin x₀ + a sin² x₁ + b x₂⁴ sin x₀`` on [−π, π]³, with analytic indices.

    Parameters
    ----------
    a, b : float, default=7.0 and 0.1
        The coefficients.

    Returns
    -------
    Problem
        A function whose third input acts only through an interaction.
    """

    def formula(X: Floats) -> Floats:
        return np.sin(X[:, 0]) + a * np.sin(X[:, 1]) ** 2 + b * X[:, 2] ** 4 * np.sin(X[:, 0])

    first = np.array([(1 + b * np.pi**4 / 5) ** 2 / 2, a**2 / 8, 0])
    pair = 8 * b**2 * np.pi**8 / 225
    variances = first, first + pair * np.array([1, 0, 1]), first.sum() + pair
    return _numbered(formula, stats.uniform(-np.pi, 2 * np.pi), 3, variances)


def sobol_g(a: Sequence[float] = (0, 1, 4.5, 9, 99, 99, 99, 99)) -> Problem:
    """Return Sobol's ``Π (|4xᵢ − 2| + aᵢ) / (1 + aᵢ)`` on the unit cube, with analytic indices.

    Parameters
    ----------
    a : sequence of float, default=(0, 1, 4.5, 9, 99, 99, 99, 99)
        One coefficient for each input. A larger one makes the input matter less.

    Returns
    -------
    Problem
        A product with a kink in every input.
    """
    damping = 1 + np.asarray(a, dtype=float)

    def formula(X: Floats) -> Floats:
        return (1 + (np.abs(4 * X - 2) - 1) / damping).prod(axis=1)

    first = 1 / (3 * damping**2)
    moment = np.prod(1 + first)
    variances = first, first * moment / (1 + first), moment - 1
    return _numbered(formula, stats.uniform(), len(damping), variances)


def friedman() -> Problem:
    """Return ``10 sin(πx₀x₁) + 20 (x₂ − ½)² + 10 x₃ + 5 x₄``, with analytic indices.

    Returns
    -------
    Problem
        Ten inputs on [0, 1], the last five of them idle.
    """

    def formula(X: Floats) -> Floats:
        wave = 10 * np.sin(np.pi * X[:, 0] * X[:, 1])
        return wave + 20 * (X[:, 2] - 0.5) ** 2 + X[:, 3:5] @ [10, 5]

    (si, ci), si_double = special.sici(np.pi), special.sici(2 * np.pi)[0]
    mean = (np.euler_gamma + np.log(np.pi) - ci) / np.pi
    wave = 100 * (0.5 - si_double / (4 * np.pi) - mean**2)
    main = 100 * ((2 * si - si_double) / np.pi - 4 / np.pi**2 - mean**2)
    rest = [20 / 9, 100 / 12, 25 / 12, 0, 0, 0, 0, 0]
    variances = [main, main, *rest], [wave - main, wave - main, *rest], wave + sum(rest)
    return _numbered(formula, stats.uniform(), 10, variances)


def morris() -> Problem:
    """Return Morris's screening function, with its minor coefficients fixed at ±1.

    Returns
    -------
    Problem
        Twenty inputs on [0, 1], with interactions up to the fourth order.
    """
    signs = (-1.0) ** np.arange(1, 21)
    linear = np.r_[np.full(10, 20.0), signs[10:]]
    pairwise = np.outer(signs, signs)
    pairwise[:6, :6] = -15

    def formula(X: Floats) -> Floats:
        w = 2 * np.where(np.isin(np.arange(20), [2, 4, 6]), 1.1 * X / (X + 0.1), X) - 1
        second = np.einsum("ni,ij,nj->n", w, np.triu(pairwise, 1), w)
        third = sum(w[:, i] * w[:, j] * w[:, j + 1 : 5].sum(1) for j in range(4) for i in range(j))
        return w @ linear + second - 10 * third + 5 * w[:, :4].prod(axis=1)

    return _numbered(formula, stats.uniform(), 20)


def oakley_ohagan(a: ArrayLike, M: ArrayLike) -> Problem:
    """Return ``a₀·x + a₁·sin x + a₂·cos x + xᵀMx`` of standard normals, with analytic indices.

    Parameters
    ----------
    a : array-like of shape (3, n_features)
        The coefficients of x, sin x and cos x. Oakley and O'Hagan's own, for 15 inputs, are not
        included.
    M : array-like of shape (n_features, n_features)
        The matrix of the quadratic form.

    Returns
    -------
    Problem
        A function with many small pairwise interactions.
    """
    (line, sine, cosine), form = np.asarray(a, dtype=float), np.asarray(M, dtype=float)

    def formula(X: Floats) -> Floats:
        return X @ line + np.sin(X) @ sine + np.cos(X) @ cosine + ((X @ form) * X).sum(axis=1)

    square = np.diag(form)
    first = line**2 + 2 * square**2 + 2 * np.exp(-0.5) * (line * sine - cosine * square)
    first += sine**2 * (1 - np.exp(-2)) / 2 + cosine**2 * (1 - np.exp(-1)) ** 2 / 2
    interactions = ((form + form.T) ** 2).sum(axis=1) - 4 * square**2
    variances = first, first + interactions, first.sum() + interactions.sum() / 2
    return _numbered(formula, stats.norm(), len(line), variances)


def borehole() -> Problem:
    """Return the flow of water through a borehole between two aquifers, in m³ a year.

    Returns
    -------
    Problem
        Eight inputs, listed in its `feature_names`: one normal, one log-normal and six uniform.
        Their units are metres and years.
    """

    def flow(*inputs: Floats) -> Floats:
        radius, reach, upper, upper_head, lower, lower_head, length, conductivity = inputs
        aquifers = np.log(reach / radius) * (1 / upper + 1 / lower)
        resistance = aquifers + 2 * length / (radius**2 * conductivity)
        return 2 * np.pi * (upper_head - lower_head) / resistance

    return _physical(
        flow,
        radius=stats.norm(0.1, 0.0161812),
        radius_of_influence=stats.lognorm(1.0056, scale=np.exp(7.71)),
        upper_transmissivity=(63070, 115600),
        upper_head=(990, 1110),
        lower_transmissivity=(63.1, 116),
        lower_head=(700, 820),
        length=(1120, 1680),
        conductivity=(9855, 12045),
    )


def wing_weight() -> Problem:
    """Return the weight of a light aircraft's wing, in pounds.

    Returns
    -------
    Problem
        Ten uniform inputs.
    """

    def weight(*inputs: Floats) -> Floats:
        area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint = inputs
        shape = (
            aspect**0.6 * taper**0.04 / (100 * thickness) ** 0.3 / np.cos(np.radians(sweep)) ** 0.9
        )
        loading = fuel**0.0035 * pressure**0.006 * (load * gross) ** 0.49
        return 0.036 * area**0.758 * shape * loading + area * paint

    return _physical(
        weight,
        area=(150, 200),
        fuel_weight=(220, 300),
        aspect_ratio=(6, 10),
        sweep=(-10, 10),
        dynamic_pressure=(16, 45),
        taper_ratio=(0.5, 1),
        thickness_ratio=(0.08, 0.18),
        load_factor=(2.5, 6),
        gross_weight=(1700, 2500),
        paint_weight=(0.025, 0.08),
    )


def piston() -> Problem:
    """Return the cycle time of a piston, in seconds.

    Returns
    -------
    Problem
        Seven uniform inputs.
    """

    def cycle_time(*inputs: Floats) -> Floats:
        mass, area, initial_volume, spring, pressure, ambient, filling = inputs
        gas = pressure * initial_volume * ambient / filling
        force = pressure * area + 19.62 * mass - spring * initial_volume / area
        stroke = (np.sqrt(force**2 + 4 * spring * gas) - force) / (2 * spring)
        return 2 * np.pi * np.sqrt(mass / (spring + gas / stroke**2))

    return _physical(
        cycle_time,
        mass=(30, 60),
        area=(0.005, 0.02),
        initial_volume=(0.002, 0.01),
        spring_coefficient=(1000, 5000),
        pressure=(90000, 110000),
        ambient_temperature=(290, 296),
        filling_temperature=(340, 360),
    )


def otl_circuit() -> Problem:
    """Return the midpoint voltage of an output transformerless push-pull circuit.

    Returns
    -------
    Problem
        Six uniform inputs: five resistances and a current gain.
    """

    def voltage(*inputs: Floats) -> Floats:
        b1, b2, feedback, c1, c2, gain = inputs
        load = gain * (c2 + 9)
        base = 12 * b2 / (b1 + b2) + 0.74 * (1 + feedback / c1)
        return (base * load + 11.35 * feedback) / (load + feedback)

    return _physical(
        voltage,
        Rb1=(50, 150),
        Rb2=(25, 70),
        Rf=(0.5, 3),
        Rc1=(1.2, 2.5),
        Rc2=(0.25, 1.2),
        gain=(50, 300),
    )
