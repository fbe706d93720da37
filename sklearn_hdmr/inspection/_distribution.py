"""The display of the output distribution that `propagate` returns."""

from typing import Any, Self

import numpy as np

from .._hdmr import HDMRKernelSVR, OutputDistribution
from .._inputs import check_number
from ._display import Display, label, spans_decades, unwrap

# The exceedance curve ends where _MIN_TAIL_SAMPLES samples are left above it.
_MIN_TAIL_SAMPLES, _N_POINTS, _N_BINS = 10, 200, 80
# The default number of samples, summed over all targets.
_N_VALUES = 4e6


class OutputDistributionDisplay(Display):
    """A histogram of the prediction, and above it the probability of exceeding each value.

    `plot` draws the probability on `ax_`, with any interval, and the histogram on `density_ax_`.

    Parameters
    ----------
    distribution : OutputDistribution
        The result of `propagate`.
    threshold : float, default=None
        A value of y to mark, with its probability.
    target : int or str, default=0
        The column of a 2-D y.
    below : bool, default=False
        Draw the probability of not exceeding each value, as for a safety margin.
    """

    def __init__(
        self,
        distribution: OutputDistribution,
        *,
        threshold: float | None = None,
        target: int | str = 0,
        below: bool = False,
    ) -> None:
        self.distribution = distribution
        self.threshold = threshold
        self.target = target
        self.below = below

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        threshold: float | None = None,
        target: int | str = 0,
        below: bool = False,
        confidence_level: float | None = 0.95,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Propagate the uncertainty of the inputs through a fitted model, and plot the result.

        Parameters
        ----------
        estimator : HDMRKernelSVR, or a Pipeline or search that holds one
            The fitted model.
        threshold : float, default=None
            A value of y to mark, with its probability.
        target : int or str, default=0
            The column of a 2-D y.
        below : bool, default=False
            Draw the probability of not exceeding each value, as for a safety margin.
        confidence_level : float or None, default=0.95
            The level of the band. None draws none, and saves its cost.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        **options : dict
            The other arguments of `propagate`.

        Returns
        -------
        OutputDistributionDisplay
            The display, with `ax_`, `density_ax_` and `figure_`.
        """
        model = unwrap(estimator, HDMRKernelSVR)[0]
        options.setdefault("n_samples", int(np.clip(_N_VALUES / len(model.intercept_), 1e3, 1e5)))
        distribution = model.propagate(confidence_level=confidence_level, **options)
        return cls(distribution, threshold=threshold, target=target, below=below).plot(ax)

    def _draw(self, ax: Any) -> None:
        threshold, side = self.threshold, "below" if self.below else "above"
        output, n_samples = self.distribution.of_target(self.target), len(self.distribution.samples)
        if threshold is not None:
            check_number("threshold", threshold, -np.inf)
        rarest = min(_MIN_TAIL_SAMPLES / n_samples, 0.1)
        is_wide = spans_decades(output.samples)
        spaced = np.geomspace if is_wide else np.linspace
        low, high = output.quantile([rarest, 1 - rarest])
        grid = spaced(low, high, _N_POINTS)

        def tail(exceedance: Any) -> Any:
            return 1 - exceedance if self.below else exceedance

        exceedances, is_extrapolated = output._exceedance(grid)
        probabilities = tail(exceedances)
        ax.plot(grid, np.ma.masked_where(is_extrapolated, probabilities), "C0", label="model")
        if is_extrapolated.any():
            ax.plot(grid, probabilities, "C0:", label="extrapolation")
        if level := output.confidence_level:
            band = tail(output.exceedance_interval(grid).T)
            ax.fill_between(grid, *band, alpha=0.25, lw=0, label=f"{100 * level:g}% interval")
        if threshold is not None:
            title = f"P({side} {threshold:.4g}) = {tail(output._exceedance(threshold)[0]):.2g}"
            ax.axvline(threshold, color="C3", linestyle="--", label=title)
        ax.set(xscale="log" if is_wide else "linear", yscale="log", ylim=(rarest, 1.5))
        ax.set_xlabel(label(output._names[0]))
        ax.set_ylabel(f"Probability of a value {side}")
        ax.legend(loc="upper left" if self.below else "upper right")

        density = self.density_ax_ = ax.twinx()
        counts, edges = np.histogram(output.samples, spaced(low, high, _N_BINS + 1))
        density.stairs(counts, edges, fill=True, color="0.5", alpha=0.3)
        density.set(ylim=(0, 2.5 * counts.max(initial=1)), yticks=[])
        density.set_ylabel("Histogram", color="0.5", loc="bottom")
