"""scikit-learn's trees, which split bins, as our own, which split the columns themselves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.core.arrays import Bools, Floats, Ints, sums_by
from betahat.kernels.trees.layout import MISSING_LEFT, MISSING_RIGHT, NODE, SUBSET
from betahat.trees.bins import Bins
from betahat.trees.engine import Trees


@dataclass(frozen=True)
class Conversion:
    """`present` has the codes that scikit-learn has seen of each binned factor.

    It numbers a factor's codes afresh, and moves the columns that are `categorical` to the front.
    """

    bins: Bins
    categorical: Bools
    present: Sequence[Floats]

    def _binned(self, records: Any) -> Ints:
        return np.asarray(np.argsort(~self.categorical, kind="stable")[records["feature_idx"]])

    def gains(self, theirs: Sequence[Any], count: int) -> Floats:
        """The total gain of the splits of each of the sample's `count` columns."""
        records = _records(theirs)
        splits = records[records["is_leaf"] == 0]
        return sums_by(self.bins.sources[self._binned(splits)], splits["gain"], count)

    def trees(self, theirs: Sequence[Any], unit: float) -> Trees:
        """The same trees, with their leaves multiplied by `unit`."""
        records, sizes = _records(theirs), np.array([x.nodes.size for x in theirs])
        at = np.flatnonzero(records["is_leaf"] == 0)
        splits, tree = records[at], np.repeat(np.arange(sizes.size), sizes // 2)
        starts = np.zeros((sizes.size + 1, 3), np.int64)
        starts[1:, 0] = sizes.cumsum()
        roots, binned = starts[tree, 0], self._binned(splits)

        # Theirs are laid out depth first. Ours has the children of each split side by side.
        child = 1 + 2 * (np.arange(at.size) - (roots - tree) // 2)
        places = np.arange(records.size)
        places[roots + splits["left"]] = roots + child
        places[roots + splits["right"]] = roots + child + 1

        values = np.empty(at.size)
        kinds = np.where(splits["missing_go_to_left"], MISSING_LEFT, MISSING_RIGHT)
        factor = self.categorical[binned]
        # A row goes right if its code is above their threshold, which is Inf if only gaps do.
        last = np.minimum(splits["num_threshold"][~factor], self.bins.cuts.shape[1] - 1)
        values[~factor] = self.bins.cuts[binned[~factor], last.astype(np.intp)]
        subsets, lengths = self._subsets(theirs, splits[factor], tree[factor])
        starts[1:, 1] = sums_by(tree[factor], lengths * 1.0, sizes.size).cumsum()
        values[factor], kinds[factor] = lengths.cumsum() - lengths - starts[tree[factor], 1], SUBSET

        nodes = np.zeros(records.size, NODE)
        nodes["value"][places] = records["value"] * unit
        made = {"value": values, "child": child, "column": self.bins.sources[binned], "kind": kinds}
        for name, entries in made.items():
            nodes[name][places[at]] = entries
        return Trees(nodes, subsets, np.empty((0, 1)), starts)

    def _subsets(self, theirs: Sequence[Any], splits: Any, tree: Ints) -> tuple[Ints, Ints]:
        """The bits of these splits of factors, end to end, and the bytes that each takes."""
        tables, factors = self.bins.tables, self._binned(splits) - len(self.bins.cuts)
        lengths = np.array([(table.size + 7) // 8 for table in tables], np.intp)[factors]
        subsets, starts = np.empty(lengths.sum(), np.uint8), lengths.cumsum() - lengths
        sets = [x.raw_left_cat_bitsets for x in theirs]
        firsts = np.cumsum([0, *map(len, sets)])
        lefts = np.concatenate(sets)[firsts[tree] + splits["bitset_idx"]].astype("<u4")
        for j in np.unique(factors):
            own, present = factors == j, self.present[j]
            bits = np.unpackbits(lefts[own].view(np.uint8), axis=1, bitorder="little")
            # A level that they have not seen goes the way of a missing value.
            bits[:, -1] = splits["missing_go_to_left"][own]
            columns = np.where(np.isin(tables[j], present), np.searchsorted(present, tables[j]), -1)
            packed = np.packbits(bits[:, columns] == 0, axis=1, bitorder="little")
            subsets[starts[own, None] + np.arange(packed.shape[1])] = packed
        return subsets, lengths


def _records(theirs: Sequence[Any]) -> Any:
    # As plain bytes, records are copied many times faster.
    return np.concatenate([x.nodes.view(np.uint8) for x in theirs]).view(theirs[0].nodes.dtype)
