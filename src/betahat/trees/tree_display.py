"""A single tree as tables, a page and pictures."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.core.arrays import Ints
from betahat.core.charts import Axis, Branching, Chart, Intervals, Layer, Line, Panel, Rule, Tags
from betahat.core.numbers import number, percent
from betahat.core.values import Columns, Facts, Page, Part, Table
from betahat.trees.outline import Entry

if TYPE_CHECKING:
    from betahat.trees.tree import DecisionTree

_LEAVES_SHOWN, _STEPS_SHOWN, _LEVELS_SHOWN, _CLASSES_SHOWN = 32, 20, 6, 5
_HEADERS = {
    "condition": "",
    "rule": "If",
    "n": "Rows",
    "predicted": "Predicted",
    "estimate": "Mean",
    "leaf": "",
    "cp": "cp",
    "splits": "Splits",
    "error": "Training error",
    "cv_error": "Held-out error",
    "cv_std_error": "Std. error",
    "chosen": "",
}


def _figures(fit: "DecisionTree", entries: Sequence[Entry]) -> dict[str, Any]:
    nodes = fit.in_use[1]
    at = np.array([entry.node for entry in entries])
    columns = {"n": nodes.counts[at], "weight": nodes.weights[at], "deviance": nodes.risks[at]}
    if not fit.classes:
        return columns | {"estimate": nodes.means[at, 0]}
    names = (f"probability_{name}" for name in fit.class_names)
    predicted = fit.labels(nodes.means[at].argmax(axis=1)).tolist()
    return columns | {"predicted": predicted, **dict(zip(names, nodes.means[at].T, strict=True))}


def node_columns(fit: "DecisionTree", entries: Sequence[Entry]) -> Columns:
    return {
        "node": np.arange(1, len(entries) + 1),
        "parent": np.array([x.parent + 1 for x in entries]),
        "depth": [x.depth for x in entries],
        "term": [x.condition and x.condition.predictor.name for x in entries],
        "condition": [x.condition.text() if x.condition else "all rows" for x in entries],
        "leaf": [x.leaf for x in entries],
        **_figures(fit, entries),
    }


def rule_columns(
    fit: "DecisionTree", entries: Sequence[Entry], most_levels: int | None = None
) -> Columns:
    def rule(entry: Entry) -> str:
        texts = [condition.text(most_levels) for condition in entry.path.values()]
        clear = (f"({x})" if len(texts) > 1 and x.endswith(" or missing") else x for x in texts)
        return " and ".join(clear) or "all rows"

    ends = {i + 1: x for i, x in enumerate(entries) if x.leaf or x.folded}
    rules = [rule(entry) for entry in ends.values()]
    return {"node": list(ends), "rule": rules, **_figures(fit, list(ends.values()))}


def _shown(fit: "DecisionTree", title: str, first: Columns, figures: Columns, note: str) -> Table:
    """A table of nodes, with as many of the classes' shares as a page has room for."""
    columns = {**first, "n": figures["n"]}
    headers = _HEADERS | {"deviance": "Errors" if fit.classes else "Squared error"}
    columns["deviance"] = deviance = np.asarray(figures["deviance"])
    if fit.classes and not (deviance % 1).any() and deviance.max() < 2**53:
        columns["deviance"] = deviance.astype(np.int64)
    if not fit.classes:
        return Table(title, columns | {"estimate": figures["estimate"]}, headers, note)
    shares = np.array([figures[f"probability_{name}"] for name in fit.class_names]).round(3)
    columns["predicted"] = [fit.class_names[fit.classes.index(x)] for x in figures["predicted"]]
    if len(fit.classes) > _CLASSES_SHOWN:
        return Table(title, columns | {"Share": shares.max(axis=0)}, headers, note)
    for name, share in zip(fit.class_names, shares, strict=True):
        columns[f"P({name})"] = share
    return Table(title, columns, headers, note)


def _folded_note(fit: "DecisionTree", entries: Sequence[Entry]) -> str:
    if not any(entry.folded for entry in entries):
        return ""
    return (
        f" Only the {_LEAVES_SHOWN - 1} strongest of {fit.in_use[2].size // 2:,} splits are shown; "
        "tidy and rules have them all."
    )


def _node_table(fit: "DecisionTree") -> Table:
    entries = fit.outline(_LEAVES_SHOWN)
    texts = [
        "· " * x.depth + (x.condition.text(_LEVELS_SHOWN) if x.condition else "all rows")
        for x in entries
    ]
    marked = [
        text + " *" * x.leaf + " …" * x.folded for text, x in zip(texts, entries, strict=True)
    ]
    note = "A star marks a leaf." + _folded_note(fit, entries)
    return _shown(fit, "Nodes", {"condition": marked}, _figures(fit, entries), note)


def rule_tables(fit: "DecisionTree") -> list[Table]:
    entries = fit.outline(_LEAVES_SHOWN)
    rules = rule_columns(fit, entries, _LEVELS_SHOWN)
    note = _folded_note(fit, entries).strip()
    return [_shown(fit, "Rules", {"rule": rules["rule"]}, rules, note)] if fit.step else []


def _some_steps(fit: "DecisionTree", count: int) -> Ints:
    spread = np.geomspace(1, fit.steps.size, count).round().astype(int) - 1
    every = np.arange(fit.steps.size) if fit.steps.size <= count else spread
    return np.unique([*every, fit.step, *([fit.cv_errors.argmin()] if fit.folds else [])])


def _cp_table(fit: "DecisionTree") -> Table:
    rows = _some_steps(fit, _STEPS_SHOWN)
    columns: dict[str, Any] = {name: np.asarray(x)[rows] for name, x in fit.cp_columns.items()}
    columns["chosen"] = ["in use" if row == fit.step else "" for row in rows]
    note = f"Errors are shares of the root's. The held-out ones are from {fit.folds} folds."
    if rows.size < fit.steps.size:
        note += f" These are {rows.size} of {fit.steps.size:,} trees; cp_table has them all."
    return Table("Pruning", columns, _HEADERS, note)


def page(fit: "DecisionTree", facts: list[tuple[str, str]]) -> Page:
    figures: Any = fit.glance()
    base = fit.nodes.risks[0] / fit.nodes.weights[0]

    def worded(error: float) -> str:
        if fit.classes:
            return f"{percent(error)} of the rows wrong"
        return f"RMSE {number(math.sqrt(error))} (R² {number(1 - error / base, 3)})"

    size = f"{figures['leaves']:,} leaves" if fit.step else "no split"
    facts.append(("Size", f"{size}, depth {figures['depth']}" if fit.step else size))
    facts.append(("Criterion", fit.criterion.replace("gini", "Gini")))
    facts.append(("Training error", worded(figures["training_error"])))
    lead = f"The tree for {fit.response} has {size}. "
    if fit.folds:
        facts.append(("Held-out error", worded(figures["cv_error"])))
        verb = "gets" if fit.classes else "has"
        lead += f"In cross-validation it {verb} {worded(figures['cv_error'])}."
    else:
        lead += "It was not pruned, so new rows will fare worse than the training rows did."
    parts: list[Part] = [
        Facts("", facts),
        _node_table(fit),
        *([_cp_table(fit)] if fit.folds else []),
    ]
    title = "Classification tree" if fit.classes else "Regression tree"
    return Page(title, fit.formula, parts, fit.findings, lead)


def drawing(fit: "DecisionTree") -> Chart:
    entries, nodes = fit.outline(_LEAVES_SHOWN), fit.in_use[1]
    at = [entry.node for entry in entries]
    means, groups = nodes.means[at], []
    if fit.classes:
        groups, shares = [fit.class_names[k] for k in means.argmax(axis=1)], means.max(axis=1)
        heads = [f"{name}\n{percent(x)} of " for name, x in zip(groups, shares, strict=True)]
        strengths = (shares - 1 / len(fit.classes)) / (1 - 1 / len(fit.classes))
        caption = "Each box has the likeliest class and its share of the box's training rows. "
        caption += "The purer a box, the darker."
    else:
        heads = [f"{number(mean)}\nn = " for mean in means[:, 0]]
        strengths = (means[:, 0] - means.min()) / (np.ptp(means) or 1)
        caption = f"Each box has the mean {fit.response} of its training rows, and their number. "
        caption += "The higher the mean, the darker."
    boxes = zip(heads, nodes.counts[at], entries, strict=True)
    layer = Branching(
        np.array([entry.parent for entry in entries]),
        [f"{head}{count:,}" + "\nsplits further" * x.folded for head, count, x in boxes],
        [x.condition.text(_LEVELS_SHOWN) if x.condition else "" for x in entries],
        strengths,
        groups,
    )
    panel = Panel("", Axis(), Axis(), [layer])
    return Chart(f"Tree for {fit.response}", [panel], caption + _folded_note(fit, entries))


def cp_chart(fit: "DecisionTree") -> Chart:
    rows, table = _some_steps(fit, 40), fit.cp_columns
    leaves, errors = np.asarray(table["splits"]) + 1.0, np.asarray(table["error"])
    layers: list[Layer] = [Line(leaves, errors, "Training")]
    caption = "The error of each tree that pruning can give, as a share of the root's."
    if fit.folds:
        errors, spread = fit.cv_errors, fit.cv_std_errors
        low, high = (errors - spread)[rows], (errors + spread)[rows]
        layers += [
            Line(leaves, errors, "Held out"),
            Intervals(leaves[rows], errors[rows], low, high, "Held out"),
            Rule("y", float((errors + spread)[errors.argmin()])),
        ]
        caption += " The faint line is one standard error above the lowest held-out error."
    layers.append(Tags(leaves[[fit.step]], errors[[fit.step]], ["in use"]))
    panel = Panel("Pruning", Axis("Leaves", log=leaves[-1] > 50), Axis("Relative error"), layers)
    return Chart("Pruning", [panel], caption)
