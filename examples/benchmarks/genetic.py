"""Held-out 1 − R² and CPU time of the default fit, a warm genetic search and a cold one."""

from functools import partial

from common import header, row, timed

from sklearn_hdmr import HDMRKernelSVR, datasets
from sklearn_hdmr.tuning import genetic_search

CASES = {"ishigami": (datasets.ishigami(), 100, 0), "friedman_noisy": (datasets.friedman(), 200, 1)}


def searches(run):
    header("1 − R² (seconds)", "default", "warm search", "cold search")
    for name, (problem, n_samples, noise) in run.some(CASES.items(), 1):
        train = problem.sample(n_samples, noise=noise, random_state=0)
        test = problem.sample(5000, random_state=12345)
        model = HDMRKernelSVR(distributions=problem.distributions)
        search = partial(genetic_search, model, random_state=0)
        fits = (
            timed(fit, *train) for fit in (model.fit, search, partial(search, warm_start=False))
        )
        row(name, *(f"{1 - fit.score(*test):.1e} ({seconds:.1f})" for fit, seconds in fits))
