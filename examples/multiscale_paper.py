"""
The published rule
==================

The experiments of Mohr et al. (2021): explicit functions and the Lorenz system.

For each signal and selector, this prints the number of layers under the published rule and its
largest test error in units of ε. The last column is the default rule's error over the range of y.
"""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from scipy.integrate import solve_ivp

from sklearn_hdmr import HierarchicalSVR
from sklearn_hdmr.inspection import FitDisplay, LayersDisplay

FUNCTIONS = {
    "sin(2πx)": lambda x: np.sin(2 * np.pi * x),
    "sin(20πx)": lambda x: np.sin(20 * np.pi * x),
    "x + sin(2πx⁴)": lambda x: x + np.sin(2 * np.pi * x**4),
    "x³ − 2x²": lambda x: x**3 - 2 * x**2,
    "exp(x)": np.exp,
}


def lorenz(_, state):
    x, y, z = state
    return 10 * (y - x), 28 * x - y - x * z, x * y - 8 / 3 * z


def compare(name, signal, train, test):
    for scales in ("fft", "dmd"):
        published, default = (
            HierarchicalSVR(scales, rule=rule).fit(train[:, None], signal(train))
            for rule in ("published", "adaptive")
        )
        first, second = (
            np.abs(model.predict(test[:, None]) - signal(test)).max()
            for model in (published, default)
        )
        print(
            f"{name:<15}{scales:<8}{published.n_layers_:>9}{first / published.epsilon_:>13.2f}"
            f"{second / np.ptp(signal(train)):>19.1e}"
        )


# As the paper notes, DMD finds no frequency in the last two functions.
warnings.filterwarnings("ignore", "The published DMD rule")
print(f"{'signal':<15}selector{'layers':>9}{'error / ε':>13}{'default / range':>19}")
grid = np.linspace(0, 2, 2001)
for label, function in FUNCTIONS.items():
    compare(label, function, grid[::2], grid[1::2])

path = solve_ivp(lorenz, (0, 10), [1, 1, 1], "DOP853", dense_output=True, rtol=1e-11, atol=1e-11)
for axis, letter in enumerate("xyz"):
    times = np.linspace(0, 10, 500), np.linspace(0, 10, 2000)
    compare(f"Lorenz {letter}", lambda t, axis=axis: path.sol(t)[axis], *times)

# %%
# The published rule on the chirp. Its errors keep to the tube, often at its very edge.

X, y = grid[:, None], FUNCTIONS["x + sin(2πx⁴)"](grid)
model = HierarchicalSVR(rule="published").fit(X[::2], y[::2])
FitDisplay.from_estimator(model, X[1::2], y[1::2])

# %%
# Its layers take the signal over from left to right.

LayersDisplay.from_estimator(model, X)
# sphinx_gallery_thumbnail_number = 2
plt.show()
