from itertools import combinations

import numpy as np
import pytest

from betahat.core.charts import Axis, Chart, Cloud, Panel, Points
from betahat.render.figure import draw, image
from betahat.render.pictures import pictures
from tests.render.test_figure import THREE, chart, pixels

pytestmark = pytest.mark.filterwarnings("error")

NAMES = [f"PC{number} (23.4% of $the$ variance)" for number in (1, 2, 3)]


def cloud(*layers, **options) -> Chart:
    x, y, z = (Axis(name, **options) for name in NAMES)
    return Chart("Cloud", [Panel("", x, y, layers, z)])


@pytest.mark.parametrize("others", [0, 1, 3])
@pytest.mark.parametrize("unit", [1, -123_456])
def test_labels_are_whole_and_inside_beside_other_charts(others, unit):
    values = THREE * unit
    figure = draw([cloud(Cloud(values, values, values)), *[chart(Points(THREE, THREE))] * others])
    pixels(figure)
    written = " ".join(text.get_text() for text in figure.axes[0].texts)
    assert all(name in written for name in NAMES)
    boxes = [axes.get_tightbbox() for axes in figure.axes]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)


def test_groups_look_as_they_do_in_two_dimensions():
    groups = [("Noise", True), ("b", False), ("a", False)]
    solid = cloud(*(Cloud(THREE, THREE, THREE, *group) for group in groups))
    flat = chart(*(Points(THREE, THREE, *group) for group in groups))
    first, second = (
        [(each.get_color(), each.get_marker()) for each in axes.get_legend().legend_handles]
        for axes in draw([solid, flat]).axes
    )
    assert first == second
    assert len(set(first)) == 3


def test_each_axis_runs_its_own_way_and_near_points_are_drawn_last():
    corners = np.array([[1.0, 0, 0], [0, 0, 0], [0, 1, 0], [0, 0, 1]])
    (axes,) = draw([cloud(*(Cloud(*corner[:, None]) for corner in corners))]).axes
    y, origin, z, x = axes.collections[-1].get_offsets()
    assert np.sign([x - origin, y - origin, z - origin]).tolist() == [[1, -1], [1, 1], [0, 1]]


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("values", [[], [np.nan], [np.inf, 1], [0, 0], [1e-300, 1e308]])
def test_awkward_values_are_harmless(values, log):
    values = np.array(values, dtype=float)
    assert pixels(draw([cloud(Cloud(values, values, values), log=log)])).min() < 100


def test_many_points_make_small_files_and_a_described_picture():
    many = cloud(Cloud(*np.random.default_rng(0).normal(size=(3, 20_000))))
    assert all(len(image(draw([many]), format)) < 700_000 for format in ("svg", "pdf"))
    (picture,) = pictures(many)
    assert all(name in picture.alt for name in NAMES)
