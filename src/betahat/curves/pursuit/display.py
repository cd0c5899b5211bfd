"""A projection pursuit model as a page and as pictures."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.core.arrays import Floats, Ints, top_k
from betahat.core.charts import Axis, Chart, Heatmap, Intervals, Layer, Line, Panel, Points
from betahat.core.numbers import number, percent, row_count
from betahat.core.values import Columns, Facts, Page, Part, Table
from betahat.curves.pursuit.choosing import Choice

if TYPE_CHECKING:
    from betahat.curves.pursuit.model import ProjectionPursuit

_COLUMNS_SHOWN, _TERMS_SHOWN, _ROWS_DRAWN = 30, 12, 20_000
_HEADERS = {
    "terms": "Terms",
    "held_out_rmse": "RMSE",
    "relative_error": "Relative error",
    "std_error": "Std. error",
    "chosen": "",
}


def choice_columns(choice: Choice) -> Columns:
    unit = choice.errors[0] or 1
    return {
        "terms": np.arange(choice.most + 1),
        "held_out_rmse": np.sqrt(choice.errors),
        "relative_error": choice.errors / unit,
        "std_error": choice.std_errors / unit,
        "chosen": np.arange(choice.most + 1) == choice.terms,
    }


def _leading(fit: "ProjectionPursuit") -> tuple[Ints, list[str], str]:
    """The columns that weigh most, in the formula's order; their names; what is left out."""
    weight = fit.shares @ fit.directions[1] ** 2
    columns = np.sort(top_k(weight, _COLUMNS_SHOWN))
    note = _cut_note(fit)
    if columns.size < weight.size:
        note += f" These are the {columns.size} weightiest of {weight.size:,} columns."
    return columns, [fit.features.design.names[i] for i in columns], note


def _cut_note(fit: "ProjectionPursuit") -> str:
    return f" The first {_TERMS_SHOWN} of {fit.terms} terms are shown." * (fit.terms > _TERMS_SHOWN)


def _tables(fit: "ProjectionPursuit") -> list[Part]:
    columns, names, cut = _leading(fit)
    shown = enumerate(fit.directions[1][:_TERMS_SHOWN, columns].round(3) + 0.0, 1)
    summary = {
        "Term": np.arange(1, fit.terms + 1),
        "Share": fit.shares.round(3),
        "edf": fit.ridges.freedom.round(1),
    }
    tables: list[Part] = [
        Table(
            "Terms",
            summary,
            note="A share is the term's variance over the sum of the terms' variances. The "
            "effective degrees of freedom count both its direction and its curve.",
        ),
        Table(
            "Directions",
            {"term": names, **{f"Term {k}": direction for k, direction in shown}},
            {"term": ""},
            f"Weights of standardised numbers, and of levels as 0 or 1.{cut} tidy has every "
            "weight, also in the columns' own units.",
        ),
    ]
    if choice := fit.choice:
        table: dict[str, Any] = dict(choice_columns(choice))
        table |= {name: np.round(table[name], 4) for name in ("relative_error", "std_error")}
        table["chosen"] = ["in use" if x else "" for x in table["chosen"]]
        note = (
            "The relative error is the mean squared error over that of a constant. Its standard "
            "error is that of the difference from the lowest."
        )
        tables.append(Table("Held-out error", table, _HEADERS, note))
    return tables


def page(fit: "ProjectionPursuit") -> Page:
    figures: Any = fit.glance()

    def worded(rows: str) -> str:
        explained = figures[f"{rows}_r_squared"]
        share = "" if explained is None else f" (R² {number(explained, 3)})"
        return f"RMSE {number(figures[f'{rows}_rmse'])}{share}"

    size = f"{fit.terms}" + f", of {fit.max_terms} tried" * (fit.max_terms > fit.terms)
    facts = [
        ("Rows", row_count(fit.n, fit.n_dropped)),
        ("Terms", size + ", chosen by cross-validation" * bool(fit.choice)),
        ("Intercept", number(fit.intercept)),
        ("Training error", worded("training")),
    ]
    terms = "one term" if fit.terms == 1 else f"{fit.terms} terms"
    if fit.choice:
        folds = "one fold" if fit.choice.folds == 1 else f"{fit.choice.folds:,} folds"
        facts.append(
            ("Held-out error", f"{worded('held_out')} on {fit.choice.n:,} rows in {folds}")
        )
        lead = f"The model of {fit.response} has {terms}, and a held-out {worded('held_out')}."
    else:
        lead = (
            f"The model of {fit.response} has {terms}, and a training {worded('training')}. New "
            "rows usually fare worse: cross_validate says by how much."
        )
    parts = [Facts("", facts), *_tables(fit)]
    return Page("Projection pursuit regression", fit.formula, parts, fit.findings, lead)


def _partial_residuals(fit: "ProjectionPursuit") -> tuple[Floats, Floats] | None:
    """Some training rows' projections, and their residuals plus each term in turn."""
    if fit.frame is None:
        return None
    frame = fit.frame.with_design(fit.features.design).sampled(_ROWS_DRAWN)
    points, y = frame.collect(lambda rows: (fit.features.points(rows).T, rows.y))
    z, heights = fit.parts(points.T)
    return z, heights + (y - fit.intercept - heights.sum(axis=0))


def ridge_chart(fit: "ProjectionPursuit") -> Chart:
    grid = np.linspace(fit.ridges.knots[:, 0], fit.ridges.knots[:, -1], 200, axis=1)
    curves, rows = fit.ridges.within(fit.reach, grid), _partial_residuals(fit)
    values = curves if rows is None else np.hstack([curves, rows[1]])
    margin = 0.05 * (float(np.ptp(values)) or 1)
    up = Axis(f"Effect on {fit.response}", limits=(values.min() - margin, values.max() + margin))
    panels = []
    for k in range(min(fit.terms, _TERMS_SHOWN)):
        layers: list[Layer] = [Points(rows[0][k], rows[1][k])] if rows else []
        layers.append(Line(grid[k], curves[k], role="trend" if rows else "main"))
        title = f"Term {k + 1}: {percent(round(fit.shares[k], 3))} of the fit"
        panels.append(Panel(title, Axis(f"Projection {k + 1}"), up, layers))
    caption = "Each term's function of its projection of the standardised columns, on one scale."
    if rows:
        caption += " The points are partial residuals: the response less all the other terms."
        caption += f" They are {rows[0].shape[1]:,} of the rows." * (rows[0].shape[1] < fit.n)
    return Chart("Ridge functions", panels, caption + _cut_note(fit))


def direction_chart(fit: "ProjectionPursuit") -> Chart:
    columns, names, cut = _leading(fit)
    weights = fit.directions[1][:_TERMS_SHOWN, columns].T
    across = Axis("Term", [str(k + 1) for k in range(weights.shape[1])])
    panel = Panel("Directions", across, Axis("", names), [Heatmap(weights, "Weight", 1.0)])
    return Chart(
        "Directions", [panel], f"The weight of each standardised column in each term.{cut}"
    )


def error_chart(choice: Choice) -> Chart:
    table = choice_columns(choice)
    terms, errors, spread = (
        np.asarray(table[name], float) for name in ("terms", "relative_error", "std_error")
    )
    marks: Any = np.array([terms, errors, errors - spread, errors + spread])
    layers: list[Layer] = [
        Line(terms, errors),
        Intervals(*marks),
        replace(Intervals(*marks[:, [choice.terms]]), group="In use"),
    ]
    across = Axis("Terms", [str(k) for k in range(choice.most + 1)])
    caption = (
        "The held-out mean squared error, as a share of a constant's. A bar is one standard error "
        "of the difference from the lowest."
    )
    panel = Panel("Held-out error", across, Axis("Relative error"), layers)
    return Chart("Held-out error", [panel], caption)
