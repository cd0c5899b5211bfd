"""The model frame: a source seen through a design, to fold or map over as `Rows`."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain, islice
from operator import add
from typing import Any, TypeVar

import numpy as np

from betahat.core.arrays import Array, Bools, Floats, Ints
from betahat.core.errors import DataError, FitError
from betahat.core.memory import require_memory
from betahat.core.threads import in_threads
from betahat.core.values import Finding
from betahat.data.columns import Block
from betahat.data.opening import Data, open_source
from betahat.data.source import Source, scattered
from betahat.formula.design import Design
from betahat.formula.findings import doubtful_levels, dropped_rows, leaks
from betahat.formula.holding import require_room_for
from betahat.formula.rows import Recipe, Recoding, Rows
from betahat.formula.specification import PerRow, Specification, per_row, specify, with_offset
from betahat.formula.survey import Survey, require_squarable, survey
from betahat.formula.terms import Product
from betahat.formula.variables import Numeric, Variable
from betahat.numeric.triangle import Triangle, triangulate

T = TypeVar("T")
_CELLS_HELD = 4_000_000
# The cross-products of a wide table repay threads, though its cells are few.
_THREADED_PRODUCTS = 200_000_000


def add_each(one: Sequence[Any], other: Sequence[Any]) -> Any:
    """Merge two tuples of summaries, item by item."""
    return tuple(map(add, one, other))


@dataclass(frozen=True)
class ModelFrame:
    """`cluster` is the variable that groups the rows, if any. `excerpt` replaces the source."""

    source: Source
    specification: Specification
    survey: Survey
    recipe: Recipe
    cluster: str | None = None
    excerpt: Block | None = None

    @property
    def design(self) -> Design:
        return self.recipe.design

    @property
    def response(self) -> Variable:
        return self.survey.variables[self.specification.response]

    @property
    def size(self) -> int:
        """The cells of the model matrix."""
        return self.survey.n * self.design.width

    @cached_property
    def _held(self) -> list[Rows] | None:
        """The finished rows, where they are so few that making them again would dominate."""
        recipe, source = self.recipe, self.source
        if self.excerpt:
            return list(recipe.rows(self.excerpt))
        if not source.in_memory or source.n_rows * (self.design.width + 4) > _CELLS_HELD:
            return None
        return list(chain(*source.map(recipe.columns, lambda block: list(recipe.rows(block)))))

    def map(self, work: Callable[[Rows], T]) -> Iterator[T]:
        """Apply `work` to each piece of the complete rows, in order."""
        recipe = self.recipe
        if self._held is not None:
            heavy = self.size * self.design.width >= _THREADED_PRODUCTS and len(self._held) > 1
            return in_threads(work, self._held) if heavy else map(work, self._held)
        outcomes = self.source.map(recipe.columns, lambda b: [work(r) for r in recipe.rows(b)])
        return chain.from_iterable(outcomes)

    def fold(self, summarise: Callable[[Rows], T], merge: Callable[[T, T], T] = add) -> T:
        """Summarise each piece of the complete rows and merge the summaries."""
        recipe = self.recipe
        if self._held is not None:
            return reduce(merge, self.map(summarise))

        # A list of one summary, or of none for a block with no complete row.
        def both(one: list[T], other: list[T]) -> list[T]:
            return [merge(one[0], other[0])] if one and other else one or other

        def on_block(block: Block) -> list[T]:
            return reduce(both, ([summarise(rows)] for rows in recipe.rows(block)), [])

        return self.source.fold(recipe.columns, on_block, both)[0]

    def collect(self, work: Callable[[Rows], Sequence[Array]]) -> list[Array]:
        """Several values for each complete row, as whole arrays."""
        pieces = self.map(work)
        first = list(islice(pieces, 1))
        if first and not self.excerpt:
            n, each = self.survey.n, sum(x.nbytes / max(x.shape[-1], 1) for x in first[0])
            require_memory(f"Holding values for each of {n:,} rows", 2 * n * each)
        return [np.concatenate(parts, axis=-1) for parts in zip(*first, *pieces, strict=True)]

    def first_row(self, test: Callable[[Rows], Bools], text: str) -> tuple[int, Any] | None:
        """The first row, counted from 1, that passes a test, and a variable's value there."""

        def look(rows: Rows) -> tuple[int, Any] | None:
            hits = np.flatnonzero(test(rows))[:1].tolist()
            return next(((rows.index[i] + 1, rows.values[text][..., i]) for i in hits), None)

        return self.fold(look, lambda one, other: one or other)

    def sampled(self, count: int) -> "ModelFrame":
        """The frame on about `count` rows from all over the source, held in memory."""
        n_rows = self.source.n_rows
        return self.on_rows(scattered(n_rows, count * n_rows // self.survey.n))

    def on_rows(self, rows: Ints) -> "ModelFrame":
        """The frame on some of the source's rows, held in memory and numbered afresh."""
        return replace(self, excerpt=self.source.take(self.recipe.columns, rows))

    def requiring(self, variables: Sequence[str]) -> "ModelFrame":
        """The frame on the rows that also have these variables, which can then be used as terms."""
        if all(text in self.survey.variables for text in variables):
            return self
        required = [*self.survey.variables, *variables]
        return frame_of(
            self.specification, self.source, self.recipe.weights, self.cluster, required
        )

    def with_design(self, design: Design) -> "ModelFrame":
        """The same rows under another design, whose variables must have been surveyed."""
        return replace(self, recipe=replace(self.recipe, design=design))

    def without_terms(self) -> "ModelFrame":
        """The same rows with no predictors to encode, for a pass over the response alone."""
        return self.with_design(self.design_of(()))

    def design_of(self, products: Sequence[Product], intercept: bool | None = None) -> Design:
        constant = self.design.intercept if intercept is None else intercept
        variables, learnt = self.survey.variables, self.survey.learnt
        return Design.of(
            products, constant, self.design.offsets, variables, learnt, self.survey.dates
        )

    def with_terms(self, products: Sequence[Product]) -> "ModelFrame":
        """The same rows with other terms, under the formula that spells them out."""
        old = self.specification
        written = [*(":".join(product) for product in products), *old.offsets]
        right = " + ".join(written or ["1"]) + ("" if old.intercept else " - 1")
        new = replace(old, text=f"{old.response} ~ {right}", products=tuple(products), findings=())
        return replace(self.with_design(self.design_of(products)), specification=new)

    def densely(self) -> "ModelFrame":
        """The frame in pieces small enough to expand every dummy column."""
        return (
            replace(self, recipe=replace(self.recipe, dense=True)) if self._held is None else self
        )

    def triangle(self, gram: Floats, *, weighted: bool = True) -> Triangle:
        """The factor of the model matrix's cross-products, refined by more passes if need be."""

        def regram(basis: Floats) -> Floats:
            return self.densely().fold(
                lambda rows: rows.x.whitened_gram(rows.weights if weighted else None, basis)
            )

        return triangulate(gram, regram, centre=self.design.centre)

    def recoded(self, recode: Recoding) -> "ModelFrame":
        return replace(self, recipe=replace(self.recipe, recode=recode))

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What reading the file, the formula and the rows showed."""
        return (
            *self.source.origin.findings,
            *self.specification.findings,
            *dropped_rows(self.survey),
            *leaks(self.specification),
            *doubtful_levels(self.design, self.survey.n, self.source.origin),
        )


def require_frame(frame: ModelFrame | None, purpose: str) -> ModelFrame:
    """A result's frame, which it has unless it was loaded from a file."""
    if frame is None:
        raise FitError(
            f"{purpose} needs the rows that the model was fitted to, and a saved model leaves "
            "them out. Fit the model again on the data."
        )
    return frame


def model_frame(
    formula: str,
    data: Data,
    *,
    weights: PerRow = None,
    offset: PerRow = None,
    cluster: PerRow = None,
) -> ModelFrame:
    """Learn a formula's design from a table."""
    weighting, source = per_row("weights", weights, open_source(data))
    shift, source = per_row("offset", offset, source)
    grouping, source = per_row("cluster", cluster, source)
    if grouping:
        require_room_for("cluster", source)
    reserved = [text for text in (weighting, shift, grouping) if text]
    specification = with_offset(specify(formula, source, reserved), shift)
    return frame_of(specification, source, weighting, grouping)


def frame_of(
    specification: Specification,
    source: Source,
    weights: str | None = None,
    cluster: str | None = None,
    required: Sequence[str] = (),
    *,
    gaps: bool = False,
) -> ModelFrame:
    """The frame on the rows that are complete in the formula and in the `required` variables.

    With `gaps`, a row may lack predictors.
    """
    roles = [text for text in (specification.response, weights) if text]
    texts = [*roles, *specification.predictors, *specification.offsets, *required]
    groups = [cluster] if cluster else []
    optional = dict.fromkeys(x for x in specification.predictors if gaps and x not in roles)
    found = survey(texts, source, groups, weights, optional)
    products, offsets = specification.products, specification.offsets
    if gaps:
        used = {x: found.variables[x] for x in specification.predictors if x in found.variables}
        design = Design.with_gaps(used, found.learnt, found.dates)
    else:
        design = Design.of(
            products, specification.intercept, offsets, found.variables, found.learnt, found.dates
        )
    others = {text: found.variables[text] for text in roles}
    needed = (text for text in (*found.variables, *groups) if text not in optional)
    checked = tuple(needed) if found.n_dropped else ()
    recipe = Recipe(
        design, others, specification.response, weights, checked, found.n == source.n_rows
    )
    frame = ModelFrame(source, specification, found, recipe, cluster)
    if weights:
        _require_weights(frame, weights)
    _require_squarable_products(frame)
    return frame


def _require_squarable_products(frame: ModelFrame) -> None:
    """An interaction, or a weighted column, may be too extreme although its parts are not."""
    variables, weights = frame.survey.variables, frame.recipe.weights

    def digits(text: str) -> float:
        own = variables.get(text)
        size = max(-min(own.low), max(own.high)) if isinstance(own, Numeric) else 1
        return math.log10(size or 1)

    def require(text: str, power: float) -> None:
        require_squarable(text, 10 ** min(max(power, -300), 300))

    products = () if frame.design.gaps else frame.specification.products
    for product in ((frame.specification.response,), *products):
        if len(product) > 1 or weights:
            require(text := ":".join(product), power := sum(map(digits, product)))
            if weights:
                require(f"{text} * sqrt({weights})", power + digits(weights) / 2)


def _require_weights(frame: ModelFrame, text: str) -> None:
    variable = frame.survey.variables[text]
    if not isinstance(variable, Numeric) or len(variable.low) > 1:
        raise DataError(f"The weights must be one column of numbers, and {text} is not.")
    if variable.low[0] < 0 and (found := frame.first_row(lambda r: r.values[text] < 0, text)):
        raise negative_weight(text, *found)


def negative_weight(text: str, row: int, weight: float) -> DataError:
    return DataError(
        f"Weights cannot be negative, but {text} is {weight:g} in row {row}. "
        "Correct it, or use 0 to leave the row out."
    )


def per_source_row(
    recipe: Recipe, source: Source, work: Callable[[Rows], Floats], count: int
) -> Floats:
    """`count` values for every row of a source, with NaN for the rows that are not complete."""

    def on_block(block: Block) -> tuple[int, Floats]:
        values = np.full((count, block.size), np.nan)
        for rows in recipe.rows(block):
            first, last = rows.index[[0, -1]] - block.start
            unbroken = last - first + 1 == rows.index.size
            values[:, slice(first, last + 1) if unbroken else rows.index - block.start] = work(rows)
        return block.start, values

    result = np.empty((count, source.n_rows))
    for start, values in source.map(recipe.columns, on_block):
        result[:, start : start + values.shape[1]] = values
    return result
