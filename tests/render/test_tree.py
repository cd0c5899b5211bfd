import base64
import io
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.transforms import Bbox
from PIL import Image

from betahat.core.charts import Axis, Branching, Chart, Line, Panel
from betahat.core.values import Page
from betahat.render.drawing.branches import plan_for
from betahat.render.drawing.canvas import SCREEN_DPI, SHARP_DPI
from betahat.render.drawing.wrapping import wrapped, wrapped_condition
from betahat.render.figure import draw, image
from betahat.render.html import report_html
from betahat.render.pictures import pictures

pytestmark = pytest.mark.filterwarnings("error")

REPORT_PIXELS = 864
SHORT = ["age", "año", "Ẫn Độ gjpq", "flipper_length_mm", "1234567890"]
LONG = [*SHORT, "household income before taxes " * 9, "x" * 300, "a_b_" * 20, "$\\frac{$\x1b\n中"]
CURVE = Panel("Curve", Axis("x"), Axis("y"), [Line(np.arange(3.0), np.arange(3.0))])


def grown(leaves, shape="random", names=SHORT, seed=0) -> Branching:
    random = np.random.default_rng(seed)
    parents, conditions, ends = [-1], [""], [0]
    while len(ends) < leaves:
        choices = {"even": [0], "chain": [-1], "zigzag": [-1, -min(2, len(ends))]}
        parent = ends.pop(random.choice(choices.get(shape, range(len(ends)))))
        ends += [len(parents), len(parents) + 1]
        parents += [parent, parent]
        name, levels = random.choice(names), ", ".join(random.choice(names, 2))
        conditions += [f"{name} = {levels}", f"{name} ≥ {parent}.5 or missing"]
    groups = [str(name).replace("\n", "") for name in random.choice(names, len(parents))]
    texts = [f"{group}\n97%\nn = {node}" for node, group in enumerate(groups)]
    return Branching(np.array(parents), texts, conditions, random.random(len(parents)), groups)


def chart(tree, title="Tree") -> Chart:
    return Chart(title, [Panel("", Axis(), Axis(), [tree])])


def boxes_of(axes):
    return axes.collections[-1]


def within(inner, outer) -> bool:
    return outer.contains(*inner.min) and outer.contains(*inner.max)


def apart(extents) -> bool:
    return all(extent.count_overlaps(extents) == 1 for extent in extents)


def luminance(colour) -> float:
    parts = np.array(to_rgb(colour))
    linear = np.where(parts <= 0.04045, parts / 12.92, ((parts + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


SHAPES = [(1, "even"), (2, "even"), (8, "even"), (32, "even"), (32, "chain"), (31, "zigzag")]
SHAPES += [(leaves, "random") for leaves in (3, 4, 5, 6, 7, 9, 11, 14, 20, 32)]


@pytest.mark.parametrize("names", [SHORT, LONG], ids=["short", "long"])
@pytest.mark.parametrize(("leaves", "shape"), SHAPES)
def test_nothing_overlaps_or_is_cut_off_or_too_small(leaves, shape, names):
    tree = grown(leaves, shape, names, seed=leaves)
    figure = draw([chart(tree, names[-3] * 3)])
    figure.set_dpi(SHARP_DPI if leaves % 2 else SCREEN_DPI)
    renderer, (axes,) = FigureCanvasAgg(figure).get_renderer(), figure.axes
    boxes = [
        Bbox(np.sort(axes.transData.transform(path.vertices), axis=0)[[0, -1]])
        for path in boxes_of(axes).get_paths()
    ]
    texts = [text.get_window_extent(renderer) for text in axes.texts]
    above = [each.get_window_extent(renderer) for each in (axes.title, axes.get_legend())]
    assert len(boxes) == 2 * leaves - 1
    assert apart([*texts, *above])
    boxed = sum(len(box.lines) for box in plan_for(tree).boxes)
    assert all(any(within(text, box) for box in boxes) for text in texts[:boxed])
    assert apart([*boxes, *texts[boxed:], *above])
    assert all(within(each, axes.bbox) for each in [*boxes, *texts])
    assert all(within(each, figure.bbox) for each in [axes.bbox, *above])

    branches = axes.collections[0]
    cores = [each.padded(-0.5) for each in [*boxes, *texts]]
    for route in map(axes.transData.transform, branches.get_segments()):
        assert not any(
            Bbox(route[at : at + 2]).count_overlaps(cores) for at in range(len(route) - 1)
        )

    shrunk = min(1, REPORT_PIXELS / (figure.get_figwidth() * 96))
    assert min(text.get_fontsize() for text in axes.texts) * shrunk >= 8


@pytest.mark.parametrize(("leaves", "sideways"), [(5, False), (32, True)])
def test_branches_join_each_parent_to_its_children_in_order(leaves, sideways):
    tree = grown(leaves)
    plan = plan_for(tree)
    assert plan.sideways == sideways
    routes = plan.branches if sideways else plan.branches[::2]
    for node, route in enumerate(routes, start=1):
        parent, condition = plan.boxes[tree.parents[node]], plan.conditions[node]
        assert " ".join(condition.lines) == tree.conditions[node]
        assert plan.boxes[node].lines[-1].endswith(f"n = {node}")
        assert route[0][1] in (parent.top, parent.bottom)
        end = (condition.left, condition.middle) if sideways else (condition.centre, condition.top)
        assert route[-1] == pytest.approx(end)
    for earlier, later in zip(plan.boxes[1::2], plan.boxes[2::2], strict=True):
        assert earlier.bottom < later.top if sideways else earlier.right < later.left


def test_wrapping_keeps_words_and_comparisons():
    assert wrapped_condition("flipper_length_mm < 206.5", 8, 90, 3) == [
        "flipper_length_mm",
        "< 206.5",
    ]
    *name, test = wrapped_condition("long name " * 50 + "≥ 6.5 or missing", 8, 90, 3)
    assert (len(name), test) == (2, "≥ 6.5 or missing")
    lines = wrapped("Dream, Torgersen, " * 50 + "Biscoe", 8, 200, 2)
    assert set(" ".join(lines).split()) == {"Dream,", "Torgersen,", "…", "Biscoe"}
    assert wrapped("first_second_third", 8, 60, 2) == ["first_second_", "third"]


def test_many_classes_differ_and_keep_their_text_legible():
    names = [f"class {index}" for index in range(31)]
    tree = replace(grown(16), groups=names, strengths=np.ones(31))
    (axes,) = draw([chart(tree)]).axes
    boxes = boxes_of(axes)
    looks = zip(boxes.get_edgecolor(), boxes.get_linestyle(), strict=True)
    assert len({(*colour, str(dashes)) for colour, dashes in looks}) == 31
    darkest = min(map(luminance, boxes.get_facecolor()))
    assert (darkest + 0.05) / (luminance(axes.texts[0].get_color()) + 0.05) >= 4.5
    key = axes.get_legend()
    assert [text.get_text() for text in key.get_texts()] == [*names[:15], "+16 more"]
    assert np.allclose(
        [each.get_facecolor() for each in key.get_patches()], boxes.get_facecolor()[:15]
    )


def test_without_groups_one_hue_deepens_with_strength():
    tree = replace(grown(3), groups=(), strengths=np.array([np.nan, 0, 0.5, 1, np.inf]))
    (axes,) = draw([chart(tree)]).axes
    missing, none, half, full, beyond = map(luminance, boxes_of(axes).get_facecolor())
    assert missing == none > half > full == beyond
    assert axes.get_legend() is None


@pytest.mark.parametrize(
    ("format", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_text_stays_text_in_every_format(format, start):
    texts = ["$\\frac{$", "--><script>\x1b", "Vie\u0323\u0302t año"]
    figure = draw(
        [chart(Branching(np.array([-1, 0, 0]), texts, ["", *texts[:2]], np.ones(3), texts))]
    )
    shown = ["$\\frac{$", "--><script>\\x1b", "Việt año"]
    assert [text.get_text() for text in figure.axes[0].texts] == [*shown, *shown[:2]]
    file = image(figure, format)
    assert file.startswith(start)
    assert b"<script>" not in file


def test_trees_keep_their_size_among_other_charts():
    small, large = chart(grown(2)), chart(grown(12))
    figure = draw([small, Chart("Both", [CURVE, *large.panels]), Chart("Curve", [CURVE])])
    extents = [axes.get_tightbbox() for axes in figure.axes]
    assert len(extents) == 4
    assert not any(one.overlaps(other) for one, other in combinations(extents, 2))
    assert all(within(extent, figure.bbox) for extent in extents)
    assert figure.axes[1].bbox.size == pytest.approx(draw([large]).axes[0].bbox.size)


def test_a_report_gives_a_tree_a_row_of_its_own_and_describes_it():
    both = Chart("Tree", [*chart(grown(3)).panels, CURVE])
    html = report_html([Page("Title", "", [both])])
    assert html.count('<img class="bh-wide" alt="Tree: a tree with 3 leaves."') == 1
    assert html.count("<img alt=") == 1
    (picture,) = pictures(chart(grown(1)))
    width, height = Image.open(io.BytesIO(base64.b64decode(picture.url.split(",")[1]))).size
    assert picture.alt == "Tree: a tree with 1 leaf."
    assert width / height == pytest.approx(picture.width / picture.height, rel=0.01)
