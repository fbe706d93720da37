"""
A flow field
============

One model of time for all the points of a noisy flow field. The points share a few modes, so each
borrows strength from the others.

The field is a synthetic vortex street. To use your own, give a CSV with the columns x, y, t and
vorticity.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

from sklearn_hdmr import HierarchicalSVR


def vortex_street():
    """Return the times, the points, and the vorticity of Gaussian vortices that drift past them."""
    times = np.linspace(0, 15, 151)
    x, y = (axis.ravel() for axis in np.meshgrid(np.linspace(0, 3, 24), np.linspace(-1, 1, 12)))
    field = np.zeros((len(times), len(x)))
    for k in range(-12, 6):
        side = (-1) ** k
        distance = np.hypot(x - 1.5 * k - times[:, None], y - 0.4 * side)
        field += side * np.exp(-((distance / 0.5) ** 2))
    return times, (x, y), field


def read_field(path):
    table = np.genfromtxt(path, delimiter=",", names=True, encoding="utf-8-sig")
    table = np.sort(table, order=["t", "x", "y"])
    times = np.unique(table["t"])
    first = table[table["t"] == times[0]]
    return times, (first["x"], first["y"]), table["vorticity"].reshape(len(times), -1)


times, points, field = read_field(sys.argv[1]) if sys.argv[1:] else vortex_street()
noisy = np.random.default_rng(0).normal(field, 0.3 * field.std())
X, train, test = times[:, None], slice(0, None, 2), slice(1, -1, 2)

fitted = HierarchicalSVR().fit(X[train], noisy[train]).predict(X)
error = np.sqrt(np.mean((fitted - field)[test] ** 2)) / field.std()
print(f"{field.shape[1]} points with 30% noise; error at held-out times: {error:.0%}")

# %%
# The paper's experiment fits each point alone by the published rule, on exact data:

some = field[:, :: len(field.T) // 12]
paper = HierarchicalSVR(rule="published").fit(X[train], some[train])
errors = np.abs(paper.predict(X[test]) - some[test]).max(axis=0) / paper.epsilon_
print(f"Published rule: the largest error at a point is {np.median(errors):.1f} ε in the median")

# %%
# The field at one held-out time, and the point that varies most at all times:

step, point, limit = len(times) // 2 | 1, field.std(axis=0).argmax(), np.abs(field).max()
maps = {"Noisy": noisy, "Fitted": fitted, "True": field}
figure, panels = plt.subplot_mosaic(
    [list(maps), ["point"] * 3], figsize=(8.5, 5), layout="constrained"
)
for name, values in maps.items():
    image = panels[name].tripcolor(
        *points, values[step], shading="gouraud", cmap="RdBu_r", vmin=-limit, vmax=limit
    )
    panels[name].plot(points[0][point], points[1][point], "k+", clip_on=False)
    panels[name].set(title=name, xticks=[], yticks=[], aspect="equal")
figure.colorbar(image, ax=[panels[name] for name in maps], label="Vorticity", shrink=0.7)

panel = panels["point"]
panel.plot(times[train], noisy[train, point], ".", color="0.6", label="samples")
panel.plot(times, fitted[:, point], linewidth=2, label="fitted")
panel.plot(times, field[:, point], "k--", linewidth=1, label="true")
panel.set(xlabel="t", ylabel="Vorticity at +")
figure.legend(loc="outside lower center", ncols=3, frameon=False)
plt.show()
