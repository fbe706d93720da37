import joblib
import numpy as np
import optuna
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from optuna_integration import OptunaSearchCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multioutput import MultiOutputRegressor

from sklearn_hdmr import HDMRKernelSVR, HierarchicalSVR
from sklearn_hdmr.kernels import HDMRKernel
from sklearn_hdmr.tuning import genetic_search

FOLDS = KFold(2, shuffle=True, random_state=0)


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_optuna_tunes_a_single_input(table):
    name = "kernel__x0__length_scale"
    space = {name: optuna.distributions.FloatDistribution(0.05, 10, log=True)}
    model = HDMRKernelSVR(HDMRKernel())
    search = OptunaSearchCV(model, space, cv=FOLDS, n_trials=5, random_state=0).fit(*table)
    assert search.best_score_ > 0.99
    assert (
        search.best_estimator_.kernel_.inputs["x0"].shared.length_scale == search.best_params_[name]
    )


def test_searches_and_field_models_run_on_a_dask_cluster(table, wave):
    field = wave[1][:, None] * [1, -2, 3] + wave[0] * [0, 1, 5]

    def run():
        grid = GridSearchCV(HDMRKernelSVR(), {"max_order": [1, 2]}, cv=FOLDS, n_jobs=2).fit(*table)
        options = {"population_size": 4, "generations": 1, "cv": FOLDS, "n_jobs": 2}
        genetic = genetic_search(HDMRKernelSVR(), *table, random_state=0, **options)
        points = MultiOutputRegressor(HierarchicalSVR(), n_jobs=2).fit(wave[0], field)
        assert genetic.best_score_ > 0.999
        return np.r_[grid.cv_results_["mean_test_score"], points.predict(wave[0]).ravel()]

    with joblib.parallel_config("sequential"):
        expected = run()
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client, joblib.parallel_config("dask"):
        results = run()
        n_tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(n_tasks.values()) >= 6
    assert_allclose(results, expected, atol=1e-6)
