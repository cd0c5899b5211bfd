"""The cases of a table that is not in memory, as one row for each kind that a judge tells apart."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from betahat.core.arrays import Array, Bools, Floats, Ints, sums_by
from betahat.core.errors import DataError
from betahat.data.columns import Block, Column, Labels, as_labels, joined
from betahat.data.source import Source
from betahat.data.subset import Held
from betahat.evaluate.matches import Filter
from betahat.evaluate.variables import require_weights, variable_in
from betahat.formula.evaluation import Learnt, columns_of
from betahat.formula.response import MAX_CLASSES
from betahat.formula.rows import Recipe
from betahat.regression.prediction import unannounced
from betahat.results.supervised import Predictions, Supervised

_MISSING, _ZERO, _WHOLE, _FRACTIONAL = range(4)


@dataclass(frozen=True)
class Alike:
    """For each kind, in the order of their first rows: that row's `columns` and prediction.

    `values` and `chances` are a model's. `counts` and `weights` are totals over a kind's rows,
    whose weights are all in one of the `states`.
    """

    columns: Mapping[str, Column]
    values: Ints | None
    chances: Floats | None
    states: Ints
    counts: Ints
    weights: Floats

    @property
    def block(self) -> Block:
        return Block(0, self.counts.size, self.columns)

    @property
    def predictions(self) -> Predictions:
        assert self.values is not None
        return Predictions(self.values, self.chances)

    @property
    def fractional(self) -> Bools:
        return np.asarray(self.states == _FRACTIONAL)

    def followed_by(self, other: "Alike") -> "Alike":
        def both(one: Array | None, two: Array | None) -> Array | None:
            return None if one is None or two is None else np.hstack([one, two])

        return Alike(
            {name: joined([x, other.columns[name]]) for name, x in self.columns.items()},
            both(self.values, other.values),
            both(self.chances, other.chances),
            np.append(self.states, other.states),
            np.append(self.counts, other.counts),
            np.append(self.weights, other.weights),
        )

    def grouped(self, keys: Ints) -> "Alike":
        """One row for each key."""
        firsts = np.full(int(keys.max()) + 1, -1)
        firsts[keys[::-1]] = np.arange(keys.size)[::-1]
        order = np.flatnonzero(firsts >= 0)
        order = order[np.argsort(firsts[order])]
        rows = firsts[order]
        return Alike(
            {name: _compact(x[rows]) for name, x in self.columns.items()},
            None if self.values is None else self.values[rows],
            None if self.chances is None else self.chances[:, rows],
            self.states[rows],
            sums_by(keys, self.counts * 1.0)[order].astype(np.int64),
            sums_by(keys, self.weights)[order],
        )


def _compact(column: Column) -> Column:
    """Without the unused levels of what may be an identifier."""
    if not isinstance(column, Labels) or len(column.levels) <= MAX_CLASSES:
        return column
    return column.without_unused()


def _codes(column: Column) -> Ints:
    """From 1, or 0 for missing. Once the values are too many to be classes, the rest share one."""
    labels = as_labels(column)
    ranks = np.cumsum(labels.counts() > 0)
    return labels.spread(np.minimum(ranks, MAX_CLASSES + 1), 0).astype(np.int64)


def _sides(scores: Floats, cutoff: float) -> Ints:
    return np.where(np.isnan(scores), 0, 1 + (scores > cutoff))


@dataclass(frozen=True)
class Sorter:
    """How to tell the kinds apart. It holds no rows, so it can be sent to another process.

    Either `model` or `column` predicts. Only the rows that pass `among` are looked at.
    """

    response: str
    model: Supervised | None
    column: str
    cutoff: float | None
    weighting: str | None
    learnt: Learnt
    among: Filter | None = None

    @cached_property
    def _kept(self) -> list[str]:
        return columns_of([text for text in (self.response, self.column) if text])

    @cached_property
    def _read(self) -> list[str]:
        predictors = Recipe(self.model.design).columns if self.model else []
        weights = columns_of([self.weighting]) if self.weighting else []
        return [*dict.fromkeys([*self._kept, *predictors, *weights])]

    def fold(self, source: Source) -> Alike:
        columns = [*dict.fromkeys([*self._read, *(self.among.columns if self.among else ())])]
        return source.fold(columns, self._summarise, self._merge)[0]

    # A list of one summary, or of none for a block with no row to look at.
    def _summarise(self, block: Block) -> list[Alike]:
        if self.among:
            rows = self.among.positions(block)
            block = Block(block.start, rows.size, {x: block.columns[x][rows] for x in self._read})
        if not block.size:
            return []
        weights = self._weights(block)
        states = np.where(weights > 0, _WHOLE + (weights > np.floor(weights)), weights == 0)
        found = self._predictions(self.model, block) if self.model else None
        each = Alike(
            {name: block.columns[name] for name in self._kept},
            found.values if found else None,
            found.chances if found and self.cutoff is not None else None,
            states,
            np.ones(block.size, np.int64),
            weights,
        )
        return [each.grouped(self._keys(each, block))]

    def _merge(self, one: list[Alike], other: list[Alike]) -> list[Alike]:
        if not (one and other):
            return one or other
        both = one[0].followed_by(other[0])
        return [both.grouped(self._keys(both, both.block))]

    def _weights(self, block: Block) -> Floats:
        if self.weighting is None:
            return np.ones(block.size)
        weights = np.asarray(variable_in(self.weighting, block, self.learnt, as_numbers=True))
        require_weights(self.weighting, weights, block.start)
        return weights

    def _predictions(self, model: Supervised, block: Block) -> Predictions:
        try:
            # The rows that get no prediction are counted in the judgement's own finding.
            with unannounced():
                alone = Held(replace(block, start=0))
                return model.predictions(alone, chances=self.cutoff is not None)
        except DataError:
            # This meets the same fault, and knows its row in the whole table.
            list(Recipe(model.design).rows(block))
            raise

    def _keys(self, rows: Alike, block: Block) -> Ints:
        truth = _codes(variable_in(self.response, block, self.learnt))
        called: Ints
        if rows.chances is not None and self.cutoff is not None:
            called = 3 * _sides(rows.chances[0], self.cutoff) + _sides(
                rows.chances[-1], self.cutoff
            )
        elif rows.values is not None:
            called = rows.values + 1
        elif self.cutoff is not None:
            scores = variable_in(self.column, block, self.learnt, as_numbers=True)
            called = _sides(np.asarray(scores), self.cutoff)
        else:
            called = _codes(variable_in(self.column, block, self.learnt))
        pairs = truth * (int(called.max()) + 1) + called
        return np.asarray(pairs * (_FRACTIONAL + 1) + rows.states)

    @property
    def judged(self) -> Filter:
        """The rows that have a class, a weight above zero, and what the model predicts from."""

        def positions(block: Block) -> Ints:
            usable = (self._weights(block) > 0) & (
                as_labels(variable_in(self.response, block, self.learnt)).codes >= 0
            )
            assert self.model is not None
            complete = Filter.of_recipe(Recipe(self.model.design)).positions(block)
            return complete[usable[complete]]

        return Filter(self._read, positions)


@dataclass(frozen=True)
class Folded:
    sorter: Sorter
    alike: Alike

    @property
    def table(self) -> Source:
        """The first row of each kind, in the columns of the classes and of the predictions."""
        return Held(self.alike.block)
