"""A nonlinear formula matched to a table: which names are columns, and which are parameters."""

import difflib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from betahat.core.errors import FormulaError, OptionError, listed, quoted, suggestion
from betahat.core.values import Finding
from betahat.curves.nonlinear.curve import Curve, curve_of
from betahat.data.source import Source
from betahat.formula.functions import CURVES
from betahat.formula.parser import MAX_HEIGHT, MAX_LENGTH, parse_expression, parse_formula
from betahat.formula.specification import Specification, matched, require_backticks, specify
from betahat.formula.syntax import NAME, Call, Chain, Constant, Dot, Group, Name, Node, Unary

MAX_CURVES = 100


@dataclass(frozen=True)
class Equation:
    """`expanded` is the right side with every named curve written out.

    `lookalikes` has the column that each doubtful parameter may be a misspelling of.
    """

    specification: Specification
    expanded: str
    curve: Curve
    lookalikes: Mapping[str, str]


def read_equation(
    formula: str, source: Source, declared: Mapping[str, Collection[str]]
) -> Equation:
    """`declared` has the names in each option that only parameters can have."""
    try:
        parsed = parse_formula(formula)
    except FormulaError:
        if isinstance(formula, str):
            require_backticks(formula, source)
        raise
    if parsed.response is None:
        raise FormulaError(
            f"The formula '{formula}' has no response. Name a column before the '~', as in "
            "y ~ a * exp(b * x)."
        )
    response = specify(f"{parsed.response.text} ~ 1", source).response
    right, written, slots = _expansion(parsed.predictors.text)
    sure = set(slots).union(*declared.values())
    if both := sure.intersection(parse_expression(response).columns):
        raise FormulaError(
            f"'{both.pop()}' is in the response, so it cannot be a parameter. Rename the parameter."
        )
    names = tuple(name for name in written if name in sure or name not in source)
    _require_known(declared, names)
    if set(declared["start"]) == set(names):
        names = tuple(declared["start"])
    guessed = [name for name in names if name not in sure]
    unused = [x for x in source.names if x not in (*written, *parse_expression(response).columns)]
    if any(x not in guessed and set(NAME.findall(x)) & set(guessed) for x in unused):
        require_backticks(formula, source)
    _refuse_other_case(guessed, unused)
    if "pi" in source or "Inf" in source:
        right = right.rewritten(lambda x: matched(x, source) if isinstance(x, Constant) else x)
    if not names:
        raise FormulaError(
            f"The formula has no parameter, since every name in '{parsed.predictors.text}' is a "
            "column. Write the parameters out, as in y ~ a * exp(b * x). One that shares a "
            "column's name must be named in start."
        )
    curve = curve_of(right.text, names)
    if not curve.inputs:
        hints = (suggestion(name, unused) for name in sorted(names, key=len, reverse=True))
        raise FormulaError(
            f"No name on the right of the '~' is a column, so the curve would have only "
            f"parameters: {quoted(names)}.{next(filter(None, hints), '')} "
            f"The columns are {quoted(source.names, 20)}."
        )
    lookalikes = dict(_lookalikes(guessed, unused))
    findings = tuple(_doubts(right, names, guessed, lookalikes, source))
    text = f"{response} ~ {parsed.predictors.text}"
    products = tuple((variable,) for variable in curve.inputs)
    specification = Specification(text, response, products, False, (), findings)
    return Equation(specification, right.text, curve, lookalikes)


@lru_cache(maxsize=256)
def _expansion(text: str) -> tuple[Node, tuple[str, ...], tuple[str, ...]]:
    """The tree without named curves, its names as written, and those in a curve's parameters."""
    tree = parse_expression(text)
    if any(isinstance(node, Dot) for node in tree.walk()):
        raise FormulaError("A dot has no meaning in a nonlinear formula. Write the curve in full.")
    calls = [x for x in tree.walk() if isinstance(x, Call) and x.function in CURVES]
    if len(calls) > MAX_CURVES:
        raise FormulaError(
            f"The formula has {len(calls):,} named curves, and the limit is {MAX_CURVES}. "
            "Use fewer."
        )
    defaults = [x for call in calls for x, given in _arguments(call).items() if given is None]
    taken, slots, written = set(tree.columns), list[str](), list[str]()

    def fresh(name: str) -> Name:
        if defaults.count(name) > 1 or name in taken:
            name = next(x for i in range(1, len(taken) + 2) if (x := f"{name}{i}") not in taken)
        taken.add(name)
        return Name(name)

    def expanded(node: Any) -> Any:
        if not (isinstance(node, Call) and node.function in CURVES):
            written.extend([node.name] if isinstance(node, Name) else [])
            operands = tuple(map(expanded, node.children))
            return _modest(replace(node, operands=operands)) if operands else node
        _, parameters, template = CURVES[node.function]
        given = {name: expanded(x or fresh(name)) for name, x in _arguments(node).items()}
        slots.extend(x.name for name in parameters.split() if isinstance(x := given[name], Name))

        def filled(leaf: Node) -> Node:
            return _enclosed(given[leaf.name]) if isinstance(leaf, Name) else leaf

        body = _modest(parse_expression(template).rewritten(filled))
        return body if node is tree else _enclosed(body)

    return expanded(tree), tuple(dict.fromkeys(written)), tuple(slots)


def _modest(node: Node) -> Node:
    """A curve can repeat its arguments, so curves within curves grow exponentially."""
    if node.height > MAX_HEIGHT or len(node.text) > MAX_LENGTH:
        raise FormulaError(
            f"With its curves written out, the formula passes the limit of {MAX_LENGTH:,} "
            f"characters, or of operations nested {MAX_HEIGHT} deep. Use a simpler curve."
        )
    return node


def _enclosed(node: Node) -> Node:
    return Group((node,)) if isinstance(node, Chain | Unary) else node


def _arguments(call: Call) -> dict[str, Node | None]:
    """Each argument of a named curve, or None for a parameter that is left to name itself."""
    data, parameters, _ = CURVES[call.function]
    accepted = f"{data} {parameters}".split()
    pairs = list(zip(call.keywords, call.operands, strict=True))
    given = {keyword: operand for keyword, operand in pairs if keyword in accepted}
    rest = [name for name in accepted if name not in given]
    given |= dict(zip(rest, (x for keyword, x in pairs if not keyword), strict=False))
    if len(given) < len(pairs) or not set(data.split()) <= set(given):
        raise FormulaError(
            f"The formula cannot compute '{call.text}'. The arguments of {call.function}() are "
            f"{listed(accepted)}, and only the parameters may be left out."
        )
    return {name: given.get(name) for name in accepted}


def _require_known(declared: Mapping[str, Collection[str]], names: Sequence[str]) -> None:
    for option, given in declared.items():
        for name in given:
            if name not in names:
                raise OptionError(
                    f"The option {option} has '{name}', which is not in the formula."
                    f"{suggestion(name, names)} Its parameters are {quoted(names) or 'none'}."
                )


def _refuse_other_case(guessed: Sequence[str], unused: Sequence[str]) -> None:
    columns = {name.casefold(): name for name in unused}
    for name in guessed:
        if column := columns.get(name.casefold()):
            raise FormulaError(
                f"The data has no column '{name}', but it has '{column}'. If you mean the column, "
                f"write {Name(column).text}. If you mean a parameter, rename it or name it in "
                "start, where its value may be left open as None."
            )


def _lookalikes(guessed: Sequence[str], unused: Sequence[str]) -> Iterator[tuple[str, str]]:
    for name in guessed:
        # Two letters in the wrong order leave three quarters of a short name in place.
        swapped = [x for x in unused if len(name) > 1 and sorted(x) == sorted(name)]
        if len(name) > 1 and (near := swapped or difflib.get_close_matches(name, unused, 1, 0.8)):
            yield name, near[0]


def _doubts(
    right: Node,
    names: Sequence[str],
    guessed: Sequence[str],
    lookalikes: Mapping[str, str],
    source: Source,
) -> Iterator[Finding]:
    if shadowing := [name for name in names if name in source]:
        yield Finding(
            "parameter_hides_column",
            f"These parameters share their names with columns, which are not used: "
            f"{listed(shadowing)}.",
            "If you meant a column, do not give it a start or a bound.",
            "note",
        )
    for name, column in lookalikes.items():
        yield Finding(
            "parameter_like_column",
            f"'{name}' is estimated as a parameter, but it resembles the column '{column}'.",
            "If you meant the column, correct the spelling. Otherwise name it in start.",
        )
    chains = (node for node in right.walk() if isinstance(node, Chain))
    if "e" in guessed and any((x.operands[0], x.operators[0]) == (Name("e"), "^") for x in chains):
        yield Finding(
            "e_is_parameter",
            "'e' is estimated as a parameter, and is not the base of natural logarithms.",
            "For e^x, write exp(x).",
        )
