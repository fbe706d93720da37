"""Problems that others chose: the functions of uqtestfuns, and the runs of real simulators."""

import numpy as np
import pandas as pd
import peers
import uqtestfuns
from common import against_best, summary, table, trial, unexplained, worst_first
from scipy import stats

from sklearn_hdmr import HDMRKernelSVR

FLOOR = 1e-5
PEER = "The better of two Gaussian processes"
# The number of inputs, which are the first columns, and the most outputs to draw from the others
SIMULATIONS = {
    "truss": (6, 4),
    "flyer_plate_al5083": (11, 4),
    "heart_atrial_cell": (18, 4),
    "heart_circadapt": (21, 4),
    "heart_four_chamber": (45, 4),
} | {f"pbx9501_{jacket}": (6, 1) for jacket in ("gold", "nickel", "ss304", "uranium")}


def compare(X, y, Z, truth):
    processes = peers.processes()
    trials = (trial(model, X, y, Z) for model in (HDMRKernelSVR(), *processes.values()))
    figures = [(max(unexplained(found, truth), FLOOR), seconds) for found, seconds in trials]
    return against_best(processes, figures)


def sample(function, n_runs, rng):
    cube = stats.qmc.LatinHypercube(function.input_dimension, rng=rng).random(n_runs)
    pairs = zip(function.prob_input.marginals, cube.T, strict=True)
    X = np.column_stack([marginal.icdf(shares) for marginal, shares in pairs])
    return X, function(X)


def catalogue():
    """Yield every function with one output that is not constant. Any dimension is taken as six."""
    free = uqtestfuns.list_functions(input_dimension="M", tabulate=False)
    for name in uqtestfuns.list_functions(output_dimension=1, tabulate=False):
        function = getattr(uqtestfuns, name)(**({"input_dimension": 6} if name in free else {}))
        if np.ptp(sample(function, 1000, 0)[1]):
            yield name, function


def functions(run, design, runs_per_input, noise):
    """Score every function. The noise's variance is given as a share of the function's."""
    scores = {}
    for name, function in run.some(catalogue()):
        rng = run.rng(name, design)
        X, y = sample(function, min(runs_per_input * function.input_dimension, 300), rng)
        y = rng.normal(y, (noise * y.var()) ** 0.5)
        scores[name] = compare(X, y, *sample(function, 2000, rng))
    title = f"Our three worst, {design}"
    table(title, "1 − R²", scores, ["better peer"], worst_first(scores, 3))
    suite = f"{len(scores)} functions of uqtestfuns, {design} (1 − R²)"
    return suite, PEER, *summary(scores, "functions")


def exact(run):
    return functions(run, "exact", 20, 0.0)


def noisy(run):
    return functions(run, "noisy", 300, 0.1)


def simulation(run, name):
    """Return the scores of some outputs of one simulator."""
    (n_inputs, n_outputs), rng = SIMULATIONS[name], run.rng(name)
    frame = pd.read_csv(run.data / f"simulations/{name}.csv")
    runs, n_train = rng.permutation(frame.to_numpy(float)), min(250, int(0.6 * len(frame)))
    X, Z = np.split(runs[:, :n_inputs], [n_train])
    scores = {}
    for column in rng.permutation(np.arange(n_inputs, frame.shape[1]))[:n_outputs]:
        y, truth = np.split(runs[:, column], [n_train])
        scores[f"{name}, `{frame.columns[column]}`"] = compare(X, y, Z, truth)
    return scores


def simulations(run):
    scores, by_simulator = {}, {}
    for name in run.some(SIMULATIONS):
        scores |= (outputs := simulation(run, name))
        simulator = "pbx9501" if name.startswith("pbx9501") else name
        by_simulator.setdefault(simulator, {}).update(outputs)
    shown = [worst_first(outputs)[0] for outputs in by_simulator.values()]
    table("Our worst output of each simulator", "1 − R²", scores, ["better peer"], shown)
    suite = f"{len(scores)} outputs of {len(by_simulator)} real simulators (1 − R²)"
    return suite, PEER, *summary(scores, "outputs")
