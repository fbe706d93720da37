"""Learn the kernel: the prior, the evidence, its optimiser, and the choice of form."""

from ._forms import N_STAGES
from ._learning import learn
from ._rich_forms import MAX_RICH_INPUTS

__all__ = ["MAX_RICH_INPUTS", "N_STAGES", "learn"]
