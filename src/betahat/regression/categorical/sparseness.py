"""What weakens the tests of a log-linear model: empty margins and small fitted counts."""

from collections.abc import Iterator

import numpy as np

from betahat.core.errors import listed
from betahat.core.values import Finding
from betahat.regression.categorical.margins import TableModel


def _empty_margins(model: TableModel) -> Iterator[str]:
    levels = {text: variable.names(True) for text, variable in model.design.variables.items()}
    for product in model.generators:
        for cell in np.argwhere(model.margin(model.counts, product) == 0):
            places = (f"{x} = {levels[x][cell[model.axes.index(x)]]}" for x in product)
            yield f"({', '.join(places)})"


def table_findings(model: TableModel) -> Iterator[Finding]:
    counts, fitted, df = model.counts, model.fitted, model.df_residual
    if zeros := counts.size - model.support.size:
        nominal = counts.size - model.design.width
        effect = (
            f"The fitted count is zero in {zeros:,} of the {counts.size:,} cells, so some "
            "coefficients have no finite estimate. The tests leave those cells out, and have "
            f"{df:,} df; counting them would give {nominal:,}."
        )
        remedy = "Merge rare levels, or remove the interaction that isolates the empty cells."
        if margins := listed(_empty_margins(model), 4):
            message = f"These margins of the table are empty: {margins}. {effect}"
            yield Finding("zero_margin", message, remedy)
        else:
            message = f"No margin is empty, but the empty cells form a pattern. {effect}"
            yield Finding("zero_fitted", message, remedy)
    # Cochran's (1954) rule.
    expected = fitted.ravel()[model.support]
    small = int(np.count_nonzero(expected < 5 - 1e-9))
    if df and (small > expected.size / 5 or expected.min() < 1 - 1e-9):
        yield Finding(
            "sparse_table",
            f"The fitted count is below 5 in {small:,} of {expected.size:,} cells, and the "
            f"smallest is {expected.min():.2g}, so the p-values of G² and X² are rough.",
            "Merge rare levels or use fewer columns. Tests of single terms suffer less.",
        )
    if np.abs(counts - np.rint(counts)).max() > 1e-3:
        yield Finding(
            "fractional_counts",
            "Some counts are not whole numbers. The tests treat them as numbers of cases, so "
            "they are wrong for shares, rates or survey weights.",
            "Give the number of cases in each cell.",
        )
