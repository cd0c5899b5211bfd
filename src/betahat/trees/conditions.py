"""Splits as conditions that people read."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betahat.core.arrays import Array
from betahat.core.numbers import number
from betahat.kernels.trees.layout import MISSING_RIGHT, SUBSET
from betahat.trees.predictors import Predictor


@dataclass(frozen=True)
class Condition:
    """A predictor's values that lead to a node: from `low` up to `high`, or among `levels`."""

    predictor: Predictor
    missing: bool
    levels: tuple[int, ...]
    low: float = -math.inf
    high: float = math.inf

    @classmethod
    def always(cls, predictor: Predictor, gaps: bool) -> "Condition":
        return cls(predictor, gaps, tuple(range(1, len(predictor.levels) + 1)))

    def narrowed(self, node: Any, subsets: Array, right: bool) -> "Condition":
        """The part of it that a split of the same predictor sends to one side."""
        value, codes = float(node["value"]), self.predictor.codes
        if node["kind"] == SUBSET:
            own = subsets[int(value) :][: len(self.predictor.levels) // 8 + 1]
            taken = np.unpackbits(own, bitorder="little") == right
            levels = tuple(x for x in self.levels if taken[codes[x - 1]])
            return replace(self, missing=self.missing and bool(taken[0]), levels=levels)
        return Condition(
            self.predictor,
            self.missing and bool(node["kind"] == MISSING_RIGHT) == right,
            tuple(x for x in self.levels if (codes[x - 1] >= value) == right),
            max(self.low, value) if right else self.low,
            self.high if right else min(self.high, value),
        )

    def text(self, most_levels: int | None = None) -> str:
        name, names = self.predictor.name, [self.predictor.levels[x - 1] for x in self.levels]
        if most_levels and len(names) > most_levels + 1:
            names[most_levels:] = [f"and {len(names) - most_levels:,} more"]
        if not names if self.predictor.levels else self.low >= self.high:
            return f"{name} is missing"
        if names:
            text = f"{name} = {', '.join(names)}"
        elif self.high < math.inf:
            start = f"{self._written(self.low)} ≤ " if self.low > -math.inf else ""
            text = f"{start}{name} < {self._written(self.high)}"
        elif self.low > -math.inf:
            text = f"{name} ≥ {self._written(self.low)}"
        else:
            return f"{name} is not missing"
        return f"{text} or missing" if self.missing else text

    def _written(self, threshold: float) -> str:
        if self.predictor.dated:
            moment = np.datetime64(round(threshold * 86_400), "s")
            return str(np.datetime_as_string(moment, "auto")).replace("T", " ")
        # Halfway between two values that people typed is a short number, which is shown whole.
        short = f"{threshold:.12g}"
        whole = len(short.replace(".", "").strip("-0")) < 10 or abs(threshold) >= 1e5
        # A column that varies only in its last digits needs those.
        shared = math.log10(max(abs(threshold) / (self.predictor.span or math.inf), 1))
        return short if whole and shared < 6 else number(threshold, min(17, 6 + math.ceil(shared)))
