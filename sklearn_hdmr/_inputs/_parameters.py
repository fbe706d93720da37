"""Checks on scalar parameters, and on references to columns."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._arrays import Floats

# The most values in one result. They take 800 MB.
_MAX_VALUES = 100_000_000


def check_number(
    name: str,
    value: Any,
    low: float,
    high: float = np.inf,
    *,
    closed: bool = False,
    kind: type = Real,
) -> None:
    """Require a number above `low`, or equal to it if `closed`, and below `high`."""
    valid = isinstance(value, kind) and not isinstance(value, bool)
    number: Any = value
    if not (valid and (low <= number if closed else low < number) and number < high):
        noun = "a number" if kind is Real else "an integer"
        interval = f"{'[' if closed else '('}{low:g}, {high:g})"
        raise ValueError(f"{name} must be {noun} in {interval}; got {value!r}.")


def checked_count(name: str, value: Any, low: int, high: float = np.inf) -> int:
    """Require a whole number from `low` to `high`, which may be written as a float, like 1e6."""
    if isinstance(value, float | np.floating) and value.is_integer():
        value = int(value)
    check_number(name, value, low, high + 1, closed=True, kind=Integral)
    return int(value)


def check_result_size(count: int, n_targets: int, noun: str, remedy: str) -> None:
    """Refuse a result that would have too many values."""
    if count * n_targets > _MAX_VALUES:
        raise ValueError(
            f"{count:,} {noun} of {n_targets:,} targets are more than the limit of "
            f"{_MAX_VALUES:,} values. {remedy}."
        )


def check_std_or_cov(return_std: bool, return_cov: bool) -> None:
    """Refuse a request for both the standard deviation and the covariance."""
    if return_std and return_cov:
        raise ValueError("Ask for one of return_std and return_cov: the second holds both.")


def check_confidence_level(level: Any) -> None:
    """Require None, or a probability."""
    if level is not None:
        check_number("confidence_level", level, 0, 1)


def check_flag(name: str, value: Any) -> None:
    """Require True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")


def number_or_auto(
    name: str, value: Any, low: float, high: float = np.inf, *, closed: bool = False
) -> float | None:
    """Return the number, or None for "auto"."""
    if isinstance(value, str) and value == "auto":
        return None
    check_number(f'{name}, unless it is "auto",', value, low, high, closed=closed)
    return float(value)


def checked_noise(noise: Any, n_targets: int, *, may_be_zero: bool = False) -> Floats | None:
    """Return the stated noise of each target, or None for "auto"."""
    if isinstance(noise, str) and noise == "auto":
        return None
    values = np.atleast_1d(noise)
    is_valid = values.dtype.kind in "iuf" and values.shape in ((1,), (n_targets,))
    is_valid = is_valid and np.isfinite(values).all() and values.min() >= 0
    if not (is_valid and (may_be_zero or values.all())):
        raise ValueError(
            f'noise must be "auto", a positive number, or one for each target; got {noise!r}. '
            f"For exact data, give {'0' if may_be_zero else 'the precision of y'}."
        )
    return np.broadcast_to(values, n_targets).astype(float)


def random_generator(random_state: Any) -> np.random.Generator:
    """Return a generator for a seed. It never touches NumPy's global one."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31, size=4)
    elif isinstance(random_state, np.random.Generator | np.random.BitGenerator):
        # SciPy's qmc would spawn from the generator's first seed, and ignore its state.
        random_state = np.random.default_rng(random_state).integers(2**31, size=4)
    return np.random.default_rng(random_state)


def target_position(target: Any, names: list[str] | None) -> int:
    """Return the position of the column of y that a name or a position refers to."""
    return column_position(target, names or ["y"], "target", table="y")


def input_subset(features: int | str | Sequence[int | str], names: list[str]) -> list[int]:
    """Return the ascending positions of one or more different columns of X."""
    keys = [features] if isinstance(features, str | int | np.integer) else list(features)
    positions = sorted({column_position(key, names, "features") for key in keys})
    if not positions or len(positions) < len(keys):
        raise ValueError(
            f"features must list one or more different columns; got {features!r}. "
            "The constant component is intercept_."
        )
    return positions


def column_position(key: Any, names: list[str], parameter: str, *, table: str = "X") -> int:
    """Return the position of the column that a name or a position refers to."""
    if isinstance(key, str) and key in names:
        return names.index(key)
    if isinstance(key, int | np.integer) and not isinstance(key, bool) and 0 <= key < len(names):
        return int(key)
    raise ValueError(
        f"{parameter} refers to {key!r}, which is not a column of {table}. Use a position from 0 "
        f"to {len(names) - 1}, or one of the names {names}."
    )
