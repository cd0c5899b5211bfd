"""What the results of both kinds of boosting share: their curves and their importance."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, softmax

from betahat.core.arrays import Floats
from betahat.core.charts import Axis, Chart, Layer, Line, Panel, Rule
from betahat.core.numbers import number
from betahat.core.values import Cell, Columns, Facts, Page, Part, Table
from betahat.data.opening import Data, Frame, as_frame
from betahat.trees.engine import Trees
from betahat.trees.model import TERMS_SHOWN, TreeModel, importance_chart

_ADVICE = "New rows usually fare worse: cross_validate says by how much."


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Boosted(TreeModel):
    """The curves have the loss after 0, 1, ... rounds, and may go on beyond the rounds kept.

    `n_held_out` rows were held out, over `folds` runs. If `refitted`, the trees are grown on every
    row. `gains` is each column's share of what the splits gained.
    """

    trees: Trees
    rounds: int
    learning_rate: float
    gains: Floats
    training_curve: Floats
    held_out_curve: Floats
    n_held_out: int
    folds: int
    refitted: bool

    @property
    @abstractmethod
    def _measure(self) -> str:
        """The name of what the curves show."""

    @property
    def _size(self) -> int:
        return len(self.trees)

    def _require_figures(self) -> None:
        curves = [self.training_curve, *[self.held_out_curve] * bool(self.folds)]
        whole = all(x.ndim == 1 and x.dtype == float and x.size > self.rounds > 0 for x in curves)
        if not whole or not self.gains.size == len(self.gaps) == len(self.predictors):
            raise ValueError("The figures of the model do not match its trees.")

    def _curve(self) -> dict[str, Floats]:
        curves = {"training": self.training_curve, "held_out": self.held_out_curve}
        size = max(x.size for x in curves.values())
        return {name: np.append(x, np.full(size - x.size, np.nan)) for name, x in curves.items()}

    def curve(self) -> Frame:
        """The loss on the training rows and on the held-out ones, from before the first round."""
        curves = self._curve()
        return as_frame({"round": np.arange(curves["training"].size), **curves}, self.library)

    def _importance(self) -> Columns:
        return self._ranked(self._by_term(self.gains))

    def importance(self, new: Data | None = None, *, repeats: int = 5, seed: int = 0) -> Frame:
        """Each term's share of what the splits gained on the training rows.

        That favours terms with many different values. With `new`, it is the rise in the error on
        those rows when the term is shuffled.
        """
        if new is None:
            return as_frame(self._importance(), self.library)
        return super().importance(new, repeats=repeats, seed=seed)

    def _about(self) -> dict[str, Cell]:
        pace = {"rounds": self.rounds, "learning_rate": self.learning_rate}
        return super()._about() | pace | {"n_held_out": self.n_held_out}

    def _summary(self, title: str, size: str, trained: str, held: str | None, *more: Table) -> Page:
        """The page, from words for the trees' size and for the training and held-out errors."""
        rounds = f"{self.rounds:,}"
        if held:
            rounds += f", the best of {self.held_out_curve.size - 1:,} on held-out rows"
        facts = [*self._row_facts(), ("Rounds", rounds)]
        facts += [("Learning rate", number(self.learning_rate)), ("Trees", size)]
        if held:
            rows = f"{self.n_held_out:,} rows" + f" in {self.folds} folds" * (self.folds > 1)
            rows += ", before the final fit to all rows" if self.refitted else ", which no tree saw"
            rows += ". They chose the rounds, so their error is a little optimistic."
            facts += [("Held out", rows), ("Held-out error", held), ("Training error", trained)]
            lead = f"On the held-out rows, which also chose the rounds, the error is {held}."
        else:
            facts.append(("Training error", f"{trained}. {_ADVICE}"))
            lead = f"In training, the error is {trained}. {_ADVICE}"
        parts: list[Part] = [Facts("", facts), *more, self._importance_table()]
        return Page(title, self.formula, parts, self.findings, lead)

    def _importance_table(self) -> Table:
        ranked, note = self._importance(), "Shares of the splits' gain, on the training rows."
        if (count := len(ranked["term"])) > TERMS_SHOWN:
            note += f" These are the first {TERMS_SHOWN} of {count:,} terms."
        shown = {
            "term": ranked["term"][:TERMS_SHOWN],
            "importance": np.round(np.asarray(ranked["importance"][:TERMS_SHOWN], float), 4),
        }
        return Table("Importance", shown, {"term": "", "importance": "Share"}, note)

    def _importance_chart(self) -> Chart:
        caption = "Each term's share of what the splits gained, on the training rows."
        return importance_chart(self._importance(), "Share of the gain", caption)

    def _curve_chart(self) -> Chart:
        curves = {"Training rows": self.training_curve, "Held-out rows": self.held_out_curve}
        layers: list[Layer] = [
            Line(np.arange(x.size, dtype=float), x, name) for name, x in curves.items() if x.size
        ]
        caption = "No rows were held out, so the curve cannot show overfitting."
        if self.folds:
            layers.append(Rule("x", self.rounds))
            caption = "The vertical line marks the rounds kept, where held-out rows fare best."
        label = self._measure[0].upper() + self._measure[1:]
        title, losses = "Error of the whole model", np.concatenate(list(curves.values()))
        # Otherwise the first rounds would flatten all that follows.
        steep = 0 < 10 * losses.min() < losses.max() < np.inf
        return Chart(
            title, [Panel(title, Axis("Rounds"), Axis(label, log=bool(steep)), layers)], caption
        )

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        if kind == "effects":
            return [self._effects_chart()]
        charts = {"error": self._curve_chart(), "importance": self._importance_chart()}
        return [charts[kind]] if kind else list(charts.values())

    def _report(self) -> Page:
        page = super()._report()
        return replace(page, parts=[*page.parts, self._effects_chart()])


def chances(scores: Floats) -> Floats:
    """Probabilities, from a column of log odds or from a column of scores for each class."""
    return np.asarray(expit(scores) if scores.shape[1] == 1 else softmax(scores, axis=1))


def shares(gains: Floats) -> Floats:
    return gains / (gains.sum() or 1)
