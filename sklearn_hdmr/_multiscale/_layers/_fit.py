"""What a rule is asked to fit, and what it returns."""

from collections.abc import Callable
from typing import NamedTuple, NotRequired, TypedDict

from ..._arrays import Floats, Mask
from ._terms import Term

# The standard deviation of the noise is taken to be at least this share of ε.
_SHARE_OF_TUBE = 0.1
# inflation = 1 + _INFLATION / max(residual degrees of freedom, _LEAST_FREEDOM)
_INFLATION, _LEAST_FREEDOM = 12, 3


class Plan(NamedTuple):
    """The layers to fit and the user's choices, in units of the first scale and of y's spread."""

    scales: Floats
    is_tone: Mask
    is_open: bool
    """Whether the fit may add to these layers what it finds, such as jumps."""
    is_stated: Mask
    """Which tones the user knows to be there."""
    n_levels: tuple[int, ...] = ()
    """The levels of each covariate, or 0 if numeric. Their layers follow those of `scales`."""
    epsilon: float = 0.0
    noise: float | None = None
    on_step: Callable[[], object] = lambda: None

    @property
    def least(self) -> float:
        """The least variance of the noise. Detail far inside the tube would be ignored anyway."""
        return (_SHARE_OF_TUBE * self.epsilon) ** 2


class Spread(TypedDict):
    """What the uncertainty of some terms is computed from."""

    inflation: float
    """The factor on a variance that allows for the gains and the noise having been estimated."""
    priors: list[Floats]
    """The prior variances of the weights of the leading terms, which were fitted jointly."""
    row_variances: Floats
    """The noise variance that the joint fit assumed for each row."""
    posteriors: list[Floats]
    """The posterior variances of the weights of the other terms."""
    powers: list[float]
    """The prior variance of each term, averaged over the rows."""
    noise: Floats
    """The variance of a new observation's noise, at each row."""
    hidden_jumps: NotRequired[Floats]
    """A row for each possible jump: the two samples that it lies between, and its RMS size."""


class SignalFit(TypedDict):
    """The model of one signal. A plain dict, because it is saved."""

    terms: list[Term]
    spread: NotRequired[Spread]
    errors: NotRequired[dict[int, float]]
    """The standard error of the frequency of each layer that is a cycle."""


def inflation(n_left: float) -> float:
    """Return the `inflation` of a fit that leaves this many degrees of freedom to the noise."""
    return 1 + _INFLATION / max(n_left, _LEAST_FREEDOM)
