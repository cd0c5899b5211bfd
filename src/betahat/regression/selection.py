"""The record of a stepwise search, as a table and a chart."""

from dataclasses import dataclass

import numpy as np

from betahat.core.charts import Axis, Chart, Layer, Line, Panel, Points
from betahat.core.values import Columns, Finding, Table

AFTER_SELECTION = Finding(
    "after_selection",
    "The terms were selected from this same data, and the p-values and intervals ignore the "
    "selection: they overstate the evidence.",
    "Use the model to predict, or confirm its terms on other data.",
)


@dataclass(frozen=True)
class Selection:
    """Each field but `criterion` has an entry for the start and one for each step."""

    criterion: str
    actions: tuple[str, ...]
    terms: tuple[str, ...]
    df_residual: tuple[int, ...]
    deviances: tuple[float, ...]
    scores: tuple[float, ...]

    @property
    def columns(self) -> Columns:
        return {
            "step": list(range(len(self.terms))),
            "action": list(self.actions),
            "term": list(self.terms),
            "df_residual": list(self.df_residual),
            "deviance": list(self.deviances),
            self.criterion: list(self.scores),
        }

    @property
    def table(self) -> Table:
        name = self.criterion.upper()
        headers = {"step": "Step", "action": "", "term": "", "df_residual": "Resid. df"}
        headers |= {"deviance": "Deviance", self.criterion: name}
        return Table(f"Selection by {name}", self.columns, headers)

    @property
    def chart(self) -> Chart:
        signs = {"start": "start", "add": "+ ", "drop": "− "}
        labels = [signs[a] + term for a, term in zip(self.actions, self.terms, strict=True)]
        places, scores = np.arange(len(labels), dtype=float), np.array(self.scores)
        layers: list[Layer] = [Line(scores, places), Points(scores, places)]
        panel = Panel("Path", Axis(self.criterion.upper()), Axis(categories=labels), layers)
        return Chart("Selection", [panel], "The criterion after each step. Lower is better.")
