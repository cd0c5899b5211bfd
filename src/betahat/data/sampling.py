"""A random sample of a table's rows, in memory, for a method that cannot hold them all."""

from dataclasses import replace

import numpy as np

from betahat.core.arrays import Ints
from betahat.core.options import require_count
from betahat.core.values import Finding
from betahat.data.memory import MemorySource
from betahat.data.source import Source


def drawn(n_rows: int, count: int, seed: int) -> Ints:
    """Increasing positions, which depend on nothing but the arguments."""
    require_count("sample", count)
    require_count("seed", seed, 0)
    return np.sort(np.random.default_rng(seed).choice(n_rows, min(count, n_rows), replace=False))


def sampled(source: Source, count: int | None, seed: int = 0) -> Source:
    """`count` of the rows in their order, with a note that says so; or all, if that is no more."""
    if count is not None:
        source.expect(source.names)
    if count is None or (rows := drawn(source.n_rows, count, seed)).size == source.n_rows:
        return source
    note = Finding(
        "sampled",
        f"The analysis is of a random sample of {rows.size:,} of the {source.n_rows:,} rows. Row "
        "numbers count within that sample.",
        "What is rare may be missed. A larger sample shows whether the results hold.",
        "note",
    )
    frame = source.rows(rows)
    origin = replace(source.origin, findings=(*source.origin.findings, note))
    files, kept, start = source.origin.rows, [], 0
    for label, numbers in files:
        own = rows[slice(*rows.searchsorted([start, start + len(numbers)]))] - start
        kept.append((label, [numbers[row] for row in own.tolist()]))
        start += len(numbers)
    return MemorySource(frame, source.library, replace(origin, rows=tuple(kept)))
