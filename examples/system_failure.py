"""
The failure of a system: a frame with three mechanisms
======================================================

A steel portal frame collapses if any of three plastic mechanisms forms. Each is an output of the
simulator, and is smooth, whereas their least has kinks. So the model is fitted to all three, and
``failure_probability`` counts a failure of any.
"""

import matplotlib.pyplot as plt
import pandas as pd
from scipy import stats

from sklearn_hdmr import HDMRKernelSVR, sample_inputs

inputs = {
    "column": stats.lognorm(0.1, scale=150),  # plastic moments, in kN m
    "beam": stats.lognorm(0.1, scale=170),
    "wind": stats.gumbel_r(35, 7),  # loads, in kN
    "snow": stats.gumbel_r(45, 7),
}


def safety_factors(X):
    """The factor on the loads at which each mechanism forms, for a frame of 5 m by 10 m."""
    return pd.DataFrame(
        {
            "sway": 4 * X["column"] / (5 * X["wind"]),
            "sag": (2 * X["column"] + 2 * X["beam"]) / (5 * X["snow"]),
            "both": (4 * X["column"] + 2 * X["beam"]) / (5 * X["wind"] + 5 * X["snow"]),
        }
    )


X = sample_inputs(inputs, 25, random_state=0)
model = HDMRKernelSVR(distributions=inputs).fit(X, safety_factors(X))
for seed in range(3):
    X = pd.concat([X, model.suggest(8, below=1, random_state=seed)])
    model.fit(X, safety_factors(X))

result = model.failure_probability(below=1, confidence_level=0.95, random_state=0)
print(result)

runs = safety_factors(sample_inputs(inputs, 2_000_000, random_state=1))
counted = (runs < 1).any(axis=1).mean()
print(f"From {len(X)} runs: {result.probability:.1e}; from two million: {counted:.1e}")

# %%
# Only large loads bring a collapse. Whether a run fails also depends on the strengths of the column
# and the beam, which the left panel does not show.

failed = (safety_factors(X) < 1).any(axis=1)
figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.5), layout="constrained")
left.plot("wind", "snow", ".", data=X[~failed], color="0.5", label="run that held")
left.plot("wind", "snow", "C3.", data=X[failed], label="run that failed")
left.plot("wind", "snow", "k*", data=result.design_point, label="likeliest failure")
left.set(xlabel="Wind (kN)", ylabel="Snow (kN)")
figure.legend(loc="outside upper left", ncols=3, frameon=False)
right.barh(result.feature_names, result.importance)
right.set(xlabel="Importance for failure")
plt.show()
