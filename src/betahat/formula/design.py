"""The frozen Design: how variables become the columns of a model matrix, learnt once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain, product
from math import inf, prod

import numpy as np

from betahat.core.arrays import Array, Floats, Ints
from betahat.core.errors import FitError
from betahat.data.files.spelling import is_number
from betahat.formula.learnt import MAX_SPLINE_COLUMNS
from betahat.formula.parser import parse_expression
from betahat.formula.terms import Product, Term, code_terms
from betahat.formula.variables import Factor, Numeric, Variable
from betahat.numeric.matrix import Matrix, Sparse

INTERCEPT = "(Intercept)"
MAX_COLUMNS = 5_000
_WIDEST_SAVED = 1_000_000
# Below these, dummies cost less as ordinary columns than as codes.
_SPARSE_WIDTH, _SPARSE_ROWS = 8, 1_000


@dataclass(frozen=True)
class Design:
    """With an intercept, a numeric main effect's columns are centred.

    That keeps cross-products accurate. `centre` has what is subtracted from each column. `dates`
    are the columns of the data that held dates.

    A design with `gaps` has no matrix. Each variable is a term, and may be missing in a row.
    """

    variables: Mapping[str, Variable]
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[str, ...]
    learnt: Mapping[str, Floats]
    dates: tuple[str, ...]
    gaps: bool = False

    @classmethod
    def of(
        cls,
        products: Sequence[Product],
        intercept: bool,
        offsets: tuple[str, ...],
        variables: Mapping[str, Variable],
        learnt: Mapping[str, Floats],
        dates: tuple[str, ...] = (),
    ) -> "Design":
        """Code the terms. `variables` may include some that they do not use."""
        used = {text: variables[text] for term in products for text in term}
        for text, variable in used.items():
            if isinstance(variable, Factor) and len(variable.levels) < 2 and not variable.forgiving:
                raise FitError(
                    f"'{text}' has only the level '{next(iter(variable.positions))}' in the rows "
                    "that are used, so it has no effect to estimate. Remove it from the formula."
                )
        terms = code_terms(products, intercept, lambda text: isinstance(used[text], Factor))
        design = cls(used, terms, intercept, offsets, learnt, dates)
        if design.width > MAX_COLUMNS:
            raise FitError(
                f"The model has {design.width:,} coefficients, and the limit is {MAX_COLUMNS:,}. "
                f"{design.advice_on_size()}"
            )
        return design

    @classmethod
    def with_gaps(
        cls, variables: Mapping[str, Variable], learnt: Mapping[str, Floats], dates: tuple[str, ...]
    ) -> "Design":
        terms = tuple(Term((text,), (True,)) for text in variables)
        return cls(variables, terms, False, (), learnt, dates, gaps=True)

    def require_sound(self) -> None:
        # With a column for every level, interactions can pass MAX_COLUMNS, but not by so much.
        if self.width > _WIDEST_SAVED + sum(x.width(True) for x in self.variables.values()):
            raise ValueError("The terms have too many columns.")
        for text, state in self.learnt.items():
            most = MAX_SPLINE_COLUMNS + 2 if text.startswith(("ns(", "bs(", "poly(")) else inf
            if state.ndim != 1 or state.size > most:
                raise ValueError("A function has learnt more than it can.")

    @cached_property
    def codes(self) -> tuple[str, ...]:
        """Columns with levels such as '1.10', which a file of new rows must not make numbers of."""
        return tuple(
            name
            for text, variable in self.variables.items()
            if isinstance(variable, Factor)
            and any(
                isinstance(x, str) and not x.isdigit() and is_number(x) for x in variable.levels
            )
            for name in parse_expression(text).columns
            if text.replace("`", "") in (name, f"factor({name})")
        )

    def advice_on_size(self) -> str:
        """What to do about a model with too many coefficients."""
        levels = {t: len(v.levels) for t, v in self.variables.items() if isinstance(v, Factor)}
        widest = max(levels, key=levels.__getitem__, default=None)
        if widest is None or 4 * levels[widest] < min(self.width, MAX_COLUMNS):
            return "Use fewer terms."
        return (
            f"The factor '{widest}' has {levels[widest]:,} levels: leave it out if it is an "
            "identifier, or group its levels."
        )

    def with_sum_contrasts(self) -> "Design":
        variables = {
            text: replace(variable, contrast="sum") if isinstance(variable, Factor) else variable
            for text, variable in self.variables.items()
        }
        return replace(self, variables=variables)

    def _parts(self, term: Term) -> list[tuple[str, Variable, bool]]:
        return [(t, self.variables[t], f) for t, f in zip(term.variables, term.full, strict=True)]

    @cached_property
    def spans(self) -> tuple[range, ...]:
        """The columns of each term."""
        spans, start = [], int(self.intercept)
        for term in self.terms:
            width = prod(variable.width(full) for _, variable, full in self._parts(term))
            spans.append(range(start, start + width))
            start += width
        return tuple(spans)

    @property
    def labelled_spans(self) -> list[tuple[str, range]]:
        return [(term.label, span) for term, span in zip(self.terms, self.spans, strict=True)]

    @property
    def products(self) -> tuple[Product, ...]:
        return tuple(term.variables for term in self.terms)

    def columns_of(self, terms: Sequence[int]) -> Ints:
        """The intercept's column and those of the terms at these positions."""
        spans = (range(self.intercept), *map(self.spans.__getitem__, terms))
        return np.fromiter(chain.from_iterable(spans), np.intp)

    @cached_property
    def width(self) -> int:
        return self.spans[-1].stop if self.terms else int(self.intercept)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """R's names for the columns. Within an interaction, the first variable varies fastest."""
        names = [INTERCEPT] if self.intercept else []
        for term in self.terms:
            choices = [[t + x for x in v.names(full)] for t, v, full in self._parts(term)]
            names += [":".join(reversed(choice)) for choice in product(*reversed(choices))]
        return tuple(names)

    @cached_property
    def centre(self) -> Floats:
        centre = np.zeros(self.width)
        for term, span in zip(self.terms, self.spans, strict=True):
            variable = self.variables[term.variables[0]]
            if self.intercept and len(term.variables) == 1 and isinstance(variable, Numeric):
                centre[span.start : span.stop] = variable.centre
        return centre

    @cached_property
    def reach(self) -> Floats:
        """About the largest size of a value in each centred column."""
        reach = np.ones(self.width)
        for term, span in zip(self.terms, self.spans, strict=True):
            for _, variable, _ in self._parts(term):
                if isinstance(variable, Numeric):
                    ends = np.array([variable.low, variable.high])
                    centred = self.intercept and len(term.variables) == 1
                    reach[span] *= np.abs(ends - variable.centre if centred else ends).max()
        return reach

    @cached_property
    def _sparse(self) -> tuple[bool, ...]:
        """Which terms are wide and have at most one non-zero entry in a row."""
        return tuple(
            len(span) >= _SPARSE_WIDTH
            and all(
                (full or v.contrast == "treatment") if isinstance(v, Factor) else len(v.centre) == 1
                for _, v, full in self._parts(term)
            )
            for term, span in zip(self.terms, self.spans, strict=True)
        )

    @cached_property
    def _dense_places(self) -> Ints:
        dense = np.ones(self.width, dtype=bool)
        for span, sparse in zip(self.spans, self._sparse, strict=True):
            dense[span.start : span.stop] = not sparse
        return np.flatnonzero(dense)

    def chunk_size(self, expanded: bool) -> int:
        """Rows in a matrix: a few MB, or enough to outweigh the cost of a p x p summary."""
        if self.gaps:
            return max(2_048, 2**21 // len(self.terms))
        dense = max(16, self.width if expanded else self._dense_places.size)
        return max(2_048, min(8_192, 2**21 // dense), max(2**19, self.width**2) // dense)

    def matrix(self, values: Mapping[str, Array], size: int) -> Matrix:
        """The model matrix of `size` rows, from their encoded variables."""
        if self.gaps:
            return Matrix(0, np.empty((0, size)), np.empty(0, np.intp), (), False)
        by_codes = size >= _SPARSE_ROWS
        places = self._dense_places if by_codes else np.arange(self.width)
        dense, sparse = np.empty((places.size, size)), []
        row = int(self.intercept)
        dense[:row] = 1
        for term, span, wide in zip(self.terms, self.spans, self._sparse, strict=True):
            if wide and by_codes:
                sparse.append(self._coded(term, span, values))
                continue
            first = term.variables[0]
            if len(span) == len(term.variables) == 1 and isinstance(self.variables[first], Numeric):
                np.subtract(values[first], self.centre[span.start], out=dense[row])
            else:
                parts = (_columns(v, values[text], full) for text, v, full in self._parts(term))
                centre = self.centre[span.start : span.stop, None]
                np.subtract(reduce(_interact, parts), centre, out=dense[row : row + len(span)])
            row += len(span)
        return Matrix(self.width, dense, places, sparse, self.intercept)

    def _coded(self, term: Term, span: range, values: Mapping[str, Array]) -> Sparse:
        entries, codes, stride = None, None, 1
        for text, variable, full in self._parts(term):
            if isinstance(variable, Numeric):
                entries = values[text] if entries is None else entries * values[text]
                continue
            own = values[text] + 1 if full else values[text]
            codes = own if codes is None else (codes + (own - 1) * stride) * (codes * own > 0)
            stride *= len(variable.levels) - (not full)
        assert codes is not None
        return Sparse(span.start, len(span), codes, entries)


def _columns(variable: Variable, value: Array, full: bool) -> Array:
    """A variable's own columns, as rows."""
    if isinstance(variable, Numeric):
        return np.atleast_2d(value)
    if full or variable.contrast == "treatment":
        return np.asarray(value == np.arange(0 if full else 1, len(variable.levels))[:, None])
    return variable.contrasts.take(value, axis=1)


def _interact(fast: Array, slow: Array) -> Array:
    # Only new rows can overflow, and their predictions are then refused.
    with np.errstate(over="ignore", invalid="ignore"):
        return (slow[:, None] * fast).reshape(len(slow) * len(fast), fast.shape[1])
