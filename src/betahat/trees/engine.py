"""Grown trees as a value, and the calls to the compiled engine that grow and follow them."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from betahat.core.arrays import Array, Floats, Ints
from betahat.core.options import require_count
from betahat.core.threads import in_turn
from betahat.kernels.trees.layout import ABREAST, NODE, SUBSET, Grove, Lists, Room, Rules, Table
from betahat.trees.predictors import Predictor
from betahat.trees.training import MANY_LEVELS, Sample, Training


@dataclass(frozen=True, eq=False)
class Trees:
    """One or more trees, laid out as `Grove` describes."""

    nodes: Array
    subsets: Ints
    shares: Floats
    starts: Ints

    @classmethod
    def joined(cls, parts: Sequence["Trees"]) -> "Trees":
        sizes = np.concatenate(
            [np.zeros((1, 3), np.int64), *(np.diff(x.starts, axis=0) for x in parts)]
        )
        # As plain bytes, records are copied many times faster.
        nodes = np.concatenate([part.nodes.view(np.uint8) for part in parts]).view(NODE)
        subsets = np.concatenate([part.subsets for part in parts])
        return cls(nodes, subsets, np.concatenate([x.shares for x in parts]), sizes.cumsum(axis=0))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def part(self, first: int, end: int) -> "Trees":
        """The trees from `first` up to `end`, in the same memory."""
        (a, b, c), (d, e, f) = self.starts[[first, end]]
        starts = self.starts[first : end + 1] - self.starts[first]
        return Trees(self.nodes[a:d], self.subsets[b:e], self.shares[c:f], starts)

    @cached_property
    def grove(self) -> Grove:
        return Grove(self.nodes, self.subsets, self.shares, self.starts)

    def totals(self, x: Floats) -> Floats:
        """For each row of `x`, the sum of the trees' numbers, or of their shares of each class."""
        from betahat.kernels.trees.descending import add_predictions

        totals = np.zeros((len(x), self.shares.shape[1]))
        add_predictions(
            self.grove, x, bool(np.isnan(x.min())), totals, np.empty((6, ABREAST), np.uint32)
        )
        return totals

    def leaves(self, x: Floats, skipped: Array | None = None, *, gaps: bool = True) -> Ints:
        """For each tree and row, its leaf counted from the root, or -1 if it is `skipped`.

        It is faster where `x` is known to have no `gaps`.
        """
        from betahat.kernels.trees.descending import find_leaves

        shape = len(self), len(x)
        leaves = np.zeros(shape, np.int32) if skipped is None else -skipped.astype(np.int32)
        find_leaves(self.grove, x, gaps, leaves, np.empty((6, ABREAST), np.uint32))
        return leaves

    def require_fit(self, predictors: Sequence[Predictor], width: int) -> None:
        """Raise ValueError unless every step down the trees stays inside its arrays."""
        nodes, starts, sizes = self.nodes, self.starts, np.diff(self.starts, axis=0)
        arrays = nodes, self.subsets, self.shares, starts
        forms = [(x.dtype, x.ndim, x.flags.c_contiguous) for x in arrays]
        wanted = [(NODE, 1, True), (np.uint8, 1, True), (float, 2, True), (np.int64, 2, True)]
        sound = forms == wanted and self.shares.shape[1] == width and not starts[0].any()
        sound = sound and starts[-1].tolist() == [len(x) for x in arrays[:3]]
        if not (sound and len(self) and (sizes >= (1, 0, 0)).all()):
            raise ValueError("The arrays of the trees do not match.")
        tree = np.repeat(np.arange(len(self), dtype=np.int32), sizes[:, 0])
        child, value, column = nodes["child"].astype(np.int64), nodes["value"], nodes["column"]
        place = np.arange(nodes.size) - starts[tree, 0]
        good = (child == 0) | ((place < child) & (child + 1 < sizes[tree, 0]))
        lengths = np.array([len(x.levels) // 8 + 1 if x.subsets else np.inf for x in predictors])
        ends = np.abs(value) + lengths.take(column, mode="clip")
        good &= (nodes["kind"] < SUBSET) | ((value >= 0) & (ends <= sizes[tree, 1]))
        good &= nodes["kind"] <= SUBSET
        if width > 1:
            good &= (
                (child > 0)
                | ((-width <= value) & (value <= -1))
                | ((value >= 0) & (value < sizes[tree, 2]))
            )
        if column.max() >= len(predictors) or not good.all():
            raise ValueError("A node of the trees points outside them.")


def rules_for(
    training: Training,
    *,
    max_depth: int | None,
    min_split: int,
    min_leaf: int,
    many_levels: int = MANY_LEVELS,
    entropy: bool = False,
    mtry: int | None = None,
    least_risk: float = 0.0,
) -> Rules:
    """The engine's settings, from users' options. `mtry` is for bootstrap samples."""
    limits = {
        "max_depth": 2**40 if max_depth is None else max_depth,
        "min_split": min_split,
        "min_leaf": min_leaf,
        "many_levels": many_levels,
    }
    for name, limit in limits.items():
        require_count(name, limit)
    classes = training.n_classes
    return Rules(
        width=classes if classes > 2 or entropy else 1,
        binary=classes == 2,
        entropy=entropy,
        random=mtry is not None,
        counts=mtry is not None and not training.sample.weighted,
        mtry=int(mtry or len(training.sample.predictors)),
        least_risk=float(least_risk),
        **{name: min(int(limit), 2**40) for name, limit in limits.items()},
    )


def batches(trees: int, n: int) -> list[range]:
    """Trees in groups that take long enough to dwarf the cost of a call."""
    size = max(1, min(2**16 // n, -(-trees // 4)))
    return [range(start, min(start + size, trees)) for start in range(0, trees, size)]


def _ranks(column: Floats) -> Ints:
    # NumPy's fast sort gives way to a slow one if it meets a NaN.
    values = np.fmax(column, -np.inf)
    order = values.argsort()
    values = values[order]
    rises = np.empty(values.size, np.uint32)
    rises[0], rises[1:] = values[0] > -np.inf, values[1:] != values[:-1]
    ranks = np.empty_like(rises)
    ranks[order] = rises.cumsum(out=rises)
    return ranks


@dataclass(frozen=True)
class Grower:
    """Grows trees on one sample. It can be called from several threads at once."""

    table: Table
    y: Floats
    rules: Rules
    _stopped: Ints = field(default_factory=lambda: np.zeros(1, np.int64))
    _own: threading.local = field(default_factory=threading.local)

    @classmethod
    def of(cls, sample: Sample, rules: Rules) -> "Grower":
        x = sample.x
        levels = np.array([len(each.levels) * each.subsets for each in sample.predictors], np.int64)
        ranks = np.empty(x.shape[::-1], np.uint32)

        def rank(j: int) -> None:
            ranks[j] = x[:, j] if levels[j] else _ranks(x[:, j])

        list(in_turn(rank, range(levels.size), x.size // 10))
        return cls(Table(x, np.ascontiguousarray(ranks.T), levels), sample.y, rules)

    def __reduce__(self) -> tuple[type, tuple[Table, Floats, Rules]]:
        """Another process gets scratch arrays of its own."""
        return Grower, (self.table, self.y, self.rules)

    def stop(self) -> None:
        """Make every call to `grow`, running or later, give up at once."""
        self._stopped[0] = 1

    def grow(self, weights: Floats, seeds: Ints | None = None) -> tuple[Trees, Floats]:
        """A tree for each row of `weights`, and each column's total gain in them."""
        from betahat.kernels.trees.growing import grow

        (count, n), rules, levels = weights.shape, self.rules, int(self.table.levels.max())
        # Only the part of these that is written ever takes up memory.
        leaves = count * min(n // rules.min_leaf + 1, 2 ** min(rules.max_depth, 40))
        grove = Grove(
            np.empty(2 * leaves, NODE),
            np.empty(leaves * (levels // 8 + 1), np.uint8),
            np.empty((leaves * (rules.width > 1), rules.width)),
            np.zeros((count + 1, 3), np.int64),
        )
        gains = np.zeros(self.table.levels.size)
        seeds = np.zeros(count, np.uint64) if seeds is None else seeds
        # Scratch that is made afresh for each tree scatters over the heap, and all of it stays.
        if not hasattr(self._own, "scratch"):
            self._own.scratch = Room.of(n, levels, rules.width), Lists.of(n, gains.size, levels)
        room, lists = self._own.scratch
        grow(self.table, self.y, weights, seeds, rules, room, lists, grove, gains, self._stopped)
        if self._stopped[0]:
            # The trees are unfinished, and whoever wanted them has gone.
            raise InterruptedError
        nodes, subsets, shares = grove.starts[-1]
        own = grove.nodes[:nodes].view(np.uint8).copy().view(NODE)
        return Trees(
            own, grove.subsets[:subsets].copy(), grove.shares[:shares].copy(), grove.starts
        ), gains
