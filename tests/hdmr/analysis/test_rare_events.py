"""The sampler of failures, on exact margins that no fitted model would match."""

import numpy as np
import pytest
from scipy import stats

from sklearn_hdmr._hdmr._analysis._rare_events import sample_failures

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

NORMAL = stats.norm()


@pytest.mark.parametrize(
    ("margin", "chance"),
    [
        (lambda U: 4.75 - U.sum(axis=1) / 10, NORMAL.sf(4.75)),
        (lambda U: 5 - U[:, :8].max(axis=1), 8 * NORMAL.sf(5)),
        (lambda U: 180 - np.sum(U**2, axis=1), stats.chi2(100).sf(180)),
        (lambda U: np.sum(np.exp(U / 2), axis=1) / 100 - 0.88, None),
    ],
    ids=["a plane", "eight planes", "a sphere", "a sum"],
)
def test_the_sampler_holds_in_a_hundred_inputs(margin, chance, rng):
    if chance is None:
        # By convolving the distribution of one term on a grid
        masses = np.diff(stats.lognorm(0.5).cdf(np.arange(-0.5, 2**16) / 256))
        total = np.fft.irfft(np.fft.rfft(masses) ** 100)
        chance = total[: 88 * 256].sum()
    found = sample_failures(margin, 100, [2**12, 2**14, 2**16, 2**16], rng)
    assert found.error < 0.03 * chance
    assert abs(found.probability - chance) < 4 * found.error


def test_the_sampler_finds_a_rare_level(rng):
    def margin(U):
        return 6 - U[:, 0] - 12 * (U[:, 2] > 4.75)

    found = sample_failures(margin, 3, [2**12, 2**14, 2**16, 2**16], rng)
    assert found.error < 0.03 * found.probability
    assert abs(found.probability - NORMAL.sf(4.75) - NORMAL.sf(6)) < 4 * found.error
