"""What `anova` needs of an additive model: the shapes of its terms, and their tests."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import FitError
from betahat.curves.additive.smooths import AdditiveDesign
from betahat.formula.rows import Rows
from betahat.regression.estimates import Estimates
from betahat.regression.penalised import Shape, ordinary_shape
from betahat.regression.term_tests import needs_sum_contrasts

if TYPE_CHECKING:
    from betahat.curves.additive.model import AdditiveModel


def shapes_of(design: AdditiveDesign) -> Iterator[Shape]:
    yield from map(ordinary_shape, (*design.products, *[()] * design.intercept))
    for smooth in design.smooths:
        curved, by = frozenset(smooth.variables), [smooth.by] if smooth.by else []
        yield Shape(curved, frozenset(by))
        if smooth.level == 0:
            # With a curve for the first level too, all the groups can have the same one.
            yield Shape(curved, frozenset())
        elif by and smooth.level is None:
            yield ordinary_shape(by)


def sum_coded(model: "AdditiveModel") -> Estimates:
    """The estimates of the ordinary terms, with sum-to-zero contrasts where their tests need them.

    No penalty touches these terms, so recoding them maps their coefficients and needs no new fit.
    """
    design, whole = replace(model.design, smooths=()), model.estimates
    own = slice(design.width)
    estimates = replace(
        whole,
        names=design.names,
        centre=design.centre,
        kept=whole.kept[whole.kept < design.width],
        centred=whole.centred[own],
        inverse=whole.inverse[own],
    )
    try:
        if not needs_sum_contrasts(design, estimates):
            return estimates
    except FitError as error:
        remedy = "Merge levels, or compare models with and without the term."
        raise FitError(str(error).replace("Use type=2.", remedy)) from None
    frame = model.training_rows("A type III test").with_design(design.with_sum_contrasts())

    def cross(rows: Rows, change: Floats) -> Floats:
        columns = design.matrix(rows.values, rows.x.size).times(np.eye(design.width))
        return np.column_stack([rows.x.dot(column) for column in columns - rows.x.times(change)])

    triangle = frame.triangle(frame.fold(lambda rows: rows.x.gram()), weighted=False)

    def improved(change: Floats) -> Floats:
        return change + triangle.solve(frame.fold(lambda rows: cross(rows, change)))

    change = improved(improved(np.zeros((design.width, design.width))))
    return replace(
        estimates,
        names=frame.design.names,
        centre=frame.design.centre,
        centred=change @ estimates.centred,
        inverse=change @ estimates.inverse,
    )
