"""The training data for predicting, where rows that were left out have levels of their own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from betahat.core.arrays import Bools
from betahat.core.values import Columns
from betahat.data.columns import Block, Column, Labels, as_labels
from betahat.data.source import Source, T
from betahat.formula.design import Design
from betahat.formula.evaluation import columns_of, evaluate
from betahat.formula.frame import ModelFrame
from betahat.formula.values import Basis
from betahat.formula.variables import Factor


def predictable_source(frame: ModelFrame) -> Source:
    """The frame's source, in which a level that no fitted row has counts as missing.

    Only a row of zero weight, or one that lacks a value, can have such a level.
    """
    source, design = frame.source, frame.design
    if frame.survey.n == source.n_rows or source.resampled:
        return source
    factors = {text: x for text, x in design.variables.items() if isinstance(x, Factor)}
    if not factors:
        return source
    own = replace(design, variables=factors)
    seen = source.map(columns_of([*factors]), lambda block: _blanked(own, block) is block)
    return source if all(seen) else _Blanked(source, own)


def _without(column: Column, rows: Bools) -> Column:
    if isinstance(column, Labels):
        return replace(column, codes=np.where(rows, -1, column.codes))
    return np.where(rows, column.dtype.type("NaT") if column.dtype.kind in "Mm" else np.nan, column)


def _blanked(design: Design, block: Block) -> Block:
    for text, factor in design.variables.items():
        names = columns_of([text])
        if isinstance(factor, Factor) and all(name in block.columns for name in names):
            value = evaluate(text, block, design.learnt)
            assert not isinstance(value, Basis)
            if (unseen := as_labels(value).positions(factor.positions, -2) == -2).any():
                blank = {name: _without(block.columns[name], unseen) for name in names}
                block = replace(block, columns={**block.columns, **blank})
    return block


class _Blanked(Source):
    """Its blocks lack the unseen levels, and its table is the parent's, whole."""

    def __init__(self, parent: Source, design: Design) -> None:
        self._parent, self._design = parent, design
        self.library, self.in_memory = parent.library, parent.in_memory
        super().__init__(parent.names, parent.origin)

    @property
    def n_rows(self) -> int:
        return self._parent.n_rows

    def map(self, columns: Sequence[str], work: Callable[[Block], T]) -> Iterator[T]:
        design = self._design
        return self._parent.map(columns, lambda block: work(_blanked(design, block)))

    def frame(self) -> Any:
        return self._parent.frame()

    def types(self) -> Sequence[object]:
        return self._parent.types()

    def aligned(self, values: Any, name: str) -> Any:
        return self._parent.aligned(values, name)

    def with_columns(self, columns: Columns) -> Source:
        return _Blanked(self._parent.with_columns(columns), self._design)
