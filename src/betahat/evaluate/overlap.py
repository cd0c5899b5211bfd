"""Whether the rows that a model is judged on are the ones that it was fitted to.

Rows have no names, so they are compared by their values. Equal rows also arise by chance, but
then a pair of them is no likelier to span the two tables than any other pair of rows is.
"""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from betahat.core.arrays import Ints
from betahat.core.errors import DataError
from betahat.core.values import Finding
from betahat.data.source import Source
from betahat.ensembles.voted import Vote
from betahat.formula.evaluation import columns_of
from betahat.formula.frame import ModelFrame
from betahat.numeric.proportions import at_least
from betahat.results.fingerprints import fingerprints
from betahat.results.supervised import Supervised

Standing: TypeAlias = Literal[
    "training rows", "partly training rows", "unknown", "out-of-bag rows", "held-out rows"
]
WORST_FIRST: tuple[Standing, ...] = (
    "training rows",
    "partly training rows",
    "unknown",
    "out-of-bag rows",
    "held-out rows",
)
_BY_CHANCE = 0.001
_FEW_MATCHES = 10
_HONEST = "Judge it on rows that it has not seen, from split, or use cross_validate."


def standing(
    fit: Supervised, source: Source, rows: Ints | None, name: str
) -> tuple[Standing, tuple[Finding, ...]]:
    """What these rows of a source are to a model, which the findings call by `name`."""
    if isinstance(fit, Vote) and fit.frame is None and any(x.frame for x in fit.members):
        verdicts = (standing(member, source, rows, name) for member in fit.members)
        return min(verdicts, key=lambda verdict: WORST_FIRST.index(verdict[0]))
    if fit.frame is None:
        # All that a saved model knows of its rows is their file's name and their number.
        if source.origin.files and f", {source.origin.code}" in fit.call:
            figures: Any = fit.glance()
            if figures["n"] + figures["n_dropped"] == source.n_rows:
                return on_training(name)
        return _unknown(name, "a saved model keeps none of its rows")
    training, used = fit.frame.source, rows_used(fit.frame)
    own = columns_of([fit.response, *fit.design.variables, *fit.design.offsets]) + fit.text_columns
    if source is training and used is None:
        return on_training(name)
    verdict, count, total = _compared(training, used, source, rows, own)
    # The columns outside the model can tell apart rows that are alike within it.
    if count and (count <= _FEW_MATCHES or verdict in ("unknown", "held-out rows")):
        others = [x for x in training.names if x not in own and _readable(x, training, source)]
        if others:
            verdict, count, total = _compared(training, used, source, rows, own + others)
    if verdict == "training rows":
        return on_training(name)
    if verdict == "unknown":
        return _unknown(name, "so many rows are alike that their values cannot tell them apart")
    if verdict == "held-out rows":
        return verdict, ()
    message = (
        f"Of these {total:,} rows, {count:,} are identical to training rows of {name}, so the "
        "figures flatter it."
    )
    return verdict, (Finding("training_rows", message, _HONEST),)


def on_training(name: str) -> tuple[Standing, tuple[Finding, ...]]:
    message = f"These figures are measured on the training rows of {name}, so they flatter it."
    return "training rows", (Finding("training_rows", message, _HONEST),)


def _unknown(name: str, reason: str) -> tuple[Standing, tuple[Finding, ...]]:
    message = f"It cannot be known whether these are training rows of {name}: {reason}."
    remedy = "If it was fitted to any of them, the figures flatter it."
    return "unknown", (Finding("rows_unknown", message, remedy, "note"),)


def rows_used(frame: ModelFrame) -> Ints | None:
    """The positions of the rows that a model was fitted to, or None if that is all of them."""
    if frame.survey.n == frame.source.n_rows:
        return None
    return frame.without_terms().collect(lambda rows: [rows.index])[0]


def _readable(name: str, *sources: Source) -> bool:
    if not all(name in source for source in sources):
        return False
    try:
        for source in sources:
            source.take([name], np.arange(1))
    except DataError:
        return False
    return True


def _compared(
    training: Source, used: Ints | None, source: Source, rows: Ints | None, columns: Sequence[str]
) -> tuple[Standing, int, int]:
    """The verdict, the number of rows that equal a training row, and the number of rows."""
    old, old_counts = np.unique(fingerprints(training, columns, used), return_counts=True)
    new, new_counts = np.unique(fingerprints(source, columns, rows), return_counts=True)
    places = np.minimum(old.searchsorted(new), old.size - 1)
    before = np.where(old[places] == new, old_counts[places], 0)
    m, n, count = int(old_counts.sum()), int(new_counts.sum()), int(new_counts[before > 0].sum())
    if not count:
        return "held-out rows", 0, n
    if m == n and (before == new_counts).all():
        return "training rows", n, n
    old_counts[places[before > 0]] = 0
    spanning = int(((before == 1) & (new_counts == 1)).sum())
    within = int((old_counts == 2).sum() + (new_counts[before == 0] == 2).sum())
    chance = at_least(spanning, spanning + within, 2 * m * n / ((m + n) * (m + n - 1)))
    # A lone repeated row is a feature of many real tables.
    if ((old.size, new.size) == (m, n) and count > min(1, n / 10)) or chance < _BY_CHANCE:
        return "training rows" if count == n else "partly training rows", count, n
    return "unknown" if count > n / 2 else "held-out rows", count, n
