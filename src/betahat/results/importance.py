"""Permutation importance (Breiman, 2001), for any learner."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from betahat.core.arrays import Ints
from betahat.core.errors import DataError
from betahat.core.options import require_count
from betahat.core.progress import report_stage, working
from betahat.core.values import Columns
from betahat.data.columns import Block
from betahat.data.opening import Data, Frame, as_frame
from betahat.data.source import require_rows, scattered
from betahat.data.subset import Held
from betahat.formula.evaluation import columns_of
from betahat.formula.frame import per_source_row
from betahat.formula.rows import Recipe
from betahat.numeric.moments import root_mean_square

if TYPE_CHECKING:
    from betahat.results.supervised import Learner

_MOST_ROWS, _MOST_REPEATS = 2_000, 5_000


class Rearranged(Held):
    """The `rows` of a block, except that the `moved` columns come from the `donors`."""

    resampled = True

    def __init__(self, block: Block, rows: Ints, moved: Sequence[str], donors: Ints) -> None:
        columns = {name: x[donors if name in moved else rows] for name, x in block.columns.items()}
        super().__init__(Block(0, rows.size, columns))


def permutation_importance(
    model: "Learner", new: Data | None = None, *, repeats: int = 5, seed: int = 0
) -> Frame:
    """The rise in the error rate, or in the RMSE, when the columns of each term are shuffled.

    It is the mean of `repeats` shuffles of up to 2,000 rows, with the largest first.
    """
    require_count("repeats", repeats, most=_MOST_REPEATS)
    require_count("seed", seed, 0)
    if new is None:
        model.training_rows("importance without new data")
    source = model.opened(new)
    require_rows(source)
    with working("Shuffling the terms"):
        recipe = Recipe(model.design)
        truth = model.observed(source, unknown=-1 if new is None else None)
        complete = per_source_row(recipe, source, lambda rows: np.zeros(rows.index.size), 1)[0] == 0
        usable = np.flatnonzero(complete & (truth >= 0 if model.classes else ~np.isnan(truth)))
        if usable.size < 2:
            raise DataError(
                "Importance needs at least 2 rows with the response and every predictor, but the "
                f"data has {usable.size}. Give more rows."
            )
        chosen = usable[scattered(usable.size, _MOST_ROWS)]
        block, truth = source.take(recipe.columns, chosen), truth[chosen]
        rows, generator = np.arange(chosen.size), np.random.default_rng(seed)
        shuffles = np.concatenate([generator.permutation(rows) for _ in range(repeats)])

        def error(moved: Sequence[str], times: int) -> float:
            same = np.tile(rows, times)
            table = Rearranged(block, same, moved, shuffles[: same.size])
            found = model.predictions(table, chances=False).values
            if not (known := found >= 0 if model.classes else ~np.isnan(found)).any():
                raise DataError(
                    "The model can predict none of these rows, so no term has an importance. "
                    "Look for values far beyond those of the training data."
                )
            if model.classes:
                return float(np.mean((found != truth[same])[known]))
            return root_mean_square((found - truth[same])[known])

        base, rises = error((), 1), {}
        for i, term in enumerate(model.design.terms):
            report_stage(f"Shuffling term {i + 1} of {len(model.design.terms)}")
            rises[term.label] = error(columns_of(term.variables), repeats) - base
    # Sums over different numbers of rows leave rounding where a term has no effect at all.
    rises = {term: rise if abs(rise) > 1e-12 * base else 0.0 for term, rise in rises.items()}
    terms = sorted(rises, key=lambda term: -rises[term])
    library = "pandas" if source.library == "pandas" else model.library
    where = ["training rows" if new is None else "given rows"] * len(terms)
    columns: Columns = {
        "term": terms,
        "importance": [rises[term] for term in terms],
        "measured_on": where,
    }
    return as_frame(columns, library)
