"""
Both models in one picture
==========================

Two problems with known answers: 100 runs of the Ishigami function, and a noisy Doppler signal.
Neither model is given a tuning parameter.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_hdmr import HDMRKernelSVR, HierarchicalSVR
from sklearn_hdmr.datasets import ishigami
from sklearn_hdmr.inspection import SobolIndicesDisplay

problem = ishigami()
X, y = problem.sample(100, random_state=0)
surrogate = HDMRKernelSVR(distributions=problem.distributions).fit(X, y)

t = np.linspace(0, 1, 2000)
doppler = np.sqrt(t * (1 - t)) * np.sin(2.1 * np.pi / (t + 0.05))
noisy = doppler + np.random.default_rng(0).normal(0, 0.08, len(t))
smoothed = HierarchicalSVR().fit(t[:, None], noisy).predict(t[:, None])
print(f"Noise of 0.08 leaves an error of {np.sqrt(np.mean((smoothed - doppler) ** 2)):.3f}")

figure, panels = plt.subplot_mosaic(
    [["effect", "indices"], ["signal", "signal"]], figsize=(8.5, 5.2), layout="constrained"
)
dots = {"color": "0.7", "marker": ".", "linestyle": ""}

grid = np.zeros((200, 3))
grid[:, 1] = x1 = np.linspace(-np.pi, np.pi, 200)
panel = panels["effect"]
panel.plot(X[:, 1], y - surrogate.mean_, **dots, label="runs")
panel.plot(x1, surrogate.predict_component(grid, "x1"), linewidth=3, label="model")
panel.plot(x1, 7 * np.sin(x1) ** 2 - 3.5, "k--", linewidth=1, label="exact")
panel.set(title="HDMRKernelSVR: a main effect from 100 runs", xlabel="x1", ylim=(-13, 15))
panel.legend(loc="upper center", ncols=3, frameon=False)

panel = SobolIndicesDisplay.from_estimator(
    surrogate, confidence_level=None, ax=panels["indices"]
).ax_
for exact, shift, label in [(problem.first_order, 0.2, "exact"), (problem.total_order, -0.2, None)]:
    panel.plot(exact, panel.get_yticks() + shift, "kd", markersize=5, clip_on=False, label=label)
panel.set(title="Its Sobol indices", xlim=(0, 0.72))
panel.legend(loc="lower right", frameon=False)

panel = panels["signal"]
panel.plot(t, noisy, **dots, markersize=2, label="samples")
panel.plot(t, smoothed, linewidth=1.2, label="model")
panel.set(title="HierarchicalSVR: fine detail only where the signal has it", xlabel="t")
panel.legend(loc="lower right", ncols=2, frameon=False, markerscale=3)

for panel in panels.values():
    panel.spines[["top", "right"]].set_visible(False)
plt.show()
