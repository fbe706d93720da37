"""Learn the kernel: the prior, the evidence, its optimiser, and the choice of form."""

from ._forms import N_STAGES
from ._learning import learn

__all__ = ["N_STAGES", "learn"]
