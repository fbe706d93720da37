"""
A flow field
============

One model of time for each point of a flow field, trained on every other step.

The field is a synthetic vortex street. To use your own, give a CSV with the columns x, y, t and
vorticity. The points are independent, so joblib can spread them over a cluster.
"""

import sys

import numpy as np
from sklearn.multioutput import MultiOutputRegressor

from sklearn_hdmr import HierarchicalSVR


def vortex_street():
    """Return the times, and the vorticity of Gaussian vortices that drift past 24 points."""
    times = np.linspace(0, 15, 151)
    x, y = (axis.ravel() for axis in np.meshgrid(np.linspace(0, 3, 6), np.linspace(-1, 1, 4)))
    field = np.zeros((len(times), len(x)))
    for k in range(-12, 6):
        side = (-1) ** k
        distance = np.hypot(x - 1.5 * k - times[:, None], y - 0.4 * side)
        field += side * np.exp(-((distance / 0.5) ** 2))
    return times, field


def read_field(path):
    table = np.genfromtxt(path, delimiter=",", names=True, encoding="utf-8-sig")
    table = np.sort(table, order=["t", "x", "y"])
    times = np.unique(table["t"])
    return times, table["vorticity"].reshape(len(times), -1)


times, field = read_field(sys.argv[1]) if sys.argv[1:] else vortex_street()
train, test = slice(0, None, 2), slice(1, -1, 2)
for rule in ("published", "adaptive"):
    model = MultiOutputRegressor(HierarchicalSVR(rule=rule), n_jobs=2)
    model.fit(times[train, None], field[train])
    errors = np.abs(model.predict(times[test, None]) - field[test]).max(axis=0) / np.ptp(field, 0)
    print(
        f"{rule:<10} {field.shape[1]} points; largest error over the range at a point: "
        f"median {np.median(errors):.1e}, worst {errors.max():.1e}"
    )
