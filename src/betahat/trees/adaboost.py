"""AdaBoost, for two classes or more."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.charts import Axis, Chart, Layer, Line, Panel, Points, Rule
from betahat.core.errors import DataError
from betahat.core.numbers import percent
from betahat.core.options import plain_options, require_count
from betahat.core.progress import working
from betahat.core.values import Cell, Columns, Finding, Page, Table, as_columns
from betahat.data.columns import Level
from betahat.data.opening import Data
from betahat.formula.holding import hold
from betahat.formula.response import Task
from betahat.formula.specification import PerRow
from betahat.results.result import announced
from betahat.trees.boosted import Boosted, chances, shares
from betahat.trees.conditions import Condition
from betahat.trees.engine import Grower, Trees, rules_for
from betahat.trees.reweighting import Reweighting
from betahat.trees.stopping import Rounds, Stopping, require_pace
from betahat.trees.training import MANY_LEVELS, Training

_ROUNDS_SHOWN, _LEVELS_SHOWN, _ROUNDS_DOTTED = 10, 3, 50
_WEAK_STUMPS = Finding(
    "weak_stumps",
    "A stump can name only two classes, and these get over a tenth of the training rows wrong.",
    "With more than two classes, deeper trees often do much better. Try max_depth=3.",
    "note",
)
_HEADERS = {
    "round": "Round",
    "condition": "If",
    "then": "Then",
    "otherwise": "Else",
    "leaves": "Leaves",
    "error": "Error",
    "alpha": "Alpha",
    "training_error": "Training",
    "held_out_error": "Held out",
}


@plain_options
def adaboost(
    formula: str,
    data: Data,
    *,
    rounds: Rounds = 100,
    max_depth: int = 1,
    min_leaf: int = 1,
    learning_rate: float = 1.0,
    holdout: float | None = None,
    patience: int = 100,
    many_levels: int = MANY_LEVELS,
    weights: PerRow = None,
    task: Task = None,
    positive: Level | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> "AdaBoost":
    """A weighted vote of small trees, each grown on the rows that those before it got wrong.

    A round's error e is the sum of the normalised weights of the rows that its tree gets wrong, and
    its vote is alpha = ½ ln((1 - e) / e) (Freund and Schapire, 1997). With K classes, ½ ln(K - 1)
    is added, which gives half the alpha of SAMME (Zhu, Zou, Rosset and Hastie, 2009). A class's
    probability is in proportion to exp(2 × its votes) (Friedman, Hastie and Tibshirani, 2000). R's
    nearest equivalent is `adabag::boosting` with `boos = FALSE`.

    Args:
        formula: The classes and the columns to split, in R's notation.
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        rounds: The number of trees. "auto" chooses it on held-out rows. A round with no error, or
            with that of chance, ends the fit sooner.
        max_depth: The most splits on the way to a leaf. 1 gives stumps.
        min_leaf: The fewest rows in a leaf.
        learning_rate: Multiplies every alpha.
        holdout: A share of the rows to hold out, to keep the number of rounds that does best on
            them. `rounds` is then the most.
        patience: Stop after this many rounds without progress on the held-out rows.
        many_levels: A factor with more levels than this is credited only with what it gains
            beyond chance.
        weights: A column, or a value for each row. These are the first round's weights.
        task: "classification" takes a numeric response for classes.
        positive: Which of two classes is the event. By default the later.
        sample: Use only this many rows, drawn at random by `seed`.
        seed: Fixes the rows that are held out.

    >>> import betahat as bh
    >>> fit = bh.adaboost("Class ~ .", bh.datasets.house_votes(), rounds=20)
    >>> first = fit.tidy().row(0, named=True)
    >>> first["term"], round(first["error"], 4), round(first["alpha"], 4)
    ('V4', 0.0437, 1.5431)
    """
    options = {name: x for name, x in locals().items() if name not in ("formula", "data")}
    require_pace(rounds, learning_rate, holdout, patience)
    with working("Boosting"):
        require_count("max_depth", max_depth)
        held = hold("adaboost", data, sample, seed, formula=formula)
        weights = held.following("weights", weights)
        training = Training.of(formula, held.source, task, weights, positive, seed, many_levels)
        if not training.n_classes:
            raise DataError(
                f"AdaBoost predicts classes, but '{training.target.text}' is a number here. Use "
                f"boost for numbers, or write factor({training.target.text}) if they are classes."
            )
        rules = rules_for(
            training, max_depth=max_depth, min_split=2, min_leaf=min_leaf, many_levels=many_levels
        )
        stopping = Stopping.of(training, rounds, holdout, patience, seed)
        setting = training, Grower.of(training.sample, rules), float(learning_rate), stopping.most
        runs = [Reweighting(*setting, part) for part in stopping.parts]
        curve = stopping.search(runs)
        run = Reweighting(*setting) if stopping.refit else runs[0]
        run.extend(count := stopping.chosen(curve))
    kept = run.rounds[:count]
    findings = [*_ending(run, count if stopping.refit else count + 1)]
    findings += stopping.findings(curve, len(kept))
    if max_depth == 1 and training.n_classes > 2 and run.losses[len(kept)] > 0.1 * run.weight:
        findings.append(_WEAK_STUMPS)
    fit = AdaBoost(
        trees=Trees.joined([x.voter(training.n_classes) for x in kept]),
        rounds=len(kept),
        learning_rate=float(learning_rate),
        max_depth=rules.max_depth,
        errors=np.array([x.error for x in kept]),
        alphas=np.array([x.alpha for x in kept]),
        gains=shares(np.sum([x.alpha * x.gains for x in kept], axis=0)),
        training_curve=np.array(run.losses) / run.weight,
        held_out_curve=curve,
        n_held_out=stopping.n_held,
        folds=len(runs),
        refitted=stopping.refit,
        **training.fields(adaboost, findings, **options),
    )
    return announced(fit)


def _ending(run: Reweighting, wanted: int) -> Iterator[Finding]:
    """About a round, among those `wanted`, that ended the fit."""
    done = len(run.rounds)
    if run.ending == "chance" and not run.rounds[0].alpha:
        yield Finding(
            "first_round_at_chance",
            "The first tree is no better than chance, so nothing was learnt, and every class has "
            "the same probability.",
            "Raise max_depth if the columns matter only together, or use other columns.",
            "invalid",
        )
    elif run.ending == "chance" and done < wanted:
        yield Finding(
            "round_at_chance",
            f"The tree of round {done + 1:,} was no better than chance, and ended the fit.",
            "More rounds would change nothing. Deeper trees may find more: raise max_depth.",
            "note",
        )
    elif run.ending == "perfect" and done <= wanted:
        yield Finding(
            "perfect_round",
            f"The tree of round {done:,} gets every training row right, so the fit ended there. "
            "Its alpha would be infinite, and was given a finite value that settles every row.",
            "Check that no column gives the response away. If the trees are deep, lower max_depth.",
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class AdaBoost(Boosted):
    """`errors` and `alphas` have an entry for each round. The trees' leaves hold the votes."""

    max_depth: int
    errors: Floats
    alphas: Floats

    _plot_kinds: ClassVar[tuple[str, ...]] = ("rounds", "error", "importance", "effects")
    _measure: ClassVar[str] = "error rate"

    def require_sound(self) -> None:
        self.trees.require_fit(self.predictors, len(self.classes) if len(self.classes) > 2 else 1)
        self._require_figures()
        shapes = {self.errors.shape, self.alphas.shape, (len(self.trees),), (self.rounds,)}
        if len(shapes) > 1 or len(self.classes) < 2:
            raise ValueError("The rounds do not match the trees.")

    def _outputs(self, x: Floats) -> Floats:
        return chances(2 * self.trees.totals(x))

    def glance(self) -> dict[str, Cell]:
        figures = self._about() | {"max_depth": self.max_depth}
        figures["training_error"] = float(self.training_curve[self.rounds])
        if self.folds:
            figures["held_out_error"] = float(self.held_out_curve[self.rounds])
        return figures

    def _first_split(self, tree: Trees, most_levels: int | None) -> dict[str, Cell]:
        """A tree's first question, and its answer on each side that asks no more."""

        def answer(node: Any) -> str | None:
            if node["child"]:
                return None
            vote = node["value"]
            several = len(self.classes) > 2
            return self.class_names[tree.shares[int(vote)].argmax() if several else int(vote > 0)]

        root, row = tree.nodes[0], {"leaves": (tree.nodes.size + 1) // 2}
        if not root["child"]:
            return {**row, "condition": "all rows", "then": answer(root)}
        predictor = self.predictors[root["column"]]
        always = Condition.always(predictor, self.gaps[root["column"]])
        return {
            **row,
            "term": predictor.name,
            "condition": always.narrowed(root, tree.subsets, False).text(most_levels),
            "then": answer(tree.nodes[root["child"]]),
            "otherwise": answer(tree.nodes[root["child"] + 1]),
        }

    def _round_columns(self, at: Ints, most_levels: int | None = None) -> Columns:
        splits = [self._first_split(self.trees.part(i, i + 1), most_levels) for i in at]
        return {
            "round": at + 1,
            **as_columns(splits, ("term", "condition", "then", "otherwise", "leaves")),
            "error": self.errors[at],
            "alpha": self.alphas[at],
            **{f"{name}_error": x[at + 1] for name, x in self._curve().items()},
        }

    def _tidy(self) -> Columns:
        return self._round_columns(np.arange(self.rounds))

    def _round_table(self) -> Table:
        at = np.unique([*range(min(self.rounds, _ROUNDS_SHOWN - 1)), self.rounds - 1])
        stumps = self.max_depth == 1
        hidden = ["term", *(["leaves"] if stumps else ["then", "otherwise"])]
        hidden += [] if self.folds else ["held_out_error"]
        shown = {k: x for k, x in self._round_columns(at, _LEVELS_SHOWN).items() if k not in hidden}
        note = (
            "Error is the tree's own, on that round's weights. After alpha comes the error rate of "
            "all the rounds so far."
        )
        if at.size < self.rounds:
            note += f" These are {at.size} of the {self.rounds:,} rounds; tidy has them all."
        headers = _HEADERS if stumps else _HEADERS | {"condition": "First split"}
        return Table("Rounds", shown, headers, note, absent="")

    def _page(self) -> Page:
        trained, held = percent(self.training_curve[self.rounds]), None
        if self.folds:
            error, guess = map(percent, self.held_out_curve[[self.rounds, 0]])
            held = f"{error}, against {guess} for the most common class"
        size = "stumps" if self.max_depth == 1 else f"at most depth {self.max_depth:,}"
        title = "AdaBoost" if len(self.classes) == 2 else "AdaBoost (SAMME)"
        return self._summary(title, size, trained, held, self._round_table())

    def _rounds_chart(self) -> Chart:
        def panel(title: str, label: str, y: Floats, guide: float) -> Panel:
            x = np.arange(1.0, self.rounds + 1)
            dots = [Points(x, y)] * (self.rounds <= _ROUNDS_DOTTED)
            layers: list[Layer] = [Rule("y", guide), Line(x, y), *dots]
            return Panel(title, Axis("Round"), Axis(label), layers)

        panels = [
            panel("Error of each tree", "Weighted error", self.errors, 1 - 1 / len(self.classes)),
            panel("Vote of each tree", "Alpha", self.alphas, 0),
        ]
        caption = "The nearer a tree's error is to the line of chance, the less its vote counts."
        return Chart("Rounds", panels, caption)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        own = [self._rounds_chart()] if kind in (None, "rounds") else []
        return own if kind == "rounds" else [*own, *super()._charts(kind)]
