"""What every judgement of a classifier says about the rows that it was measured on."""

from dataclasses import dataclass, field

from betahat.core.numbers import row_count
from betahat.core.values import Cell
from betahat.data.source import Source
from betahat.results.result import NOT_SAVED, Result


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Judgement(Result):
    """`measured_on` is what the rows are to the model, or None for a column of predictions.

    `weights` names the weights, and `counted` says that they are whole numbers of cases.
    """

    subject: str
    response: str
    n: int
    n_dropped: int
    measured_on: str | None
    weights: str | None
    counted: bool
    level: float
    source: Source | None = field(default=None, metadata=NOT_SAVED)

    def _source(self) -> Source | None:
        return self.source

    def _about_rows(self) -> dict[str, Cell]:
        return {"n": self.n, "n_dropped": self.n_dropped, "measured_on": self.measured_on}

    def _titled(self, title: str) -> str:
        where = {
            "training rows": ", on the training rows",
            "partly training rows": ", partly on the training rows",
            "out-of-bag rows": ", out of bag",
            "held-out rows": ", on held-out rows",
        }
        return title + where.get(self.measured_on or "", "")

    def _headers(self, estimate: str) -> dict[str, str]:
        low, high = (f"{50 + side * 50 * self.level:.6g}%" for side in (-1, 1))
        return {"term": "", "estimate": estimate, "conf_low": low, "conf_high": high}

    def _row_facts(self) -> list[tuple[str, str]]:
        weights = [("Weights", self.weights)] if self.weights else []
        return [("Rows", row_count(self.n, self.n_dropped)), *weights]
