"""The predictors as trees see them: one column each, with categories whole and gaps left in."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Array, Floats
from betahat.formula.design import Design
from betahat.formula.parser import parse_expression
from betahat.formula.syntax import Name
from betahat.formula.variables import Factor


@dataclass(frozen=True)
class Predictor:
    """A column of the points. `part` is its place in a variable of several, such as `poly(x, 2)`.

    A factor's `levels` are numbered from 1. They are split into `subsets`, with 0 for a missing
    value, unless they have an order or are only two; then a gap is NaN, as in a numeric column.
    `codes` has the number that stands for each level, and `span` is the range of a numeric column.
    """

    name: str
    variable: str
    term: int
    part: int | None = None
    levels: tuple[str, ...] = ()
    subsets: bool = False
    dated: bool = False
    codes: tuple[int, ...] = ()
    span: float = 0.0


def predictors_of(design: Design) -> tuple[Predictor, ...]:
    found = []
    for term, (text, variable) in enumerate(design.variables.items()):
        node = parse_expression(text)
        name = node.name if isinstance(node, Name) else text
        if isinstance(variable, Factor):
            subsets = len(variable.levels) > 2 and variable.contrast != "polynomial"
            own = tuple(code + 1 for code in variable.codes.values())
            found.append(
                Predictor(name, text, term, None, tuple(variable.positions), subsets, codes=own)
            )
        elif len(variable.suffixes) > 1:
            found += [Predictor(name + x, text, term, i) for i, x in enumerate(variable.suffixes)]
        else:
            found.append(
                Predictor(
                    name,
                    text,
                    term,
                    dated=name in design.dates,
                    span=variable.high[0] - variable.low[0],
                )
            )
    return tuple(found)


def points(predictors: tuple[Predictor, ...], values: Mapping[str, Array], size: int) -> Floats:
    """Encoded variables as a matrix with a row for each column."""
    x = np.empty((len(predictors), size))
    for column, predictor in zip(x, predictors, strict=True):
        value = values[predictor.variable]
        column[:] = value if predictor.part is None else value[predictor.part]
        if predictor.levels:
            column += 1
            if not predictor.subsets:
                column[value < 0] = np.nan
    return x
