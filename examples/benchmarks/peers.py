"""The methods that we compare with. Each takes (X, y) and returns a function that predicts."""

from itertools import count

import numpy as np
import pandas as pd
from scipy import interpolate
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVR

INNER_FOLDS = KFold(3, shuffle=True, random_state=1)


def encoder():
    """Return the transformer that makes a raw frame numeric, for peers that need it."""
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_selector(dtype_exclude="number")
    return make_column_transformer((text, columns), remainder=SimpleImputer(strategy="median"))


def gaussian_process(X, y, smooth=True, starts=None):
    """ARD Gaussian process, squared-exponential or Matérn 5/2: the likeliest of some starts."""
    scaler = StandardScaler().fit(X)
    n_inputs, fits = X.shape[1], []
    for length, noise in starts or [(np.sqrt(n_inputs), 0.01), (1.0, 0.1)][: 1 + (n_inputs <= 10)]:
        lengths = np.full(n_inputs, length), (length / 100, 1e4)
        shape = RBF(*lengths) if smooth else Matern(*lengths, nu=2.5)
        kernel = ConstantKernel(1, (1e-3, 1e5)) * shape + WhiteKernel(noise, (1e-10, 1))
        fits.append(GaussianProcessRegressor(kernel, normalize_y=True).fit(scaler.transform(X), y))
    best = max(fits, key=lambda fit: fit.log_marginal_likelihood_value_)
    return lambda Z: best.predict(scaler.transform(Z))


def rbf_svr(X, y, gammas=None, penalties=(1, 10, 100, 1000), tubes=(0.01, 0.1)):
    """RBF SVR on standardised X and y, with C, gamma and epsilon from a cross-validated grid."""
    gammas = np.logspace(-1.5, 0.5, 5) / X.shape[1] if gammas is None else gammas
    grid = {"C": penalties, "gamma": gammas, "epsilon": tubes}
    search = GridSearchCV(SVR(max_iter=300_000), grid, cv=INNER_FOLDS)
    model = make_pipeline(StandardScaler(), search)
    return TransformedTargetRegressor(model, transformer=StandardScaler()).fit(X, y).predict


def boosting(X, y):
    """Histogram gradient boosting, with the tree size from a cross-validated grid."""
    grid = {"max_leaf_nodes": [4, 12, 31], "min_samples_leaf": [3, 20]}
    model = HistGradientBoostingRegressor(max_iter=300, learning_rate=0.07)
    return GridSearchCV(model, grid, cv=INNER_FOLDS).fit(X, y).predict


def catboost(X, y):
    """CatBoost with its defaults, and its own encoding of text."""
    from catboost import CatBoostRegressor

    text = list(pd.DataFrame(X).select_dtypes(exclude="number"))
    model = CatBoostRegressor(
        cat_features=text, thread_count=1, verbose=0, allow_writing_files=False
    )
    return model.fit(X, y).predict


def sparse_chaos(X, y, distributions):
    """OpenTURNS LARS expansion, with degree and q-norm by corrected leave-one-out error.

    Returns the predictor, and the first-order and total indices.
    """
    import openturns as ot

    ot.Log.Show(ot.Log.NONE)
    ot.TBB.Disable()
    marginals = {
        "uniform": lambda d: ot.Uniform(*d.support()),
        "norm": lambda d: ot.Normal(d.mean(), d.std()),
        "lognorm": lambda d: ot.LogNormal(np.log(d.median()), d.args[0]),
    }
    law = ot.JointDistribution([marginals[d.dist.name](d) for d in distributions])
    polynomials = [
        ot.LegendreFactory() if d.dist.name == "uniform" else ot.HermiteFactory()
        for d in distributions
    ]
    selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
    n_inputs, candidates = X.shape[1], []
    for q in (0.5, 0.75, 1.0):
        terms = ot.HyperbolicAnisotropicEnumerateFunction(n_inputs, q)
        terms = ot.LinearEnumerateFunction(n_inputs) if q == 1 else terms
        basis, errors, size = ot.OrthogonalProductPolynomialFactory(polynomials, terms), [], 0
        for degree in range(1, 15):
            size = next(
                k
                for k in count(size)
                if k > 2000 or np.sum(np.power(terms(k), q)) > degree**q + 1e-9
            )
            # Stop at 2,000 terms, or when two or three more degrees have not helped.
            if size > 2000 or (errors and len(errors) - np.argmin(errors) > (2 if q == 1 else 3)):
                break
            strategies = ot.FixedStrategy(basis, size), ot.LeastSquaresStrategy(selection)
            algorithm = ot.FunctionalChaosAlgorithm(X, y[:, None], law, *strategies)
            algorithm.run()
            errors.append(min(algorithm.getResult().getErrorHistory()))
            candidates.append((errors[-1], algorithm.getResult()))
    result = min(candidates, key=lambda candidate: candidate[0])[1]
    shares, surrogate = ot.FunctionalChaosSobolIndices(result), result.getMetaModel()
    first = [shares.getSobolIndex(i) for i in range(n_inputs)]
    total = [shares.getSobolTotalIndex(i) for i in range(n_inputs)]
    return lambda Z: np.ravel(surrogate(Z)), first, total


def salib_hdmr(X, y):
    """SALib's second-order HDMR. Returns first-order and total indices.

    It needs 300 rows, and its emulator cannot predict at new points.
    """
    from SALib.analyze import hdmr

    bounds = np.column_stack([X.min(axis=0), X.max(axis=0)]).tolist()
    problem = {
        "num_vars": len(bounds),
        "names": list(map(str, range(len(bounds)))),
        "bounds": bounds,
    }
    result = hdmr.analyze(problem, X, y, maxorder=2, K=1, seed=1)
    return result["Sa"][: len(bounds)], result["ST"][: len(bounds)]


def _averaged(X, y):
    """Return the distinct x, the mean of y at each, and the counts."""
    x, index, counts = np.unique(X[:, 0], return_inverse=True, return_counts=True)
    return x, np.bincount(index, y) / counts, counts.astype(float)


def smoothing_spline(X, y):
    """Cubic smoothing spline by GCV, on x rescaled to unit spacing, which its search assumes."""
    x, means, counts = _averaged(X, y)
    step = np.ptp(x) / (len(x) - 1)
    spline = interpolate.make_smoothing_spline((x - x[0]) / step, means, w=counts)
    return lambda Z: spline((Z[:, 0] - x[0]) / step)


def cubic_interpolation(X, y):
    spline = interpolate.CubicSpline(*_averaged(X, y)[:2])
    return lambda Z: spline(Z[:, 0])


def linear_interpolation(X, y):
    x, means, _ = _averaged(X, y)
    return lambda Z: np.interp(Z[:, 0], x, means)


def libsvm_layers(X, y, scales):
    """The published rule at the given scales, with scikit-learn's SVR for each layer."""
    layers, residual = [], y
    for scale in scales:
        layer = SVR(gamma=scale**-2, C=5 * np.ptp(residual), epsilon=0.01 * np.ptp(y))
        layers.append(layer.fit(X, residual))
        residual = residual - layer.predict(X)
    return lambda Z: sum(layer.predict(Z) for layer in layers)
