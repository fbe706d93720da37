"""The peer Gaussian process, after Rasmussen and Williams (2006), chapters 2, 4 and 5.

It has a length for each input and a fitted noise. The amplitude is profiled out of the evidence.
"""

import numpy as np
from scipy import linalg, optimize
from scipy.spatial.distance import cdist

# The prior's standard deviation for the logarithm of a length
PRIOR_WIDTH = 3**0.5
# Each start is a length over the prior's centre, and the noise's variance over the signal's.
STARTS = (1.0, 1e-2), (0.2, 1e-3)
LEAST_NOISE = 1e-11


# A kernel maps squared distances r² to the correlation k, and to −k′(r) / r.


def squared_exponential(squares):
    values = np.exp(-np.minimum(squares, 200) / 2)
    return values, values


def matern52(squares):
    r = np.sqrt(5 * squares)
    decay = np.exp(-np.minimum(r, 100))
    return (1 + r + 5 / 3 * squares) * decay, 5 / 3 * (1 + r) * decay


def matern32(squares):
    r = np.sqrt(3 * squares)
    decay = np.exp(-np.minimum(r, 100))
    return (1 + r) * decay, 3 * decay


def matern12(squares):
    r = np.sqrt(squares)
    decay = np.exp(-np.minimum(r, 100))
    return decay, decay / np.where(r > 0, r, np.inf)


def cholesky(correlation, noise):
    return linalg.cholesky(correlation + noise * np.eye(len(correlation)), True, check_finite=False)


def loss_and_gradient(logs, kernel, X, y, centre):
    """Return minus the log posterior of the log lengths and log noise, and its gradient."""
    scaled, noise, n = X / np.exp(logs[:-1]), np.exp(logs[-1]), len(y)
    correlation, slope = kernel(cdist(scaled, scaled, "sqeuclidean"))
    try:
        root = cholesky(correlation, noise)
    except linalg.LinAlgError:
        return 1e10, np.zeros_like(logs)
    weights = linalg.cho_solve((root, True), y, check_finite=False)
    variance, lower = y @ weights / n, linalg.lapack.dpotri(root, lower=True)[0]
    # The derivative of the loss in the covariance matrix, doubled: their equation 5.9
    pull = lower + np.tril(lower, -1).T - np.outer(weights / variance, weights)
    by_noise = noise * np.trace(pull) / 2
    pull *= slope
    by_length = pull.sum(axis=0) @ scaled**2 - np.sum(scaled * (pull @ scaled), axis=0)
    scores = (logs[:-1] - centre) / PRIOR_WIDTH
    loss = n / 2 * np.log(variance) + np.log(root.diagonal()).sum() + scores @ scores / 2
    return loss, np.append(by_length + scores / PRIOR_WIDTH, by_noise)


class GaussianProcess:
    """A Gaussian process with the likeliest of the given kernels."""

    def __init__(self, *kernels, starts=STARTS):
        self.kernels, self.starts = kernels, starts

    def fit(self, X, y):
        self.origin, self.level = X.mean(axis=0), y.mean()
        spread = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
        standard, centred = (X - self.origin) / spread, y - self.level
        searches = [
            (self._search(kernel, start, standard, centred / y.std()), kernel)
            for kernel in self.kernels
            for start in self.starts
        ]
        best, self.kernel = min(searches, key=lambda search: search[0].fun)
        self.lengths, self.noise = spread * np.exp(best.x[:-1]), np.exp(best.x[-1])
        self.X, self.root = X, cholesky(self._correlation(X, X), self.noise)
        self.weights = linalg.cho_solve((self.root, True), centred)
        self.variance = centred @ self.weights / len(y)
        return self

    @staticmethod
    def _search(kernel, start, X, y):
        d = X.shape[1]
        centre = np.log(2 * d**0.5)
        logs = np.append(np.full(d, centre + np.log(start[0])), np.log(start[1]))
        bounds = [(centre - 9, centre + 9)] * d + [(np.log(LEAST_NOISE), 5)]
        settings = {"jac": True, "bounds": bounds, "options": {"maxfun": 150, "ftol": 1e-6}}
        return optimize.minimize(loss_and_gradient, logs, (kernel, X, y, centre), **settings)

    def _correlation(self, A, B):
        scaled = ((rows - self.origin) / self.lengths for rows in (A, B))
        return self.kernel(cdist(*scaled, "sqeuclidean"))[0]

    def _whitened(self, Z):
        return linalg.solve_triangular(self.root, self._correlation(self.X, Z), lower=True)

    def predict(self, Z, return_std=False):
        """Return the mean at Z and, if asked, the function's standard deviation without noise."""
        blocks = np.array_split(Z, 1 + len(Z) // 512)
        mean = self.level + np.concatenate(
            [self._correlation(block, self.X) @ self.weights for block in blocks]
        )
        if not return_std:
            return mean
        explained = np.concatenate([np.sum(self._whitened(block) ** 2, axis=0) for block in blocks])
        return mean, self._std(explained)

    def _std(self, explained):
        return np.sqrt(self.variance * np.maximum(1 - explained, 1e-14))

    def choose(self, pool, count, merit):
        """Return the rows of highest `merit(mean, std)`, each choice shrinking the std near it."""
        mean, whitened, chosen = self.predict(pool), self._whitened(pool), []
        for _ in range(count):
            merits = merit(mean, self._std(np.sum(whitened**2, axis=0)))
            merits[chosen] = -np.inf
            chosen.append(best := np.argmax(merits))
            covariance = self._correlation(pool[[best]], pool)[0] - whitened[:, best] @ whitened
            scale = np.sqrt(max(covariance[best], 0) + self.noise)
            whitened = np.vstack([whitened, covariance / scale])
        return pool[chosen]
