import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.svm import SVR

from sklearn_hdmr import DMDScaleSelector, HierarchicalSVR


@pytest.mark.parametrize("scales", ["fft", "dmd"])
@pytest.mark.parametrize("name", ["chirp", "tone", "lorenz_x", "lorenz_y", "lorenz_z"])
def test_the_error_falls_to_about_epsilon(signals, name, scales):
    x = np.linspace(0, 2, 2001)
    train, test = x[::2], x[1::2]
    if name.startswith("lorenz"):
        train, test = np.linspace(0, 2, 500), np.linspace(0, 2, 2000)
    y = signals[name](train)
    model = HierarchicalSVR(scales, rule="published").fit(train[:, None], y)
    assert model.epsilon_ == pytest.approx(0.01 * np.ptp(y))
    assert np.abs(model.predict(test[:, None]) - signals[name](test)).max() <= 1.3 * model.epsilon_


@pytest.mark.parametrize("n_inputs", [1, 2])
def test_layers_are_those_of_libsvm(rng, n_inputs):
    X, Z = rng.uniform(0, 2, (2, 150, n_inputs))
    y, weights = np.sin(3 * X.sum(axis=1) ** 2), rng.uniform(0.5, 2, 150)
    model = HierarchicalSVR([0.8, 0.3, 0.1], rule="published").fit(X, y, weights)
    residual = y
    for scale, layer in zip(model.scales_, model.predict_layers(Z).T, strict=True):
        oracle = SVR(gamma=scale**-2, C=5 * np.ptp(residual), epsilon=0.01 * np.ptp(y), tol=1e-9)
        residual = residual - oracle.fit(X, residual, weights).predict(X)
        assert_allclose(layer, oracle.predict(Z), atol=1e-3)


def test_dmd_without_an_oscillation_says_so_and_still_fits():
    x = np.linspace(0, 2, 500)[:, None]
    with pytest.warns(UserWarning, match="no oscillating mode") as caught:
        model = HierarchicalSVR(DMDScaleSelector(rule="published")).fit(x, np.exp(x[:, 0]))
    assert caught[0].filename == __file__
    assert model.score(x, np.exp(x[:, 0])) > 0.9999
