"""A study's further questions: curves, the log link, dependent inputs, failure and next runs."""

from itertools import combinations
from math import comb

import curve_problems
import numpy as np
import peers
import simulators
from common import geometric_mean, header, row, summary, timed, unexplained
from scipy import stats

from sklearn_hdmr import HDMRKernelSVR, sample_inputs


def components_and_processes(X, Y, n_components=16):
    """Return the predictor of principal components, each with its own ARD Gaussian process."""
    centre = Y.mean(axis=0)
    axes = np.linalg.svd(Y - centre, full_matrices=False)[2][:n_components]
    fits = [peers.gaussian_process(X, scores) for scores in axes @ (Y - centre).T]
    return lambda Z: centre + np.column_stack([fit(Z) for fit in fits]) @ axes


def curves(run):
    titles = "modes", "1 − R²", "PCA + GP", "ratio", "ratio by output", "time, in single fits"
    header("100 runs, 60 outputs", *titles, "largest step in an index", "band covers")
    table = []
    for simulator, bounds in run.some(curve_problems.BOUNDS.items(), 1):
        (Z, truth), figures = curve_problems.sample(simulator, 2000, 99), []
        for seed in run.some(range(3), 1):
            X, Y = curve_problems.sample(simulator, 100, seed)
            model, seconds = timed(HDMRKernelSVR(distributions=bounds).fit, X, Y)
            single = [timed(HDMRKernelSVR(distributions=bounds).fit, X, y)[1] for y in Y.T[10::20]]
            mean, std = model.predict(Z, return_std=True)
            ours, theirs = (
                unexplained(mean, truth),
                unexplained(components_and_processes(X, Y)(Z), truth),
            )
            pooled = [np.average(own, weights=truth.var(axis=0)) for own in (ours, theirs)]
            step = np.abs(np.diff(model.sobol_indices().total_order, axis=0)).max()
            ratios = pooled[0] / pooled[1], ours.mean() / theirs.mean(), seconds / np.mean(single)
            covered = np.mean(np.abs(mean - truth) < 1.96 * std)
            figures.append([len(model.loadings_), *pooled, *ratios, step, covered])
        table.append(np.median(figures, axis=0))
        row(simulator.__name__, *table[-1])
    row("geometric mean", *map(geometric_mean, np.transpose(table)))


def link(run):
    header("1 − R², five samples", '"identity"', '"auto"', "ratio", "worst ratio", "times log")
    ratios = {}
    for name, (problem, n_runs, noise) in run.some(simulators.problems(run.data).items(), 1):
        (Z, truth), errors, n_logs = problem.sample(5000, random_state=12345), np.empty((2, 5)), 0
        for seed in range(5):
            X, y = problem.sample(n_runs, noise=noise, random_state=seed)
            for k, own in enumerate(["identity", "auto"]):
                model = HDMRKernelSVR(distributions=problem.distributions, link=own).fit(X, y)
                errors[k, seed] = unexplained(model.predict(Z), truth)
            n_logs += model.link_ == "log"
        ratios[name] = geometric_mean(errors[1] / errors[0])
        row(name, *map(geometric_mean, errors), ratios[name], max(errors[1] / errors[0]), n_logs)
    summary(ratios)


def products(run):
    header("Products of log-uniform inputs, 60 runs", "1 − R²", "largest index error")
    for n_inputs, decades in [(3, 6), (4, 2), (5, 3), (8, 1)]:
        rng = np.random.default_rng(n_inputs)
        powers, own = rng.choice([-1, 0.5, 1, 2], n_inputs), stats.loguniform(1, 10**decades)
        X = own.rvs((10060, n_inputs), random_state=rng)
        y = np.prod(X**powers, axis=1)
        model = HDMRKernelSVR(distributions=[own] * n_inputs, link="auto").fit(X[:60], y[:60])
        halves = powers * decades * np.log(10) / 2
        moments, found = halves / np.tanh(halves), model.sobol_indices()
        first = (moments - 1) / (moments.prod() - 1)
        errors = found.first_order - first, found.total_order - first * moments.prod() / moments
        missed = unexplained(model.predict(X[60:]), y[60:])
        row(f"{n_inputs} inputs, each from 1 to {10**decades:,}", missed, np.abs(errors).max())


def linear_shapley(slopes, correlation):
    """Return the exact Shapley effects of a linear model of normal inputs, from all subsets."""
    size, effects, with_y = len(slopes), np.zeros(len(slopes)), correlation @ slopes
    for count in range(1, size + 1):
        subsets = np.array(list(combinations(range(size), count)))
        for own in np.array_split(subsets, 1 + len(subsets) // 10000):
            solved = np.linalg.solve(correlation[own[:, :, None], own[:, None]], with_y[own, None])
            closed = np.sum(solved[..., 0] * with_y[own], axis=1)
            inside = np.bincount(own.ravel(), closed.repeat(count), size)
            effects += inside / comb(size - 1, count - 1)
            effects -= (closed.sum() - inside) / (comb(size - 1, count) or 1)
    return effects / effects.sum()


def dependence(run):
    header("Linear, 20 normal inputs", "largest error", "largest standard error", "seconds")
    rng, lags = np.random.default_rng(0), np.abs(np.subtract.outer(*[np.arange(20)] * 2))
    cases = {
        "all at 0.9": (rng.normal(size=20) + 1, np.where(lags, 0.9, 1)),
        "a chain at 0.8": (rng.normal(size=20), 0.8**lags),
        "one strong input": (0.3 ** np.arange(20), (-0.5) ** lags),
        "random": (rng.normal(size=20), np.corrcoef(rng.normal(size=(20, 25)))),
    }
    for name, (slopes, correlation) in run.some(cases.items(), 1):
        X = rng.normal(size=(200, 20))
        model = HDMRKernelSVR(distributions=[stats.norm()] * 20).fit(X, X @ slopes)
        found, seconds = timed(model.shapley_effects, correlation, 0)
        errors = np.abs(found.shapley - linear_shapley(slopes, correlation))
        row(name, errors.max(), found.shapley_error.max(), seconds)


def lognormal(mean, variation):
    return stats.lognorm(np.log1p(variation**2) ** 0.5, scale=mean / np.hypot(1, variation))


def limit_states():
    """Return by name a function of columns, its inputs, and the number of runs."""
    gumbel = stats.gumbel_r(4.6e4, 5.8e3)
    return {
        "beam": (
            lambda load, length, modulus, width, depth: (
                load * length**4 / (modulus * width * depth**3)
            ),
            [lognormal(10, 0.2), *(lognormal(1, own) for own in (0.01, 0.15, 0.05, 0.05))],
            80,
        ),
        "oscillator": (
            lambda mass, first, second, force, time: (
                2 * force / (first + second) * np.sin(np.sqrt((first + second) / mass) * time / 2)
            ),
            [stats.norm(*own) for own in [(1, 0.05), (1, 0.1), (0.1, 0.01), (1, 0.2), (1, 0.2)]],
            80,
        ),
        "two bars": (
            lambda a, b, first, second, modulus: (
                (3 * a + b) / (modulus * first) + (a + 2 * b) / (modulus * second)
            ),
            [gumbel, gumbel, lognormal(2e-3, 0.1), lognormal(1e-3, 0.1), lognormal(2e11, 0.1)],
            80,
        ),
        "flood": (
            lambda flow, friction, low, high: (
                low + (flow / (300 * friction * np.sqrt((high - low) / 5000))) ** 0.6
            ),
            [
                stats.truncnorm(-2, 4, 1400, 450),
                stats.truncnorm(-2, 3, 30, 7),
                stats.triang(0.5, 49, 2),
                stats.triang(0.5, 54, 2),
            ],
            80,
        ),
        "quadratic": (
            lambda a, b, c: (a + b) / 2**0.5 - 0.1 * (a - b) ** 2 + 0.3 * np.sin(c),
            [stats.norm()] * 3,
            60,
        ),
    }


def failure(run):
    titles = "p", "median error", "within 15%", "95% interval covers", "its high / low"
    header("20 designs", *titles, "a million samples / their predict")
    for name, (function, inputs, n_runs) in run.some(limit_states().items(), 1):
        cube = stats.qmc.Sobol(len(inputs), rng=0).random(2**21)
        Z = np.column_stack([own.ppf(p) for own, p in zip(inputs, cube.T, strict=True)])
        chances, found = np.array([1e-2, 1e-3]), []
        thresholds = np.quantile(function(*Z.T), 1 - chances)
        for seed in run.some(range(20)):
            X = sample_inputs(inputs, n_runs, random_state=seed)
            model = HDMRKernelSVR(distributions=inputs).fit(X, function(*X.T))
            result = model.propagate(2**18, confidence_level=0.95, random_state=seed)
            found.append([result.exceedance(thresholds), *result.exceedance_interval(thresholds).T])
        ratio = timed(model.propagate, 10**6)[1] / timed(model.predict, Z[: 10**6])[1]
        for p, (value, low, high) in zip(chances, np.transpose(found, (2, 1, 0)), strict=True):
            errors, covers = np.abs(value / p - 1), np.mean((low <= p) & (p <= high))
            width = np.median(high / np.maximum(low, 1e-9))
            row(name, p, np.median(errors), np.mean(errors < 0.15), covers, width, ratio)


def designs(run):
    header("1 − R², five designs", "one Latin hypercube", "half, then suggest", "ratio")
    ratios = {}
    for name, (problem, n_runs, noise) in run.some(simulators.problems(run.data).items(), 1):
        (Z, truth), errors = problem.sample(5000, random_state=12345), []
        inputs = problem.distributions
        for seed in range(5):
            rng = np.random.default_rng(seed)
            scatter, model = rng.normal(0, noise, n_runs), HDMRKernelSVR(distributions=inputs)
            whole, half = (sample_inputs(inputs, n, rng) for n in (n_runs, n_runs // 2))
            model.fit(half, problem.function(half) + scatter[: len(half)])
            grown = np.r_[half, model.suggest(n_runs - len(half), rng)]
            fits = (model.fit(X, problem.function(X) + scatter) for X in (whole, grown))
            errors.append([unexplained(fit.predict(Z), truth) for fit in fits])
        plain, adaptive = map(geometric_mean, np.transpose(errors))
        ratios[name] = adaptive / plain
        row(name, plain, adaptive, ratios[name])
    summary(ratios)
