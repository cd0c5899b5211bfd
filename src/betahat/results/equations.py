"""A fitted model as the columns that it fills in a table of several models."""

import inspect
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from betahat.core.errors import OptionError
from betahat.core.values import Cell
from betahat.formula.parser import parse_expression
from betahat.formula.syntax import Call
from betahat.render.cells import plain_cells
from betahat.results.result import Result

# A term's name, and how many terms of its model had that name before it.
Term: TypeAlias = tuple[str, int]
Row: TypeAlias = Mapping[str, Cell]

_RATIOS = {"logit": "Odds ratios", "log": "Ratios of means", "cloglog": "Hazard ratios"}


@dataclass(frozen=True)
class Equation:
    """One set of coefficients. A model has one for each response, or each class but the first.

    `ratios` is what the exponentials of the estimates are, or "" if they mean nothing. `outcome`
    is the response as the formula has it, where `response` names the event or the class.
    """

    name: str
    kind: str
    response: str
    rows: Mapping[Term, Row]
    figures: Mapping[str, Cell]
    ratios: str
    outcome: str


def equations(name: str, fit: Any, level: float) -> Iterator[Equation]:
    """The equations of a regression, with intervals at `level`."""
    figures = fit.glance() if isinstance(fit, Result) else {}
    if not {"aic", "log_lik"} <= set(figures):
        raise OptionError(
            f"Model {name} has no coefficients to set beside others. The table takes the results "
            "of lm, glm, multinom, loglinear, gam and nls. For another's tables, use its export."
        )
    rows, kind = _rows(name, fit, level), fit._page().title
    outcome = str(getattr(fit, "response", "Count"))
    # The responses of a multivariate fit have a model each, with its own R² and AIC.
    if "response" in rows[0]:
        for response, model in fit.models.items():
            yield from equations(f"{name} {response}", model, level)
    elif "class" in rows[0]:
        for label in dict.fromkeys(row["class"] for row in rows):
            own = _by_term([row for row in rows if row["class"] == label])
            response = f"{label} against {figures['reference']}"
            yield Equation(
                f"{name} {label}", kind, response, own, figures, _RATIOS["logit"], outcome
            )
    else:
        response, ratios = str(figures.get("event") or outcome), _ratios(outcome, figures)
        yield Equation(name, kind, response, _by_term(rows), figures, ratios, outcome)


def _rows(name: str, fit: Result, level: float) -> list[Row]:
    options = {} if level == 0.95 else {"level": level}
    if not set(options) <= set(inspect.signature(fit._tidy).parameters):
        raise OptionError(f"Model {name} has only 95% intervals. Leave out the option level.")
    columns = fit._tidy(**options)
    cells = zip(*map(plain_cells, columns.values()), strict=True)
    if rows := [dict(zip(columns, row, strict=True)) for row in cells]:
        return list(rows)
    raise OptionError(f"Model {name} has no terms. Leave it out of the table.")


def _by_term(rows: list[Row]) -> dict[Term, Row]:
    seen: Counter[str] = Counter()
    keyed = {}
    for row in rows:
        name = str(row["term"])
        keyed[name, seen[name]] = row
        seen[name] += 1
    return keyed


def _ratios(response: str, figures: Mapping[str, Cell]) -> str:
    if "n_cells" in figures:
        return "Ratios of counts"
    link = str(figures.get("link", "identity"))
    if link == "identity" and _is_natural_log(response) and "n_guesses" not in figures:
        return "Ratios of geometric means"
    if link == "log" and str(figures.get("family")).endswith("binomial") and "event" in figures:
        return "Risk ratios"
    return _RATIOS.get(link, "")


def _is_natural_log(response: str) -> bool:
    node = parse_expression(response) if response.startswith("log(") else None
    return isinstance(node, Call) and node.function == "log" and len(node.operands) == 1
