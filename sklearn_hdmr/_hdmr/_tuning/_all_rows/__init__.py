"""Learn the kernel of a large table on all its rows, through explicit features."""

from ._learning import learn_on_all_rows

__all__ = ["learn_on_all_rows"]
