"""What lda and qda share: normal classes, leave-one-out and the check of their covariances."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from betahat.classify.covariance_check import CovarianceCheck, check_covariances, measured_terms
from betahat.classify.generative import Generative, posteriors
from betahat.classify.scatter import uncentred
from betahat.core.arrays import Floats
from betahat.core.values import Cell, Finding, Page
from betahat.data.opening import Frame
from betahat.formula.rows import Rows
from betahat.results.result import warn
from betahat.results.supervised import Predictions

# A row that leaves less than this share of a determinant was alone in varying in some direction.
ALONE = 1e-9
_LEAST_SEPARATION = 1e-9


def squared_lengths(x: Floats) -> Floats:
    """Of each column."""
    return np.asarray(np.einsum("ij,ij->j", x, x))


def discriminants(means: Floats, whitener: Floats, priors: Floats, n: int) -> tuple[Floats, Floats]:
    """Fisher's directions, and the ratio of the spread between classes to that within, on each.

    Each direction is signed so that the last class does not score below the first.
    """
    if not whitener.size:
        return whitener, np.empty(0)
    centres = (means - priors @ means) @ whitener
    weights = np.sqrt(n * priors / (priors.size - 1))
    _, ratios, axes = np.linalg.svd(weights[:, None] * centres, full_matrices=False)
    rank = max(1, int(np.sum(ratios[: priors.size - 1] > _LEAST_SEPARATION * ratios[0])))
    signs = np.where(axes[:rank] @ (centres[-1] - centres[0]) < 0, -1, 1)
    return whitener @ axes[:rank].T * signs, ratios[:rank]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Discriminant(Generative):
    """`centred_means` has a row for each class, less the design's centre."""

    centred_means: Floats
    shown_check: CovarianceCheck | None = None

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the columns."""
        return self.design.names[1:]

    @property
    def means(self) -> Floats:
        """The group means: a row for each class and a column for each of `terms`."""
        return uncentred(self.centred_means, self.design.centre[1:])

    def held_out_densities(self, rows: Rows) -> Floats:
        """Like `log_densities`, with each row left out of the means and covariances."""
        raise NotImplementedError

    def leave_one_out(self) -> Frame:
        """Classify each training row by the model of all the others, as `CV = TRUE` does in MASS.

        The closed form of Lachenbruch and Mickey (1968) needs one pass, and keeps the priors. The
        table has a row for each of the data, with `truth`, `predicted` and the probabilities, for
        `confusion("truth ~ predicted", table)`.
        """
        frame = self.training_rows("leave_one_out")

        def work(rows: Rows) -> Floats:
            # NaN is kept for the rows that the fit left out.
            return np.nan_to_num(posteriors(self.held_out_densities(rows), self.priors), nan=-1)

        chances = self._per_row(frame.recipe, frame.source, work, len(self.classes))
        chances[:, lost := np.flatnonzero(chances[0] < 0)] = np.nan
        truth = self.observed(frame.source, unknown=-1)
        predicted = Predictions.most_probable(chances).values
        if lost.size:
            message = (
                f"Leave-one-out has no prediction for {lost.size:,} of the rows, the first being "
                f"row {lost[0] + 1}: without such a row, a covariance matrix is singular."
            )
            warn(Finding("singular_without_row", message, "Use cross_validate.", "invalid"))
        names = (f"probability_{name}" for name in self.class_names)
        columns = {"truth": self.labels(truth), "predicted": self.labels(predicted)}
        return self._table_for(frame.source, columns | dict(zip(names, chances, strict=True)))

    def check(self) -> CovarianceCheck:
        """Whether the classes share one covariance matrix: Box's M, an effect size and advice."""
        if self.shown_check:
            return self.shown_check
        frame = self.training_rows("The check of covariances")
        return check_covariances(frame, self.class_names, f"{self.call}.check()")

    def with_check(self) -> Self:
        """The same model, with `check()` in what it prints and saves."""
        if self.shown_check:
            return self
        check = self.check()
        findings = (*self.findings, *check.findings)
        return replace(self, shown_check=check, findings=findings, saved_hits=self._hits)

    def glance(self) -> dict[str, Cell]:
        figures = super().glance()
        if self.shown_check:
            found = self.shown_check.glance()
            names = ("statistic", "df", "p_value", "effect_size", "verdict")
            figures |= {f"covariance_{name}": found[name] for name in names}
        return figures

    def _with_check_shown(self, page: Page) -> Page:
        if not self.shown_check:
            return page
        return replace(page, parts=[*page.parts, *self.shown_check.parts()])

    def _report(self) -> Page:
        if self.frame and not self.shown_check and measured_terms(self.design):
            return self.with_check()._report()
        return super()._report()
