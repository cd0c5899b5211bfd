"""What the results that summarise samples of measurements have in common."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from betahat.core.arrays import Floats
from betahat.core.charts import Panel
from betahat.data.source import Source
from betahat.experiments.classical.pictures import box_of, box_panel
from betahat.experiments.classical.question import Question
from betahat.experiments.classical.samples import Layout, Samples
from betahat.formula.holding import require_room_for
from betahat.results.result import NOT_SAVED, Result


def sample_fields(
    samples: Samples, question: Question, function: str, options: Mapping[str, Any]
) -> dict[str, Any]:
    """The fields of a `Measured` result, but for its counts and findings."""
    return {
        "layout": samples.layout,
        "names": samples.names,
        "response": samples.response,
        "formula": samples.formula,
        "alternative": question.alternative,
        "level": question.level,
        "n_dropped": samples.n_dropped,
        "samples": samples if samples.held or samples.frame else None,
        "library": samples.library,
        "call": samples.call(function, options),
    }


def series_names(layout: Layout, names: tuple[str, ...]) -> tuple[str, ...]:
    """The samples' names, and for pairs that of their differences."""
    return (*names, " minus ".join(names)) if layout == "paired" else names


def tested_series(samples: Samples) -> dict[int, str]:
    """The series whose means are estimated, by position, as a sentence would name them."""
    if samples.layout == "paired":
        return {2: series_names("paired", samples.names)[2]}
    within = f"{samples.response} in " if samples.response else ""
    return {i: f"{within}{name}" for i, name in enumerate(samples.names)}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Measured(Result):
    """`counts` has an entry for each series: each sample, and then the differences of pairs.

    `boxes` are filled in for saving, from `samples`. Summary figures have neither.
    """

    layout: Layout
    names: tuple[str, ...]
    response: str
    formula: str
    counts: tuple[int, ...]
    alternative: str
    level: float
    n_dropped: int
    boxes: tuple[Floats, ...] = ()
    samples: Samples | None = field(default=None, metadata=NOT_SAVED)

    @property
    def n(self) -> int:
        """The values, or the pairs."""
        return self.counts[0] if self.layout == "paired" else sum(self.counts)

    @property
    def _question(self) -> Question:
        return Question(self.alternative, self.level)

    @property
    def _series(self) -> tuple[str, ...]:
        return series_names(self.layout, self.names)

    @property
    def _term(self) -> str:
        return " minus ".join(self.names)

    @property
    def _subtitle(self) -> str:
        return self.formula or (" and ".join(self.names) if self.layout != "one" else "")

    @cached_property
    def _boxes(self) -> tuple[Floats, ...]:
        if self.samples is None:
            return self.boxes
        if source := self.samples.source:
            require_room_for("boxes", source)
        return tuple(map(box_of, self.samples.whole(range(len(self.counts)))))

    def _box_panels(self) -> list[Panel]:
        if not (boxes := self._boxes):
            return []
        panels = [box_panel("Values", self.response, self.names, boxes[: len(self.names)])]
        if self.layout == "paired":
            panels.append(box_panel("Differences", self.response, [self._term], boxes[2:]))
        return panels

    def _portable(self) -> Self:
        return replace(self, boxes=self._boxes)

    def _source(self) -> Source | None:
        return self.samples.source if self.samples else None
