"""
A real signal: CO₂ at Mauna Loa
===============================

Weekly readings, split into a trend and a yearly cycle by the layers of one model.

The record, from 1958 to 2001, is Keeling and Whorf's (Scripps Institution of Oceanography), as
statsmodels ships it.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split
from statsmodels.datasets import co2

from sklearn_hdmr import HierarchicalSVR
from sklearn_hdmr.inspection import LayerErrorDisplay, LayersDisplay, SpectrumDisplay

record = co2.load_pandas().data["co2"]
readings = record.dropna()
X, y = readings.index.to_frame(index=False, name="date"), readings.to_numpy()

# The split is shuffled, because the model interpolates and does not forecast.
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = HierarchicalSVR().fit(X_train, y_train)
error = root_mean_squared_error(y_test, model.predict(X_test))
print(f"{model.n_layers_} layers; error on held-out weeks: {error:.2f} ppm")
print("Periods of the tones, in days:", np.round(model.tones_["period"] / 86400, 1))

# %%
# The layers add up to the prediction. The tones make the seasons, and the bumps the trend.

weeks = record.index.to_frame(index=False, name="date")  # those without a reading too
layers, is_tone = model.predict_layers(weeks), model.layer_kinds_ == "tone"
figure, (upper, lower) = plt.subplots(2, figsize=(8, 5), sharex=True, layout="constrained")
upper.plot(X["date"], y, ".", color="0.7", markersize=2, label="readings")
upper.plot(weeks["date"], np.sum(layers[:, ~is_tone], axis=1), label="bumps")
upper.set(ylabel="CO₂ (ppm)")
upper.legend(markerscale=3)
lower.plot(weeks["date"], np.sum(layers[:, is_tone], axis=1), linewidth=1)
lower.set(ylabel="Tones (ppm)")

# %%
# Each layer alone:

LayersDisplay.from_estimator(model, weeks)

# %%
# The spectrum peaks at one and two cycles a year, and the held-out error drops with that layer.

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4.5), layout="constrained")
SpectrumDisplay.from_estimator(model, ax=left)
LayerErrorDisplay.from_estimator(model, X_test, y_test, ax=right)
plt.show()
