"""Methods made for one kind of signal. Each takes (X, y) and returns a function that predicts.

Each tunes itself on the noisy samples. The filters need sorted, evenly spaced x.
"""

from functools import partial

import numpy as np
import pywt
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, interpolate, linalg, optimize, sparse, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel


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


def _cosine_filter(y, noise):
    n = len(y)
    threshold = noise * np.sqrt(2 * np.log(n))

    def windows(length):
        return np.linspace(0, n - length, 16 * n // length).astype(int)[:, None] + np.arange(length)

    def transform(values, index):
        return fft.dct(values[index], norm="ortho")

    def inverse(coefficients, index):
        taper = np.broadcast_to(np.hanning(index.shape[1] + 2)[1:-1], index.shape)
        pieces = taper * fft.idct(coefficients, norm="ortho")
        return np.bincount(index.flat, pieces.flat) / np.bincount(index.flat, taper.flat)

    candidates = (windows(int(0.9 * n) >> k) for k in range(int(np.log2(n)) - 3))
    index = min(candidates, key=lambda i: np.minimum(transform(y, i) ** 2, threshold**2).mean())
    spectra = transform(y, index)
    pilot = inverse(spectra * (np.abs(spectra) > threshold), index)
    return inverse(spectra * _wiener(transform(pilot, index), noise), index)


def cosine_wiener(X, y):
    """Hard thresholding, then an empirical Wiener filter, in the cosine basis of sliding windows.

    The best-basis cost chooses their length, up to nearly the whole record.
    """
    return _predictor(X[:, 0], _cosine_filter(y, _noise(fft.dct(y, norm="ortho"))))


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
    """Matérn kriging, with the smoothness, ranges and nugget by maximum likelihood."""
    fits = []
    for smoothness in (0.5, 1.5, 2.5):
        shape = Matern(X.std(axis=0), (1e-2 * X.std(), 1e3 * X.std()), smoothness)
        kernel = ConstantKernel() * shape + WhiteKernel(1e-2, (1e-8, 1))
        fits.append(GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y))
    return max(fits, key=lambda fit: fit.log_marginal_likelihood_value_).predict


def low_rank(X, Y):
    """Gavish and Donoho's optimal shrinkage of singular values, and a filter on each mode."""
    level, (short, long) = Y.mean(axis=0), sorted(Y.shape)
    courses, values, shapes = linalg.svd(Y - level, full_matrices=False)
    unit_noise = np.random.default_rng(0).normal(size=Y.shape)
    noise = np.median(values) / np.median(linalg.svdvals(unit_noise))
    aspect, sizes = short / long, values / (noise * np.sqrt(long))
    fit = np.zeros(Y.shape) + level
    for k in np.flatnonzero(sizes > 1 + np.sqrt(aspect)):
        gain = np.sqrt((sizes[k] ** 2 - aspect - 1) ** 2 - 4 * aspect) / sizes[k] ** 2
        fit += gain * np.outer(_cosine_filter(values[k] * courses[:, k], noise), shapes[k])
    return _predictor(X[:, 0], fit)
