"""What `anova` needs of any model: its figures, its rows, and which terms each test compares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from betahat.core.arrays import Floats
from betahat.core.values import Columns
from betahat.formula.frame import ModelFrame
from betahat.formula.terms import Product, contains
from betahat.numeric.families import Family
from betahat.regression.estimates import Estimates


@dataclass(frozen=True)
class RowsUsed:
    """Enough about the training rows to tell whether two models were fitted to the same ones.

    `n` counts the rows with a positive weight. `weight` and `total` sum the weights and the
    weighted response.
    """

    n: int
    n_dropped: int
    signature: int
    weight: float
    total: float

    @classmethod
    def of(cls, frame: ModelFrame, n: int, weight: float, total: float) -> "RowsUsed":
        return cls(n, frame.survey.n_dropped, frame.survey.signature, weight, total)

    def same_rows(self, other: "RowsUsed") -> bool:
        # Row numbers can be compared only between tables of the same length.
        renumbered = self.n_dropped != other.n_dropped
        return self.n == other.n and (renumbered or self.signature == other.signature)

    def same_values(self, other: "RowsUsed") -> bool:
        return math.isclose(self.weight, other.weight, rel_tol=1e-10) and math.isclose(
            self.total, other.total, rel_tol=1e-9, abs_tol=1e-9 * self.weight
        )


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A model as one row of a comparison. Only models of the same `kind` can be compared.

    `deviance` is -2 log-likelihood up to a constant that the kind shares. `dispersion` is None
    where it is known to be 1. With a `frame`, nesting is checked on the rows, and otherwise on
    the `products`. `robust` asks for Wald tests, and `residual` for multivariate ones. `types` are
    the tests of terms that the model offers, the usual one first.
    """

    kind: str
    formula: str
    response: str
    rows: RowsUsed
    products: tuple[Product, ...]
    df_residual: float
    deviance: float
    aic: float
    dispersion: float | None = None
    offsets: tuple[str, ...] = ()
    frame: ModelFrame | None = None
    robust: Estimates | None = None
    residual: Floats | None = None
    types: tuple[int, ...] = (1, 2, 3)


@runtime_checkable
class Comparable(Protocol):
    def comparison(self) -> Comparison: ...


@runtime_checkable
class Testable(Protocol):
    def term_tests(self, kind: int) -> Columns:
        """A row for each term, with at least `term`, `df`, `statistic` and `p_value`."""


def comparable_kind(family: Family, estimated_theta: bool) -> str:
    known = family.name == "negative_binomial" and not estimated_theta
    return (
        f"{family.name} model with the {family.link_name} link"
        + f" and theta {family.theta:g}" * known
    )


def adjusted_for(products: Sequence[Product], kind: int) -> list[tuple[int, ...]]:
    """For each term, the positions of the terms that are in the model when it is tested.

    Type 1 has those before it, type 2 all that do not contain it, and type 3 all the others.
    """
    return [
        tuple(
            j
            for j, other in enumerate(products)
            if (j < i if kind == 1 else j != i and (kind == 3 or not contains(other, product)))
        )
        for i, product in enumerate(products)
    ]
