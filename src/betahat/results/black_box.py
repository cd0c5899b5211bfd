"""A model with no coefficients to read, which is explained by what it predicts."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from betahat.core.charts import Chart
from betahat.core.errors import OptionError
from betahat.core.options import require_choice
from betahat.core.progress import working
from betahat.core.values import Cell
from betahat.data.opening import Frame, as_frame
from betahat.formula.rows import Recipe
from betahat.results.dependence import Curves, dependence, dependence_chart
from betahat.results.supervised import Learner


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BlackBox(Learner):
    """`curves` is filled in for saving."""

    n: int
    n_dropped: int
    curves: Curves | None = None

    @property
    @abstractmethod
    def _effort(self) -> int:
        """About how many multiplications one prediction takes."""

    @cached_property
    def _curves(self) -> Curves:
        if self.curves is not None or self.frame is None or not self.design.terms:
            return self.curves or ()
        with working("Tracing the effects"):
            return dependence(self, self._effort)

    def _portable(self) -> Self:
        return replace(self, curves=self._curves)

    def partial_dependence(self, column: str) -> Frame:
        """The mean prediction for some training rows, as `column` is set to each `value`.

        A saved model has this only for the columns in its plot of effects.
        """
        require_choice("column", column, Recipe(self.design).columns)
        curves = tuple(x for x in self.curves or () if x["label"].split(" (days")[0] == column)
        if not curves:
            self.training_rows(f"The partial dependence on '{column}'")
            curves = dependence(self, self._effort, [column])
        if not curves:
            raise OptionError(
                f"The model's terms cannot be computed as '{column}' alone is varied."
            )
        names = [f"probability_{name}" for name in self.class_names] or ["estimate"]
        means = dict(zip(names, curves[0]["means"], strict=True))
        return as_frame(
            {"value": list(curves[0]["names"]) or curves[0]["places"], **means}, self.library
        )

    def _effects_chart(self) -> Chart:
        if not self._curves:
            self.training_rows("The plot of effects")
            raise OptionError("This model has no predictor whose effect can be drawn.")
        return dependence_chart(self, self._curves)

    @property
    def _task(self) -> str:
        return "classification" if self.classes else "regression"

    def _about(self) -> dict[str, Cell]:
        """The first entries of `glance`."""
        about: dict[str, Cell] = {"n": self.n, "n_dropped": self.n_dropped, "task": self._task}
        if self.classes:
            about["n_classes"] = len(self.classes)
        if len(self.classes) == 2:
            about["event"] = self.class_names[self.event]
        return about
