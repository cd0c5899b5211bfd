"""One variable of the rows that are judged, checked."""

from betahat.core.arrays import Floats
from betahat.core.errors import FormulaError
from betahat.data.columns import Block, Column
from betahat.formula.evaluation import Learnt, evaluate, incomplete_rows, numeric
from betahat.formula.frame import negative_weight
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
