"""The result of a test on ranks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from betahat.core.charts import Chart
from betahat.core.numbers import number, p_clause, percent
from betahat.core.values import Cell, Columns, Facts, Page, Paragraph, Part, Table
from betahat.experiments.classical.measured import Measured
from betahat.experiments.classical.pictures import BOX_CAPTION, interval_panel
from betahat.experiments.classical.question import direction


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class RankTest(Measured):
    """`shift` and `chance`, the probability of superiority, are an estimate and its two limits.

    The `statistic` is R's W, which is Mann and Whitney's U of the first group, or R's V.
    """

    mu: float
    statistic: float
    p_value: float
    exact: bool
    corrected: bool
    shift: tuple[float, ...]
    chance: tuple[float, ...]
    medians: tuple[float, ...]

    @property
    def estimate(self) -> float:
        """The median of all the differences between the groups, or of Walsh's averages."""
        return self.shift[0]

    @property
    def conf_int(self) -> tuple[float, float]:
        return self.shift[1], self.shift[2]

    @property
    def superiority(self) -> float:
        """The chance that the first exceeds the second by more than `mu`, with ties as half."""
        return self.chance[0]

    def glance(self) -> dict[str, Cell]:
        shift = zip(("estimate", "conf_low", "conf_high"), self.shift, strict=True)
        return {
            "n": self.n,
            "n_dropped": self.n_dropped,
            "term": self._term,
            "statistic": self.statistic,
            "p_value": self.p_value,
            **{name: None if math.isnan(x) else x for name, x in shift},
            "superiority": self.superiority,
            "exact": self.exact,
            "method": self._title,
            "alternative": self.alternative,
        }

    def _tidy(self) -> Columns:
        estimate, low, high = zip(self.shift, self.chance, strict=True)
        return {
            "term": [self._term, "superiority"],
            "estimate": estimate,
            "statistic": [self.statistic, None],
            "p_value": [self.p_value, None],
            "conf_low": low,
            "conf_high": high,
        }

    @property
    def _title(self) -> str:
        return "Mann-Whitney test" if self.layout == "groups" else "Wilcoxon signed-rank test"

    def _sentences(self) -> str:
        rival = self.names[1] if self.layout != "one" else number(self.mu)
        rival += f" plus {number(self.mu)}" if self.mu and self.layout != "one" else ""
        chance = (
            "A random value of {} exceeds one of {} with probability {}, counting ties as half."
            if self.layout == "groups"
            else "The value of {} exceeds {} with probability {}, counting ties as half."
        ).format(self.names[0], rival, number(self.superiority, 3))
        if math.isnan(self.estimate):
            return chance
        interval = self._question.interval(*self.conf_int)
        if self.layout == "one":
            return f"The centre of {self._term} is {number(self.estimate)} ({interval}). {chance}"
        subject = f"The typical {self.response or 'value'}"
        return f"{direction(subject, self.estimate, self.names, interval)} {chance}"

    def _page(self) -> Page:
        one, question = self.layout == "one", self._question
        claim = question.hypothesis("the true centre" if one else "the true shift", self.mu)
        rows = {
            "Centre (Hodges-Lehmann)" if one else "Shift (Hodges-Lehmann)": self.shift,
            "Probability of superiority": self.chance,
        }
        rows = {name: row for name, row in rows.items() if not math.isnan(row[0])}
        estimate, low, high = zip(*rows.values(), strict=True)
        columns: Columns = {
            "": list(rows),
            "estimate": estimate,
            "conf_low": low,
            "conf_high": high,
        }
        basis = "normal, with continuity correction" if self.corrected else "normal"
        test = f"{number(self.statistic, 15)}, {p_clause(self.p_value)}"
        test += " (exact)" if self.exact else f" ({basis})"
        parts: list[Part] = [
            Table("", {"": self._series, "n": self.counts, "median": self.medians}),
            Table(f"Estimates with {percent(self.level)} intervals", columns),
            Facts(
                "",
                [
                    ("W" if self.layout == "groups" else "V", test),
                    ("Alternative hypothesis", claim),
                ],
            ),
            Paragraph(self._sentences()),
        ]
        lead = f"{self._sentences()} {question.verdict(claim, self.p_value)}"
        return Page(self._title, self._subtitle, parts, self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        title = f"Probability of superiority, with {percent(self.level)} interval"
        panel = interval_panel(title, "", [" over ".join(self.names)], [self.chance], 0.5)
        caption = f"{BOX_CAPTION} At the dashed line, higher and lower are equally likely."
        return [Chart(self._title, [*self._box_panels(), panel], caption)]
