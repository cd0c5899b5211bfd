"""What a variable is, as learnt from the training rows: its levels, or its range and centre."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from betahat.core.arrays import Array, Floats, Ints
from betahat.core.errors import DataError, quoted, suggestion
from betahat.data.columns import Labels, Level, as_labels, level_text
from betahat.formula.parser import parse_expression
from betahat.formula.values import Basis, Varying, numbers
from betahat.numeric.splines import extend_recurrence, orthonormal_polynomials

Contrast: TypeAlias = Literal["treatment", "polynomial", "sum"]
MAX_ORDERED_LEVELS = 30


@dataclass(frozen=True)
class Numeric:
    """One or more columns of numbers. Each field has an entry for each column.

    `centre` is near the mean, with few binary digits so that subtracting it is usually exact.
    """

    suffixes: tuple[str, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    centre: tuple[float, ...]

    def require_sound(self) -> None:
        if not 0 < len(self.suffixes) == len(self.low) == len(self.high) == len(self.centre):
            raise ValueError("The ranges do not match the columns.")

    def width(self, full: bool) -> int:
        return len(self.suffixes)

    def names(self, full: bool) -> tuple[str, ...]:
        return self.suffixes if len(self.suffixes) > 1 else ("",)

    def encode(self, text: str, value: Varying, rows: Ints) -> Array:
        """The numbers: a vector, or a row for each column if there are several."""
        several = isinstance(value, Basis) and len(self.suffixes) > 1
        return value.values if several else numbers(value)  # type: ignore[union-attr]


@dataclass(frozen=True)
class Factor:
    """Categories in order, with the number of training rows in each.

    If `forgiving`, a level that it has not seen counts as the most common one. If `pooled`, the
    levels of a single row count as one, and so does an unseen level if most rows are like that.
    """

    levels: tuple[Level, ...]
    counts: tuple[int, ...]
    contrast: Contrast = "treatment"
    forgiving: bool = False
    pooled: bool = False

    def require_sound(self) -> None:
        if not len(self.levels) == len(self.positions) == len(self.counts):
            raise ValueError("The levels are repeated, or do not match their counts.")
        if self.contrast == "polynomial" and len(self.levels) > MAX_ORDERED_LEVELS:
            raise ValueError("An ordered factor has too many levels.")

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each level's position, by its text."""
        return {level_text(level): i for i, level in enumerate(self.levels)}

    @cached_property
    def codes(self) -> dict[str, int]:
        """What each level is encoded as."""
        if not self.pooled:
            return self.positions
        rare = self.counts.index(1)
        return {x: rare if self.counts[i] == 1 else i for x, i in self.positions.items()}

    @cached_property
    def _unseen(self) -> int:
        if self.pooled and (self.forgiving or 2 * self.counts.count(1) > sum(self.counts)):
            return self.counts.index(1)
        return int(np.argmax(self.counts)) if self.forgiving else -2

    def width(self, full: bool) -> int:
        return max(len(self.levels) - (not full), 0)

    def names(self, full: bool) -> tuple[str, ...]:
        """The suffixes of the factor's columns."""
        if full or self.contrast == "treatment":
            return tuple(self.positions)[0 if full else 1 :]
        orders = range(1, len(self.levels))
        if self.contrast == "sum":
            return tuple(map(str, orders))
        return tuple(
            (".L", ".Q", ".C")[order - 1] if order < 4 else f"^{order}" for order in orders
        )

    @cached_property
    def contrasts(self) -> Floats:
        """For polynomial or sum contrasts, each column's value at each level."""
        count = len(self.levels)
        if self.contrast == "sum":
            return np.hstack([np.eye(count - 1), np.full((count - 1, 1), -1.0)])
        scores = np.arange(count, dtype=float)
        recurrence = np.array([[scores.mean(), np.sqrt(count)]])
        for _ in range(count - 1):
            recurrence = extend_recurrence(recurrence, lambda sums: sums(scores))
        return orthonormal_polynomials(scores, recurrence)[1:]

    def encode(self, text: str, value: Varying, rows: Ints) -> Array:
        """Each row's position among the levels, or -1. `rows` are for the error about a new one."""
        assert not isinstance(value, Basis)
        labels: Labels = as_labels(value)
        codes = labels.positions(self.codes, self._unseen)
        if codes.size and codes.min() == -2:
            at = int(codes.argmin())
            level = level_text(labels.levels[labels.codes[at]])
            raise DataError(
                f"Column {quoted(parse_expression(text).columns)} has the level '{level}' in row "
                f"{rows[at] + 1}, which the model has not seen.{suggestion(level, self.positions)} "
                f"The known levels are {quoted(self.positions)}."
            )
        return codes


Variable: TypeAlias = Numeric | Factor
