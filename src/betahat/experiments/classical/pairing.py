"""Pairs from a table that has a row for each of their two halves."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from betahat.core.arrays import Array, Floats
from betahat.core.errors import DataError
from betahat.core.values import Finding
from betahat.data.columns import as_labels, joined, level_text
from betahat.formula.evaluation import columns_of, evaluate
from betahat.formula.frame import ModelFrame

# The two halves, what pairing them showed, and how many rows had no partner.
Pairs: TypeAlias = tuple[tuple[Floats, ...], tuple[Finding, ...], int]


def _rows(frame: ModelFrame) -> list[Array]:
    (group,) = frame.specification.predictors
    return frame.collect(lambda rows: (np.asarray(rows.y, float), rows.values[group], rows.index))


def by_id(frame: ModelFrame, names: Sequence[str]) -> Pairs:
    """Match the rows of two groups by the frame's cluster."""
    unit, learnt = str(frame.cluster), frame.survey.learnt
    y, half, index = _rows(frame)
    parts = frame.source.map(columns_of([unit]), lambda block: evaluate(unit, block, learnt))
    ids = as_labels(joined(list(parts))[index])  # type: ignore[arg-type]
    # Two spellings of an accent are two levels with one text.
    merged = {level: i for i, level in enumerate(ids.levels)}
    codes = ids.spread([merged[level] for level in ids.levels], -1)
    cells = half.astype(np.intp) * len(ids.levels) + codes
    if (counts := np.bincount(cells)).max() > 1:
        first, second = np.flatnonzero(cells == counts.argmax())[:2]
        raise DataError(
            f"The {unit} '{level_text(ids.levels[codes[first]])}' has more than one row for "
            f"'{names[half[first]]}' (rows {index[first] + 1} and {index[second] + 1}). Keep one "
            "row of each group for each id, or average them first."
        )
    table = np.full((2, len(ids.levels)), np.nan)
    table.put(cells, y)
    pairs = table[:, ~np.isnan(table).any(axis=0)]
    if not pairs.size:
        raise DataError(
            f"No value of {unit} has a row for both '{names[0]}' and '{names[1]}', so there are no "
            "pairs. If the groups are independent, remove the options id and paired."
        )
    lost = y.size - pairs.size
    finding = Finding(
        "unpaired_rows",
        f"The other half of the pair is lacking for {lost:,} of the {lost + pairs.shape[1]:,} "
        f"values of {unit}, and they are left out.",
        "If these differ from the rest, the results describe only the complete pairs.",
        "note" if lost < 0.05 * pairs.shape[1] else "caution",
    )
    return tuple(pairs), (finding,) if lost else (), lost


def by_order(frame: ModelFrame, names: Sequence[str]) -> Pairs:
    """Match the first row of one group with the first of the other, and so on."""
    y, half, _ = _rows(frame)
    first, second = y[half == 0], y[half == 1]
    if first.size != second.size or frame.survey.n_dropped:
        raise DataError(
            f"The rows cannot be paired in order: '{names[0]}' has {first.size:,} values and "
            f"'{names[1]}' has {second.size:,}, with {frame.survey.n_dropped:,} rows incomplete. "
            "Name the column that identifies each pair in the option id. For two columns of "
            "paired values, write Pair(after, before) ~ 1."
        )
    return (first, second), (in_order(names),), 0


def in_order(names: Sequence[str]) -> Finding:
    return Finding(
        "paired_by_order",
        f"The values of '{names[0]}' and '{names[1]}' are paired by their order alone.",
        "Unless both are sorted by subject, use a table and name the subjects in the option id.",
    )
