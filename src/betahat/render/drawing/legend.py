"""The key to the groups. It sits above the data, so that it never covers any."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from betahat.core.charts import (
    Band,
    Bars,
    Boxes,
    Branching,
    Cloud,
    Intervals,
    Layer,
    Line,
    Panel,
    Points,
    Segments,
)
from betahat.render.drawing.lettering import fitted, length, lettered
from betahat.render.drawing.style import HATCH_WIDTH, TICK_SIZE, Look, bar_style, grouped, tint

MOST_ENTRIES = 16
LONGEST_NAME = 150.0
# A sample, the space after it and the space between entries, in font sizes.
SAMPLE, AFTER, BETWEEN = 1.4, 0.4, 1.1
# Long enough to tell one pattern of dashes from another.
LINE_SAMPLE = 2.5


@dataclass(frozen=True)
class Key:
    """Names with their samples, in so many columns."""

    names: Sequence[str]
    samples: Sequence[Artist]
    columns: int

    @property
    def _sample_length(self) -> float:
        dashed = (isinstance(each, Line2D) and each.is_dashed() for each in self.samples)
        return LINE_SAMPLE if any(dashed) else SAMPLE

    @property
    def height(self) -> float:
        return math.ceil(len(self.names) / self.columns) * 1.5 * TICK_SIZE + 3 if self.names else 0

    @property
    def width(self) -> float:
        """Names run down the columns, each of which is as wide as its longest."""
        around = (self._sample_length + AFTER + BETWEEN) * TICK_SIZE
        widths = [length(name, TICK_SIZE) + around for name in self.names]
        return sum(float(each.max(initial=0)) for each in np.array_split(widths, self.columns))

    def draw(self, axes: Axes) -> None:
        """Put the key on top of the axes, from their left edge."""
        if not self.names:
            return
        legend = axes.legend(
            self.samples,
            # The names go in afterwards: some versions drop one that starts with an underscore.
            ["name"] * len(self.names),
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=self.columns,
            fontsize=TICK_SIZE,
            frameon=False,
            borderaxespad=0,
            borderpad=0.3,
            labelspacing=0.4,
            handlelength=self._sample_length,
            handletextpad=AFTER,
            columnspacing=BETWEEN,
        )
        for text, name in zip(legend.get_texts(), self.names, strict=True):
            text.set(text=name, **lettered(name, TICK_SIZE))


def key_for(panels: Sequence[Panel], looks: Mapping[str, Look], room: float) -> Key:
    """The key to the groups in these panels, no wider than `room`."""
    groups = grouped(panels)
    shown = list(groups)[: MOST_ENTRIES - (len(groups) > MOST_ENTRIES)]
    names = [fitted(name, TICK_SIZE, min(LONGEST_NAME, 0.8 * room)) for name in shown]
    samples = [_sample(groups[name], looks[name]) for name in shown]
    if len(groups) > len(shown):
        names.append(f"+{len(groups) - len(shown):,} more")
        samples.append(Line2D([], [], linestyle="none"))
    keys = (Key(names, samples, math.ceil(len(names) / rows)) for rows in range(1, len(names)))
    return next((key for key in keys if key.width <= room), Key(names, samples, 1))


def _sample(layers: Sequence[Layer], look: Look) -> Artist:
    kinds = {type(layer) for layer in layers}
    if kinds & {Branching, Boxes}:
        return Patch(facecolor=tint(look, 1), edgecolor=look.colour, linestyle=look.outline)
    if kinds <= {Bars, Band}:
        sample = Patch(alpha=0.7 if Bars in kinds else 0.25, **bar_style(look))
        sample.set_hatch_linewidth(HATCH_WIDTH)
        return sample
    if kinds == {Segments}:
        return Line2D([], [], color=look.colour, linewidth=3, solid_capstyle="butt")
    roles = {layer.role for layer in layers if isinstance(layer, Line)}
    return Line2D(
        [],
        [],
        color=look.colour,
        linestyle="none" if not roles else "--" if roles == {"guide"} else look.dashes,
        marker=look.marker if kinds & {Points, Cloud, Intervals} else "none",
        markersize=4.5,
    )
