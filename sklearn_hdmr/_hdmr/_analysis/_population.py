"""The distributions under which a question is asked: the fit's, save any that the caller gives."""

from dataclasses import replace
from typing import Any

from ..._inputs import Column, Input, declared_by_position, numeric_distribution, redeclared
from .._response import Response


def changed_inputs(
    response: Response, columns: list[Column], distributions: Any
) -> dict[int, Input]:
    """Return the inputs for which other distributions are given, by position."""
    return {
        i: redeclared(response.inputs[i], columns[i], entry, response.sample["X"][:, i])
        for i, entry in enumerate(declared_by_position(distributions, response.names))
        if entry is not None
    }


def population(
    response: Response, columns: list[Column], declared: list[Any], distributions: Any
) -> list[Input]:
    """Return the inputs with the distributions to draw from: those given, or `declared` in fit."""
    changed, inputs = changed_inputs(response, columns, distributions), list(response.inputs)
    for i, (own, column, entry) in enumerate(zip(inputs, columns, declared, strict=True)):
        if entry is not None and not own.is_category:
            inputs[i] = replace(own, distribution=numeric_distribution(own.name, column, entry))
    return [changed.get(i, own) for i, own in enumerate(inputs)]
