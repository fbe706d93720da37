"""The background of a spectrum against dense algebra."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from sklearn_hdmr._multiscale._spectra import Background


def test_the_background_is_a_dense_process_with_a_free_parabola(rng):
    t, weights, y = np.sort(rng.random(40)), rng.uniform(0.5, 2, 40), rng.normal(size=(2, 40))
    trend, losses = np.vander(t, 3), []
    for (length, size), values in zip([(0.1, 3.0), (0.7, 0.2)], y, strict=True):
        dense = size * np.exp(-abs(t - t[:, None]) / length) + np.diag(1 / weights)
        law = multivariate_normal(cov=dense + 1e6 * trend @ trend.T)
        background = Background(t, weights, length, size)
        loss = values @ background.precision(values[:, None])[:, 0] + background.log_determinant
        losses.append(loss / 2 + law.logpdf(values))
    assert losses[0] == pytest.approx(losses[1], abs=1e-3)
