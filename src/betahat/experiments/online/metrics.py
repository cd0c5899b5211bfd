"""Metrics, as users describe them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from betahat.core.errors import FormulaError, OptionError
from betahat.core.options import require_choice
from betahat.data.columns import composed
from betahat.data.source import Source
from betahat.formula.parser import parse_expression, parse_formula
from betahat.formula.specification import matched
from betahat.formula.syntax import Call, Chain, Constant, Group, Name, Node
from betahat.formula.terms import expand

# A description, several, or a name for each.
Metrics: TypeAlias = str | Sequence[str] | Mapping[str, str]
_ROLL_UPS = ("sum", "mean", "max", "min", "any", "count")
MAX_METRICS = 200


@dataclass(frozen=True)
class Value:
    """An expression of columns, and its `usual` roll-up over a unit's rows if it names none."""

    text: str
    usual: str | None = None


def is_roll_up(node: Node) -> bool:
    return isinstance(node, Call) and node.function in _ROLL_UPS


@dataclass(frozen=True)
class Metric:
    """The mean of `value`, its total over the total of `per`, or its `quantile`."""

    name: str
    value: Value
    per: Value | None = None
    covariates: tuple[Value, ...] = ()
    quantile: float | None = None
    lower: bool = False

    @property
    def kind(self) -> str:
        return "quantile" if self.quantile else "ratio" if self.per else "mean"

    @property
    def outcomes(self) -> tuple[Value, ...]:
        return (self.value, self.per) if self.per else (self.value,)

    @property
    def values(self) -> tuple[Value, ...]:
        return self.outcomes + self.covariates


def _value(node: Node, source: Source, usual: str | None = None) -> Value:
    if _is_constant(node):
        raise FormulaError(f"The metric '{node.text}' uses no column of the data.")
    for call in filter(is_roll_up, node.walk()):
        if len(call.children) != 1 and call.text != "count()":
            raise FormulaError(f"In a metric, {call.text} must have one column in its brackets.")
    return Value(matched(node, source).text, usual)


def _quantile(node: Call) -> float:
    rest = [x.value if isinstance(x, Constant) else None for x in node.operands[1:]]
    share = 0.5 if node.function == "median" and not rest else rest[0] if len(rest) == 1 else None
    if not (node.operands and isinstance(share, float) and 0 < share < 1):
        raise FormulaError(f"Write {node.text} as median(x), or as quantile(x, 0.9).")
    return share


def _metric(name: str, text: str, source: Source) -> Metric:
    if composed(text).strip().casefold() in map(str.casefold, source.names):
        return Metric(name, Value(Name(source.resolve(text.strip())).text))
    covariates: tuple[Value, ...] = ()
    if "~" in text and (parsed := parse_formula(text)).response:
        terms = expand(matched(parsed.predictors, source)).products
        if not terms:
            raise FormulaError(f"The metric '{text}' must name its covariates after the '~'.")
        # What is known before the experiment is repeated on each of a unit's rows.
        covariates = tuple(_value(parse_expression(" * ".join(x)), source, "mean") for x in terms)
        node = parsed.response
    else:
        node = parse_expression(text)
    if isinstance(node, Call) and node.function in ("median", "quantile"):
        if covariates:
            raise FormulaError(f"The quantile '{name}' cannot have a covariate. Remove it.")
        share = _quantile(node)
        return Metric(name, _value(node.operands[0], source), quantile=share)
    while isinstance(node, Group):
        node = node.operands[0]
    if isinstance(node, Chain) and len(below := _divisors(node)) == 1:
        rest = [
            (x, y)
            for x, y in zip(node.operators, node.operands[1:], strict=True)
            if y is not below[0]
        ]
        above = (
            Chain((node.operands[0], *(y for _, y in rest)), tuple(x for x, _ in rest))
            if rest
            else node.operands[0]
        )
        if not _is_constant(above):
            return Metric(
                name, _value(above, source, "sum"), _value(below[0], source, "sum"), covariates
            )
    if (
        isinstance(node, Chain)
        and node.operators[0] in "+-*/"
        and any(map(_divisors, node.children))
    ):
        raise FormulaError(
            f"The metric '{text}' could be a ratio of totals or a mean of ratios. Write it as "
            f"(a - b) / c for the first, or as I({node.text}) for the second."
        )
    return Metric(name, _value(node, source), None, covariates)


def _divisors(node: Node) -> list[Node]:
    if isinstance(node, Group):
        return _divisors(node.operands[0])
    pairs = zip(node.operators, node.operands[1:], strict=True) if isinstance(node, Chain) else ()
    return [operand for operator, operand in pairs if operator == "/" and not _is_constant(operand)]


def _is_constant(node: Node) -> bool:
    return not node.columns and "count()" not in node.text


def names_in(option: str, given: object) -> list[str]:
    """An option that is one name, several or none."""
    names = (
        [given]
        if isinstance(given, str)
        else list(given)
        if isinstance(given, Iterable)
        else [given]
    )
    if given is not None and not all(isinstance(name, str) for name in names):
        raise OptionError(
            f"The option {option} must be a name or a list of them, but it is {given!r}."
        )
    return [] if given is None else list(dict.fromkeys(map(str, names)))


def metrics_of(given: Metrics, lower: object, source: Source, rolled_up: bool) -> list[Metric]:
    names = names_in("metrics", given)
    texts = [given[name] for name in names] if isinstance(given, Mapping) else names
    if not 0 < len(names) <= MAX_METRICS or not all(isinstance(text, str) for text in texts):
        raise OptionError(
            f'The option metrics needs from 1 to {MAX_METRICS} descriptions, such as "revenue", '
            '"revenue / orders" or "revenue ~ revenue_before".'
        )
    for name in (falling := names_in("lower_is_better", lower)):
        require_choice("lower_is_better", name, names)
    metrics = [_metric(name, text, source) for name, text in zip(names, texts, strict=True)]
    for metric in () if rolled_up else metrics:
        if any(is_roll_up(parse_expression(value.text)) for value in metric.outcomes):
            raise OptionError(
                f"The metric '{metric.name}' rolls up each unit's rows, so it needs the option "
                "unit. "
                "With a row for each unit, name only the column."
            )
    return [replace(metric, lower=metric.name in falling) for metric in metrics]
