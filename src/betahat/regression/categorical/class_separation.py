"""Which classes of a multinomial model are separated, and by which terms."""

from collections.abc import Sequence

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import listed
from betahat.core.values import Finding
from betahat.formula.frame import ModelFrame
from betahat.formula.rows import Rows
from betahat.regression.categorical.softmax import log_odds
from betahat.regression.separation import larger, terms_of


def _extremes(frame: ModelFrame, direction: Floats) -> tuple[Floats, Floats, Floats]:
    """Over each class's rows: its greatest lead on each class, and each column's two ends."""

    def summarise(rows: Rows) -> Floats:
        change, x = log_odds(rows.x, direction), rows.x.toarray()
        observed = (rows.y > 0) & (True if rows.weights is None else rows.weights > 0)
        return np.array(
            [
                np.vstack([change[k, own] - change[:, own], -x[:, own], x[:, own]]).max(
                    axis=1, initial=-np.inf
                )
                for k, own in enumerate(observed)
            ]
        )

    largest = frame.fold(summarise, larger)
    leads, low, high = np.split(largest, [len(largest), len(largest) + frame.design.width], axis=1)
    return leads, -low, high


def class_separation(frame: ModelFrame, classes: Sequence[str], direction: Floats) -> Finding:
    """`classes` has the reference first, and the likelihood rises for ever along `direction`."""
    design = frame.design
    leads, low, high = _extremes(frame, direction)
    moves = np.vstack([np.zeros(design.width), direction.reshape(-1, design.width)])
    least = 1e-4 * np.abs(moves * design.reach).max()
    moves[:, 0] -= moves @ design.centre
    moves *= design.reach
    pairs = np.argwhere(np.triu(np.maximum(leads, leads.T) > 1e-4 * leads.max()))
    culprits = np.zeros(design.width, dtype=bool)
    for j, k in pairs:
        running = np.abs(moves[j] - moves[k]) > least
        running[: design.intercept] = False
        alone = running & ((low[j] >= high[k]) | (low[k] >= high[j]))
        culprits |= alone if alone.any() else running
    infinite = listed(
        (f"{design.names[j]} ({classes[k]})" for k, j in np.argwhere(np.abs(moves) > least)), 8
    )
    return Finding(
        "separation",
        f"There is separation by {listed(terms_of(design, np.flatnonzero(culprits)))}: in some or "
        "all rows, the model tells these classes apart without error: "
        f"{listed((f'{classes[j]} from {classes[k]}' for j, k in pairs), 8)}. The estimates for "
        f"{infinite} are really infinite, so their values, standard errors and p-values mean "
        "nothing.",
        "Merge rare levels or classes, remove the term if it is a consequence of the outcome, or "
        "test it with anova(), whose likelihood ratio stays meaningful.",
        "invalid",
    )
