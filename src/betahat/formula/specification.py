"""A formula matched to a table's columns, before any row is read."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import DataError, FormulaError, OptionError
from betahat.core.options import as_number
from betahat.core.values import Finding
from betahat.data.source import Source
from betahat.formula.evaluation import Learnt, columns_of, evaluate, learn_calls, numeric
from betahat.formula.parser import normalised, parse_expression, parse_formula
from betahat.formula.syntax import NAME, Constant, Dot, Name, Node
from betahat.formula.terms import Expansion, Product, expand

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# A column's name, an expression of columns, or a value for each row.
PerRow: TypeAlias = "str | ArrayLike | None"


@dataclass(frozen=True)
class Specification:
    """Variables are held as their text, with the columns spelt as in the data."""

    text: str
    response: str
    products: tuple[Product, ...]
    intercept: bool
    offsets: tuple[str, ...]
    findings: tuple[Finding, ...] = ()

    @property
    def predictors(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(variable for product in self.products for variable in product))


def matched(node: Node, source: Source) -> Node:
    """The expression with each name turned into the column or constant that it means.

    `pi`, `Inf`, `T` and `F` are constants only where no column has the name.
    """
    if all(name in source for name in node.columns) and not ("pi" in source or "Inf" in source):
        return node

    def match(leaf: Node) -> Node:
        if isinstance(leaf, Constant) and leaf.text in ("pi", "Inf") and leaf.text in source:
            return Name(leaf.text)
        if not isinstance(leaf, Name):
            return leaf
        if leaf.name in ("T", "F") and leaf.name not in source:
            return Constant(leaf.name == "T")
        return Name(source.resolve(leaf.name))

    try:
        return node.rewritten(match)
    except DataError as error:
        raise FormulaError(str(error)) from None


def require_backticks(text: str, source: Source) -> None:
    """Catch a name such as `Annual Income` written bare, and show how to write it."""
    text = normalised(text)
    for name in sorted(source.names, key=len, reverse=True):
        bare = not NAME.fullmatch(name) and any(c.isalpha() for c in name)
        if bare and name in text and f"`{name}`" not in text:
            raise FormulaError(
                f"The column '{name}' has spaces or signs in its name, so a formula needs it in "
                f"backticks: {Name(name).text}. In a shell, put the formula in single quotes."
            )


def other_columns(source: Source, variables: Sequence[str]) -> tuple[Product, ...]:
    """The terms that `.` stands for: the columns that these variables do not use."""
    skipped = set(columns_of(variables))
    return tuple((Name(name).text,) for name in source.names if name and name not in skipped)


def specify(formula: str, source: Source, reserved: Sequence[str] = ()) -> Specification:
    """Expand a formula on a table. Its `.` skips the response and the `reserved` variables."""
    try:
        parsed = parse_formula(formula)
        response = parsed.response and matched(parsed.response, source)
        predictors = matched(parsed.predictors, source)
    except FormulaError:
        if isinstance(formula, str):
            require_backticks(formula, source)
        raise
    if response is None or not response.columns:
        raise FormulaError(
            f"The formula '{formula}' has no response. Name a column before the '~', as in y ~ x."
        )
    others: tuple[Product, ...] = ()
    if "." in formula and any(isinstance(node, Dot) for node in predictors.walk()):
        others = other_columns(source, [response.text, *reserved])
    return _specification(response.text, predictors.text, others)


@lru_cache(maxsize=256)
def _specification(response: str, predictors: str, others: tuple[Product, ...]) -> Specification:
    expansion = expand(parse_expression(predictors), others)
    products = tuple(product for product in expansion.products if product != (response,))
    if any(response in product for product in products):
        raise FormulaError(
            f"The response '{response}' is also part of an interaction. Remove it from the "
            "right of the '~'."
        )
    findings = _slips(response, expansion)
    text = f"{response} ~ {predictors}"
    return Specification(text, response, products, expansion.intercept, expansion.offsets, findings)


def _slips(response: str, expansion: Expansion) -> tuple[Finding, ...]:
    findings = [
        Finding(
            "power_outside_i",
            f"In a formula, {power} is not a power: it crosses a term with itself, which adds "
            "nothing.",
            f"For a power, write I({power}).",
        )
        for power in expansion.idle_powers
    ]
    if (response,) in expansion.products:
        findings.append(
            Finding(
                "response_as_predictor",
                f"The response {response} was also among the predictors, and was left out there.",
                "Remove it from the right of the '~'.",
            )
        )
    return tuple(findings)


def per_row(option: str, value: PerRow, source: Source) -> tuple[str | None, Source]:
    """An option with a value for each row, as a variable and the source that has its columns."""
    if value is None:
        return None, source
    if isinstance(value, str):
        name = normalised(value)
        return matched(
            Name(name) if name in source else parse_expression(name), source
        ).text, source
    values = np.array(source.aligned(value, option))
    if values.dtype == object and all(x is None or isinstance(x, int | float) for x in values.flat):
        with suppress(OverflowError):
            values = values.astype(float)
    if values.shape != (source.n_rows,):
        raise OptionError(
            f"The option {option} must be a column's name, or have one value for each of the "
            f"{source.n_rows:,} rows, but it has {values.size:,}."
        )
    hidden = f"({option})"
    return Name(hidden).text, source.with_columns({hidden: values})


def row_values(option: str, value: PerRow, source: Source, known: Learnt) -> Floats:
    """Such an option as numbers. A single number stands for every row."""
    if isinstance(value, int | float):
        return np.full(source.n_rows, as_number(value))
    text, source = per_row(option, value, source)
    assert text is not None
    known = {**learn_calls([text], source), **known}
    parts = source.map(columns_of([text]), lambda b: numeric(text, evaluate(text, b, known), b))
    return np.concatenate([np.empty(0), *parts])


def with_offset(specification: Specification, offset: str | None) -> Specification:
    """The specification with an offset that was given as an option."""
    if offset is None:
        return specification
    term = f"offset({offset})"
    if term in specification.offsets:
        raise OptionError(f"The offset {offset} is in the formula too. Give it only once.")
    return replace(
        specification, text=f"{specification.text} + {term}", offsets=(*specification.offsets, term)
    )
