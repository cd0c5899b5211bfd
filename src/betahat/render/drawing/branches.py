"""Where the boxes, conditions and branches of a tree go, measured from its top left corner.

A tree grows downwards if that fits a page. Otherwise it grows to the right with a row for each
box, which takes a small step for each level and so fits at any shape.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from betahat.core.charts import Branching
from betahat.render.drawing.lettering import drawable, length
from betahat.render.drawing.style import TICK_SIZE
from betahat.render.drawing.wrapping import abridged, is_whole, wrapped, wrapped_condition

Route: TypeAlias = Sequence[tuple[float, float]]

SIZE = TICK_SIZE
# Letters snap to whole pixels, which can lengthen a line by this much.
SWELL = 1.07
MEASURED = SWELL * SIZE
# Enough for a capital with two accents under a letter that descends.
LEADING = 1.4 * SIZE
PAD_ACROSS, PAD_DOWN = 4.0, 2.2
# A report shrinks a picture to 864 pixels, which leaves the text of one this wide above 8 points.
WIDEST = 664.0
TALLEST_DOWNWARDS = 860.0
NAME_LINES, CONDITION_LINES = 2, 4

# Growing downwards: the room for a line and the gap between neighbours, from ample to tight.
SPACINGS = ((200.0, 26.0), (130.0, 16.0), (100.0, 8.0), (75.0, 4.0), (50.0, 3.0))
EVEN_WIDTH = 70.0
STEM, DROP, STUB = 9.0, 7.0, 5.0

# Growing to the right.
SHORTEST_STEP, LONGEST_STEP = 11.0, 96.0
NARROWEST_ROW, WIDEST_ROW = 320.0, 480.0
INDENT, ROW_GAP = 5.5, 4.0


@dataclass(frozen=True)
class Label:
    """Lines of text in the middle of a rectangle."""

    lines: Sequence[str]
    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def centre(self) -> float:
        return self.left + self.width / 2

    @property
    def middle(self) -> float:
        return self.top + self.height / 2


@dataclass(frozen=True)
class Plan:
    """A box and a condition for each node. When `sideways`, each condition adjoins its box."""

    boxes: Sequence[Label]
    conditions: Sequence[Label]
    branches: Sequence[Route]
    sideways: bool

    @property
    def width(self) -> float:
        return max(label.right for label in [*self.boxes, *self.conditions])

    @property
    def height(self) -> float:
        return max(box.bottom for box in self.boxes)


def plan_for(tree: Branching) -> Plan:
    """The roomiest arrangement that fits."""
    tree = replace(tree, conditions=[abridged(each) for each in tree.conditions])
    children: list[list[int]] = [[] for _ in tree.parents]
    depths = [0] * len(children)
    for node, parent in enumerate(tree.parents[1:], start=1):
        children[parent].append(node)
        depths[node] = depths[parent] + 1
    for room, gap in SPACINGS:
        plan = _downwards(tree, children, depths, room, gap)
        if plan.height > TALLEST_DOWNWARDS:
            break
        if plan.width <= WIDEST:
            return plan
    return _sideways(tree, children, depths)


def _downwards(
    tree: Branching, children: list[list[int]], depths: list[int], room: float, gap: float
) -> Plan:
    texts = [
        [line for part in text.split("\n") for line in _narrow(wrapped, part, room, NAME_LINES)]
        for text in tree.texts
    ]
    tests = [_narrow(wrapped_condition, each, room, CONDITION_LINES) for each in tree.conditions]
    even = min(max(map(_width, texts)), EVEN_WIDTH, room)
    widths = [max(_width(lines), even) for lines in texts]
    spans = [max(width, _width(lines)) for width, lines in zip(widths, tests, strict=True)]
    centres = _centres(children, spans, gap)

    # The boxes of a level line up, and so do the forks below them.
    tops, forks = list[float](), [0.0]
    for depth in range(max(depths) + 1):
        level = [node for node, each in enumerate(depths) if each == depth]
        above = max(_height(tests[node]) for node in level)
        tops.append(forks[-1] + DROP + above + STUB if depth else 0)
        forks.append(tops[-1] + max(_height(texts[node]) for node in level) + STEM)

    boxes, conditions, branches = list[Label](), list[Label](), list[Route]()
    for node, (x, depth) in enumerate(zip(centres, depths, strict=True)):
        top, test = tops[depth], tests[node] if depth else []
        end = top - STUB
        start = end - _height(test) if test else end
        boxes.append(
            Label(texts[node], x - widths[node] / 2, top, widths[node], _height(texts[node]))
        )
        conditions.append(Label(test, x - _width(test) / 2, start, _width(test), end - start))
        if depth:
            parent, fork = boxes[tree.parents[node]], forks[depth]
            stem = [(parent.centre, parent.bottom), (parent.centre, fork)]
            branches += [[*stem, (x, fork), (x, start)], [(x, end), (x, top)]]
    return Plan(boxes, conditions, branches, sideways=False)


def _narrow(
    wrap: Callable[[str, float, float, int], list[str]], text: str, room: float, most: int
) -> list[str]:
    """The text in this room, or in as much more as keeps its words whole."""
    for wider in sorted(each for each, _ in SPACINGS if each >= room):
        lines = wrap(text, MEASURED, wider, most)
        if is_whole(text, lines):
            break
    return lines


def _centres(children: list[list[int]], widths: list[float], gap: float) -> list[float]:
    """Siblings as close as their outlines allow, under their parent (Reingold and Tilford)."""
    centres = [0.0] * len(children)
    # How far each level of a subtree reaches to the left and right of the subtree's root.
    outlines: dict[int, list[tuple[float, float]]] = {}
    for node in reversed(range(len(children))):
        below: list[tuple[float, float]] = []
        shift = 0.0
        for child in children[node]:
            outline = outlines.pop(child)
            shared = list(zip(below, outline, strict=False))
            shift = centres[child] = max((old[1] + gap - new[0] for old, new in shared), default=0)
            below[: len(shared)] = [(old[0], new[1] + shift) for old, new in shared]
            below += [(left + shift, right + shift) for left, right in outline[len(shared) :]]
        for child in children[node]:
            centres[child] -= shift / 2
        outlines[node] = [(-widths[node] / 2, widths[node] / 2)]
        outlines[node] += [(left - shift / 2, right - shift / 2) for left, right in below]
    centres[0] = -min(left for left, _ in outlines[0])
    for node, own in enumerate(children):
        for child in own:
            centres[child] += centres[node]
    return centres


def _sideways(tree: Branching, children: list[list[int]], depths: list[int]) -> Plan:
    nodes = range(len(children))
    wanted = [sum(map(_width, _row(tree, node, WIDEST_ROW))) for node in nodes]
    steps = [(WIDEST - wanted[node]) / depths[node] for node in nodes[1:]]
    step = max(SHORTEST_STEP, min([LONGEST_STEP, *steps]))

    # With a parent between its children, no branch has to pass a box.
    order = [0]
    for node in nodes:
        at = order.index(node)
        order[at : at + 1] = [*children[node][:1], node, *children[node][1:]]
    boxes, conditions, top = dict[int, Label](), dict[int, Label](), 0.0
    for node in order:
        left = step * depths[node]
        test, text = _row(tree, node, min(WIDEST_ROW, max(NARROWEST_ROW, WIDEST - left)))
        height = max(_height(test), _height(text))
        conditions[node] = Label(test, left, top, _width(test) if test else 0, height)
        boxes[node] = Label(text, conditions[node].right, top, _width(text), height)
        top += height + ROW_GAP

    branches = []
    for node in nodes[1:]:
        parent, child = conditions[tree.parents[node]], conditions[node]
        x, y = parent.left + INDENT, parent.top if child.top < parent.top else parent.bottom
        branches.append([(x, y), (x, child.middle), (child.left, child.middle)])
    return Plan([boxes[n] for n in nodes], [conditions[n] for n in nodes], branches, sideways=True)


def _row(tree: Branching, node: int, room: float) -> tuple[list[str], list[str]]:
    """A node's condition and text side by side in this room, in as few lines as they can take."""
    room -= 4 * PAD_ACROSS
    share = max(room / 2, room - length(drawable(tree.conditions[node]), MEASURED))
    text: list[str] = []
    for part in tree.texts[node].split("\n"):
        lines = wrapped(part, MEASURED, share, NAME_LINES)
        joined = " · ".join(text[-1:] + lines)
        if len(lines) == 1 and length(joined, MEASURED) <= share:
            text[-1:] = [joined]
        else:
            text += lines
    room -= _width(text) - 2 * PAD_ACROSS
    return wrapped_condition(tree.conditions[node], MEASURED, room, CONDITION_LINES), text


def _width(lines: Sequence[str]) -> float:
    return max((length(line, MEASURED) for line in lines), default=0) + 2 * PAD_ACROSS


def _height(lines: Sequence[str]) -> float:
    return max(1, len(lines)) * LEADING + 2 * PAD_DOWN
