"""The result of a recommender's `evaluate`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.charts import Axis, Chart, Intervals, Panel
from betahat.core.numbers import number
from betahat.core.values import Cell, Columns, Facts, Page, Paragraph, Part, Table
from betahat.data.opening import Frame, as_frame
from betahat.numeric import tails
from betahat.results.averages import HEADERS, ranking_label
from betahat.results.result import Result

POPULAR = "popular"
_GAIN, _BY_RATINGS = "ndcg_gain", ("item", "user", "factors", "baseline")
_SHARES = ("precision", "recall", "ndcg", "diversity")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Quality(Result):
    """Each metric has a value for each of `methods`. The first is the recommender's own."""

    methods: tuple[str, ...]
    estimates: Mapping[str, Floats]
    std_errors: Mapping[str, Floats]
    k: int
    discount: str
    relevant: float | None
    scheme: str
    n: int
    n_users: int

    def glance(self) -> dict[str, Cell]:
        own = {name: float(values[0]) for name, values in self.estimates.items()}
        popular = float(self.estimates["ndcg"][self.methods.index(POPULAR)])
        sizes: dict[str, Cell] = {"n": self.n, "n_dropped": 0, "n_users": self.n_users, "k": self.k}
        return {**sizes, "method": self.methods[0], **own, "popular_ndcg": popular}

    def _tidy(self) -> Columns:
        return {"method": list(self.methods), **self.estimates}

    def _limits(self, metric: str) -> tuple[Floats, Floats]:
        reach = tails.critical(0.95, max(self.n_users - 1, 1)) * self.std_errors[metric]
        low, high = self.estimates[metric] - reach, self.estimates[metric] + reach
        return low if metric == _GAIN else low.clip(0), high.clip(
            max=1 if metric in _SHARES else np.inf
        )

    def confint(self) -> Frame:
        """Each method's figures, with 95% intervals that take the users for a random sample."""
        low, high = np.hstack([self._limits(metric) for metric in self.estimates])
        columns: Columns = {
            "method": list(self.methods) * len(self.estimates),
            "term": [metric for metric in self.estimates for _ in self.methods],
            "estimate": np.concatenate([*self.estimates.values()]),
            "std_error": np.concatenate([*self.std_errors.values()]),
            "conf_low": low,
            "conf_high": high,
        }
        return as_frame(columns, self.library)

    def _verdict(self) -> str:
        if not self.n_users:
            return "The lists could not be judged."
        ndcg, (low, high) = self.estimates["ndcg"], self._limits(_GAIN)
        others = [i for i, name in enumerate(self.methods) if name != POPULAR]
        popular = number(ndcg[self.methods.index(POPULAR)], 3)
        if not others:
            return f"The most popular items have an nDCG of {popular}."
        best = max(others, key=ndcg.__getitem__)
        outcome = (
            "beat" if low[best] > 0 else "lose to" if high[best] < 0 else "cannot be told from"
        )
        return (
            f"The lists of '{self.methods[best]}'{', the best of these,' * (len(others) > 1)} "
            f"{outcome} popularity, with an nDCG of {number(ndcg[best], 3)} against {popular}."
            + " That is usual for a method that ranks by ratings; try 'hybrid'."
            * bool(high[best] < 0 and self.methods[best] in _BY_RATINGS)
        )

    def _page(self) -> Page:
        relevant = (
            "Any held-out item"
            if self.relevant is None
            else f"A rating of {number(self.relevant)} or more"
        )
        facts = [
            ("Held out", f"{self.scheme}: {self.n:,} pairs"),
            ("Relevant", f"{relevant}, which {self.n_users:,} users have"),
            ("Lists", f"{self.k:,} items, from all that a user did not have in training"),
        ]
        shown = {name: x for name, x in self._tidy().items() if name != _GAIN}
        headers = {
            name: ranking_label(name, self.k).removesuffix(f" at {self.k}") for name in shown
        }
        note = "The discount of DCG is the original one. " * (self.discount == "original")
        note += "For MAE and RMSE, lower is better, and popular has only the biases." * (
            "rmse" in shown
        )
        parts: list[Part] = [
            Facts("", facts),
            Table("On held-out pairs", shown, headers | {"method": ""}, note.strip()),
        ]
        if others := [i for i, name in enumerate(self.methods) if name != POPULAR]:
            own = self.estimates[_GAIN], self.std_errors[_GAIN], *self._limits(_GAIN)
            gains = dict(zip(HEADERS, [np.array(self.methods), *own], strict=True))
            parts.append(
                Table("nDCG above popularity", {x: y[others] for x, y in gains.items()}, HEADERS)
            )
        parts.append(Paragraph(self._verdict()))
        return Page("Quality of recommendations", "", parts, self.findings, self._verdict())

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        panels, at = [], np.arange(len(self.methods), dtype=float)
        for metric in ("ndcg", "rmse", "precision", "recall", "coverage", "diversity"):
            if metric in self.estimates:
                label, marks = ranking_label(metric, self.k), self.estimates[metric]
                low, high = (np.where(np.isnan(x), marks, x) for x in self._limits(metric))
                layer = Intervals(at, marks, low, high, horizontal=True)
                panels.append(Panel(label, Axis(label), Axis("", self.methods), [layer]))
        return [Chart("Held-out figures", panels, "Estimates with 95% intervals over the users.")]
