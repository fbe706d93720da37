"""
The critical scale
==================

Under the published rule, the test error stays flat as layers are added, and then drops to ε. The
finest scale that the spectrum asks for lies beyond that drop: just beyond for a tone, and well
beyond for a chirp.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_hdmr import FFTScaleSelector, HierarchicalSVR

x = np.linspace(0, 2, 2001)[:, None]
# The geometric ladder of the original method, in which γ = 1/σ² doubles with each layer.
ladder = 2.0 / np.sqrt(2) ** np.arange(19)

figure, panels = plt.subplots(
    2, 2, figsize=(8, 5.5), height_ratios=[1, 2], sharey="row", layout="constrained"
)
signals = {"sin(20πx)": np.sin(20 * np.pi * x), "x + sin(2πx⁴)": x + np.sin(2 * np.pi * x**4)}
for (upper, panel), (name, column) in zip(panels.T, signals.items(), strict=True):
    y = column.ravel()
    model = HierarchicalSVR(ladder, rule="published").fit(x[::2], y[::2])
    errors = np.array([np.abs(stage - y[1::2]).max() for stage in model.staged_predict(x[1::2])])
    predicted = FFTScaleSelector(rule="published").fit(x[::2], y[::2]).scales_[-1]
    reached = ladder[np.argmax(errors < 1.3 * model.epsilon_)]
    print(f"{name}: the error reaches ε at σ = {reached:.4f}; the FFT asks for {predicted:.4f}")

    upper.plot(x, y, linewidth=1)
    upper.set(title=name, xlabel="x")
    panel.loglog(ladder, errors, "o-")
    panel.axhline(model.epsilon_, color="grey", linestyle=":", label="ε")
    panel.axvline(predicted, color="C3", label="finest scale from the FFT")
    panel.set(xlabel="σ of the last layer", xlim=(3, 0.002))
panels[1, 0].set_ylabel("Largest test error")
figure.legend(*panels[1, 1].get_legend_handles_labels(), loc="outside lower center", ncols=2)
plt.show()
