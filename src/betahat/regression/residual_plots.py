"""The pictures by which a regression is judged: residuals, Q-Q, scale-location and influence."""

import numpy as np
from scipy import special

from betahat.core.arrays import Array, Floats, Ints
from betahat.core.charts import Axis, Band, Chart, Intervals, Layer, Line, Panel, Points, Rule, Tags
from betahat.formula.frame import ModelFrame
from betahat.formula.rows import Rows
from betahat.numeric.smoothing import bin_edges, trend
from betahat.regression.binned import Binned
from betahat.regression.drawn_rows import drawn_values, is_sampled, largest
from betahat.regression.residuals import Fitted

_QUANTILES_DRAWN, _TAIL_DRAWN = 1_000, 200


def _extremes(x: Floats, y: Floats, size: Floats, index: Ints) -> Tags:
    """The row numbers of the three points of greatest `size`."""
    top = largest(size)
    return Tags(x[top], y[top], [str(row + 1) for row in index[top]])


def _with_trend(x: Floats, y: Floats, fair: slice) -> list[Layer]:
    return [Points(x, y), Line(*trend(x[fair], y[fair]), role="trend")]


def quantile_panel(values: Floats, label: str, free_scale: bool) -> Panel:
    """Values against normal quantiles, in the order statistics' pointwise 95% envelope."""
    ordered = np.sort(values[np.isfinite(values)])
    n = ordered.size
    ranks = np.arange(n)
    if n > _QUANTILES_DRAWN:
        middle = np.linspace(0, n - 1, _QUANTILES_DRAWN).astype(int)
        tail = np.unique(np.geomspace(1, n // 2, 3 * _TAIL_DRAWN).astype(int)) - 1
        ranks = np.unique(np.concatenate([middle, tail, n - 1 - tail]))
    expected = special.ndtri((ranks + 0.625) / (n + 0.25))
    # Residuals have a mean and a spread that were fitted, which keeps them nearer the line.
    share = special.ndtr(expected)
    density = np.exp(-(expected**2) / 2) / np.sqrt(2 * np.pi)
    pinned = (1 + free_scale * expected**2 / 2) * density**2 / (share * (1 - share))
    limits = (special.ndtri(special.betaincinv(ranks + 1, n - ranks, p)) for p in (0.025, 0.975))
    low, high = (expected + (limit - expected) * np.sqrt(1 - pinned) for limit in limits)
    layers: list[Layer] = [
        Band(expected, low, high),
        Line(expected, expected, role="guide"),
        Points(expected, ordered[ranks]),
    ]
    return Panel("Normal Q-Q", Axis("Normal quantile"), Axis(label), layers)


def _influence(leverage: Floats, scaled: Floats, cook: Floats, index: Ints, rank: int) -> Panel:
    layers: list[Layer] = [Rule("y", 0), Points(leverage, scaled)]
    reach = np.linspace(0.001, 1, 200) * min(0.999, 1.1 * leverage.max() + 1e-12)
    for distance in (0.5, 1):
        contour = np.sqrt(distance * rank * (1 - reach) / reach)
        layers += [Line(reach, sign * contour, role="guide") for sign in (-1, 1)]
    layers.append(_extremes(leverage, scaled, cook, index))
    return Panel("Influence", Axis("Leverage"), Axis("Standardised Pearson residual"), layers)


def _binned_panels(
    model: Fitted, y: Floats, fitted: Floats, weights: Floats, x: Axis
) -> list[Panel]:
    fine, coarse = (
        Binned(Binned.sums(bin_edges(fitted, count), model.family, y, fitted, weights))
        for count in (Binned.usual_count(y.size), 10)
    )
    scale = 1.96 * np.sqrt(model.estimates.dispersion)
    residuals: list[Layer] = [
        Band(fine.fitted, -scale * fine.std_error, scale * fine.std_error),
        Rule("y", 0),
        Points(fine.fitted, fine.observed - fine.fitted),
    ]
    limits = coarse.observed - scale * coarse.std_error, coarse.observed + scale * coarse.std_error
    diagonal = np.linspace(0, max(coarse.fitted.max(), coarse.observed.max()) * 1.2, 200)
    calibration: list[Layer] = [
        Line(diagonal, diagonal, role="guide"),
        Intervals(
            coarse.fitted,
            coarse.observed,
            *(coarse.wilson_limits if model.family.name == "binomial" else limits),
        ),
    ]
    return [
        Panel("Binned residuals", x, Axis("Mean residual"), residuals),
        Panel("Calibration", Axis(x.label), Axis("Observed mean"), calibration),
    ]


def residual_chart(frame: ModelFrame, model: Fitted) -> Chart:
    family = model.family
    normal = family.kind == "gaussian"
    by_quantile = not (normal or family.quasi or family.kind == "binomial")

    def measures(rows: Rows) -> list[Array]:
        r = model.on(rows)
        weights = rows.counted_weights
        shown = r.quantile_residual if by_quantile else r.std_residual
        values = [rows.index, rows.y, weights, r.fitted, r.pearson_residual, shown]
        values += [r.leverage, r.std_pearson_residual, r.cooks_distance]
        return [column[weights > 0] for column in values]

    values, count = drawn_values(frame, measures, leading=(4, 5, 6, 8))
    index, y, weights, fitted, pearson, shown, leverage, scaled, cook = values
    # The extreme rows that follow a sample would distort whatever summarises it.
    fair = slice(count)
    binned = model, y[fair], fitted[fair], weights[fair]
    note = (
        f" A random sample of {count:,} of the {frame.survey.n:,} rows is drawn, with the most "
        "extreme of the rest."
    ) * is_sampled(frame)
    influence = _influence(leverage, scaled, cook, index, model.estimates.rank)
    if family.kind == "binomial":
        return Chart(
            "Residuals",
            [*_binned_panels(*binned, Axis("Fitted probability")), influence],
            "If the model is right, about 95% of the binned residuals lie in the band, and the "
            "observed shares follow the diagonal. Numbers are rows of the data; the curves mark "
            f"Cook's distances of 0.5 and 1.{note}",
        )
    label = "Quantile residual" if by_quantile else "Standardised residual"
    raw, raw_label = (
        (pearson, "Residual") if normal and frame.recipe.weights is None else (shown, label)
    )
    x = Axis("Fitted value", log=bool(not normal and fitted.max() > 30 * fitted.min()))
    spread = np.sqrt(np.abs(shown))
    residuals = [
        Rule("y", 0),
        *_with_trend(fitted, raw, fair),
        _extremes(fitted, raw, np.abs(raw), index),
    ]
    return Chart(
        "Residuals",
        [
            Panel("Residuals and fitted values", x, Axis(raw_label), residuals),
            quantile_panel(shown[fair], label, family.free_dispersion),
            Panel("Scale-location", x, Axis(f"√|{label}|"), _with_trend(fitted, spread, fair)),
            influence,
            *([] if normal else _binned_panels(*binned, x)),
        ],
        "If the model is right, both trends are flat and about 95% of the Q-Q points lie in the "
        "envelope. Numbers are rows of the data; the curves mark Cook's distances of 0.5 and 1."
        + note,
    )
