"""
Filling gaps
============

A tide gauge that is down for days at a time. The model finds the tides, carries them through each
gap, and widens its band there for the weather that it cannot know.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.signal import lfilter

from sklearn_hdmr import HierarchicalSVR
from sklearn_hdmr.inspection import FitDisplay, SpectrumDisplay

# Four tidal constituents, by period in hours and amplitude, plus a surge and the gauge's noise
rng, hours = np.random.default_rng(0), np.arange(120 * 24)
periods, amplitudes = np.array([12.4206, 12, 23.9345, 25.8193]), [1, 0.35, 0.25, 0.2]
tide = np.cos(2 * np.pi * hours[:, None] / periods + rng.uniform(0, 6, 4)) @ amplitudes
surge = lfilter([1], [1, -1.9, 0.9025], rng.normal(0, 0.004, len(hours)))
level = rng.normal(tide + surge, 0.03)

times = pd.date_range("2024-05-01", periods=len(hours), freq="h", name="Day")
is_down = hours % 300 >= 240
gauge = pd.Series(level, times, name="Sea level (m)").mask(is_down)  # NaN is a gap
model = HierarchicalSVR().fit(gauge.index, gauge)

filled, std = model.predict(times[is_down], return_std=True)
errors = filled - level[is_down]
print("Periods found, in hours:", np.round(model.tones_["period"] / 3600, 2))
rmse, covered = np.sqrt(np.mean(errors**2)), np.mean(np.abs(errors) < 1.96 * std)
print(f"In the gaps: RMSE {rmse:.2f} m, {covered:.0%} in the band")

# %%
# Four constituents give three periods. A tone holds a period with its harmonics, and 12 h is so
# nearly half of 23.93 h that those two merge as one cycle of 24 h.
#
# Six days around one gap. The crosses are the readings that were hidden from the model, and the
# lower panel shows how the band widens for them.

shown = (hours > 500) & (hours < 640)
hidden = shown & is_down
display = FitDisplay.from_estimator(model, times[shown], gauge[shown])
display.ax_.plot(times[hidden], level[hidden], "C3x", markersize=4)
lower, width = display.residual_ax_, display.half_width
lower.fill_between(display.grid, -width, width, alpha=0.25, linewidth=0)
lower.plot(times[hidden], -errors[hidden[is_down]], "C3x", markersize=4)

# %%
# The spectrum, with the noise floor and the tones:

SpectrumDisplay.from_estimator(model)
plt.show()
