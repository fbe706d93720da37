"""Learn the kernel and the noise, in the way that suits the number of rows."""

import numpy as np

from ..._inputs import Input, Rows
from ..._runtime import Progress
from .._large_table import MAX_KERNEL_ROWS
from .._model import KernelModel
from ._all_rows import learn_on_all_rows
from ._few_rows import learn_on_few_rows
from ._rich_forms import MAX_RICH_INPUTS


def learn(
    template: KernelModel, inputs: list[Input], rows: Rows, *, auto: bool, progress: Progress
) -> list[KernelModel]:
    """Return one or two ways to fill in what the template leaves as None.

    The rows must be separate observations, since copies would pass for a lack of noise.
    """
    if len(rows.y) <= MAX_KERNEL_ROWS or not np.ptp(rows.y):
        return [learn_on_few_rows(template, inputs, rows, auto=auto, progress=progress)]
    model, is_limited = learn_on_all_rows(template, inputs, rows, auto=auto, progress=progress)
    if not is_limited:
        return [model]
    # A simulator's runs are limited by the number of products, and not by noise. Learned warps and
    # profiles need far fewer, and a sample of such precise rows is enough to find them.
    progress.restart()
    shuffled = np.random.default_rng(0).permutation(len(rows.y))
    sample = rows.take(np.sort(shuffled[: MAX_KERNEL_ROWS // 2]))
    columns = model.working_inputs() if len(inputs) > MAX_RICH_INPUTS else None
    exact = learn_on_few_rows(template, inputs, sample, columns, auto=auto, progress=progress)
    return [model, exact]
