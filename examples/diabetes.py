"""
A real table: diabetes
======================

Which of ten measurements predict the course of diabetes a year later, and how?

The 442 patients are those of Efron, Hastie, Johnstone and Tibshirani, "Least angle regression"
(Annals of Statistics, 2004), as scikit-learn ships them.
"""

import warnings

import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

from sklearn_hdmr import HDMRKernelSVR
from sklearn_hdmr.inspection import ComponentDisplay, SobolIndicesDisplay

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = HDMRKernelSVR(categorical_features=["sex"]).fit(X_train, y_train)
linear = LinearRegression().fit(X_train, y_train)
print(f"R² on new patients: {model.score(X_test, y_test):.2f}")
print(f"A linear model's:   {linear.score(X_test, y_test):.2f}")
mean, std = model.predict(X_test, return_std=True)
print(f"Within ±1.96 std:   {(abs(y_test - mean) < 1.96 * std).mean():.0%}")

# %%
# This table is noisy and nearly linear, so there is no accuracy to gain over a linear model. The
# indices share out only the part of y that is explained, and their intervals are wide. The model
# warns of that, since its Q² is low.

warnings.filterwarnings("ignore", "The model predicts little")
display = SobolIndicesDisplay.from_estimator(model)
print(f"Q² on held-out patients: {display.indices.q2:.2f}")

# %%
# Main effects are drawn in the units of the data, with a 95% band and a tick for each patient.

figure, panels = plt.subplots(2, 2, figsize=(7.5, 5.5), sharey=True, layout="constrained")
for panel, name in zip(panels.flat, ["bmi", "s5", "bp", "sex"], strict=True):
    ComponentDisplay.from_estimator(model, X_train, name, ax=panel)
    panel.set_ylabel("Effect on progression" if panel in panels[:, 0] else None)
# sphinx_gallery_thumbnail_number = 2

# %%
# Sobol indices take the inputs as independent, and these are not. The covariance decomposition
# describes the patients as they are: an input's correlative share is what its effect has in common
# with the other components.

print("Dependent inputs:", ", ".join(model.sobol_indices().dependent_features))
shares = model.covariance_decomposition(X_train).to_frame()
print(shares.nlargest(3, "total").round(2))
plt.show()
