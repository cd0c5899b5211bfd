"""Blocks of panels on a matplotlib figure, and that figure as the bytes of a file."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from betahat.render.drawing.frame import EDGE
from betahat.render.drawing.layout import AMONG_OTHERS, Block
from betahat.render.drawing.lettering import fitted, lettered
from betahat.render.drawing.style import HEADING_SIZE, PAPER

POINTS_PER_INCH = 72
SCREEN_DPI = 100
SHARP_DPI = 192
HEADING_ROOM = 2 * HEADING_SIZE

# Without their dates, equal charts give equal files.
_UNDATED: dict[str, dict[str, None]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


class ChartFigure(Figure):
    """A figure that notebooks can show. For a plain one they need pyplot to have been loaded."""

    def _repr_png_(self) -> bytes:
        return file_bytes(self, "png", SCREEN_DPI)


def figure_of(blocks: Sequence[Block], dpi: float = SCREEN_DPI) -> Figure:
    """The blocks, one below another."""
    width = max((block.width for block in blocks), default=AMONG_OTHERS[0])
    height = sum(block.height + HEADING_ROOM * bool(block.heading) for block in blocks) or EDGE
    size = (width / POINTS_PER_INCH, height / POINTS_PER_INCH)
    figure = ChartFigure(size, dpi, facecolor=PAPER)
    figure.set_layout_engine("none")
    top = height
    for block in blocks:
        if block.heading:
            heading = fitted(block.heading, HEADING_SIZE, width - 2 * EDGE)
            top -= HEADING_ROOM
            figure.text(
                EDGE / width, (top + 4) / height, heading, **lettered(heading, HEADING_SIZE)
            )
        for place in block.places:
            bottom = top - place.top - place.height
            box = (place.left / width, bottom / height, place.width / width, place.height / height)
            place.frame.draw(figure.add_axes(box), place.width, place.height, place.margins)
        top -= block.height
    return figure


def file_bytes(figure: Figure, format: str, dpi: float = SHARP_DPI) -> bytes:
    """The figure as a png, svg or pdf file."""
    file = io.BytesIO()
    figure.savefig(file, format=format, dpi=dpi, metadata=_UNDATED.get(format))
    return file.getvalue()


def compact_png(block: Block) -> bytes:
    """A block as a PNG with a palette, a fraction of the size and quicker to compress."""
    canvas = FigureCanvasAgg(figure_of([block], SHARP_DPI))
    canvas.draw()  # type: ignore[no-untyped-call]
    pixels = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")  # type: ignore[no-untyped-call]
    file = io.BytesIO()
    reduced = pixels.quantize(256, Image.Quantize.FASTOCTREE)
    # Averaging leaves the background a shade off white, which would show against the page.
    palette = np.array(reduced.getpalette(), dtype=np.uint8).reshape(-1, 3)
    palette[palette.min(axis=1) >= 250] = 255
    reduced.putpalette(palette.tobytes())
    reduced.save(file, "png")
    return file.getvalue()
