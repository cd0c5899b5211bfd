"""What the models whose mean is linked to X beta share: predictions, and the deviance."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import OptionError
from betahat.core.options import require_choice, require_fraction
from betahat.data.columns import Block
from betahat.data.opening import Data, Frame
from betahat.data.source import Source
from betahat.formula.evaluation import numeric
from betahat.formula.values import Basis, Varying
from betahat.numeric import tails
from betahat.numeric.families import Family
from betahat.regression.estimates import Estimates
from betahat.regression.outcome import Outcome
from betahat.regression.prediction import linear_predictor, without_impossible_means
from betahat.results.supervised import Predictions, Supervised


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class LinkedMean(Supervised):
    """`outcome` says what the event is, if the family is binomial."""

    family: Family
    estimates: Estimates
    outcome: Outcome | None
    deviance: float
    null_deviance: float

    @property
    def deviance_explained(self) -> float:
        return 1 - self.deviance / self.null_deviance if self.null_deviance > 0 else math.nan

    @property
    def mean_label(self) -> str:
        return f"Probability of {self.outcome.label}" if self.outcome else self.response

    def predict(
        self,
        new: Data | None = None,
        *,
        interval: Literal["confidence"] | None = None,
        level: float = 0.95,
        scale: Literal["response", "link"] = "response",
    ) -> Any:
        """The mean response for each row of `new`, which for a binomial model is a probability.

        Args:
            new: A table with the predictors; by default the training data. A row that lacks one
                gets a missing prediction.
            interval: "confidence" gives a table of `estimate`, `std_error`, `conf_low` and
                `conf_high`. It is made on the link scale, so a probability stays within 0 and 1.
            level: The coverage of the interval.
            scale: "link" gives the linear predictor in place of the mean.
        """
        source = self.opened(new)
        columns = self.prediction_columns(source, interval=interval, level=level, scale=scale)
        return self._table_for(source, columns) if interval else columns["estimate"]

    @property
    def prediction_notes(self) -> tuple[str, ...]:
        return (
            (f"The estimate is the probability of {self.outcome.label}.",) if self.outcome else ()
        )

    def prediction_columns(
        self, source: Source, *, interval: str | None, level: float, scale: str = "response"
    ) -> dict[str, Floats]:
        require_choice("interval", interval, (None, "confidence"))
        require_choice("scale", scale, ("response", "link"))
        require_fraction("level", level)
        eta, errors = linear_predictor(
            self.design, self.estimates, source, with_errors=interval is not None
        )
        link = Family().link if scale == "link" else self.family.link
        if scale != "link" and not source.resampled:
            eta = without_impossible_means(eta, self.family)
        if interval is None:
            with np.errstate(all="ignore"):
                return {"estimate": link.mean(eta)}
        reach = tails.critical(level, self.estimates.df) * errors
        mean, low, high = link.band(eta, reach)
        with np.errstate(all="ignore"):
            errors = errors * np.abs(link.slope(eta, mean))
        return {"estimate": mean, "std_error": errors, "conf_low": low, "conf_high": high}

    def predictions(self, source: Source, *, chances: bool = True) -> Predictions:
        means = self.predict(source)
        if not self.classes:
            return Predictions(means)
        positions = np.where(np.isnan(means), -1, np.where(means > 0.5, self.event, 1 - self.event))
        return Predictions(
            positions, np.stack([1 - means, means] if self.event else [means, 1 - means])
        )

    @staticmethod
    def _as_number(text: str, value: Varying, block: Block) -> Floats:
        if not isinstance(value, Basis):
            return numeric(text, value, block)
        with np.errstate(all="ignore"):
            return np.asarray(value.values[0] / value.values.sum(axis=0))

    def predict_proba(self, new: Data | None = None) -> Frame:
        """For a response of two classes, the probability of each, in a column named after it."""
        source = self.opened(new)
        if (chances := self.predictions(source).chances) is None:
            raise OptionError("predict_proba needs a binomial model of two classes. Use predict.")
        return self._table_for(source, dict(zip(self.class_names, chances, strict=True)))
