"""Simulators whose output is a curve. Each maps rows of uniform inputs to 60 values."""

import numpy as np
from common import (
    COVERED,
    Score,
    coverage_summary,
    summary,
    table,
    trial,
    unexplained,
    within_band,
    worst_first,
)
from kriging import GaussianProcess, matern52, squared_exponential
from scipy import integrate, stats

from sklearn_hdmr import HDMRKernelSVR

STEPS = np.linspace(0, 1, 61)[1:]


def _solved(rates, start, end):
    """Integrate all the runs as one system. The result has the shape (states, runs, times)."""
    shape = np.shape(start)
    solution = integrate.solve_ivp(
        lambda _, state: np.ravel(rates(*state.reshape(shape))),
        (0, end),
        np.ravel(start),
        t_eval=end * STEPS,
        rtol=1e-9,
        atol=1e-12,
    )
    return solution.y.reshape(*shape, -1)


def epidemic(contact, recovery, seed, immune):
    def rates(susceptible, infected):
        new = contact * susceptible * infected
        return -new, new - recovery * infected

    return _solved(rates, [1 - immune - seed, seed], 120)[1]


def oscillator(*inputs):
    mass, damping, stiffness, position, speed = (x[:, None] for x in inputs)
    decay, t = damping / (2 * mass), 10 * STEPS
    pace = np.sqrt(stiffness / mass - decay**2)
    wave = position * np.cos(pace * t) + (speed + decay * position) / pace * np.sin(pace * t)
    return np.exp(-decay * t) * wave


def predators(birth, predation, death, gain):
    def rates(prey, hunters):
        return prey * (birth - predation * hunters), hunters * (gain * prey - death)

    return _solved(rates, np.outer([10, 5], np.ones_like(birth)), 15)[0]


def spill(*inputs):
    """Two releases of a pollutant into a channel, as seen at one place downstream."""
    mass, diffusion, place, delay = (x[:, None] for x in inputs)

    def plume(distance, age):
        width = 4 * diffusion * np.maximum(age, 1e-9)
        return mass / np.sqrt(np.pi * width) * np.exp(-(distance**2) / width)

    return plume(2.5, 60 * STEPS) + plume(2.5 - place, 60 * STEPS - delay)


def drug(absorption, clearance, volume, outflow, inflow, share):
    def rates(gut, blood, tissue):
        exchange = outflow * blood - inflow * tissue
        return -absorption * gut, absorption * gut - clearance / volume * blood - exchange, exchange

    return _solved(rates, [100 * share, 0 * share, 0 * share], 24)[1] / volume[:, None]


def resonance(*inputs):
    resistance, inductance, capacitance, voltage = (x[:, None] for x in inputs)
    pace = 0.3 + 2 * STEPS
    return voltage / np.hypot(resistance, pace * inductance - 1 / (pace * capacitance))


def growth(*inputs):
    rate, capacity, start, shape, lag, _, _ = (x[:, None] for x in inputs)
    excess = (capacity / start) ** shape - 1
    return capacity / (1 + excess * np.exp(-rate * shape * (20 * STEPS - lag))) ** (1 / shape)


def fin(*inputs):
    film, conductivity, thickness, length, base, air = (x[:, None] for x in inputs)
    reach = length * np.sqrt(2 * film / (conductivity * thickness))
    return air + (base - air) * np.cosh(reach * (1 - STEPS)) / np.cosh(reach)


BOUNDS = {
    epidemic: [(0.2, 0.6), (0.05, 0.15), (1e-4, 1e-2), (0, 0.3)],
    oscillator: [(0.8, 1.2), (0.1, 0.6), (2, 5), (0.5, 1.5), (-1, 1)],
    predators: [(0.8, 1.2), (0.08, 0.12), (1.2, 1.8), (0.06, 0.09)],
    spill: [(7, 13), (0.02, 0.12), (0.01, 2), (30.01, 30.3)],
    drug: [(0.5, 2), (2, 8), (20, 60), (0.1, 0.5), (0.05, 0.3), (0.6, 1)],
    resonance: [(0.2, 0.6), (0.7, 1.3), (0.7, 1.3), (1, 2)],
    growth: [(0.4, 1.2), (50, 150), (0.5, 3), (0.5, 2), (0, 3), (0, 1), (0, 1)],
    fin: [(10, 100), (20, 200), (1e-3, 4e-3), (0.05, 0.2), (350, 450), (280, 310)],
}


class ComponentProcesses:
    """Sixteen principal components, each with a Gaussian process of the likelier kernel."""

    def fit(self, X, Y):
        self.centre = Y.mean(axis=0)
        self.axes = np.linalg.svd(Y - self.centre, full_matrices=False)[2][:16]
        self.processes = [
            GaussianProcess(squared_exponential, matern52).fit(X, scores)
            for scores in self.axes @ (Y - self.centre).T
        ]
        return self

    def predict(self, Z):
        return self.centre + np.column_stack([fit.predict(Z) for fit in self.processes]) @ self.axes


def measure(simulator, rng):
    """Return our error and seconds, the peer's, and the share of new values within our band."""
    low, high = np.transpose(BOUNDS[simulator])
    X, Z = np.split(rng.uniform(low, high, (2100, len(low))), [100])
    Y, truth, figures = simulator(*X.T), simulator(*Z.T), []
    model = HDMRKernelSVR(distributions=BOUNDS[simulator])
    for method in (model, ComponentProcesses()):
        predicted, seconds = trial(method, X, Y, Z)
        figures += [unexplained(predicted, truth), seconds]
    return *figures, within_band(model, Z, truth).mean()


def accuracy(run):
    scores, covered = {}, {}
    for simulator in run.some(BOUNDS):
        name = simulator.__name__
        results = np.array([measure(simulator, rng) for rng in run.repeats(2, name)])
        covered[name] = results[:, 4].mean()
        scores[name] = Score(*stats.gmean(results[:, :4]), (f"{covered[name]:.0%}",))
    table("Our four worst", "1 − R²", scores, [COVERED], worst_first(scores, 4))
    summary(scores, "simulators")
    coverage_summary(covered)
