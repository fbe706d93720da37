import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sklearn_hdmr import DMDScaleSelector, FFTScaleSelector, HDMRKernelSVR, HierarchicalSVR
from sklearn_hdmr import inspection as plots

PRICE = r"$\frac{ per $kg, as quoted by the supplier on the day"


@pytest.fixture(autouse=True)
def _draw_and_close():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({PRICE: rng.random(70), "kind": rng.choice(["$a^$", "b", None], 70)})
    X["day"] = pd.date_range("2023-01-01", periods=70, freq="5D")
    y = X[PRICE] * (2 + np.sin(np.arange(70) / 10)) + (X["kind"] == "b")
    X.loc[3, "day"] = None
    return HDMRKernelSVR().fit(X, y), X


def test_bars_and_map_show_the_indices(fitted):
    indices = fitted[0].sobol_indices()
    ax = plots.SobolIndicesDisplay.from_estimator(fitted[0], max_features=2).ax_
    assert [bar.get_width() for bar in ax.patches[:2]] == sorted(indices.total_order)[:0:-1]
    assert ax.get_title() == "The top 2 of 3 inputs"
    widest = fitted[0].sobol_indices(0.95).total_order_interval[indices.total_order.argmax()]
    assert_allclose(ax.collections[0].get_segments()[0][:, 0], widest)
    given = plt.subplots()[1]
    assert plots.InteractionDisplay(indices).plot(given).ax_ is given
    assert given.images[0].get_array().max() == indices.second_order.max()


def test_curves_and_bars_are_the_components(fitted):
    model, X = fitted
    ax = plots.ComponentDisplay.from_estimator(model, X, PRICE).ax_
    x, drawn = ax.lines[0].get_data()
    rows = X.loc[[0] * len(x)].assign(**{PRICE: x})
    effect, std = model.predict_component(rows, PRICE, return_std=True)
    assert_allclose(drawn, effect)
    top = ax.collections[0].get_paths()[0].vertices[:, 1].max()
    assert top == pytest.approx(np.max(effect + 1.959964 * std))

    days, drawn = plots.ComponentDisplay.from_estimator(model, X, "day").ax_.lines[0].get_data()
    assert_allclose(drawn, model.predict_component(rows.assign(day=days), "day"), atol=1e-7)

    ax = plots.ComponentDisplay.from_estimator(model, X, "kind").ax_
    expected = model.predict_component(X[:3].assign(kind=[None, "$a^$", "b"]), "kind")
    assert_allclose([bar.get_height() for bar in ax.patches], expected)
    assert ax.get_xticklabels()[0].get_text() == "(missing)"


@pytest.mark.parametrize("pair", [[0, 1], [0, 2], [1, 2]])
def test_pairs_of_any_kind_are_drawn(fitted, pair):
    display = plots.ComponentDisplay.from_estimator(*fitted, pair)
    assert display.values.shape == tuple(3 if i == 1 else 50 for i in pair)
    assert display.ax_.collections


@pytest.mark.parametrize("make", [FFTScaleSelector, DMDScaleSelector])
def test_multiscale_displays_look_inside_a_search(wave, make):
    pipeline = make_pipeline(make(), HierarchicalSVR("precomputed"))
    search = GridSearchCV(pipeline, {"hierarchicalsvr__epsilon": [0.01]}, cv=2).fit(*wave)
    selector, predictions = search.best_estimator_[0], search.predict(wave[0])

    layers = plots.LayersDisplay.from_estimator(search, wave[0])
    assert len(layers.ax_.lines) == selector.n_layers_
    assert_allclose(layers.layers.sum(axis=1), predictions, atol=1e-12)
    errors = plots.LayerErrorDisplay.from_estimator(search, *wave).ax_.lines[0].get_ydata()
    assert errors[-1] == pytest.approx(np.sqrt(np.mean((predictions - wave[1]) ** 2)))
    marks = plots.SpectrumDisplay.from_estimator(search).ax_.collections[0].get_segments()
    assert_allclose([mark[0, 0] for mark in marks], 1 / (6 * selector.scales_))


def test_a_signal_with_dates_is_drawn_in_units_of_time(rng):
    hours = np.r_[0:300, 340:600]
    X = pd.DataFrame({PRICE: pd.Timestamp("2024-03-01") + pd.to_timedelta(hours, "h")})
    y = rng.normal(np.sin(2 * np.pi * hours / 24) + 3 * (hours > 150), 0.1)
    model = HierarchicalSVR().fit(X, np.c_[y, -y])

    fit = plots.FitDisplay.from_estimator(model, X, np.c_[y, -y], target=1)
    mean, std = model.predict(pd.DataFrame({PRICE: fit.grid}), return_std=True)
    assert_allclose(fit.ax_.lines[1].get_ydata(), mean[:, 1], atol=1e-6)
    assert_allclose(fit.half_width, 1.959964 * std[:, 1], rtol=1e-4)
    assert_allclose(fit.residual_ax_.lines[0].get_ydata(), -y - model.predict(X)[:, 1], atol=1e-9)

    ax = plots.LayersDisplay.from_estimator(model, X).ax_
    assert np.isnan(ax.lines[0].get_ydata()).nonzero()[0].tolist() == [300]
    rows = [tick.get_text() for tick in ax.get_yticklabels()]
    assert rows[0] == "49.9 d"
    assert rows[-1] == "jumps"
    assert {"period 1 d", "period 24 h"} & set(rows)
    ax = plots.SpectrumDisplay.from_estimator(model).ax_
    assert_allclose(ax.lines[-1].get_xdata()[0], 1 / 86400, rtol=1e-3)
    assert "1 d" in [tick.get_text() for tick in ax.get_xticklabels()]
    assert "noise floor" in ax.get_legend_handles_labels()[1]
    frequencies, amplitudes = ax.lines[0].get_data()
    assert ax.get_xlim()[0] > frequencies.min() / 4
    assert ax.get_ylim()[0] > amplitudes.min() / 20


def test_the_wrong_estimator_and_a_missing_matplotlib_are_explained(fitted, monkeypatch):
    with pytest.raises(TypeError, match="needs a fitted HierarchicalSVR"):
        plots.LayersDisplay.from_estimator(*fitted)
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"sklearn-hdmr\[plot\]"):
        plots.SobolIndicesDisplay.from_estimator(fitted[0])


def test_a_component_follows_the_data_on_a_log_axis_and_shows_a_missing_number(rng):
    X = np.c_[10 ** rng.uniform(-2, 3, 90), rng.gamma(2, 0.5, 90)]
    X[:15, 0] = np.nan
    y = np.nan_to_num(X[:, 0], nan=1e4) ** 0.5 * np.exp(X[:, 1])
    model = HDMRKernelSVR(link="log").fit(X, np.c_[y**2, y])
    wide, skewed = (plots.ComponentDisplay.from_estimator(model, X, i, target="y1") for i in (0, 1))
    assert (wide.ax_.get_xscale(), skewed.ax_.get_xscale()) == ("log", "linear")
    assert wide.ax_.get_ylabel() == "Effect on log y1"
    assert wide.missing[0] == pytest.approx(model.predict_component(X[:1], 0)[0, 1])
    assert skewed.missing is None
    assert np.mean(skewed.axes[0].grid < np.median(X[:, 1])) == pytest.approx(0.5, abs=0.08)


def test_indices_are_drawn_along_the_targets(table):
    X, times = table[0], np.array([2.0, 0, 1])
    model = HDMRKernelSVR(distributions=[(0, 1)] * 3).fit(X, X[:, :1] * times + X[:, 1:2])
    ax = plots.SobolCurvesDisplay.from_estimator(model, times, max_features=2).ax_
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["x1", "x0"]
    assert_allclose(ax.lines[0].get_data(), [[0, 1, 2], [1, 0.5, 0.2]], atol=1e-3)
    assert len(ax.collections) == 2
    bars = plots.SobolIndicesDisplay.from_estimator(model).ax_.patches
    assert bars[0].get_width() == pytest.approx(5 / 8, abs=1e-3)
    with pytest.raises(ValueError, match="needs a model of a 2-D y"):
        plots.SobolCurvesDisplay(model.sobol_indices().of_target(0)).plot()


def test_a_propagation_is_drawn_as_its_exceedance(table):
    model = HDMRKernelSVR(distributions=[(0, 1)] * 3).fit(table[0], table[0][:, 0])
    ax = plots.OutputDistributionDisplay.from_estimator(model, threshold=0.75, n_samples=4096).ax_
    x, chances = ax.lines[0].get_data()
    assert_allclose(chances, 1 - x, atol=1e-3)
    assert ax.get_legend().get_texts()[-1].get_text() == "P(above 0.75) = 0.25"
    display = plots.OutputDistributionDisplay.from_estimator(model, threshold=0.1, below=True)
    assert_allclose(*display.ax_.lines[0].get_data(), atol=1e-3)
    assert display.ax_.get_legend().get_texts()[-1].get_text() == "P(below 0.1) = 0.1"


def test_plots_carry_the_name_of_a_series(table):
    X, y = table[0], pd.Series(table[1], name="cost in $")
    model, signal = HDMRKernelSVR().fit(X, y), HierarchicalSVR().fit(X[:, :1], y)
    labels = [
        plots.ComponentDisplay.from_estimator(model, X, 0, confidence_level=None).ax_.get_ylabel(),
        plots.OutputDistributionDisplay(model.propagate(100)).plot().ax_.get_xlabel(),
        plots.FitDisplay.from_estimator(signal, X[:, :1], y).ax_.get_ylabel(),
    ]
    assert all(label.endswith(r"cost in \$") for label in labels)
    index = pd.Index(X[:, 0], name="depth")
    assert plots.LayersDisplay.from_estimator(signal, index).ax_.get_xlabel() == "depth"
    fit = plots.FitDisplay.from_estimator(signal, index, y)
    assert fit.residual_ax_.get_xlabel() == "depth"
