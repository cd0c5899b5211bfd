"""A tree laid out for reading: its nodes in order, with their conditions."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from betahat.core.arrays import Floats
from betahat.core.options import require_count
from betahat.trees.conditions import Condition
from betahat.trees.engine import Trees


@dataclass(frozen=True)
class Entry:
    """`parent` is a position in the outline. `path` has the conditions on each column so far.

    A `folded` node has splits that the outline leaves out.
    """

    node: int
    parent: int
    depth: int
    condition: Condition | None
    path: Mapping[int, Condition]
    leaf: bool
    folded: bool


def outline(
    tree: Trees, always: Sequence[Condition], costs: Floats, most_leaves: int | None = None
) -> list[Entry]:
    """The nodes depth first. Beyond `most_leaves`, the splits of least complexity are folded."""
    require_count("most_leaves", 1 if most_leaves is None else most_leaves)
    child, columns = tree.nodes["child"].tolist(), tree.nodes["column"].tolist()
    shown = set(_strongest(child, costs, (most_leaves or len(child)) - 1))
    entries: list[Entry] = []
    waiting: list[tuple[int, int, Condition | None, Mapping[int, Condition]]] = [(0, -1, None, {})]
    while waiting:
        node, parent, condition, path = waiting.pop()
        depth, folded = entries[parent].depth + 1 if node else 0, child[node] and node not in shown
        entries.append(Entry(node, parent, depth, condition, path, not child[node], bool(folded)))
        for right in (True, False) if node in shown else ():
            column, split = columns[node], tree.nodes[node]
            joint = path.get(column, always[column]).narrowed(split, tree.subsets, right)
            # The bounds from further up go without saying, but the levels that are left do not.
            before = Condition(joint.predictor, joint.missing, joint.levels)
            own = before.narrowed(split, tree.subsets, right)
            waiting.append((child[node] + right, len(entries) - 1, own, {**path, column: joint}))
    return entries


def _strongest(child: list[int], costs: Floats, count: int) -> Iterator[int]:
    heap = [(0.0, 0, 0)] if child[0] else []
    for _ in range(count):
        if not heap:
            return
        _, depth, node = heapq.heappop(heap)
        yield node
        for below in (child[node], child[node] + 1):
            if child[below]:
                heapq.heappush(heap, (-costs[below], depth + 1, below))
