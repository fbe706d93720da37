"""Problems that others chose: the functions of uqtestfuns, and the PBX 9501 simulations."""

import numpy as np
import pandas as pd
import peers
import uqtestfuns
from common import header, row, summary, timed, unexplained
from scipy import stats
from sklearn.model_selection import KFold

from sklearn_hdmr import HDMRKernelSVR

FLOOR = 1e-5
# The runs for d inputs, and the variance of the noise as a share of the function's.
DESIGNS = {"exact": (lambda d: min(20 * d, 300), 0.0), "noisy": (lambda d: 300, 0.1)}
# The least 1 − R² among the emulators of Rumsey et al., arXiv:2512.09060.
PUBLISHED = {"gold": 0.01108, "ss304": 0.000103, "nickel": 0.000388, "uranium": 0.00384}


def sample(function, n_runs, rng):
    cube = stats.qmc.LatinHypercube(function.input_dimension, rng=rng).random(n_runs)
    marginals = function.prob_input.marginals
    X = np.column_stack([own.icdf(shares) for own, shares in zip(marginals, cube.T, strict=True)])
    return X, function(X)


def catalogue():
    """Return every function with one output that is not constant. Any dimension is taken as six."""
    free = uqtestfuns.list_functions(input_dimension="M", tabulate=False)
    made = {
        name: getattr(uqtestfuns, name)(**({"input_dimension": 6} if name in free else {}))
        for name in uqtestfuns.list_functions(output_dimension=1, tabulate=False)
    }
    return {name: own for name, own in made.items() if np.ptp(sample(own, 1000, 0)[1])}


def compare(function, design):
    """Return 1 − R² and the seconds, for us and for a Gaussian process with either kernel."""
    (runs, noise), rng = DESIGNS[design], np.random.default_rng(2027)
    (X, y), (Z, truth) = (sample(function, n, rng) for n in (runs(function.input_dimension), 2000))
    y = rng.normal(y, (noise * y.var()) ** 0.5)
    fits = [timed(lambda: HDMRKernelSVR().fit(X, y).predict)]
    fits += [timed(peers.gaussian_process, X, y, smooth) for smooth in (True, False)]
    return np.array([(max(unexplained(fit(Z), truth), FLOOR), seconds) for fit, seconds in fits])


def functions(run):
    cases, headlines = run.some(catalogue().items(), 1), []
    for design in DESIGNS:
        results = {name: compare(function, design) for name, function in cases}
        ratios = {name: own[0, 0] / own[1:, 0].min() for name, own in results.items()}
        titles = "ours", "GP, squared-exponential", "GP, Matérn", "ours / the better"
        header(f"1 − R², {design}: our five worst", *titles)
        for name in sorted(ratios, key=ratios.get, reverse=True)[:5]:
            row(name, *results[name][:, 0], ratios[name])
        cells = summary(ratios, f"ratio on all {len(cases)} functions")
        ahead, behind = (sum(r**sign > 1.1 for r in ratios.values()) for sign in (-1, 1))
        seconds = ", ".join(f"{own:.0f}" for own in sum(results.values())[:, 1])
        print(f"We lead by over 10% on {ahead}, and trail by over 10% on {behind}.")
        print(f"The three methods took {seconds} seconds in all.")
        suite = f"{len(cases)} functions of uqtestfuns, {design} (1 − R²)"
        headlines.append((suite, "The better of two Gaussian processes", *cells))
    return headlines


def velocities(run):
    header("1 − R² of `v5`, ten folds", "ours", "GP, Matérn", "best published", "ours / published")
    ratios = {}
    for name in run.some(PUBLISHED, 1):
        table = pd.read_csv(run.data / f"simulations/pbx9501_{name}.csv").to_numpy()
        X, y, errors = table[:, :6], table[:, -1], []
        for train, test in run.some(KFold(10, shuffle=True, random_state=0).split(X)):
            ours = HDMRKernelSVR().fit(X[train], y[train]).predict
            theirs = peers.gaussian_process(X[train], y[train], False, [(3.0, 0.01)])
            errors.append([unexplained(own(X[test]), y[test]) for own in (ours, theirs)])
        ours, theirs = np.mean(errors, axis=0)
        ratios[name] = ours / PUBLISHED[name]
        row(name, ours, theirs, PUBLISHED[name], ratios[name])
    return [("Four PBX 9501 simulations (1 − R²)", "The best published emulator", *summary(ratios))]
