"""Learn the kernel: the prior, the evidence, its optimiser, and the choice of form."""

from ._forms import MAX_RICH_INPUTS, N_STAGES
from ._learning import learn

__all__ = ["MAX_RICH_INPUTS", "N_STAGES", "learn"]
