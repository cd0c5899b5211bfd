"""Separation: data on which the likelihood has no maximum (Albert and Anderson, 1984)."""

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.errors import listed
from betahat.core.values import Finding
from betahat.formula.design import Design
from betahat.formula.frame import ModelFrame
from betahat.formula.rows import Rows
from betahat.numeric.families import Family

_UNBOUNDED_ABOVE = ("logit", "probit", "cloglog", "cauchit")


def larger(one: Floats, other: Floats) -> Floats:
    return np.maximum(one, other)


def _sides(rows: Rows, family: Family) -> Floats:
    """1 where a row's fit improves as eta rises without limit, -1 as it falls, else 0."""
    sides: Floats = -(rows.y <= 0).astype(float)
    return sides + (rows.y == 1) if family.link_name in _UNBOUNDED_ABOVE else sides


def _gains(rows: Rows, family: Family, direction: Floats) -> Floats:
    """How far a move takes each row towards a better fit, or away from it if negative."""
    if rows.y.ndim > 1:
        # A row for each class, the first having no coefficients. An observed class gains on the
        # others unless one of them rises faster.
        change = rows.x.times(direction.reshape(-1, rows.x.width).T)
        change = np.vstack([np.zeros(rows.x.size), change])
        own = np.where(rows.y > 0, change, np.inf).min(axis=0)
        return np.stack([own - change.min(axis=0), own - change.max(axis=0)])
    change, sides = rows.x.times(direction), _sides(rows, family)
    return np.where(sides == 0, -np.abs(change), sides * change)


def is_unbounded(frame: ModelFrame, family: Family, direction: Floats) -> bool:
    """Whether moving the coefficients this way fits some rows better and none worse."""
    if family.link_name not in (*_UNBOUNDED_ABOVE, "log"):
        return False

    def extremes(rows: Rows) -> Floats:
        gain = _gains(rows, family, direction)
        if rows.weights is not None:
            gain = gain[..., rows.weights > 0]
        return np.array([gain.max(initial=0), -gain.min(initial=0)])

    gain, loss = frame.fold(extremes, larger)
    if not (gain > 1e-3 and loss < 1e-6 * gain):
        return False
    several = direction.size > frame.design.width
    return several or loss == 0 or _losses_are_rounding(frame, family, direction)


def _losses_are_rounding(frame: ModelFrame, family: Family, direction: Floats) -> bool:
    """Whether each row's loss is tiny beside its own terms, and not just beside one extreme row."""
    design = frame.design
    plain, reach = direction.copy(), design.reach + np.abs(design.centre)
    plain[:1] -= design.centre @ direction
    movement = np.abs(plain) * reach
    plain[movement < 1e-5 * movement.max()] = 0

    def loses(rows: Rows) -> int:
        x, sides = rows.x.toarray() + design.centre[:, None], _sides(rows, family)
        change = plain @ x
        gain = np.where(sides == 0, -np.abs(change), sides * change) * (rows.counted_weights > 0)
        return int(np.count_nonzero(gain < -1e-3 * (np.abs(plain) @ np.abs(x))))

    return not frame.densely().fold(loses)


def _ranges(frame: ModelFrame, family: Family) -> Floats:
    """For each column, its -minimum and maximum among the rows that must not fall, or rise."""

    def summarise(rows: Rows) -> Floats:
        x, sides = rows.x.toarray(), _sides(rows, family)
        used = True if rows.weights is None else rows.weights > 0
        groups = [x[:, (sides >= 0) & used], x[:, (sides <= 0) & used]]
        return np.array([[-g.min(1, initial=np.inf), g.max(1, initial=-np.inf)] for g in groups])

    return frame.densely().fold(summarise, larger)


def runaway_columns(frame: ModelFrame, family: Family, direction: Floats) -> tuple[Ints, Ints]:
    """The columns whose coefficients run off, and those of them that separate the data alone."""
    (low_up, high_up), (low_down, high_down) = ranges = _ranges(frame, family)
    movement = np.abs(direction) * np.where(np.isfinite(ranges), np.abs(ranges), 0).max((0, 1))
    running = movement > 1e-4 * movement.max()
    running[: frame.design.intercept] = False
    alone = (-low_up >= high_down) | (-low_down >= high_up)
    return np.flatnonzero(running), np.flatnonzero(running & alone)


def terms_of(design: Design, columns: Ints) -> list[str]:
    """The terms that any of these columns belong to."""
    return [label for label, span in design.labelled_spans if np.isin(columns, span).any()]


def separation_finding(frame: ModelFrame, family: Family, direction: Floats) -> Finding:
    running, alone = runaway_columns(frame, family, direction)
    terms = terms_of(frame.design, alone if alone.size else running)
    columns = listed(frame.design.names[j] for j in running)
    if family.kind != "binomial":
        message = (
            f"There is separation by {listed(terms)}: it singles out rows in which the response "
            f"is always zero. The estimates for {columns} are really infinite, so their values, "
            "standard errors and p-values mean nothing."
        )
    else:
        message = (
            f"There is separation by {listed(terms)}: it predicts the outcome without error in "
            f"some or all rows. The estimates for {columns} are really infinite, so their values, "
            "standard errors and p-values mean nothing."
        )
    remedy = (
        "Merge rare levels, remove the term if it is a consequence of the outcome, or test it "
        "with anova(), whose likelihood ratio stays meaningful."
    )
    return Finding("separation", message, remedy, "invalid")
