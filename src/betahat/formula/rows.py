"""From a block of a table to the rows of a model: the one path for fitting and predicting."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from betahat.core.arrays import Array, Floats, Ints
from betahat.core.errors import DataError
from betahat.data.columns import Block, Labels, as_dates, as_labels, is_temporal
from betahat.formula.design import Design
from betahat.formula.evaluation import columns_of, evaluate, incomplete_rows, numeric, weightless
from betahat.formula.variables import Numeric, Variable
from betahat.numeric.matrix import Matrix

# Turns the encoded response and the weights into those that the engine works on.
Recoding: TypeAlias = Callable[[Array, Floats | None], tuple[Array, Floats | None]]
_NO_RESPONSE = np.empty(0)


@dataclass(frozen=True)
class Rows:
    """Complete rows, ready for an engine. `index` has their positions in the source, from 0.

    `y` is a vector, or has a row for each response. `values` has every encoded variable.
    """

    x: Matrix
    y: Array
    weights: Floats | None
    offset: Floats | None
    index: Ints
    values: Mapping[str, Array]

    @property
    def counted_weights(self) -> Floats:
        """The weights, which are all 1 if none were given."""
        return np.ones(self.x.size) if self.weights is None else self.weights

    def predictor(self, beta: Floats) -> Floats:
        """X beta, plus the offset."""
        eta = self.x.times(beta)
        return eta if self.offset is None else eta + self.offset


@dataclass(frozen=True)
class Recipe:
    """How to make `Rows`. It holds no data, so it can be sent to another process.

    `others` are the response and the weights. The `checked` variables only decide which rows are
    complete, and `complete` promises that every row is. `dense` says that the work will expand
    every dummy column, so that it needs smaller pieces.
    """

    design: Design
    others: Mapping[str, Variable] = field(default_factory=dict)
    response: str | None = None
    weights: str | None = None
    checked: tuple[str, ...] = ()
    complete: bool = False
    recode: Recoding | None = None
    dense: bool = False

    @cached_property
    def _variables(self) -> dict[str, Variable]:
        return {**self.others, **self.design.variables}

    @cached_property
    def columns(self) -> list[str]:
        return columns_of([*self._variables, *self.design.offsets, *self.checked])

    def _encoded(self, block: Block) -> tuple[dict[str, Array], Ints]:
        known, variables = self.design.learnt, self._variables
        if dated := [name for name in self.design.dates if name in block.columns]:
            block = replace(
                block, columns={**block.columns, **{x: _dates(x, block) for x in dated}}
            )
        values = {t: evaluate(t, block, known) for t in (*variables, *self.design.offsets)}
        for text, variable in variables.items():
            if isinstance(variable, Numeric) and isinstance(values[text], Labels):
                values[text] = numeric(text, values[text], block)
        index = np.arange(block.start, block.start + block.size)
        if not self.complete:
            extra = {t: evaluate(t, block, known) for t in self.checked if t not in values}
            excused = weightless(values[self.weights]) if self.weights else None
            optional = self.design.variables if self.design.gaps else ()
            lacking = incomplete_rows(values | extra, block, known, excused, optional)[0]
            if (lacking := lacking if excused is None else lacking | excused).any():
                kept = np.flatnonzero(~lacking)
                values, index = {text: value[kept] for text, value in values.items()}, index[kept]
        encoded = {
            text: variables[text].encode(text, value, index)
            if text in variables
            else numeric(text, value, block)
            for text, value in values.items()
            if index.size
        }
        return encoded, index

    def rows(self, block: Block) -> Iterator[Rows]:
        """The block's complete rows, in pieces that fit the cache."""
        encoded, index = self._encoded(block)
        pieces = -(-index.size // self.design.chunk_size(self.dense))
        for piece in range(pieces):
            part = slice(index.size * piece // pieces, index.size * (piece + 1) // pieces)
            values = {t: v[..., part] for t, v in encoded.items()} if pieces > 1 else encoded
            y = values[self.response] if self.response else _NO_RESPONSE
            weights = values[self.weights] if self.weights else None
            if self.recode:
                y, weights = self.recode(y, weights)
            offsets = [values[text] for text in self.design.offsets]
            offset = sum(offsets[1:], offsets[0]) if offsets else None
            x = self.design.matrix(values, part.stop - part.start)
            yield Rows(x, y, weights, offset, index[part], values)


def _dates(name: str, block: Block) -> Array:
    """A column that held dates in training. Numbers would be misread as days since 1970."""
    column = block.columns[name]
    if isinstance(column, np.ndarray) and is_temporal(column):
        return column
    labels = as_labels(column)
    if (dates := as_dates(labels.levels)) is None:
        raise DataError(
            f"Column '{name}' held dates when the model was fitted, but here it does not. "
            'Give dates, or text such as "2025-04-03".'
        )
    return labels.spread(dates, np.datetime64("NaT", "us"))
