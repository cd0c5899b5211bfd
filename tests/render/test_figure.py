import io
import subprocess
import sys
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from betahat.core.charts import (
    Axis,
    Band,
    Bars,
    Chart,
    Heatmap,
    Intervals,
    Line,
    Panel,
    Points,
    Rule,
    Segments,
    Tags,
)
from betahat.core.errors import OptionError
from betahat.render.figure import draw, image

pytestmark = pytest.mark.filterwarnings("error")

THREE = np.arange(3.0)
PLAIN = Axis()


def chart(*layers, x=PLAIN, y=PLAIN) -> Chart:
    return Chart("Chart", [Panel("Panel", x, y, layers)])


def every_layer(values, group=""):
    return [
        Points(values, values, group),
        Line(values, values, group),
        Band(values, values, values, group),
        Intervals(values, values, values, values, group),
        Bars(values, values, group=group),
        Tags(values, values, ["tag"] * len(values)),
        Tags(values, values, ["1"] * len(values), centred=True),
        Segments(values, values, values[::-1], values, group),
        Segments(values, values, values[::-1], values, group, ["arrow"] * len(values)),
        *(Rule("y", value) for value in values),
    ]


def pixels(figure):
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[::-1, :, :3].astype(int)


def colour_at(figure, x, y):
    column, row = figure.axes[0].transData.transform((x, y)).astype(int)
    return pixels(figure)[row, column]


def labels(axis) -> list[str]:
    return [label.get_text() for label in axis.get_ticklabels()]


@pytest.mark.parametrize(
    ("format", "start"), [("png", b"\x89PNG"), ("SVG", b"<?xml"), ("pdf", b"%PDF")]
)
def test_images_are_in_the_format_asked_for(format, start):
    figure = draw([chart(*every_layer(THREE, "Việt 中 $\\frac{$\x00"))])
    assert image(figure, format).startswith(start)


def test_an_unknown_format_is_refused():
    with pytest.raises(OptionError, match="'png', 'svg', 'pdf', but it is 'gif'"):
        image(draw([]), "gif")


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize(
    "values",
    [[], [np.nan], [np.inf, -np.inf, 1], [0, 0], [-1, -2], [1e-300, 1e308], [1e15, 1e15 + 1]],
)
def test_awkward_values_are_harmless(values, log):
    values = np.array(values, dtype=float)
    heatmap = chart(Heatmap(values.reshape(1, -1)))
    figure = draw([chart(*every_layer(values), x=Axis(log=log), y=Axis(log=log)), heatmap])
    assert pixels(figure).min() < 100
    low, high = figure.axes[0].get_ylim()
    assert -np.inf < low < high < np.inf


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("$\\frac{$", "$\\frac{$"),
        ("_first", "_first"),
        ("Vie\u0323\u0302t", "Việt"),
        ("\x1b\u202e", "\\x1b\\u202e"),
        ("\U000e0fff", "\\U000e0fff"),
    ],
)
def test_text_stays_text_when_saved_later(text, shown):
    axis = Axis(text, [text])
    layers = [Heatmap(np.ones((1, 1)), text), Points(THREE, THREE, text), Tags([0], [0], [text])]
    figure = draw([Chart(text, [Panel(text, axis, axis, layers)])])
    figure.savefig(io.BytesIO(), format="png", bbox_inches="tight")
    assert sum(each.get_text() == shown for each in figure.findobj(Text)) >= 8


@pytest.mark.parametrize("count", [1, 3, 7, 16])
def test_panels_and_their_labels_stay_apart_and_inside(count):
    names = [f"A long name of a level, number {index}" for index in range(3)]
    kinds = [
        Panel("Title " * 30, Axis("x", names), Axis("y " * 90), [Bars(THREE, THREE * 1e5, 1, "a")]),
        Panel("Title", Axis("x"), Axis("y", names), [Points(THREE * 1e6, THREE)]),
        Panel("Title", Axis("", names), Axis("", names), [Heatmap(np.eye(3), "r", 0.25)]),
    ]
    figure = draw([Chart("Chart", (kinds * 6)[:count])])
    pixels(figure)
    boxes = [axes.get_tightbbox() for axes in figure.axes]
    assert len(boxes) == count
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)


def test_many_categories_are_thinned_and_run_from_the_top():
    axes = draw([chart(y=Axis(categories=[f"level {index}" for index in range(500)]))]).axes[0]
    shown = labels(axes.yaxis)
    assert 20 < len(shown) < 60
    assert shown == [f"level {position}" for position in axes.get_yticks()]
    assert axes.yaxis_inverted()


def test_tick_labels_are_plain_numbers():
    layer = Points(np.array([0.01, 1000]), np.array([1e6 + 0.1, 1e6 + 0.3]))
    axes = draw([chart(layer, x=Axis(log=True))]).axes[0]
    assert labels(axes.xaxis) == ["0.01", "0.1", "1", "10", "100", "1000"]
    assert "1000000.2" in labels(axes.yaxis)


def test_limits_reach_rules_but_not_guides_unless_they_are_given():
    layers = [Points(THREE, THREE + 8), Rule("y", 0), Line(THREE, THREE * 99, role="guide")]
    axes = draw([chart(*layers, x=Axis(limits=(5, -5)))]).axes[0]
    assert axes.get_ylim() == (-0.5, 10.5)
    assert axes.get_xlim() == (5, -5)


def test_only_groups_get_a_legend_and_they_keep_their_colour_across_panels():
    panels = [
        Panel("", PLAIN, PLAIN, [Line(THREE, THREE, group) for group in groups])
        for groups in [["a", "b"], ["b"], [""]]
    ]
    both, second, neither = draw([Chart("", panels)]).axes
    assert [text.get_text() for text in both.get_legend().get_texts()] == ["a", "b"]
    assert both.lines[0].get_color() != both.lines[1].get_color() == second.lines[0].get_color()
    assert neither.get_legend() is None


@pytest.mark.parametrize("log", [False, True])
def test_crowds_are_shaded_in_place_and_an_outlier_still_shows(log):
    x, y = np.random.default_rng(0).uniform(1, 2, (2, 200_000))
    x[0] = y[0] = 7.3
    figure = draw([chart(Points(x, y, "blue"), Points(x + 3, y + 2, "orange"), y=Axis(log=log))])
    assert sum(len(line.get_xdata()) for line in figure.axes[0].lines) < 500
    for place, strongest in [((1.5, 1.5), 2), ((4.5, 3.5), 0), ((7.3, 7.3), 2)]:
        colour = colour_at(figure, *place)
        assert colour.argmax() == strongest
        assert np.ptp(colour) > 50


def test_a_matrix_is_labelled_on_its_outer_edges_with_the_scale_of_each_row():
    panels = [
        Panel("", Axis(x), Axis(y), [Bars(THREE, THREE * 500) if x == y else Points(THREE, THREE)])
        for y in "abc"
        for x in "abc"
    ]
    axes = draw([Chart("Pairs", panels, matrix=True)]).axes
    assert [each.get_xlabel() for each in axes] == [*[""] * 6, "a", "b", "c"]
    assert [each.get_ylabel() for each in axes] == ["a", "", "", "b", "", "", "c", "", ""]
    assert axes[0].get_ylim() == axes[1].get_ylim()
    assert axes[0].child_axes[0].get_ylim() == (0, 1050)


def test_settings_are_left_alone():
    before = matplotlib.rcParams.copy()
    image(draw([chart(*every_layer(THREE))]), "svg")
    assert dict.items(matplotlib.rcParams) == dict.items(before)


def test_a_notebook_can_show_a_figure_without_pyplot():
    program = (
        "import sys; from betahat.render.figure import draw;"
        "print(draw([])._repr_png_()[1:4], 'matplotlib.pyplot' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "b'PNG' False\n"


def test_an_axis_names_a_column_without_backticks():
    axes = draw([chart(Points(THREE, THREE), x=Axis("`Cân nặng`"), y=Axis("`a b` / `c d`"))]).axes
    assert (axes[0].get_xlabel(), axes[0].get_ylabel()) == ("Cân nặng", "`a b` / `c d`")
