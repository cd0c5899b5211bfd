from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_rgb

from betahat.core.charts import Axis, Chart, Panel, Points, Segments, Tags
from betahat.core.values import Page
from betahat.render.figure import draw, image
from betahat.render.html import report_html
from tests.render.test_figure import PLAIN, THREE, chart, colour_at, labels, pixels

pytestmark = pytest.mark.filterwarnings("error")


def comb(count, sideways=False):
    """Leaves that rise from zero, joined by one line along the top."""
    leaves = np.arange(float(count))
    start = np.append(leaves, 0), np.append(0 * leaves, 1)
    end = np.append(leaves, count - 1), np.ones(count + 1)
    step = -1 if sideways else 1
    return Segments(*start[::step], *end[::step])


def apart(texts):
    boxes = [text.get_window_extent() for text in texts]
    return not any(one.overlaps(other) for one, other in combinations(boxes, 2))


@pytest.mark.parametrize("sideways", [False, True])
def test_a_hundred_leaves_are_all_named(sideways):
    names = [f"Leaf {index}" for index in range(100)]
    x, y = (PLAIN, Axis("", names)) if sideways else (Axis("", names), PLAIN)
    tree = chart(comb(100, sideways), x=x, y=y)
    figure = draw([chart(Points(THREE, THREE)), tree])
    axes = figure.axes[0]
    leaves, heights = (axes.yaxis, axes.xaxis) if sideways else (axes.xaxis, axes.yaxis)
    assert labels(leaves) == names
    step = np.abs(np.diff(axes.transData.transform([(0, 0), (1, 1)]), axis=0))[0, int(sideways)]
    assert step * 72 / figure.dpi > leaves.get_ticklabels()[0].get_fontsize()
    assert heights.get_view_interval()[0] == 0
    assert "min-width: " in report_html([Page("Tree", "", parts=[tree])]).partition("</style>")[2]


def test_many_lines_make_a_small_file_and_short_ones_still_show():
    x = np.linspace(0, 1, 100_000)
    short, long = Segments(x, 0 * x + x / 50, x, 0.1 + 0 * x), comb(3)
    figure = draw([chart(short, long, x=Axis("rows", ticks=False))])
    assert len(image(figure, "svg")) < 250_000
    assert colour_at(figure, 0.9, 0.06).min() < 50
    assert colour_at(figure, 0.9, 0.5).min() > 200
    assert labels(figure.axes[0].xaxis) == []
    assert figure.axes[0].get_xlabel() == "rows"


@pytest.mark.parametrize("count", [12, 1000, 50_000])
def test_a_row_of_lines_is_solid_and_keeps_its_gaps(count):
    y = np.append(np.arange(count), np.arange(count) + 1.5 * count)
    figure = draw([chart(Segments(0 * y, y, 0 * y + 1, y))])
    transform, shown = figure.axes[0].transData.transform, pixels(figure)
    (column, low), (_, high) = transform([(0.5, 0.05 * count), (0.5, 0.9 * count)]).astype(int)
    assert len(np.unique(shown[low:high, column], axis=0)) == 1
    assert shown[low, column].min() < 50
    assert colour_at(figure, 0.5, 1.25 * count).min() > 200


@pytest.mark.parametrize(("count", "spread"), [(20, 0.0), (20, 0.2), (20, 3.0), (8, 0.1)])
def test_names_of_arrows_stay_inside_and_apart(count, spread):
    angles = np.random.default_rng(0).normal(0, spread, count)
    names = [f"$measure_{index}$" for index in range(count)]
    arrows = Segments(0 * angles, 0 * angles, np.cos(angles), np.sin(angles), texts=names)
    figure = draw([chart(arrows), chart(), chart()])
    pixels(figure)
    axes = figure.axes[0]
    assert [text.get_text() for text in axes.texts] == names
    assert apart(axes.texts)
    corners = [corner for text in axes.texts for corner in text.get_window_extent().corners()]
    assert all(axes.bbox.contains(*corner) for corner in corners)


@pytest.mark.parametrize("stretch", [1e-3, 1, 1e5])
def test_equal_scales_are_equal_and_show_everything(stretch):
    panel = Panel("", PLAIN, Axis("y"), [Points(THREE, THREE * stretch)], equal_scales=True)
    for axes in draw([Chart("", [panel, replace(panel, y=PLAIN)] * 2)]).axes:
        start, end = axes.transData.transform([(0, 0), (2, 2 * stretch)])
        assert (end - start)[1] == pytest.approx((end - start)[0] * stretch)
        assert axes.bbox.contains(*start)
        assert axes.bbox.contains(*end)


def test_a_muted_group_is_grey_and_leaves_the_others_their_colours():
    names = [f"Cluster {number}" for number in range(1, 14)]
    layers = [Points(THREE, THREE, name) for name in names]
    noise = Points(THREE, THREE, "Noise", muted=True)
    plain, noisy = (
        draw([chart(*each)]).axes[0].get_legend() for each in (layers, [noise, *layers])
    )
    assert [text.get_text() for text in noisy.get_texts()] == ["Noise", *names]
    grey, *colours = (sample.get_color() for sample in noisy.legend_handles)
    assert colours == [sample.get_color() for sample in plain.legend_handles]
    assert len({grey, *colours}) == 14
    assert np.ptp(to_rgb(grey)) < 0.1


def test_a_badge_sits_on_its_point_unless_another_does():
    figure = draw([chart(Points(THREE, THREE), Tags([1, 1], [1, 1], ["1", "2"], centred=True))])
    pixels(figure)
    (axes,) = figure.axes
    assert axes.texts[0].get_window_extent().contains(*axes.transData.transform((1, 1)))
    assert apart(axes.texts)
