"""What a regression says of single rows: predictions, their intervals, and residuals."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

import numpy as np

from betahat.core.arrays import Bools, Floats
from betahat.core.errors import DataError, FormulaError, OptionError
from betahat.core.progress import working
from betahat.core.values import Finding
from betahat.data.opening import Frame, frame_beside
from betahat.data.source import Source
from betahat.formula.design import Design
from betahat.formula.frame import ModelFrame, per_source_row
from betahat.formula.rows import Recipe, Rows
from betahat.formula.specification import PerRow, row_values
from betahat.numeric import tails
from betahat.numeric.families import Family
from betahat.regression.estimates import Estimates
from betahat.results.result import warn

# This leaves room for an interval, and for the sum over the members of an ensemble.
_LARGEST = 1e303
_announcing = ContextVar("announcing", default=True)


@contextmanager
def unannounced() -> Iterator[None]:
    """On this thread, give no warning of the rows that cannot be predicted."""
    token = _announcing.set(False)
    try:
        yield
    finally:
        _announcing.reset(token)


def estimable(rows: Rows, estimates: Estimates) -> Bools:
    """The rows that keep the relations among the columns that made some of them aliased."""
    return np.asarray((np.abs(rows.x.times(estimates.relations)) < 1e-6).all(axis=0))


def predictor_of(rows: Rows, estimates: Estimates, with_errors: bool) -> Floats:
    """Three rows: eta, its standard error if wanted, and 1 where eta cannot be estimated."""
    values = np.zeros((3, rows.x.size))
    with np.errstate(all="ignore"):
        values[0] = rows.predictor(estimates.centred)
        if with_errors:
            values[1] = np.sqrt(rows.x.squared_norms(estimates.variance_form))
            if not np.isfinite(values[1]).all():
                values[1] = np.hypot.reduce(rows.x.times(estimates.variance_form.root), axis=0)
    if not (finite := np.abs(values[0]) < _LARGEST).all():
        raise DataError(
            f"The prediction for row {rows.index[finite.argmin()] + 1} is too large to compute. "
            "Look for an extreme value in that row."
        )
    if estimates.relations.size:
        values[2] = unknown = ~estimable(rows, estimates)
        values[:2, unknown] = np.nan
    return values


def linear_predictor(
    design: Design, estimates: Estimates, source: Source, *, with_errors: bool
) -> tuple[Floats, Floats]:
    """For every row of the source: eta and its standard error, or NaN if the row lacks a value."""
    if "(offset)" in Recipe(design).columns and "(offset)" not in source:
        raise DataError(
            "The model's offset was given as a list of values, so it is unknown for new rows. "
            "Put the offset in a column, and fit the model again with that column's name."
        )
    if source.resampled:
        # A held-out row needs some prediction, even where its fold's model lacks its cell.
        estimates = replace(estimates, relations=estimates.relations[:, :0])
    with working("Predicting"):
        eta, errors, unknown = per_source_row(
            Recipe(design), source, lambda rows: predictor_of(rows, estimates, with_errors), 3
        )
    if estimates.relations.size:
        warn_if_not_estimable(unknown == 1)
    return eta.copy(), errors


def warn_if_not_estimable(unknown: Bools) -> None:
    if (rows := np.flatnonzero(unknown)).size and _announcing.get():
        warn(
            Finding(
                "not_estimable",
                f"The training data says nothing about {rows.size:,} of these rows (the first is "
                f"row {rows[0] + 1}): their predictions would depend on an aliased term, and are "
                "missing.",
                "Remove the aliased terms, or add data with this combination of values.",
                "invalid",
            )
        )


def without_impossible_means(eta: Floats, family: Family) -> Floats:
    """Some links leave the family's range beyond the training data. Those rows become NaN."""
    if family.kind == "gaussian":
        return eta
    with np.errstate(all="ignore"):
        mean = family.link.mean(eta)
    impossible = ~np.isnan(eta) & ~(
        (mean >= 0) & (mean <= (1 if family.kind == "binomial" else np.inf))
    )
    if (rows := np.flatnonzero(impossible)).size and _announcing.get():
        message = (
            f"The {family.link_name} link gives {rows.size:,} of these rows (the first is row "
            f"{rows[0] + 1}) a mean that a {family.name} response cannot have, so their "
            "predictions are missing."
        )
        remedy = f"Use the {'logit' if family.kind == 'binomial' else 'log'} link."
        warn(Finding("impossible_mean", message, remedy, "invalid"))
    return np.where(impossible, np.nan, eta)


def new_variance(
    dispersion: float, design: Design, source: Source, given: PerRow, own: str | None
) -> Floats | float:
    """The variance of each new row's error, by its `given` weight or else by the model's `own`."""
    if given is None and own is None:
        return dispersion
    try:
        values = row_values("weights", own if given is None else given, source, design.learnt)
    except (DataError, FormulaError) as error:
        if given is not None:
            raise
        raise OptionError(
            "A prediction interval of a weighted model needs the weights of the new rows. "
            f"Give weights=, or the columns in {own}. {error}"
        ) from None
    if (values < 0).any():
        raise OptionError("The weights of the new rows cannot be negative.")
    with np.errstate(divide="ignore"):
        return dispersion / values


def with_limits(mean: Floats, errors: Floats, level: float, df: float) -> dict[str, Floats]:
    """The columns of predictions that have a symmetric interval."""
    reach = tails.critical(level, df) * errors
    limits = {"conf_low": mean - reach, "conf_high": mean + reach}
    return {"estimate": mean, "std_error": errors, **limits}


def augmented(frame: ModelFrame, on: Callable[[Rows], object], names: Sequence[str]) -> Frame:
    """The data, and beside it these attributes of what `on` makes of the rows."""

    def measures(rows: Rows) -> Floats:
        own = on(rows)
        return np.stack([getattr(own, name) for name in names])

    with working("Computing residuals"):
        values = per_source_row(frame.recipe, frame.source, measures, len(names))
    return frame_beside(frame.source, dict(zip(names, values, strict=True)))
