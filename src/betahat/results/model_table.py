"""Several regressions side by side, as journals print them."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from betahat.core.errors import OptionError, listed, suggestion
from betahat.core.numbers import number, percent
from betahat.core.options import (
    plain_options,
    require_choice,
    require_count,
    require_flag,
    require_fraction,
)
from betahat.core.values import Cell, Page, Table
from betahat.results.equations import Equation, Row, Term, equations
from betahat.results.frames import Frames, told_apart
from betahat.results.presented import Presented, caveats
from betahat.results.report import named_results, require_title
from betahat.results.result import Result, call_text, given_options

_STARS = (0.05, 0.01, 0.001)
_USUAL_DECIMALS, _MOST_DECIMALS = 3, 7
_FOOT: dict[str, tuple[str, Callable[[Any], str]]] = {
    "n": ("n", "{:,}".format),
    "n_clusters": ("Clusters", "{:,}".format),
    "r_squared": ("R²", "{:z.3f}".format),
    "adj_r_squared": ("Adjusted R²", "{:z.3f}".format),
    "sigma": ("Residual std. error", number),
    "deviance_explained": ("Deviance explained", percent),
    "log_lik": ("Log-likelihood", "{:z.1f}".format),
    "aic": ("AIC", "{:z.1f}".format),
    "bic": ("BIC", "{:z.1f}".format),
}


@plain_options
def model_table(
    *fits: Result | Mapping[str, Result] | Sequence[Result],
    uncertainty: Literal["std_error", "interval"] | None = None,
    level: float = 0.95,
    exponentiate: bool = False,
    stars: bool = False,
    digits: int | None = None,
    terms: Sequence[str] | Mapping[str, str] | None = None,
    title: str | None = None,
) -> "ModelTable":
    """Set regressions side by side: a column for each, two rows for each term, then their fit.

    The numbers are those of each model's `tidy` and `glance`. The table prints, shows in a
    notebook, goes into a report, and exports to Markdown and LaTeX. In R this is
    `modelsummary::modelsummary`.

    Args:
        fits: Results of lm, glm, multinom, loglinear, gam or nls; a list of them; or a dict of
            them by name.
        uncertainty: What goes beneath each estimate. By default its standard error, or with
            `exponentiate` its interval.
        level: The coverage of the intervals.
        exponentiate: Show ratios for the models on a log or log-odds scale. Others are unchanged.
        stars: Mark p-values under 0.05, 0.01 and 0.001.
        digits: The decimals of the estimates. By default 3, or as many as give the standard error
            two significant digits.
        terms: The terms to show, in order. A dict also gives each a label.
        title: The caption. By default it names the response.

    >>> import betahat as bh
    >>> penguins = bh.datasets.penguins().drop_nulls()
    >>> fits = [bh.lm(f"body_mass_g ~ {terms}", penguins) for terms in ("sex", "sex + species")]
    >>> table = bh.model_table(*fits, terms={"sexmale": "Male"}, digits=1)
    >>> print(table.to_markdown())  # doctest: +ELLIPSIS
    **Models of body_mass_g**
    <BLANKLINE>
    |                     |   (1)   |   (2)   |
    | :------------------ | :-----: | :-----: |
    | Male                |  683.4  |  667.6  |
    |                     | (80.0)  | (34.7)  |
    | n                   |   333   |   333   |
    ...
    """
    named = named_results("model_table", fits)
    require_choice("uncertainty", uncertainty, (None, "std_error", "interval"))
    require_fraction("level", level)
    require_flag("exponentiate", exponentiate)
    require_flag("stars", stars)
    if digits is not None:
        require_count("digits", digits, 0, 15)
    require_title(title)
    models = [(name or f"({place})", fit) for place, (name, fit) in enumerate(named, 1)]
    columns = [equation for name, fit in models for equation in equations(name, fit, level)]
    if exponentiate and not any(column.ratios for column in columns):
        raise OptionError(
            "None of these models is on a log or log-odds scale, so exponentiated estimates would "
            "mean nothing. Leave out the option exponentiate."
        )
    intervals = uncertainty == "interval" or (
        uncertainty is None and (exponentiate or level != 0.95)
    )
    style = _Style(level if intervals else None, exponentiate, stars, digits)
    table = _table(columns, _labels(columns, terms), style)
    notes = [*_notes(columns, style), *_caveats(models)]
    options = {"uncertainty": uncertainty, "level": level, "exponentiate": exponentiate}
    given = given_options(model_table, {**options, "stars": stars, "digits": digits})
    calls, frames = told_apart([(fit.call, fit._frames()) for _, fit in models])
    written = {name: replace(fit, call=x) for (name, fit), x in zip(models, calls, strict=True)}
    arguments = [written] if any(name for name, _ in named) else [*written.values()]
    return ModelTable(
        replace(table, title=table.title if title is None else title, note=" ".join(notes)),
        call_text("model_table", *arguments, **given, terms=terms, title=title),
        tuple(path for _, fit in models for path in fit._data_files()),
        frames,
    )


@dataclass(frozen=True, repr=False, eq=False)
class ModelTable(Presented):
    """Models side by side. `call` is the code that made it, and `files` held their data."""

    table: Table
    call: str
    files: tuple[Path, ...]
    frames: Frames

    def _page(self) -> Page:
        return Page("", "", [self.table])

    def _report(self) -> Page:
        title = self.table.title or "Models side by side"
        return Page(title, "", [replace(self.table, title="")], call=self.call)

    def _data_files(self) -> tuple[Path, ...]:
        return self.files

    def _frames(self) -> Frames:
        return self.frames


@dataclass(frozen=True)
class _Style:
    """How an estimate is written. With no `level`, its standard error goes beneath it."""

    level: float | None
    exponentiate: bool
    stars: bool
    digits: int | None

    def cells(self, row: Row | None, ratios: bool) -> tuple[str, str]:
        if row is None:
            return "", ""
        names = ("estimate", "std_error", "conf_low", "conf_high", "p_value", "edf")
        estimate, error, low, high, p, edf = np.array([row.get(x) for x in names], dtype=float)
        marks = "*" * sum(p < limit for limit in _STARS) if self.stars else ""
        if math.isnan(estimate):
            return "NA" if math.isnan(edf) else f"edf {edf:.2f}{marks}", ""
        if self.exponentiate and ratios:
            with np.errstate(over="ignore", invalid="ignore"):
                estimate, low, high = np.exp([estimate, low, high])
                error *= estimate
        write = self._ratio if self.exponentiate and ratios else self._written
        value, spread, least, most = (write(x, error) for x in (estimate, error, low, high))
        return value + marks, f"[{least}, {most}]" if self.level else f"({spread})"

    def _ratio(self, value: float, error: float) -> str:
        """A ratio is never 0, and the decimals of a huge one are noise."""
        text = self._written(value, error)
        extreme = 1e6 <= value < math.inf or (value > 0 and not text.strip("0."))
        return f"{value:.2e}" if extreme else text

    def _written(self, value: float, error: float) -> str:
        if not math.isfinite(value) or abs(value) >= 1e12:
            return number(value, 3)
        if self.digits is not None:
            return f"{value:z.{self.digits}f}"
        size = error if 0 < error < math.inf else abs(value) or 1
        decimals = max(_USUAL_DECIMALS, 1 - math.floor(math.log10(size)))
        return f"{value:z.{decimals}f}" if decimals <= _MOST_DECIMALS else number(value)


def _labels(columns: Sequence[Equation], wanted: object) -> dict[Term, str]:
    known = {term: term[0] for column in columns for term in column.rows}
    if wanted is None:
        return known
    if not (isinstance(wanted, list | tuple | dict) and wanted):
        raise OptionError(
            "The option terms must be a list of terms, or a dict of their labels, but it is "
            f"{wanted!r}."
        )
    names = list(known.values())
    for name in wanted:
        if name not in names:
            raise OptionError(
                f"No model has the term {name!r}.{suggestion(str(name), names)} Their terms are "
                f"{listed(names, 30)}."
            )
    labels = wanted if isinstance(wanted, dict) else {name: name for name in wanted}
    return {term: str(labels[name]) for name in labels for term in known if term[0] == name}


def _table(columns: Sequence[Equation], labels: Mapping[Term, str], style: _Style) -> Table:
    rows: list[Sequence[str]] = []
    for term, label in labels.items():
        pairs = [style.cells(column.rows.get(term), bool(column.ratios)) for column in columns]
        above, beneath = zip(*pairs, strict=True)
        rows += [(label, *above), *[("", *beneath)] * any(beneath)]
    foot = list(_foot(columns, style))
    headers = {str(place): name for place, name in enumerate(["", *(x.name for x in columns)])}
    cells = dict(zip(headers, zip(*rows, *foot, strict=True), strict=True))
    response, *others = {column.response for column in columns}
    title = "Models" if others else f"{'Models' if len(columns) > 1 else 'Model'} of {response}"
    return Table(title, cells, headers, centred=True, foot=len(foot))


def _foot(columns: Sequence[Equation], style: _Style) -> Iterator[Sequence[str]]:
    """What differs between the models, and then whichever figures of fit any of them has."""
    for label, texts in [
        ("Response", [column.response for column in columns]),
        ("Model", [_kind(column) for column in columns]),
        ("Estimates", [_scale(column, style) for column in columns]),
        ("Std. errors", [_errors(column) for column in columns]),
    ]:
        if len(set(texts)) > 1:
            yield label, *texts
    for name, (label, written) in _FOOT.items():
        values = [column.figures.get(name) for column in columns]
        if any(texts := [written(value) if _known(value) else "" for value in values]):
            yield label, *texts


def _known(value: Cell) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _kind(column: Equation) -> str:
    figures = column.figures
    if "family" not in figures:
        return column.kind.removesuffix(" regression")
    return f"{str(figures['family']).replace('_', ' ').capitalize()}, {figures['link']}"


def _scale(column: Equation, style: _Style) -> str:
    return column.ratios if style.exponentiate and column.ratios else "Coefficients"


def _errors(column: Equation) -> str:
    if not (kind := column.figures.get("std_errors")):
        return "Classical"
    return f"{'Clustered' if column.figures.get('n_clusters') else 'Robust'} ({kind})"


def _notes(columns: Sequence[Equation], style: _Style) -> Iterator[str]:
    scales, errors = {_scale(x, style) for x in columns}, {_errors(x) for x in columns}
    scale = scales.pop() if len(scales) == 1 else "Estimates"
    if style.level:
        yield f"{scale}, with {percent(style.level)} intervals in brackets."
        if profiled := [x.name for x in columns if x.figures.get("interval") == "profile"]:
            which = "" if len(profiled) == len(columns) else f" of {', '.join(profiled)}"
            yield f"The intervals{which} are by profile likelihood."
    else:
        yield f"{scale}, with standard errors in parentheses."
        if style.exponentiate:
            yield "The standard error of a ratio is by the delta method."
    if len(errors) == 1 and (kind := errors.pop()) != "Classical":
        yield f"Standard errors are {kind[0].lower()}{kind[1:]}."
    if any(row.get("edf") for column in columns for row in column.rows.values()):
        yield "A smooth shows its effective degrees of freedom (edf)."
    if len({column.figures["n"] for column in columns}) > 1:
        yield "The models use different numbers of rows, so their fits cannot be compared."
    elif len({column.outcome for column in columns}) > 1:
        yield "The fits of models with different responses cannot be compared."
    if about_zero := [x.name for x in columns if _is_about_zero(x)]:
        yield f"With no intercept, R² is measured about zero in {', '.join(about_zero)}."
    if style.stars:
        yield ", ".join(f"{'*' * n} p < {limit}" for n, limit in enumerate(_STARS, 1)) + "."


def _is_about_zero(column: Equation) -> bool:
    linear = "family" not in column.figures and _known(column.figures.get("r_squared"))
    return linear and ("(Intercept)", 0) not in column.rows


def _caveats(models: Sequence[tuple[str, Result]]) -> list[str]:
    return [f"Model {name}: {text}" for name, fit in models if (text := caveats(fit.findings))]
