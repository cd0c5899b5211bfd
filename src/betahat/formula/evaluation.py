"""The value of an expression on a block of rows, and the reason where it has none."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, TypeAlias, TypeVar

import numpy as np

from betahat.core.arrays import Bools, Floats
from betahat.core.errors import DataError, FormulaError, listed
from betahat.data.columns import Block, Column, Labels, level_text
from betahat.data.files.spelling import is_number
from betahat.data.source import Source
from betahat.formula import learnt, operators
from betahat.formula.functions import FUNCTIONS
from betahat.formula.parser import parse_expression
from betahat.formula.syntax import Call, Chain, Constant, Group, Name, Node, Unary
from betahat.formula.values import (
    MisuseError,
    TextError,
    Value,
    Varying,
    is_varying,
    missing,
    numbers,
    undefined,
)

T = TypeVar("T")
# What each call such as `poly(x, 2)` learnt from the training rows, by its text.
Learnt: TypeAlias = Mapping[str, Floats]
_signature = cache(inspect.signature)


class _NotLearntError(Exception):
    def __init__(self, call: Call, learn: Callable[[learnt.Scan], Any]) -> None:
        self.call, self.learn = call, learn


def _learns(node: Call) -> bool:
    return "memory" in _signature(FUNCTIONS[node.function]).parameters


def _call(node: Call, values: list[Value], known: Learnt) -> Value:
    function = FUNCTIONS[node.function]
    supplied: dict[str, Any] = {}
    keywords = node.keywords
    if node.function in ("cbind", "c"):
        keywords = ("",) * len(values)
    if node.function == "cbind":
        names = (k or x.text for k, x in zip(node.keywords, node.operands, strict=True))
        supplied["names"] = tuple(names)
    elif _learns(node):

        def memory(learn: Callable[[learnt.Scan], Any]) -> Floats:
            if node.text not in known:
                raise _NotLearntError(node, learn)
            return known[node.text]

        supplied["memory"] = memory
    pairs = list(zip(keywords, values, strict=True))
    named = {keyword.lower().replace(".", "_"): value for keyword, value in pairs if keyword}
    positional = [value for keyword, value in pairs if not keyword]
    try:
        bound = _signature(function).bind(*positional, **named, **supplied)
    except TypeError:
        accepted = (
            x.replace("_", ".") for x in _signature(function).parameters if x not in supplied
        )
        raise MisuseError(f"The arguments of {node.function}() are {listed(accepted)}.") from None
    return function(*bound.args, **bound.kwargs)  # type: ignore[no-any-return]


def _value(node: Node, block: Block, known: Learnt) -> Value:
    if isinstance(node, Name):
        return block.columns[node.name]
    if isinstance(node, Constant):
        return node.value
    values = [_value(child, block, known) for child in node.children]
    try:
        if isinstance(node, Group):
            return values[0]
        if isinstance(node, Unary):
            return operators.unary(node.operator, values[0])
        if isinstance(node, Call):
            return _call(node, values, known)
        if not isinstance(node, Chain):
            raise MisuseError("A dot stands for the other columns only as a term of its own.")
        result = values[0]
        for operator, operand in zip(node.operators, values[1:], strict=True):
            result = operators.binary(operator, result, operand)
    except MisuseError as error:
        raise misuse(node, error) from None
    except TextError as error:
        culprits = (x for x, v in zip(node.children, values, strict=True) if v is error.labels)
        raise text_among_numbers(next(culprits, node), error, block) from None
    return result


def misuse(node: Node, error: MisuseError) -> FormulaError:
    return FormulaError(f"The formula cannot compute '{node.text}'. {error}")


def text_among_numbers(node: Node, error: TextError, block: Block) -> DataError:
    name, row = node.name if isinstance(node, Name) else node.text, block.start + error.row + 1
    if error.stray and is_number(error.stray):
        return DataError(
            f"Column '{name}' holds numbers as text, such as '{error.text}' in row {row}. Convert "
            f"it to numbers, or use factor({node.text}) if these are categories."
        )
    if error.stray:
        return DataError(
            f"Column '{name}' has text in a numeric column: '{error.text}' in row {row}. "
            f"Fix the cell, or use factor({node.text}) if these are categories."
        )
    return DataError(
        f"Column '{name}' holds categories or text, such as '{error.text}' in row {row}, "
        f"but numbers are needed. Use another column, or as.numeric({node.text}) if these are "
        "numbers."
    )


def evaluate(text: str, block: Block, known: Learnt) -> Varying:
    """One variable on a block, with NaN or an infinity in the rows where it is undefined."""
    node = parse_expression(text)
    if isinstance(node, Name):
        return block.columns[node.name]
    with np.errstate(all="ignore"):
        value = _value(node, block, known)
    if isinstance(value, float):
        return np.full(block.size, value)
    if not is_varying(value):
        raise FormulaError(f"The term '{text}' uses no column of the data. Remove it.")
    return value  # type: ignore[return-value]


def numeric(text: str, value: Value, block: Block) -> Floats:
    """An evaluated variable that has to be one column of numbers."""
    try:
        return numbers(value)
    except TextError as error:
        raise text_among_numbers(parse_expression(text), error, block) from None
    except MisuseError as error:
        raise misuse(parse_expression(text), error) from None


def columns_of(variables: Sequence[str]) -> list[str]:
    """The columns of the data that variables use."""
    return list(dict.fromkeys(x for text in variables for x in parse_expression(text).columns))


def learn_calls(variables: Sequence[str], source: Source) -> Learnt:
    """Let every `poly`, `scale`, `ns` and the like learn from the source, inner calls first."""
    known: dict[str, Floats] = {}
    for text in variables:
        for node in parse_expression(text).walk() if "(" in text else ():
            if isinstance(node, Call) and _learns(node):
                try:
                    evaluate(node.text, _no_rows(node, source), known)
                except _NotLearntError as request:
                    try:
                        known[node.text] = _learn(request, source, dict(known))
                    except MisuseError as error:
                        raise misuse(node, error) from None
    return known


def _learn(request: _NotLearntError, source: Source, known: Learnt) -> Floats:
    with suppress(OverflowError), np.errstate(all="ignore"):
        state = np.array(request.learn(_Scanner(request.call, source, known)), dtype=float)
        if not np.isinf(state).any():
            return state
    raise MisuseError("Its numbers are too large to be computed with. Change their units.")


def _no_rows(node: Call, source: Source) -> Block:
    """A block on which a call shows what it needs to learn."""
    if node.function in ("factor", "ordered") and len(node.operands) > 1:
        # What these need depends on whether the column is numbers or text.
        return source.take(node.columns, np.arange(1))
    return Block(0, 0, dict.fromkeys(node.columns, np.empty(0)))


class _Scanner:
    def __init__(self, call: Call, source: Source, known: Learnt) -> None:
        self._argument = call.operands[call.keywords.index("x" if "x" in call.keywords else "")]
        self._source, self._known, self.n_rows = source, known, source.estimated_rows

    def __call__(self, summarise: Callable[[Floats], T], merge: Callable[[T, T], T]) -> T:
        argument, known = self._argument, self._known

        def on_block(block: Block) -> T:
            values = numeric(argument.text, evaluate(argument.text, block, known), block)
            with np.errstate(all="ignore"):
                return summarise(values[np.isfinite(values)])

        return self._source.fold(argument.columns, on_block, merge)


def incomplete_rows(
    values: Mapping[str, Varying],
    block: Block,
    known: Learnt,
    excused: Bools | None = None,
    optional: Collection[str] = (),
) -> tuple[Bools, dict[str, int]]:
    """The rows that lack a value that is not `optional`, and how many each column is missing.

    A value that is undefined for any other reason, such as the log of a negative number, is an
    error unless its row is left out anyway. The `excused` rows are.
    """
    lacking = np.zeros(block.size, dtype=bool)
    counts: dict[str, int] = {}
    suspects = {}
    for text, value in values.items():
        if (bad := undefined(value)).any():
            suspects[text] = bad
            for name in parse_expression(text).columns:
                absent = bad & missing(block.columns[name])
                if text in optional:
                    suspects[text] = suspects[text] & ~absent
                else:
                    counts[name] = max(counts.get(name, 0), int(np.count_nonzero(absent)))
                    lacking |= absent
    for text, bad in suspects.items():
        if (invalid := bad & ~(lacking if excused is None else lacking | excused)).any():
            raise _explain(parse_expression(text), block, known, int(invalid.argmax()))
    return lacking, {name: count for name, count in counts.items() if count}


def weightless(weights: Varying | None) -> Bools | None:
    """The rows of zero weight, if there are any. They are left out, like incomplete ones."""
    zero = weights == 0 if isinstance(weights, np.ndarray) else None
    return zero if zero is not None and zero.any() else None


def _cell(column: Column, row: int) -> str:
    if isinstance(column, Labels):
        return f"'{level_text(column.levels[column.codes[row]])}'"
    return str(column[row]) if column.dtype.kind in "Mm" else f"{column[row]:g}"


def _explain(node: Node, block: Block, known: Learnt, row: int) -> DataError:
    """Name the innermost part of `node` that has no finite value in this row."""
    for child in node.children:
        with np.errstate(all="ignore"):
            value: Any = _value(child, block, known)
        if is_varying(value) and undefined(value)[row]:
            return _explain(child, block, known, row)
    place = block.start + row + 1
    if isinstance(node, Name):
        return DataError(
            f"Column '{node.name}' has an infinite value in row {place}. "
            "Correct it, or make it missing to leave the row out."
        )
    cells = listed(f"{name} = {_cell(block.columns[name], row)}" for name in node.columns)
    function = node.function if isinstance(node, Call) else ""
    if function.startswith("log"):
        return DataError(
            f"Cannot compute {node.text} in row {place}, where {cells}: zero and negative "
            "numbers have no logarithm. Leave such rows out, or use another transformation."
        )
    if function == "sqrt":
        return DataError(
            f"Cannot compute {node.text} in row {place}, where {cells}: negative numbers have no "
            "square root. Leave such rows out, or use another transformation."
        )
    if function in ("cut", "factor", "ordered"):
        return DataError(
            f"Cannot compute {node.text} in row {place}, where {cells}: the value falls in none "
            "of the groups. Add a group for it, or leave such rows out."
        )
    return DataError(
        f"Cannot compute {node.text} in row {place}, where {cells}: the result is infinite or "
        "undefined. Leave such rows out, or change the term."
    )
