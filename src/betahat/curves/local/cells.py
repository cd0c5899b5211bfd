"""The k-d tree at whose vertices a loess surface is computed (Cleveland and Grosse, 1991)."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from betahat.core.arrays import Bools, Floats, Ints

# A cell is cut while it holds more than this share of a neighbourhood's rows.
_CELL = 0.2
_MARGIN = 0.005
# As in R, there are no more cells or vertices than rows, unless there are fewer rows than this.
_LEAST_ROOM = 200
_POINTS_AT_ONCE = 16_384


@dataclass(frozen=True)
class Cells:
    """Boxes, with the one around all the rows first. `vertices` has a row for each predictor.

    Attributes:
        axes: The predictor along which each cell is cut, or -1.
        halves: The lower half of each cell that is cut. The upper half follows it.
        corners: Each cell's vertices, from lowest to highest, the last predictor varying fastest.
    """

    axes: Ints
    halves: Ints
    corners: Ints
    vertices: Floats

    def require_sound(self) -> None:
        cut = np.flatnonzero(self.axes >= 0)
        if self.halves.dtype.kind != "i" or (self.halves[cut] <= cut).any():
            raise ValueError("A cell is inside itself.")

    def holds(self, points: Floats) -> Bools:
        low, high = self.vertices[:, self.corners[0, [0, -1]]].T[:, :, None]
        return np.asarray(((points >= low) & (points <= high)).all(axis=0))

    def locate(self, points: Floats) -> Iterator[tuple[int, Ints]]:
        """Each uncut cell that holds points, with the positions of a few thousand at a time."""
        waiting = [(0, np.arange(points.shape[1]))]
        while waiting:
            cell, own = waiting.pop()
            if (axis := self.axes[cell]) < 0:
                for start in range(0, own.size, _POINTS_AT_ONCE):
                    yield cell, own[start : start + _POINTS_AT_ONCE]
            elif own.size:
                lower = int(self.halves[cell])
                below = points[axis].take(own) <= self.vertices[axis, self.corners[lower, -1]]
                waiting += [(lower + 1, own.compress(~below)), (lower, own.compress(below))]


def _lower_count(ordered: Floats) -> int:
    """The rows below a cut: half, or the nearest number that parts no equal values.

    The search goes as far up as down, so among very many ties it can fail, and they are parted.
    """
    half, size = (ordered.size + 1) // 2, ordered.size
    median = ordered[half - 1]
    if median != ordered[half]:
        return half
    below, through = int(ordered.searchsorted(median)), int(ordered.searchsorted(median, "right"))
    count = through if through - half <= half - below else below
    return count if 0 < count < size else half


def cells_of(x: Floats, span: float) -> Cells:
    """Halve cells at the median of their most spread predictor. Rows are sorted by the first."""
    d, n = x.shape
    low, high = x.min(axis=1), x.max(axis=1)
    margin = _MARGIN * np.maximum(high - low, 1e-10 * np.maximum(-low, high) + 1e-30)
    most, room = max(1, int(n * (span * _CELL))), max(_LEAST_ROOM, n)
    places: dict[tuple[float, ...], int] = {}

    def corners_of(box: list[tuple[float, float]]) -> list[int]:
        return [places.setdefault(corner, len(places)) for corner in product(*box)]

    whole = list(zip((low - margin).tolist(), (high + margin).tolist(), strict=True))
    waiting, corners = [(x, whole)], [corners_of(whole)]
    axes, halves = [], []
    while waiting:
        level, waiting = waiting, []
        for own, box in level:
            axes.append(-1)
            halves.append(len(corners))
            if own.shape[1] <= most or len(corners) + 2 > room or len(places) + 2 ** (d - 1) > room:
                continue
            axis = 0
            if d > 1:
                axis = int(np.ptp(own, axis=1).argmax())
                own = own.take(own[axis].argsort(kind="stable" if n < 2_000 else None), axis=1)
            count = _lower_count(own[axis])
            if (cut := float(own[axis, count - 1])) in box[axis]:
                continue
            axes[-1], (start, end) = axis, box[axis]
            for part, side in ((own[:, :count], (start, cut)), (own[:, count:], (cut, end))):
                waiting.append((part, [*box[:axis], side, *box[axis + 1 :]]))
                corners.append(corners_of(waiting[-1][1]))
    return Cells(np.array(axes), np.array(halves), np.array(corners), np.array(list(places)).T)
