"""Write the models of the current format. Files of a released format must never be rewritten."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy import stats

from sklearn_hdmr import DMDScaleSelector, FFTScaleSelector, HDMRKernelSVR, HierarchicalSVR
from sklearn_hdmr._runtime import FORMAT_VERSION
from sklearn_hdmr.kernels import (
    Exponential,
    Fourier,
    Gaussian,
    HDMRKernel,
    InputKernel,
    Matern,
    Polynomial,
    Profile,
)


def cases():
    rng, grid = np.random.default_rng(0), np.linspace(0, 1, 8)
    X = rng.random((40, 3))
    y = np.sin(4 * X[:, 0]) * (1 + X[:, 1]) + X[:, 2] + rng.normal(0, 0.02, 40)
    kernel = HDMRKernel(
        inputs=[
            InputKernel(Gaussian() + Profile.through(grid, grid**2), Exponential(), warp=0.5),
            Polynomial(2),
            Fourier(period=8.0),
        ]
    )
    declared = [(0, 1), stats.norm(0.5, 0.25), None]
    table = {
        "size": np.where(X[:, 2] > 0.9, np.nan, X[:, 0]),
        "kind": np.where(X[:, 1] > 0.5, "p", "q"),
        "day": np.datetime64("2024-01-01", "s") + (X[:, 2] * 1e7).astype("m8[s]"),
    }
    t = np.linspace(0, 2, 150)
    signal, wave = {"t": t}, np.sin(9 * t**2) + rng.normal(0, 0.05, 150)
    points = dict(zip("abc", X.T, strict=True))
    u, v = rng.random((2, 2100))
    field = np.sin(30 * u * v) * (u > 0.8) * (v > 0.8) + rng.normal(0, 0.02, 2100)
    cycle = np.sin(40 * t) + 3 * (t > 1.2) + rng.normal(0, 0.05, 150)
    (a, b), scatter = rng.integers(0, 12, (2, 1700)) / 12, rng.normal(0, 0.1, 1700)
    powers, orders = {f"a{k}": a**k for k in range(1, 5)}, dict.fromkeys([2, 3, 4], 1.0)
    rough = HDMRKernel(Exponential(1.0, weight=1.0), order_weights=orders, noise=0.1)
    return {
        "hdmr_products": (HDMRKernelSVR(), {"a": a, "b": b}, a * b + scatter),
        "hdmr_landmarks": (HDMRKernelSVR(rough), powers, a + scatter),
        "hdmr_kernels": (HDMRKernelSVR(kernel, distributions=declared), points, y),
        "hdmr_robust": (
            HDMRKernelSVR(InputKernel(Matern(), saturation=0.5), robust=True),
            points,
            np.r_[1e30, y[1:]],
        ),
        "hdmr_curves": (
            HDMRKernelSVR(link="log"),
            points,
            np.exp(np.outer(y, t[15::15]) + X[:, :1]),
        ),
        "hdmr_varying_noise": (HDMRKernelSVR(), {"u": u[:200]}, u[:200] * (1 + scatter[:200])),
        "hdmr_design": (
            HDMRKernelSVR(distributions=[(0, 1)] * 2),
            {"a": (2 * a[:60]).round() / 2, "b": b[:60].round()},
            ((2 * a[:60]).round() - 1) ** 2 + b[:60].round() + scatter[:60],
        ),
        "hdmr_gradients": (HDMRKernelSVR(), points, np.sin(X).sum(axis=1)),
        "hdmr_table": (HDMRKernelSVR(), table, y),
        "hierarchical_signal": (HierarchicalSVR(), signal, wave),
        "hierarchical_cycles": (HierarchicalSVR(), signal, np.c_[cycle, wave, 2 * wave]),
        "hierarchical_ragged": (
            HierarchicalSVR(periods=0.5, covariates=["z"]),
            signal | {"z": np.cos(50 * t)},
            np.c_[np.where(abs(t - t.mean()) < 0.1, np.nan, cycle + np.cos(50 * t)), wave],
        ),
        "hierarchical_published": (HierarchicalSVR([0.5, 0.1], rule="published"), signal, wave),
        "hierarchical_points": (HierarchicalSVR(), points, y),
        "hierarchical_field": (HierarchicalSVR([0.04]), {"u": u, "v": v}, field),
        "fft_selector": (FFTScaleSelector(), signal, wave),
        "dmd_selector": (DMDScaleSelector(), signal, wave),
    }


if __name__ == "__main__":
    folder = Path(__file__).parent / f"format_{FORMAT_VERSION}"
    folder.mkdir()
    for name, (model, columns, target) in cases().items():
        frame = pd.DataFrame(columns)
        model.fit(frame, target, **({"gradients": np.cos(frame)} if "gradients" in name else {}))
        probe = {key: values[::5][:100] for key, values in columns.items()}
        method = "predict" if hasattr(model, "predict") else "transform"
        record = {"model": model, "probe": probe, "method": method}
        record["output"] = getattr(model, method)(pd.DataFrame(probe))
        if isinstance(model, HDMRKernelSVR):
            record["total_order"] = model.sobol_indices().total_order
        if method == "predict" and getattr(model, "rule", "") != "published":
            record["std"] = model.predict(pd.DataFrame(probe), return_std=True)[1]
        joblib.dump(record, folder / f"{name}.joblib", compress=9)
