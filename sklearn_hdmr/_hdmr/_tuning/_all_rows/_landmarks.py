"""Tune the interactions of a table whose inputs are so correlated that landmarks will carry them.

There, the products of a round grow to stand in for all the others, which inflates and misshapes the
kernel. The exact likelihood of a sample has no such bias, but can miss detail. So it proposes
shared kernels, and the evidence of all the rows, on a few landmarks, decides and sets their size.
"""

import numpy as np

from ..._model import KernelModel
from .._knots import Knots, knot_count
from .._search import Search
from .._units import Unit
from ._rounds import Rounds

# The landmarks on which all rows judge, and the rows and steps of the exact search that proposes.
_N_LANDMARKS, _SAMPLE_ROWS, _MAX_STEPS = 600, 1000, 12


def tune_for_landmarks(rounds: Rounds) -> None:
    """Move the rounds to the better of their own kernel and the sample's, each at its best size."""
    rounds.rescale(_N_LANDMARKS)
    model, noise, loss = rounds.model, rounds.noise, rounds.loss
    rounds.move_to(_tuned_on_sample(rounds), noise)
    rounds.rescale(_N_LANDMARKS)
    if rounds.loss > loss:
        rounds.move_to(model, noise)


def _tuned_on_sample(rounds: Rounds) -> KernelModel:
    template, sample = rounds.template.copy(), rounds.table.sample(_SAMPLE_ROWS)
    n_knots, knots = knot_count(len(sample.y), len(template.working_inputs())), []
    parts = zip(template.inputs, rounds.model.inputs, rounds.ranges, sample.X.T, strict=True)
    for blank, tuned, own, x in parts:
        blank.main, unit = tuned.main, Unit(tuned.gaps or ())
        knots.append(Knots(unit.convert_input(own.column), unit.convert(x), n_knots))
    rows = np.arange(len(sample.y))
    # Gains that are slight on the sample are large on all the rows, so every step is taken.
    search = Search(knots, sample.y, sample.weights, rows, rows, rounds.on_step, tolerance=0.0)
    return search.run(template, rounds.model, rounds.noise, max_steps=_MAX_STEPS).model
