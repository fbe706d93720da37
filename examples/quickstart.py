"""
Quick start
===========

From 100 runs of a simulator to an accurate model, its components and its Sobol indices.
"""

from importlib.util import find_spec

import numpy as np

from sklearn_hdmr import HDMRKernelSVR, HierarchicalSVR
from sklearn_hdmr.datasets import ishigami
from sklearn_hdmr.inspection import ComponentDisplay, FitDisplay

problem = ishigami()
X, y = problem.sample(100, random_state=0)
model = HDMRKernelSVR(distributions=[(-np.pi, np.pi)] * 3).fit(X, y)

X_new, y_new = problem.sample(2000, random_state=1)
print(f"R² on new runs: {model.score(X_new, y_new):.6f}\n")
print(model.sobol_indices())
print(f"\nAnalytic total indices: {problem.total_order.round(4)}")

main_effect = model.predict_component(X_new, "x1")
exact = 7 * np.sin(X_new[:, 1]) ** 2 - 3.5
print(f"Largest error in the main effect of x1: {np.abs(main_effect - exact).max():.1e}")

# %%
# The other model smooths a noisy signal whose frequency keeps rising.
t = np.linspace(0, 2, 2001)
chirp = t + np.sin(2 * np.pi * t**4)
noisy = chirp + np.random.default_rng(0).normal(0, 0.2, len(t))
smoother = HierarchicalSVR().fit(t[:, None], noisy)
error = np.sqrt(np.mean((smoother.predict(t[:, None]) - chirp) ** 2))
print(f"\nChirp with noise 0.2: {smoother.n_layers_} layers leave an error of {error:.3f}")

# %%
# With matplotlib, which the ``plot`` extra installs, both models can be drawn.
if find_spec("matplotlib"):
    import matplotlib.pyplot as plt

    figure = plt.figure(figsize=(8, 6), layout="constrained")
    upper, lower = figure.subfigures(2, height_ratios=[4, 5])
    left, right = upper.subplots(1, 2)
    ComponentDisplay.from_estimator(model, X, "x1", confidence_level=None, ax=left)
    ComponentDisplay.from_estimator(model, X, ["x0", "x2"], ax=right)
    left.set_title("A main effect")
    right.set_title("An interaction")
    display = FitDisplay.from_estimator(smoother, t[:, None], noisy, ax=lower.subplots())
    display.residual_ax_.set_xlabel("t")
    plt.show()
