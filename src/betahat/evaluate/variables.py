"""The variables of the rows that are judged: classes, scores and weights, read and checked."""

from collections.abc import Sequence

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.errors import DataError, FormulaError
from betahat.data.columns import (
    EXACT_INTEGERS,
    Block,
    Column,
    Labels,
    Level,
    joined,
    level_text,
    sorted_levels,
)
from betahat.data.source import Source
from betahat.formula.evaluation import (
    Learnt,
    columns_of,
    evaluate,
    incomplete_rows,
    learn_calls,
    numeric,
)
from betahat.formula.frame import negative_weight
from betahat.formula.response import MAX_CLASSES
from betahat.formula.survey import SMALLEST
from betahat.formula.values import Basis


def variable_in(text: str, block: Block, learnt: Learnt, *, as_numbers: bool = False) -> Column:
    value = evaluate(text, block, learnt)
    incomplete_rows({text: value}, block, learnt)
    if isinstance(value, Basis) and len(value.values) > 1:
        raise FormulaError(f"'{text}' has several columns, and only one can be used here.")
    return numeric(text, value, block) if as_numbers or isinstance(value, Basis) else value


def require_weights(text: str, weights: Floats, start: int = 0) -> None:
    """`start` is the position of the first of these rows."""
    if (negative := weights < 0).any():
        row = int(negative.argmax())
        raise negative_weight(text, start + row + 1, weights[row])


def whole_column(
    text: str, source: Source, known: Learnt | None = None, *, as_numbers: bool = False
) -> Column:
    """A variable in every row of a source."""
    learnt = learn_calls([text], source) if known is None else known
    parts = source.map(
        columns_of([text]), lambda block: variable_in(text, block, learnt, as_numbers=as_numbers)
    )
    return joined(list(parts))


def number_column(text: str, source: Source) -> Floats:
    return np.asarray(whole_column(text, source, as_numbers=True))


def levels_in(text: str, labels: Labels, *, partial: bool = False) -> tuple[Level, ...]:
    """The classes that a column holds, in order. Two declared ones count even if one is absent.

    `partial` says that of too many values, only some were kept.
    """
    present = np.flatnonzero(labels.counts())
    if present.size > MAX_CLASSES:
        raise DataError(
            f"'{text}' has {'at least ' * partial}{present.size:,} different values, too many to "
            f"be classes (the limit is {MAX_CLASSES}). Name the column of true classes before the "
            "'~'."
        )
    if labels.declared and len(labels.levels) == 2:
        return labels.levels
    levels = tuple({level_text(labels.levels[i]): labels.levels[i] for i in present}.values())
    return levels if labels.declared else sorted_levels(levels)


def positions_among(labels: Labels, classes: Sequence[Level]) -> Ints:
    return labels.positions({level_text(level): i for i, level in enumerate(classes)}, -1)


def weights_in(text: str | None, source: Source) -> Floats | None:
    if text is None:
        return None
    weights = number_column(text, source)
    require_weights(text, weights)
    return weights


def require_countable(text: str | None, weights: Floats) -> None:
    """Weights are counts of cases here, so their total must be exact, and have a square."""
    largest = weights.max(initial=0)
    if 0 < largest <= SMALLEST or largest > EXACT_INTEGERS or weights.sum() > EXACT_INTEGERS:
        raise DataError(
            f"The weights in {text} go up to {largest:.0e}, too extreme to count cases with. "
            f"Rescale them, so that their total is between 1 and {EXACT_INTEGERS:.0e}."
        )
