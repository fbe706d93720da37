"""Learn the kernel: its prior, two ways to compute its likelihood, and the choice of its form."""

from ._learning import N_STAGES, learn
from ._rule import EXACT, MARGIN, Score, is_better
from ._screening import MAX_UNSCREENED
