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
from sklearn_hdmr.inspection import LayersDisplay, SpectrumDisplay

record = co2.load_pandas().data["co2"]  # NaN for weeks without a reading

# The split is shuffled, because the model interpolates and does not forecast.
train, test = train_test_split(record.dropna(), random_state=0)
model = HierarchicalSVR().fit(train.index, train)
error = root_mean_squared_error(test, model.predict(test.index))
print(f"{model.n_layers_} layers; error on held-out weeks: {error:.2f} ppm")
print("Periods of the tones, in days:", np.round(model.tones_["period"] / 86400, 1))

# %%
# The layers add up to the prediction. The tone makes the seasons, and the bumps the trend.

weeks = record.index.rename("Year")
layers, is_tone = model.predict_layers(weeks), model.layer_kinds_ == "tone"
figure, (upper, lower) = plt.subplots(2, figsize=(8, 5), sharex=True, layout="constrained")
upper.plot(weeks, record, ".", color="0.7", markersize=2, label="readings")
upper.plot(weeks, np.sum(layers[:, ~is_tone], axis=1), label="bumps")
upper.set(ylabel="CO₂ (ppm)")
upper.legend(markerscale=3)
lower.plot(weeks, np.sum(layers[:, is_tone], axis=1), linewidth=1)
lower.set(ylabel="Tone (ppm)")

# %%
# Each layer alone:

LayersDisplay.from_estimator(model, weeks)

# %%
# The spectrum peaks at a year and at half a year. The second peak is a harmonic of the first, so
# the model has one tone for both.

SpectrumDisplay.from_estimator(model)
plt.show()
