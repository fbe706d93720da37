"""The one form of the automatic kernel for large tables, whose rows can pay for every term."""

from dataclasses import replace

from ...._inputs import Input
from ...._typing import Mask
from ....kernels import Categorical, Exponential, Gaussian, InputKernel, Polynomial
from ....kernels._gaps import Gaps, cut_measure
from ..._large_table import LargeTable
from ..._model import KernelModel, plain_kernel
from .._knots import InputRange


def input_ranges(
    inputs: list[Input], table: LargeTable, gaps: list[Gaps] | None = None
) -> list[InputRange]:
    """Return what each input suggests for its kernel, with the gaps cut out."""
    parts = zip(inputs, table.measures, gaps or [()] * len(inputs), strict=True)
    return [InputRange(column, cut_measure(rows, own).nodes, own) for column, rows, own in parts]


def automatic(template: KernelModel, ranges: list[InputRange], is_rich: Mask) -> KernelModel:
    """Give the rich inputs smooth and rough terms, alone and in interactions, and others none."""
    kernels = []
    for own, rich in zip(ranges, is_rich, strict=True):
        if own.column.is_constant or not rich:
            kernels.append(line_kernel(own, 0.0))
        elif own.column.is_category:
            kernels.append(InputKernel(Categorical(), Categorical()))
        else:
            terms = Gaussian() + Exponential() if own.is_curve else Polynomial(1)
            # The line is straight under any warp, and stays so beyond the rows.
            main = terms + own.line() if own.is_curve else terms
            both = InputKernel(terms, main, warp=None, saturation=None)
            kernels.append(plain_kernel(own.column, both))
    return replace(template, inputs=kernels)


def line_kernel(own: InputRange, weight: float) -> InputKernel:
    """Return a straight main effect, or for a category none."""
    if own.column.is_category:
        return InputKernel(Categorical(weight=0.0))
    if not weight or own.column.is_constant:
        return InputKernel(Gaussian(weight=0.0))
    return InputKernel(
        Gaussian(weight=0.0), (own.line() if own.is_curve else Polynomial(1)) * weight
    )
