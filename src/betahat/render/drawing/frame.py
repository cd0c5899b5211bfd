"""One panel: the room that its labels need, and its drawing once it has a place."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from matplotlib.axes import Axes

from betahat.core.charts import Heatmap, Panel, Segments
from betahat.render.drawing.heatmap import BAR_ROOM
from betahat.render.drawing.legend import Key
from betahat.render.drawing.lettering import fitted, lettered
from betahat.render.drawing.marks import draw_layers
from betahat.render.drawing.scales import Scale, equalised
from betahat.render.drawing.style import (
    BORDER,
    GRID,
    LABEL_SIZE,
    MUTED,
    PAPER,
    TICK_SIZE,
    TITLE_SIZE,
    Look,
    with_default,
)
from betahat.render.drawing.surface import Surface
from betahat.render.drawing.ticks import Ticks

EDGE = 7.0
TICK_LENGTH = 2.5
TICK_GAP = 5.0
LABEL_GAP = 5.0
LABEL_ROOM = LABEL_GAP + 1.2 * LABEL_SIZE
TITLE_GAP = 7.0


@dataclass(frozen=True)
class Frame:
    """A panel with its scales, ticks and key settled. An axis with no ticks is not labelled.

    With `own_y` the layers are drawn to that scale, and `y` is only what the labels describe.
    """

    panel: Panel
    looks: Mapping[str, Look]
    x: Scale
    y: Scale
    x_ticks: Ticks | None
    y_ticks: Ticks | None
    key: Key
    in_matrix: bool = False
    own_y: Scale | None = None

    @property
    def left(self) -> float:
        if self.y_ticks is None:
            return 0
        beside = EDGE + TICK_GAP + self.y_ticks.longest + LABEL_ROOM * bool(self.panel.y.label)
        # A slanted name reaches to the left of its tick.
        slanted = self.x_ticks and 0 < self.x_ticks.angle < 90
        return max(beside, 0.7 * self.x_ticks.longest if self.x_ticks and slanted else 0)

    @property
    def bottom(self) -> float:
        if self.x_ticks is None:
            return 0
        return EDGE + TICK_GAP + self.x_ticks.depth + LABEL_ROOM * bool(self.panel.x.label)

    @property
    def right(self) -> float:
        return BAR_ROOM if self._is_heatmap else 2 * EDGE

    @property
    def top(self) -> float:
        return room_above(self.panel.title, self.key)

    @property
    def _is_heatmap(self) -> bool:
        return any(isinstance(layer, Heatmap) for layer in self.panel.layers)

    def scaled_to(self, width: float, height: float) -> "Frame":
        """With equal scales on axes of this size, if the panel asks for them."""
        if not self.panel.equal_scales or self.in_matrix:
            return self
        x, y = equalised([self.x, self.y], [width, height])
        return replace(self, x=x, y=y)

    def draw(self, axes: Axes, width: float, height: float, margins: tuple[float, float]) -> None:
        """Fill axes of this size, which have these margins to their left and below them."""
        self._set_scales(axes)
        self._label(axes, width, height, *margins)
        self.key.draw(axes)
        y = self.own_y or self.y
        if self.own_y:
            axes = axes.inset_axes((0, 0, 1, 1), sharex=axes)
            axes.set_axis_off()
            axes.set_yscale("log" if y.log else "linear")
            axes.set(xlim=self.x.limits, ylim=y.limits)
        looks = with_default(self.looks, self.panel)
        draw_layers(Surface(axes, self.x, y, width, height, looks), self.panel.layers)

    def _set_scales(self, axes: Axes) -> None:
        axes.set_facecolor(PAPER)
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(self.in_matrix)
        axes.spines[:].set(color=BORDER, linewidth=0.7)
        if self.x.log:
            axes.set_xscale("log", nonpositive="mask")
        if self.y.log:
            axes.set_yscale("log", nonpositive="mask")
        gridded = not (self.in_matrix or self._is_heatmap)
        # A grid line from each name would pass for a branch.
        ruled = not any(isinstance(layer, Segments) for layer in self.panel.layers)
        for axis, ticks in [(axes.xaxis, self.x_ticks), (axes.yaxis, self.y_ticks)]:
            if ticks is None:
                axis.set_visible(False)
                continue
            axis.set_tick_params(
                length=0 if self._is_heatmap else TICK_LENGTH,
                pad=TICK_GAP - TICK_LENGTH,
                color=BORDER,
                labelsize=TICK_SIZE,
                labelcolor=MUTED,
                gridOn=gridded and (not ticks.named or (ruled and axis is axes.yaxis)),
                grid_color=GRID,
                grid_linewidth=0.7,
            )
            ticks.apply(axis)
        axes.set_xlim(self.x.limits)
        axes.set_ylim(self.y.limits)

    def _label(self, axes: Axes, width: float, height: float, left: float, bottom: float) -> None:
        """Labels get explicit places, since matplotlib would lay out every tick to find them."""
        draw_title(axes, self.panel.title, self.key, width + self.right - EDGE)
        outside = EDGE + LABEL_ROOM - LABEL_GAP
        if self.x_ticks:
            label = fitted(_unquoted(self.panel.x.label), LABEL_SIZE, width)
            axes.set_xlabel(label, **lettered(label, LABEL_SIZE))
            axes.xaxis.set_label_coords(0.5, (outside - bottom) / height)
        if self.y_ticks:
            label = fitted(_unquoted(self.panel.y.label), LABEL_SIZE, height)
            axes.set_ylabel(label, **lettered(label, LABEL_SIZE))
            axes.yaxis.set_label_coords((outside - left) / width, 0.5)


def _unquoted(label: str) -> str:
    """A column's name without the backticks that a formula needs around it."""
    name = label[1:-1]
    return name if label == f"`{name}`" and not {"`", "\\"} & set(name) else label


def room_above(title: str, key: Key) -> float:
    """The margin that a title and a key need above their axes."""
    return EDGE + key.height + (TITLE_GAP + TITLE_SIZE) * bool(title)


def draw_title(axes: Axes, title: str, key: Key, room: float) -> None:
    """Put the title above the key, from the left edge of the axes."""
    title = fitted(title, TITLE_SIZE, room)
    above = TITLE_GAP + key.height
    axes.set_title(title, x=0, y=1, ha="left", pad=above, **lettered(title, TITLE_SIZE))
