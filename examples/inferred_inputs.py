"""
Inputs from measurements: the damping of a suspension
=====================================================

A sprung mass is released, and its position is read at four times. The test is made with three
known loads. Which stiffness, damping and mass of its own does the suspension have?
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

from sklearn_hdmr import HDMRKernelSVR, sample_inputs
from sklearn_hdmr.inspection import InferredInputsDisplay

inputs = {
    "stiffness": stats.lognorm(0.2, scale=20),  # in kN/m
    "damping": stats.lognorm(0.3, scale=1.2),  # in kN s/m
    "mass": stats.norm(0.3, 0.03),  # in tonnes
    "load": (0.0, 0.2),
}


def positions(X):
    """The position in cm, after a release from 10 cm."""
    times, mass = np.array([[0.1], [0.2], [0.3], [0.5]]), (X["mass"] + X["load"]).to_numpy()
    decay = X["damping"].to_numpy() / 2 / mass
    rate = np.emath.sqrt(X["stiffness"].to_numpy() / mass - decay**2)
    swing = np.cos(rate * times) + decay / rate * np.sin(rate * times)
    return (10 * np.exp(-decay * times) * swing.real).T


X = sample_inputs(inputs, 60, random_state=0)
model = HDMRKernelSVR(distributions=inputs).fit(X, positions(X))

tests = pd.DataFrame({"stiffness": 23.0, "damping": 0.9, "mass": 0.32, "load": [0.0, 0.1, 0.2]})
readings = np.random.default_rng(0).normal(positions(tests), 0.1)
result = model.infer_inputs(readings, noise=0.1, known=tests[["load"]], random_state=0)
print(result)

# %%
# The dashed lines are the true values.

display = InferredInputsDisplay(result).plot()
for ax, name in zip(display.axes_, result.feature_names, strict=True):
    ax.axvline(tests[name][0], color="C3", linestyle="--")
plt.show()
