"""
A learner for FLAML
===================

``HDMRKernelSVR`` tunes itself, so the search only picks its order. This needs the ``automl`` extra.
"""

from flaml import AutoML, tune
from flaml.automl.model import SKLearnEstimator

from sklearn_hdmr import HDMRKernelSVR
from sklearn_hdmr.datasets import piston


class HDMRLearner(SKLearnEstimator):
    def __init__(self, task="regression", n_jobs=None, **config):
        super().__init__(task, **config)
        self.estimator_class = HDMRKernelSVR

    @classmethod
    def search_space(cls, data_size, task):
        return {"max_order": {"domain": tune.randint(1, 5), "init_value": 3}}


problem = piston()
automl = AutoML()
automl.add_learner("hdmr", HDMRLearner)
automl.fit(
    *problem.sample(120, random_state=0),
    task="regression",
    estimator_list=["hdmr", "rf"],
    learner_selector="roundrobin",
    eval_method="holdout",
    max_iter=4,
    verbose=0,
)
score = automl.score(*problem.sample(500, random_state=1))
print(f"Best learner: {automl.best_estimator} {automl.best_config}; R² on new runs: {score:.4f}")
