import numpy as np
import pytest
from scipy.integrate import solve_ivp


@pytest.fixture(scope="session")
def signals():
    """Functions on [0, 2]. The Lorenz system's ten time units are squeezed into it."""
    path = solve_ivp(
        lambda t, u: [10 * (u[1] - u[0]), u[0] * (28 - u[2]) - u[1], u[0] * u[1] - 8 / 3 * u[2]],
        (0, 10),
        [1, 1, 1],
        "DOP853",
        dense_output=True,
        rtol=1e-11,
        atol=1e-11,
    ).sol
    return {
        "chirp": lambda x: x + np.sin(2 * np.pi * x**4),
        "tone": lambda x: np.sin(20 * np.pi * x),
        "lorenz_x": lambda x: path(5 * x)[0],
        "lorenz_y": lambda x: path(5 * x)[1],
        "lorenz_z": lambda x: path(5 * x)[2],
        "exp": np.exp,
        "cubic": lambda x: x**3 - 2 * x**2,
        "doppler": lambda x: np.sqrt(x * (2 - x)) * np.sin(4.2 * np.pi / (x + 0.1)),
        "bump": lambda x: np.exp(-(((x - 0.9) / 0.015) ** 2)),
        "steps": lambda x: np.floor(1.7 * x),
    }
