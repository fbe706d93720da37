"""How sure a fitted model is: one calibrated posterior, and the intervals that follow from it."""

from ._calibration import Calibration, Sample, kept_sample
from ._intervals import band_edges, closed_fraction, errors_in_y, n_points, share_bounds, two_sided
from ._mode import ModePosterior
from ._posterior import Posterior
