"""
The critical scale
==================

Test error stays flat as layers are added, then drops at a scale that the spectrum predicts.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_hdmr import FFTScaleSelector, HierarchicalSVR

x = np.linspace(0, 2, 2001)[:, None]
# The geometric ladder of the original method, in which γ = 1/σ² doubles with each layer.
ladder = 2.0 / np.sqrt(2) ** np.arange(19)

figure, panels = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
signals = {"sin(20πx)": np.sin(20 * np.pi * x), "x + sin(2πx⁴)": x + np.sin(2 * np.pi * x**4)}
for panel, (name, column) in zip(panels, signals.items(), strict=True):
    y = column.ravel()
    model = HierarchicalSVR(ladder, rule="published").fit(x[::2], y[::2])
    errors = np.array([np.abs(stage - y[1::2]).max() for stage in model.staged_predict(x[1::2])])
    predicted = FFTScaleSelector(rule="published").fit(x[::2], y[::2]).scales_[-1]
    reached = ladder[np.argmax(errors < 1.3 * model.epsilon_)]
    print(f"{name}: the error reaches ε at σ = {reached:.4f}; the FFT asks for {predicted:.4f}")

    panel.loglog(ladder, errors, "o-", label="largest test error")
    panel.axhline(model.epsilon_, color="grey", linestyle=":", label="ε")
    panel.axvline(predicted, color="C3", label="finest scale from the FFT")
    panel.set(title=name, xlabel="σ of the last layer", xlim=(3, 0.002))
panels[1].legend(loc="center left")
plt.show()
