"""Small tables with missing values, categories and weights, on which searches meet round-off."""

import numpy as np
import pandas as pd
import pytest

from sklearn_hdmr import HDMRKernelSVR

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("seed", range(20))
def test_the_rows_without_a_missing_value_are_fitted(seed):
    rng = np.random.default_rng(seed)
    n_rows = rng.integers(80, 220)
    a, b, level = *rng.random((2, n_rows)), rng.integers(0, 3, n_rows)
    y = rng.normal(2 * a - b + level / 2, rng.choice([0, 0.03]))
    is_known = rng.random(n_rows) > 0.1
    X = pd.DataFrame({"a": np.where(is_known, a, np.nan), "b": b, "level": pd.Categorical(level)})
    weights = rng.uniform(0.2, 2, n_rows) if seed % 2 else None
    model = HDMRKernelSVR().fit(X, y, sample_weight=weights)
    assert model.score(X[is_known], y[is_known]) > 0.95
