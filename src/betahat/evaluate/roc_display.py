"""The summary and the charts of a ROC analysis."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from betahat.core.charts import Axis, Chart, Intervals, Layer, Line, Panel, Points, Rule
from betahat.core.numbers import number, percent
from betahat.core.values import Facts, Page, Part, Table

if TYPE_CHECKING:
    from betahat.evaluate.roc import Roc

_UNIT = (-0.02, 1.02)
_DIAGONAL = Line(np.array([0.0, 1.0]), np.array([0.0, 1.0]), role="guide")
_RATES = {"cutoff": "Cut-off", "sensitivity": "Sensitivity", "specificity": "Specificity"}
_RATES |= {"precision": "Precision", "npv": "NPV"}


def page(result: "Roc") -> Page:
    tidy, limits = result._tidy(), result._headers("AUC")
    one, low, high = len(result.classes) == 1, limits["conf_low"], limits["conf_high"]

    def table(title: str, headers: Mapping[str, str], note: str = "") -> Table:
        headers = {"class": "Event", **headers}
        return Table(title, {name: tidy[name] for name in headers}, headers, note)

    areas = {"auc": "AUC", "std_error": "Std. error", "conf_low": low, "conf_high": high}
    areas["average_precision"] = "Avg. precision"
    areas |= {"brier": "Brier"} if all(result.groups) else {}
    note = "The AUC is the chance that an event outranks another case. Its interval is DeLong's."
    parts: list[Part] = [table("Area" if one else "Each class against the rest", areas, note)]
    if result.against is not None:
        test = {"auc_against": "Its AUC", "difference": "Difference", "difference_conf_low": low}
        test |= {"difference_conf_high": high, "statistic": "z", "p_value": "p"}
        parts.append(table(f"DeLong's paired test against {result.against}", test))
    note = "The event is predicted above the cut-off. Rates at a cut-off that was chosen on the "
    parts.append(table("Youden's cut-off", _RATES, note + "same rows are optimistic."))
    if result.costs:
        headers = {f"cost_{name}": header for name, header in _RATES.items()}
        fp, fn = map(number, result.costs)
        note = f"A false positive costs {fp}, and a false negative {fn}."
        parts.append(table("The cheapest cut-off", {**headers, "cost": "Cost a case"}, note))
    facts, glance = result._row_facts(), result.glance()
    mean = glance["auc"] if isinstance(glance["auc"], float) else np.nan
    if one:
        events, others = (number(result.figures[0][x], 6) for x in ("n_events", "n_others"))
        facts.append(("Event", f"{glance['event']} ({events} cases, against {others})"))
        lead = f"A case of {glance['event']} outranks another case {percent(mean)} of the time."
    else:
        facts.append(("Mean AUC", number(mean)))
        lead = f"The classes of {result.response} have a mean AUC of {number(mean, 3)}."
    title = result._titled("ROC curve" if one else "ROC curves")
    return Page(title, result.subject, [*parts, Facts("", facts)], result.findings, lead)


def chart(result: "Roc", kind: str | None) -> Chart:
    panels = {"roc": _roc, "precision_recall": _precision, "calibration": _calibration}
    panels["cutoffs"] = _cutoffs
    captions = {
        "roc": "A ROC curve on the diagonal is no better than chance.",
        "precision_recall": "Guessing has a precision equal to the share of events.",
        "calibration": "Probabilities that can be taken at face value lie on the diagonal.",
        "cutoffs": "As the cut-off rises, sensitivity falls and specificity rises.",
    }
    kinds = [kind] if kind else [x for x in panels if x != "calibration" or all(result.groups)]
    subject = f"{result.response} = {result.classes[0]}"
    if len(result.classes) > 1:
        subject = f"each class of {result.response}"
    caption = " ".join(captions[x] for x in kinds)
    if result.against is not None:
        caption += f" The first is {result.subject}, and the second {result.against}."
    return Chart(
        result._titled(f"Predicting {subject}"), [panels[x](result) for x in kinds], caption
    )


def _shown(result: "Roc") -> list[tuple[int, str]]:
    """The position and legend entry of each class that has a curve."""
    names = result.classes if len(result.classes) > 1 else [""]
    return [(i, name) for i, name in enumerate(names) if result.figures[i]["n_events"]]


def _lines(result: "Roc", x: str, y: str) -> list[Layer]:
    layers: list[Layer] = []
    for i, name in _shown(result):
        sides = [(result.curves[i], name)]
        if result.rival_curves:
            first, second = (
                f"{name}, {x}" if name else x for x in ("judged", f"against {result.against}")
            )
            sides = [(result.curves[i], first), (result.rival_curves[i], second)]
        for curve, group in sides:
            across, up = 1 - curve[x] if x == "specificity" else curve[x], curve[y]
            if y == "precision":
                # Precision is not linear between two cut-offs, so it is drawn in steps.
                across, up = across.repeat(2)[1:-1], up[1:].repeat(2)
            layers.append(Line(across, up, group))
    return layers


def _roc(result: "Roc") -> Panel:
    layers, title = [_DIAGONAL, *_lines(result, "specificity", "sensitivity")], "ROC"
    if len(result.classes) == 1:
        figures = result.figures[0]
        title = f"ROC (AUC {number(figures['auc'], 3)})"
        for prefix, text in [("", "Youden"), ("cost_", "Cheapest")][: 2 if result.costs else 1]:
            x = np.array([1 - figures[f"{prefix}specificity"]])
            y = np.array([figures[f"{prefix}sensitivity"]])
            layers.append(Points(x, y, text))
    x_axis, y_axis = Axis("1 - specificity", limits=_UNIT), Axis("Sensitivity", limits=_UNIT)
    return Panel(title, x_axis, y_axis, layers)


def _precision(result: "Roc") -> Panel:
    layers = _lines(result, "sensitivity", "precision")
    if len(result.classes) == 1:
        layers.append(Rule("y", float(result.curves[0]["precision"][-1])))
    x, y = Axis("Recall", limits=_UNIT), Axis("Precision", limits=_UNIT)
    return Panel("Precision and recall", x, y, layers)


def _calibration(result: "Roc") -> Panel:
    layers: list[Layer] = [_DIAGONAL]
    for i, name in _shown(result):
        x, y, low, high = map(
            result.groups[i].__getitem__, ("predicted", "observed", "conf_low", "conf_high")
        )
        layers.append(Intervals(x, y, low, high, name) if result.counted else Points(x, y, name))
    x_axis = Axis("Predicted probability", limits=_UNIT)
    return Panel("Calibration", x_axis, Axis("Observed share", limits=_UNIT), layers)


def _cutoffs(result: "Roc") -> Panel:
    layers: list[Layer] = []
    for i, name in _shown(result):
        curve = {key: values[1:-1] for key, values in result.curves[i].items()}
        rates = ("sensitivity", "specificity")
        layers += [Line(curve["cutoff"], curve[x], name or _RATES[x]) for x in rates]
    if len(result.classes) == 1 and np.isfinite(best := result.figures[0]["cutoff"]):
        layers.append(Rule("x", best))
    return Panel("Cut-offs", Axis("Cut-off"), Axis("Rate", limits=_UNIT), layers)
