"""Figures can be read without full colour vision."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_rgb

from betahat.core.charts import Axis, Bars, Chart, Heatmap, Line, Panel, Points, Segments
from betahat.render.drawing.style import COLOURS
from betahat.render.figure import draw

# Machado, Oliveira and Fernandes (2009), at full severity, for linear RGB.
EYES = {
    "normal": np.eye(3),
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
THREE = np.arange(3.0)


def lab(colour, eye):
    shares = np.array(to_rgb(colour))
    linear = np.where(shares <= 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4)
    xyz = TO_XYZ @ np.clip(np.array(eye) @ linear, 0, 1) / TO_XYZ.sum(axis=1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def axes_of(*layers):
    return draw([Chart("", [Panel("", Axis(), Axis(), layers)])]).axes[0]


@pytest.mark.parametrize("eye", EYES)
def test_every_two_colours_stay_apart(eye):
    seen = [lab(colour, EYES[eye]) for colour in (*COLOURS, "white")]
    assert min(np.linalg.norm(a - b) for a, b in combinations(seen, 2)) > 17


def test_curves_differ_in_their_dashes_and_a_lone_one_is_solid():
    axes = axes_of(*(Line(THREE, THREE + i, f"g{i}") for i in range(6)))
    drawn, keyed = (
        [str(line._unscaled_dash_pattern) for line in lines]
        for lines in (axes.lines, axes.get_legend().legend_handles)
    )
    assert len(set(drawn)) == 6
    assert drawn == keyed
    assert not axes_of(Bars(THREE, THREE, group="a"), Line(THREE, THREE, "b")).lines[0].is_dashed()


def test_bars_differ_in_their_hatching():
    axes = axes_of(*(Bars(THREE + i / 8, THREE, 0.1, f"g{i}") for i in range(8)))
    drawn = [bars.get_hatch() for bars in axes.collections]
    assert len(set(drawn)) == 8
    assert drawn == [sample.get_hatch() for sample in axes.get_legend().legend_handles]


def test_groups_of_segments_are_named_where_they_lie():
    axes = axes_of(
        *(Segments(0 * THREE, THREE + 3 * i, 1 + 0 * THREE, THREE + 3 * i, "ab"[i]) for i in (0, 1))
    )
    assert {text.get_text(): round(text.xy[1]) for text in axes.texts} == {"a": 1, "b": 4}


def test_crowds_keep_the_shapes_of_their_groups():
    x, y = np.random.default_rng(0).uniform(size=(2, 300_000))
    axes = axes_of(Points(x, y, "a"), Points(x + 1, y, "b"))
    shapes = {line.get_marker() for line in axes.lines if line.get_markeredgewidth()}
    assert len(shapes) == 2


def test_negative_cells_are_marked_when_numbers_do_not_fit():
    values = np.full((25, 25), 0.5)
    values[3, 7], values[4, 4] = -0.5, -0.01
    (marks,) = axes_of(Heatmap(values, limit=1)).lines
    assert marks.get_xydata().tolist() == [[7, 3]]
