"""Charts as a matplotlib figure or an image file. Neither pyplot nor rcParams is touched."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from betahat.core.charts import Chart
from betahat.core.options import require_choice
from betahat.render.drawing.canvas import figure_of, file_bytes
from betahat.render.drawing.layout import blocks_for

FORMATS = ("png", "svg", "pdf")


def draw(charts: Sequence[Chart]) -> Figure:
    """One figure with the panels of all the charts."""
    return figure_of(blocks_for(charts))


def image(figure: Figure, format: str) -> bytes:
    """A figure as the contents of a png, svg or pdf file."""
    require_choice("format", format.lower(), FORMATS)
    return file_bytes(figure, format.lower())
