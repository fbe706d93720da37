"""The peers of HDMRKernelSVR."""

from itertools import count

import numpy as np
import pandas as pd
from kriging import GaussianProcess, matern52, squared_exponential
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder


def processes():
    return {
        "GP, squared-exponential": GaussianProcess(squared_exponential),
        "GP, Matérn": GaussianProcess(matern52),
    }


def encoder():
    """Return the transformer that makes a raw frame numeric, for peers that need it."""
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_selector(dtype_exclude="number")
    return make_column_transformer((text, columns), remainder=SimpleImputer(strategy="median"))


class Transformed:
    """A model behind a transformer of its inputs."""

    def __init__(self, transformer, model):
        self.transformer, self.model = transformer, model

    def fit(self, X, y):
        self.model.fit(self.transformer.fit_transform(X), y)
        return self

    def predict(self, Z):
        return self.model.predict(self.transformer.transform(Z))


def catboost(X):
    """Return CatBoost with its defaults, and its own encoding of the text in X."""
    from catboost import CatBoostRegressor

    text = list(pd.DataFrame(X).select_dtypes(exclude="number"))
    return CatBoostRegressor(
        cat_features=text, thread_count=1, verbose=0, allow_writing_files=False
    )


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
