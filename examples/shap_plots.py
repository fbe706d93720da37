"""
Exact SHAP values in shap's plots
=================================

``HDMRKernelSVR`` computes its own SHAP values, so the shap library needs no explainer and no
background sample. It only draws.

The simulator gives the flow of water through a borehole, in m³ a year.
"""

import matplotlib.pyplot as plt
import numpy as np
import shap

from sklearn_hdmr import HDMRKernelSVR
from sklearn_hdmr.datasets import borehole

problem = borehole()
model = HDMRKernelSVR(distributions=problem.distributions).fit(*problem.sample(80, random_state=0))

X, _ = problem.sample(400, random_state=1)
explanation = shap.Explanation(
    model.shap_values(X),
    base_values=np.full(len(X), model.mean_),
    data=np.asarray(X),  # shap's plots cannot index a frame.
    feature_names=problem.feature_names,
)
gap = explanation.base_values + explanation.values.sum(axis=1) - model.predict(X)
print(f"The values add up to the predictions within {np.abs(gap).max():.0e}")

# %%
# Over all rows, the radius of the borehole matters most.

shap.plots.beeswarm(explanation, show=False)
plt.tight_layout()
plt.show()

# %%
# One prediction, built up from the mean flow.

shap.plots.waterfall(explanation[0], show=False)
plt.tight_layout()
plt.show()

# %%
# An interaction shows as a fan: the head of the upper aquifer counts for more in a wide borehole.

shap.plots.scatter(explanation[:, "upper_head"], color=explanation[:, "radius"], show=False)
plt.tight_layout()
plt.show()
