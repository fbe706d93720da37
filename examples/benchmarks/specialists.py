"""Methods made for one kind of signal. Each takes (X, y) and returns a function that predicts.

Each tunes itself on the noisy samples. The filters need sorted, evenly spaced x.
"""

import warnings
from functools import partial

import numpy as np
import pywt
from kriging import GaussianProcess, matern12, matern32, matern52
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, interpolate, linalg, optimize, sparse, stats
from sklearn.ensemble import HistGradientBoostingRegressor
from statsmodels.tsa.statespace.structural import UnobservedComponents


def _predictor(x, values):
    line = interpolate.make_interp_spline(x, values, k=1)
    return lambda Z: line(Z[:, 0])


def _noise(coefficients):
    """Return the standard deviation of the noise, if few of the coefficients hold signal."""
    return np.median(np.abs(coefficients)) / stats.norm.ppf(0.75)


def _wiener(pilot, noise):
    return pilot**2 / (pilot**2 + noise**2)


def _wavelet_filter(y, noise):
    # PyWavelets slows down sharply at deeper levels, which hold little of the noise.
    n, levels = len(y), min(int(np.log2(len(y))) - 4, 9)
    threshold, margin = noise * np.sqrt(2 * np.log(n)), n // 4
    padded = np.pad(y, (margin, margin + -(n + 2 * margin) % 2**levels), "symmetric")
    inside = slice(margin, margin + n)
    transform = partial(pywt.swt, level=levels, trim_approx=True)

    def cost(candidate):
        details = enumerate(reversed(candidate[1][1:]), 1)
        return sum(np.minimum(d[inside] ** 2, threshold**2).sum() / 2**j for j, d in details)

    candidates = ((name, transform(padded, name)) for name in ("haar", "sym4", "sym8"))
    name, (coarse, *details) = min(candidates, key=cost)
    pilot = pywt.iswt([coarse, *(d * (np.abs(d) > threshold) for d in details)], name)
    gains = (_wiener(d, noise) for d in transform(pilot, name)[1:])
    return pywt.iswt([coarse, *map(np.multiply, details, gains)], name)[inside]


def wavelets(X, y):
    """Translation-invariant hard thresholding, then an empirical Wiener filter.

    The wavelet is the one in which y is sparsest, by Donoho and Johnstone's best-basis cost.
    """
    return _predictor(X[:, 0], _wavelet_filter(y, _noise(pywt.dwt(y, "sym8")[1])))


def poisson_wavelets(X, y):
    """The same filter on Anscombe's transform of counts, with the exact unbiased inverse."""
    rates, counts = np.linspace(0, y.max() + 1, 1000), np.arange(2 * y.max() + 20)
    expected = stats.poisson.pmf(counts, rates[:, None]) @ (2 * np.sqrt(counts + 3 / 8))
    filtered = _wavelet_filter(2 * np.sqrt(y + 3 / 8), 1.0)
    return _predictor(X[:, 0], np.interp(filtered, expected, rates))


def sinusoids(X, y):
    """Steady tones by nonlinear least squares, added while the periodogram has a clear peak."""
    x, step, n = X[:, 0], X[1, 0] - X[0, 0], len(y)

    def design(points, cycles):
        phases = 2 * np.pi * np.outer((points - x[0]) / (n * step), cycles)
        return np.column_stack([np.ones(len(points)), np.cos(phases), np.sin(phases)])

    def amplitudes(cycles):
        return linalg.lstsq(design(x, cycles), y)[0]

    def residual(cycles):
        return y - design(x, cycles) @ amplitudes(cycles)

    cycles = np.empty(0)
    for _ in range(20):
        power = np.abs(fft.rfft(residual(cycles), 8 * n)) ** 2
        # The power of noise is exponential, so it passes this in a few records of a hundred.
        if power.max() < np.median(power) * np.log2(50 * n):
            break
        cycles = optimize.least_squares(residual, np.append(cycles, power.argmax() / 8)).x
    weights = amplitudes(cycles)
    return lambda Z: design(Z[:, 0], cycles) @ weights


def autoregression(X, y):
    """Janssen's gap filling: fit a long AR model by AIC, interpolate by least squares, repeat."""
    x, step, level = X[:, 0], np.diff(X[:, 0]).min(), y.mean()
    known = np.rint((x - x[0]) / step).astype(int)
    grid, longest = np.arange(known[-1] + 1), len(y) // 10
    missing, filled = np.setdiff1d(grid, known), np.interp(grid, known, y - level)
    for _ in range(8):
        lags = sliding_window_view(filled, longest + 1)[known[known >= longest] - longest, ::-1]
        past, present = np.ascontiguousarray(lags[:, 1:]), lags[:, 0]
        # One Cholesky factor gives the fits of every order.
        factor = linalg.cholesky(past.T @ past)
        scores = linalg.solve_triangular(factor, past.T @ present, trans="T")
        errors = present @ present - np.cumsum(scores**2)
        order = 1 + np.argmin(len(lags) * np.log(errors) + 2 * np.arange(longest))
        taps = np.append(1, -linalg.solve_triangular(factor[:order, :order], scores[:order]))
        # Errors both forwards and backwards, so that gaps near either end are determined.
        shape = len(grid) - order, len(grid)
        bands = (sparse.diags(t, range(order + 1), shape, "csc") for t in (taps[::-1], taps))
        whitening = sparse.vstack(list(bands), "csc")
        design, residual = whitening[:, missing].toarray(), whitening @ filled
        filled[missing] -= linalg.solve(design.T @ design, design.T @ residual, assume_a="pos")
    return _predictor(x[0] + step * grid, filled + level)


def kriging(X, y):
    """Matérn kriging, with the smoothness, ranges and nugget that the evidence favours."""
    return GaussianProcess(matern12, matern32, matern52, starts=[(0.2, 0.05)]).fit(X, y).predict


def smoothing_spline(X, y):
    """Cubic smoothing spline by GCV, on x rescaled to unit spacing, which its search assumes."""
    x, index, counts = np.unique(X[:, 0], return_inverse=True, return_counts=True)
    step, means = np.ptp(x) / (len(x) - 1), np.bincount(index, y) / counts
    spline = interpolate.make_smoothing_spline((x - x[0]) / step, means, w=counts.astype(float))
    return lambda Z: spline((Z[:, 0] - x[0]) / step)


def structural(X, y, cycles, order):
    """Known cycles and a line in any covariates, then a local level plus an autoregression.

    The first column counts time steps. `cycles` maps each period to its number of harmonics.
    """
    rates = [k / period for period, count in cycles.items() for k in range(1, count + 1)]

    def regressors(rows):
        waves = np.exp(2j * np.pi * np.outer(rows[:, 0], rates))
        return np.c_[np.ones(len(rows)), rows[:, 1:], waves.real, waves.imag]

    def predict(Z):
        # The state space must span the times asked for, so it is fitted here.
        times = np.rint(np.r_[X[:, 0], Z[:, 0]]).astype(int)
        known, wanted = np.split(times - times.min(), [len(X)])
        record = np.full(np.ptp(times) + 1, np.nan)
        record[known] = residual / residual.std()
        model = UnobservedComponents(record, level="local level", autoregressive=order)
        with warnings.catch_warnings(action="ignore"):
            fit = model.fit(maxiter=200, disp=False)
        course = fit.level.smoothed + (fit.autoregressive.smoothed if order else 0)
        return regressors(Z) @ slopes + residual.std() * course[wanted]

    slopes = linalg.lstsq(regressors(X), y, cond=1e-6)[0]
    residual = y - regressors(X) @ slopes
    return predict


def boosting(X, y):
    """Boosting with early stopping, and the tree size that does best on its held-out rows."""
    options = {"max_iter": 3000, "early_stopping": True, "n_iter_no_change": 30, "random_state": 0}
    fits = [
        HistGradientBoostingRegressor(max_leaf_nodes=leaves, **options).fit(X, y)
        for leaves in (8, 31, 127)
    ]
    return max(fits, key=lambda fit: fit.validation_score_[-1]).predict
