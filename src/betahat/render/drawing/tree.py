"""A panel that holds a tree of boxes. It has no scales, and the tree sets its size."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.patches import BoxStyle
from matplotlib.path import Path

from betahat.core.charts import Branching, Panel
from betahat.render.drawing.branches import LEADING, SIZE, SWELL, WIDEST, Label, Plan, plan_for
from betahat.render.drawing.frame import draw_title, room_above
from betahat.render.drawing.legend import Key, key_for
from betahat.render.drawing.lettering import drawable, length, lettered
from betahat.render.drawing.style import BORDER, GUIDE, PAPER, TITLE_SIZE, Look, tint

NARROWEST = 200.0
# Space around the tree, inside the axes, so that they do not clip its outlines.
INSET, HEADROOM = 3.0, 8.0
CORNER = 3.5
LEAF_OUTLINE, INNER_OUTLINE = 1.5, 0.6


@dataclass(frozen=True)
class TreeFrame:
    """A tree with its plan and key settled, for axes of this width."""

    title: str
    tree: Branching
    looks: Mapping[str, Look]
    plan: Plan
    key: Key
    width: float

    @property
    def top(self) -> float:
        return room_above(self.title, self.key)

    @property
    def height(self) -> float:
        return HEADROOM + self.plan.height + INSET

    def draw(self, axes: Axes, width: float, height: float, margins: tuple[float, float]) -> None:
        """Fill axes of this size, on which a unit is a point."""
        axes.set_axis_off()
        left = (self.plan.width - width) / 2
        axes.set(xlim=(left, left + width), ylim=(height - HEADROOM, -HEADROOM))
        draw_title(axes, self.title, self.key, width / SWELL)
        self.key.draw(axes)
        branches = LineCollection(self.plan.branches, colors=GUIDE, linewidths=0.9, zorder=1)
        axes.add_collection(branches, autolim=False)
        if self.plan.sideways:
            self._draw_tabs(axes)
        self._draw_boxes(axes)
        for label in [*self.plan.boxes, *self.plan.conditions]:
            _write(axes, label)

    def _draw_tabs(self, axes: Axes) -> None:
        """An outline joins each condition to its box, since the branches meet the condition."""
        pairs = zip(self.plan.conditions, self.plan.boxes, strict=True)
        shapes = [_rounded(test, box) for test, box in pairs if test.lines]
        tabs = PathCollection(shapes, facecolors=PAPER, edgecolors=BORDER, linewidths=0.6, zorder=2)
        axes.add_collection(tabs, autolim=False)

    def _draw_boxes(self, axes: Axes) -> None:
        nodes = np.arange(len(self.plan.boxes))
        looks = [self.looks.get(name, Look()) for name in self.tree.groups] or [Look()] * len(nodes)
        strengths = np.clip(np.nan_to_num(self.tree.strengths), 0, 1)
        boxes = PathCollection(
            [_rounded(box, box) for box in self.plan.boxes],
            facecolors=[tint(*each) for each in zip(looks, strengths, strict=True)],
            edgecolors=[look.colour for look in looks],
            linestyles=[look.outline for look in looks],
            linewidths=np.where(np.isin(nodes, self.tree.parents), INNER_OUTLINE, LEAF_OUTLINE),
            zorder=2.5,
        )
        axes.add_collection(boxes, autolim=False)


def tree_in(panel: Panel) -> Branching | None:
    """The tree that a panel holds, if it holds one."""
    return next((layer for layer in panel.layers if isinstance(layer, Branching)), None)


def tree_frame(panel: Panel, tree: Branching, looks: Mapping[str, Look]) -> TreeFrame:
    """The frame of a panel's tree, widened for its title and key if the tree is small."""
    plan = plan_for(tree)
    title = length(drawable(panel.title), TITLE_SIZE) + 1
    key = key_for([panel], looks, WIDEST / SWELL)
    width = max(plan.width + 2 * INSET, NARROWEST, min(WIDEST, SWELL * max(title, key.width)))
    return TreeFrame(panel.title, tree, looks, plan, key, width)


def _rounded(first: Label, last: Label) -> Path:
    """The outline of labels that stand side by side."""
    style = BoxStyle.Round(pad=0, rounding_size=CORNER)
    return style(first.left, first.top, last.right - first.left, first.height, 1)


def _write(axes: Axes, label: Label) -> None:
    """Line by line, because matplotlib's own spacing varies with the letters and its version."""
    first = label.middle - (len(label.lines) - 1) * LEADING / 2 + 0.34 * SIZE
    for index, line in enumerate(label.lines):
        baseline = first + index * LEADING
        axes.text(label.centre, baseline, line, ha="center", va="baseline", **lettered(line, SIZE))
