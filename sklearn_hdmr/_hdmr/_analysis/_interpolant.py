"""The residuals of a fit, interpolated between its runs.

A kernel that is tuned for the average error takes a kink or a narrow well for noise. A decision
hangs on one small region, where aimed runs can resolve it. So the residuals there get a process of
their own: a Matérn kernel M of smoothness 3/2 on the inputs' normal scores, plus a nugget ρ. The
nugget maximises the likelihood of y ~ N(0, a K + b (M + ρ I)), where K is the fitted kernel, so
that true noise is left alone.
"""

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from ..._arrays import TINY, Floats, Indices, cache_blocks, standardisation
from ..._inputs import input_scores
from ...kernels import Matern
from .._response import Response
from .._tuning import MARGIN
from .._uncertainty import ModePosterior

MAX_RUNS = 256
# In RMS differences of the normal scores. It is long, so the interpolant bends little between runs.
_LENGTH_SCALE = 2.0
_NUGGETS = np.r_[1e-8, np.logspace(-5, 3, 9)]


class Interpolant:
    """The model plus its interpolated residuals at `runs`, which list the most relevant first."""

    def __init__(self, response: Response, runs: Indices) -> None:
        self._response, X = response, response.sample["X"][runs]
        self._runs, self._leading = input_scores(response.inputs, X), runs[: len(runs) // 2 + 1]
        gram, eye, nuggets, coef = _matern(self._runs, self._runs), np.eye(len(X)), [], []
        for mode in response.posterior.modes:
            y = mode.sample["y"][runs]
            nuggets.append(_nugget(mode, X, y, gram))
            residuals = y - mode.mean - mode.surrogate.predict(X)
            coef.append(np.linalg.solve(gram + nuggets[-1] * eye, residuals))
        self._coef, self._nugget = np.transpose(coef), max(nuggets)
        root = linalg.cholesky(gram + self._nugget * eye, lower=True)
        self._whitening = linalg.lapack.dtrtri(root, lower=True)[0]
        self._usual = np.mean(1 / np.sum(self._whitening**2, axis=0))

    def predict(self, X: Floats, *, with_variance: bool = False) -> tuple[Floats, Floats]:
        """Return the outputs on the link's scale, and a column of the interpolant's variances.

        A variance is a share of its mean at a held-out run. It is left at zero unless asked for.
        """
        mixture, scores = self._response.mixture, input_scores(self._response.inputs, X)
        values, variances = mixture.predict(X), np.zeros((len(X), 1))
        for rows in cache_blocks(len(X), len(self._runs)):
            cross = _matern(scores[rows], self._runs)
            values[rows] += cross @ self._coef @ mixture.loadings
            if with_variance:
                whitened = linalg.blas.dtrmm(1.0, self._whitening, cross.T, lower=1)
                variances[rows, 0] = 1 + self._nugget - np.einsum("ij,ij->j", whitened, whitened)
        return values, variances / self._usual

    def deviation(self, X: Floats, variances: Floats) -> Floats:
        """Return the calibrated error, reduced near the runs by the leading runs' scores."""
        posterior = self._response.posterior
        shares = variances * np.mean(posterior.scores[self._leading] ** 2, axis=0)
        return posterior.deviation(X) * np.sqrt(shares.clip(0, 1))


def _matern(A: Floats, B: Floats) -> Floats:
    family = Matern(_LENGTH_SCALE * np.sqrt(A.shape[1]), nu=1.5)
    return family.evaluate(cdist(A, B), np.zeros(1))


def _nugget(mode: ModePosterior, X: Floats, y: Floats, gram: Floats) -> float:
    """Return the likeliest nugget. Any but the smallest must gain `MARGIN` in log evidence."""
    centre, unit = standardisation(y)
    kernel = mode.surrogate.kernel.matrix(X, X)
    kernel += kernel.diagonal().mean() + 1
    losses = []
    for nugget in _NUGGETS:
        detail = (gram + nugget * np.eye(len(y))) / (1 + nugget)
        eigenvalues, axes = linalg.eigh(kernel, detail)
        variances = eigenvalues.clip(0) + np.logspace(-10, 3, 40)[:, None]
        scales = np.mean(((y - centre) / unit @ axes) ** 2 / variances, axis=1) + TINY
        profile = len(y) * np.log(scales) + np.log(variances).sum(axis=1)
        losses.append((profile.min() + np.linalg.slogdet(detail)[1]) / 2)
    losses[0] -= MARGIN
    return float(_NUGGETS[np.argmin(losses)])
