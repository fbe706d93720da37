"""Rare failures and optima from aimed runs, beside a Gaussian process with as many runs.

The RP problems are from TNO's black-box reliability challenge (Rózsás and Slobbe, 2019).
"""

from functools import partial

import numpy as np
import pandas as pd
from common import Score, header, row, summary, table, timed
from kriging import GaussianProcess, matern52
from scipy import optimize, stats
from scipy.stats import norm

from sklearn_hdmr import HDMRKernelSVR, sample_inputs

BATCH = 5
LEAST_GAP = 1e-4


def lognormal(mean, variation):
    return stats.lognorm(np.log1p(variation**2) ** 0.5, scale=mean / np.hypot(1, variation))


def rp57(x):
    corner = np.maximum(x[1] ** 3 - x[0] ** 2 + 3, 2 - x[0] - 8 * x[1])
    return np.minimum(corner, np.sum((x + 3) ** 2, axis=0) - 4)


def four_branches(x):
    along, across = np.abs(x[0] + x[1]), np.abs(x[0] - x[1])
    return np.minimum(3 + across**2 / 10 - along / np.sqrt(2), 7 / np.sqrt(2) - across)


def ignition(x):
    """The margin of a cooled batch reactor's peak temperature below 458 K."""
    coolant, rate, activation, heat, cooling = x
    fuel, history, step = np.ones_like(coolant), [coolant], 0.1
    for _ in range(400):
        speed = rate * np.exp(activation / 350 - activation / history[-1])
        remaining = fuel * np.exp(-step * speed)
        heated = history[-1] + heat * (fuel - remaining)
        fuel = remaining
        history += [heated, coolant + (heated - coolant) * np.exp(-step * cooling)]
    return 458 - np.max(history, axis=0)


# The true probability that the margin is negative, the inputs, and the margin of their columns
FAILURES = {
    "four branches": (2.2228e-3, [norm()] * 2, four_branches),
    "ignition": (
        1.012e-2,
        [norm(349, 3), lognormal(0.02, 0.12), norm(1e4, 300), norm(200, 10), lognormal(0.8, 0.12)],
        ignition,
    ),
    "RP8": (
        7.898e-4,
        [*[lognormal(120, 0.1)] * 4, lognormal(50, 0.2), lognormal(40, 0.2)],
        lambda x: np.dot([1, 2, 2, 1, -5, -5], x),
    ),
    "RP24": (
        2.86e-3,
        [norm(10, 3)] * 2,
        lambda x: 2.5 - 0.2357 * (x[0] - x[1]) + 0.00463 * (x[0] + x[1] - 20) ** 4,
    ),
    "RP25": (
        4.1486e-5,
        [norm()] * 2,
        lambda x: np.maximum(x[0] ** 2 - 8 * x[1] + 16, x[1] - 16 * x[0] + 32),
    ),
    "RP28": (
        1.4533e-7,
        [norm(78064, 11710), norm(0.0104, 0.00156)],
        lambda x: x[0] * x[1] - 146.14,
    ),
    "RP33": (2.5756e-3, [norm()] * 3, lambda x: np.minimum(np.sqrt(27) - sum(x), 3 - x[2])),
    "RP53": (
        3.132e-2,
        [norm(1.5), norm(2.5)],
        lambda x: 2 + np.sin(2.5 * x[0]) - (x[0] ** 2 + 4) * (x[1] - 1) / 20,
    ),
    "RP54": (stats.gamma.cdf(8.951, 20), [stats.expon()] * 20, lambda x: sum(x) - 8.951),
    "RP57": (2.8228e-2, [norm()] * 2, rp57),
    "RP77": (
        2.6908e-7,
        [norm(10, 0.5), norm(), norm(4)],
        lambda x: np.where(x[2] > 5, x[2], x[0] - x[2]) - x[1],
    ),
    "RP107": (norm.sf(5), [norm()] * 10, lambda x: np.sqrt(250) - sum(x)),
    "RP111": (8.0351e-7, [norm()] * 2, lambda x: 12.5 - np.abs(x[0] * x[1])),
}


def branin(x):
    valley = x[1] - 5.1 * (x[0] / (2 * np.pi)) ** 2 + 5 * x[0] / np.pi - 6
    return valley**2 + (10 - 1.25 / np.pi) * np.cos(x[0]) + 10


def camel(x):
    a, b = x
    return 4 * a**2 - 2.1 * a**4 + a**6 / 3 + a * b - 4 * b**2 + 4 * b**4


def hartmann(x):
    wells = [
        (1.0, [10, 3, 17, 3.5, 1.7, 8], [0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886]),
        (1.2, [0.05, 10, 17, 0.1, 8, 14], [0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991]),
        (3.0, [3, 3.5, 1.7, 10, 17, 8], [0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.6650]),
        (3.2, [17, 8, 0.05, 10, 0.1, 14], [0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381]),
    ]
    return -sum(depth * np.exp(-((x.T - place) ** 2) @ rates) for depth, rates, place in wells)


def ackley(x):
    radius, ripple = np.sqrt(np.mean(x**2, axis=0)), np.mean(np.cos(2 * np.pi * x), axis=0)
    return 20 * (1 - np.exp(-radius / 5)) + np.e - np.exp(ripple)


# The minimum, the bounds, and the function of their columns
OPTIMA = {
    "Branin": (0.397887, [(-5, 10), (0, 15)], branin),
    "six-hump camel": (-1.031628, [(-2, 2), (-1, 1)], camel),
    "Ackley": (0, [(-4, 6)] * 3, ackley),
    "Rosenbrock": (0, [(-2, 2)] * 4, optimize.rosen),
    "Styblinski–Tang": (-195.83083, [(-5, 5)] * 5, lambda x: sum(x**4 - 16 * x**2 + 5 * x) / 2),
    "Hartmann": (-3.32237, [(0, 1)] * 6, hartmann),
}


def aimed_runs(inputs, function, n_first, n_runs, rng, **aim):
    """Return a first design and the batches that `suggest` adds to it."""
    X = sample_inputs(inputs, n_first, random_state=rng)
    while len(X) < n_runs:
        model = HDMRKernelSVR(distributions=inputs).fit(X, function(X.T))
        X = np.vstack([X, model.suggest(BATCH, rng, **aim)])
    return X


def our_failure(inputs, margin, n_first, n_runs, rng):
    X = aimed_runs(inputs, margin, n_first, n_runs, rng, below=0)
    model = HDMRKernelSVR(distributions=inputs).fit(X, margin(X.T))
    found = model.failure_probability(below=0, confidence_level=0.95, random_state=rng)
    return found.probability, *found.interval


def descend(margin, U, values, level, step, rng):
    """Grow ten states from each row of U, by Markov chains that keep the margin below a level."""
    states, margins = [U], [values]
    for _ in range(10):
        proposed = rng.normal(np.sqrt(1 - step**2) * states[-1], step)
        found = margin(proposed)
        inside = found <= level
        states.append(np.where(inside[:, None], proposed, states[-1]))
        margins.append(np.where(inside, found, margins[-1]))
        step = min(1, step * np.exp(inside.mean() - 0.44))
    return np.vstack(states[1:]), np.concatenate(margins[1:]), step


def subset_simulation(margin, shape, rng):
    """Return Au and Beck's estimate for standard normal inputs, and the samples of every level."""
    levels, step = [rng.normal(size=shape)], 0.5
    values = margin(levels[0])
    while np.mean(values < 0) < 0.1 and len(levels) <= 10:
        lowest = np.argsort(values)[: len(values) // 10]
        seeds = levels[-1][lowest], values[lowest]
        U, values, step = descend(margin, *seeds, values[lowest[-1]], step, rng)
        levels.append(U)
    return np.mean(values < 0) / 10 ** (len(levels) - 1), np.vstack(levels)


def peer_failure(inputs, margin, n_first, n_runs, rng):
    """Learn in normal scores by the U criterion: run where the sign is least sure."""

    def fitted(U):
        pairs = zip(inputs, norm.sf(U.clip(-8, 8).T), strict=True)
        return GaussianProcess(matern52).fit(U, margin(np.array([d.isf(p) for d, p in pairs])))

    d = len(inputs)
    U = norm.ppf(stats.qmc.LatinHypercube(d, rng=rng).random(n_first))
    while len(U) < n_runs:
        process = fitted(U)
        visited = np.unique(subset_simulation(process.predict, (2000, d), rng)[1], axis=0)
        pool = np.vstack([visited, rng.normal(0, 1.5, (1000, d))])
        U = np.vstack([U, process.choose(pool, BATCH, lambda mean, std: -np.abs(mean / std))])
    return subset_simulation(fitted(U).predict, (100_000, d), rng)[0]


def listed(ratios):
    return ", ".join(f"{ratio:.2f}" if ratio > 0.01 else f"{ratio:.1g}" for ratio in ratios)


def estimate_failure(run, name):
    """Return a frame with a row for each repeat. The estimates are divided by the truth."""
    truth, inputs, margin = FAILURES[name]
    n_runs, repeats = min(25 + 5 * len(inputs), 100), []
    task = inputs, margin, n_runs // (2 * BATCH) * BATCH, n_runs
    for rng in run.repeats(2, name):
        (ours, low, high), seconds = timed(our_failure, *task, rng)
        theirs, peer_seconds = timed(peer_failure, *task, rng)
        repeats.append((ours / truth, theirs / truth, low <= truth <= high, seconds, peer_seconds))
    columns = ["ours", "theirs", "covers", "seconds", "peer_seconds"]
    return pd.DataFrame(repeats, columns=columns).assign(problem=name, runs=n_runs)


def failures(run):
    results = pd.concat(estimate_failure(run, name) for name in run.some(FAILURES))
    misses = np.log(results[["ours", "theirs"]].clip(lower=1e-30)).abs()
    estimates = "our estimates / truth", "peer's estimates / truth"
    header("Our six worst", "true probability", "runs", *estimates, "our 95% interval covers")
    for name in misses.ours.groupby(results.problem.to_numpy()).max().nlargest(6).index:
        rows = results[results.problem == name]
        ratios = listed(rows.ours), listed(rows.theirs)
        covers = f"{rows.covers.sum()} of {len(rows)}"
        row(name, f"{FAILURES[name][0]:.1e}", rows.runs.iloc[0], *ratios, covers)
    close, near = ((misses < np.log(factor)).sum() for factor in (1.1, 2))
    print(
        f"\nOf all {len(results)} estimates, {close.ours} of ours and {close.theirs} of the peer's "
        f"are within a factor of 1.1, and {near.ours} and {near.theirs} within a factor of 2. "
        f"Our interval covers the truth in {results.covers.sum()}. "
        f"We take {results.seconds.sum() / results.peer_seconds.sum():.2f} times the peer's time."
    )


def expected_improvement(best, mean, std):
    score = (best - mean) / std
    return std * (score * norm.cdf(score) + norm.pdf(score))


def peer_runs(bounds, function, n_first, n_runs, rng):
    """Return runs by expected improvement, among points everywhere and around the best run."""
    (low, high), d = np.transpose(bounds), len(bounds)
    X = stats.qmc.scale(stats.qmc.LatinHypercube(d, rng=rng).random(n_first), low, high)
    while len(X) < n_runs:
        y, radii = function(X.T), np.geomspace(1e-3, 0.3, 4000)[:, None] * (high - low)
        around = rng.normal(X[y.argmin()], radii).clip(low, high)
        pool = np.vstack([around, rng.uniform(low, high, (6000, d))])
        merit = partial(expected_improvement, y.min())
        X = np.vstack([X, GaussianProcess(matern52).fit(X, y).choose(pool, BATCH, merit)])
    return X


def optima(run):
    scores = {}
    for name, (minimum, bounds, function) in run.some(OPTIMA.items()):
        n_first, n_runs, results = 5 * len(bounds), 10 * len(bounds) + 10, []
        # Many searches, since one that ends in a local minimum can be 1,000 times as far off.
        for rng in run.repeats(12, name):
            for method in (partial(aimed_runs, goal="min"), peer_runs):
                X, seconds = timed(method, bounds, function, n_first, n_runs, rng)
                results += [max(function(X.T).min() - minimum, LEAST_GAP), seconds]
        scores[name] = Score(*stats.gmean(np.reshape(results, (-1, 4))), (len(bounds), n_runs))
    table("Function", "gap to the minimum", scores, ["inputs", "runs"])
    summary(scores, "functions")
