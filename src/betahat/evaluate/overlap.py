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
from betahat.evaluate.matches import Filter, Seen, matches
from betahat.formula.evaluation import columns_of
from betahat.formula.frame import ModelFrame
from betahat.numeric.proportions import at_least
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
    fit: Supervised, source: Source, rows: Ints | Filter | None, name: str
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
    training = fit.frame.source
    used = rows_used(fit.frame) if training.in_memory else filter_of(fit.frame)
    own = columns_of([fit.response, *fit.design.variables, *fit.design.offsets]) + fit.text_columns
    if source is training and used is None:
        return on_training(name)
    found = matches(training, used, source, rows, own)
    verdict, count, total = _compared(*found)
    # The columns outside the model can tell apart rows that are alike within it.
    doubtful = count and (count <= _FEW_MATCHES or verdict in ("unknown", "held-out rows"))
    others = [x for x in training.names if x not in own] if doubtful else []
    if others := _readable(others, training, source):
        found = matches(training, used, source, rows, own + others)
        verdict, count, total = _compared(*found)
    if verdict == "training rows":
        return on_training(name)
    if verdict == "unknown":
        return _unknown(name, "so many rows are alike that their values cannot tell them apart")
    if verdict == "held-out rows":
        return verdict, ()
    message = (
        f"Of these {total:,} rows, {'about ' * (found[1].share < 1)}{count:,} are identical to "
        f"training rows of {name}, so the figures flatter it."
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


def filter_of(frame: ModelFrame) -> Filter | None:
    """The same rows as `rows_used`, for a source whose positions are too many to hold."""
    if frame.survey.n == frame.source.n_rows:
        return None
    return Filter.of_recipe(frame.without_terms().recipe)


def _readable(names: Sequence[str], *sources: Source) -> list[str]:
    shared = [x for x in names if all(x in own and x not in own.origin.problems for own in sources)]
    # Reading them all at once saves a pass for each over data that is not in memory.
    if not shared or _can_read(shared, sources):
        return shared
    return [name for name in shared if _can_read([name], sources)]


def _can_read(names: Sequence[str], sources: Sequence[Source]) -> bool:
    try:
        for source in sources:
            source.take(names, np.arange(1))
    except DataError:
        return False
    return True


def _compared(old: Seen, new: Seen, before: Ints) -> tuple[Standing, int, int]:
    """The verdict, the number of rows that equal a training row, and the number of rows."""
    m, n = old.n, new.n
    matched, compared = int(new.counts[before > 0].sum()), int(new.counts.sum())
    if not matched:
        return "held-out rows", 0, n
    if m == n and (before == new.counts).all():
        return "training rows", n, n
    count = matched * n // compared
    spanning = int(((before == 1) & (new.counts == 1)).sum())
    twins = old.keys[old.counts == 2]
    within = int((new.counts_of(twins) == 0).sum() + (new.counts[before == 0] == 2).sum())
    # A pair is seen only if its value is in the sample, and the training rows' may be smaller.
    pairs = 2 * m * n + n * (n - 1) + m * (m - 1) * old.share / new.share
    chance = at_least(spanning, spanning + within, 2 * m * n / pairs)
    distinct = old.counts.max(initial=1) == new.counts.max() == 1
    # A lone repeated row is a feature of many real tables.
    if (distinct and matched > min(1, compared / 10)) or chance < _BY_CHANCE:
        return "training rows" if count == n else "partly training rows", count, n
    return "unknown" if count > n / 2 else "held-out rows", count, n
