"""
A learner for FLAML
===================

``HDMRKernelSVR`` tunes itself, so the search only picks its order. This needs the ``automl`` and
``plot`` extras.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from flaml import AutoML, tune
from flaml.automl.model import SKLearnEstimator

from sklearn_hdmr import HDMRKernelSVR
from sklearn_hdmr.datasets import piston
from sklearn_hdmr.inspection import ComponentDisplay, SobolIndicesDisplay


class HDMRLearner(SKLearnEstimator):
    def __init__(self, task="regression", n_jobs=None, **config):
        super().__init__(task, **config)
        self.estimator_class = HDMRKernelSVR

    @classmethod
    def search_space(cls, data_size, task):
        return {"max_order": {"domain": tune.randint(1, 5), "init_value": 3}}

    def _preprocess(self, X):
        # FLAML would replace the levels of a text column by codes, which read as numbers.
        return X


def runs(n_runs, seed):
    """Return runs of a piston whose cycle time also depends on its seal, a column of text."""
    problem, factors = piston(), {"graphite": 1.0, "leather": 1.3, "rubber": 0.8, "steel": 1.1}
    X, y = problem.sample(n_runs, random_state=seed)
    X = pd.DataFrame(X, columns=problem.feature_names)
    X["seal"] = np.random.default_rng(seed).permutation(np.resize(list(factors), n_runs))
    return X, y * X["seal"].map(factors)


automl = AutoML()
automl.add_learner("hdmr", HDMRLearner)
automl.fit(
    *runs(160, seed=0),
    task="regression",
    estimator_list=["hdmr", "rf"],
    learner_selector="roundrobin",
    eval_method="holdout",
    max_iter=4,
    verbose=0,
)
score = automl.score(*runs(500, seed=1))
print(f"Best learner: {automl.best_estimator} {automl.best_config}; R² on new runs: {score:.4f}")

# %%
# The winner is an ordinary ``HDMRKernelSVR``, so it explains itself, with the seal as a category.

model = automl.model.estimator
X = runs(160, seed=0)[0][model.feature_names_in_]  # FLAML has reordered the columns.
figure, (left, right) = plt.subplots(1, 2, figsize=(8, 4.5), layout="constrained")
SobolIndicesDisplay.from_estimator(model, confidence_level=None, ax=left)
ComponentDisplay.from_estimator(model, X, "seal", confidence_level=None, ax=right)
right.set_ylabel("Effect on the cycle time (s)")
plt.show()
