"""
A real signal: CO₂ at Mauna Loa
===============================

Weekly readings with gaps, split into a trend and a yearly cycle by the layers of one model.

The record, from 1958 to 2001, is Keeling and Whorf's (Scripps Institution of Oceanography), as
statsmodels ships it.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split
from statsmodels.datasets import co2

from sklearn_hdmr import FFTScaleSelector, HierarchicalSVR
from sklearn_hdmr.inspection import LayerErrorDisplay, LayersDisplay, SpectrumDisplay

readings = co2.load_pandas().data["co2"].dropna()
# Dates would do as X too, but years are easier to read than seconds in the scales below.
years = readings.index.year + (readings.index.day_of_year - 1) / 365.25
X, y = years.to_frame(index=False, name="year"), readings.to_numpy()

# The split is shuffled, because the model interpolates and does not forecast.
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = HierarchicalSVR().fit(X_train, y_train)
error = root_mean_squared_error(y_test, model.predict(X_test))
print(f"{model.n_layers_} layers; error on held-out weeks: {error:.2f} ppm")

# %%
# The layers add up to the prediction. Those wider than a year make the trend, and the rest make
# the seasons.

layers, coarse = model.predict_layers(X), model.scales_ > 1
figure, (upper, lower) = plt.subplots(2, figsize=(8, 5), sharex=True, layout="constrained")
upper.plot(years, y, ".", color="0.7", markersize=2, label="readings")
upper.plot(years, np.sum(layers[:, coarse], axis=1), label="coarse layers")
upper.set(ylabel="CO₂ (ppm)")
upper.legend(markerscale=3)
lower.plot(years, np.sum(layers[:, ~coarse], axis=1), linewidth=1)
lower.set(xlabel="year", ylabel="Fine layers (ppm)")

# %%
# Each layer alone:

LayersDisplay.from_estimator(model, X)

# %%
# The spectrum peaks at one and two cycles a year. The held-out error drops once the layers are
# fine enough to follow them.

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
SpectrumDisplay.from_estimator(FFTScaleSelector().fit(X_train, y_train), ax=left)
LayerErrorDisplay.from_estimator(model, X_test, y_test, ax=right)
plt.show()
