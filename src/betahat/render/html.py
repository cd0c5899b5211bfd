"""Pages as HTML: a report that stands alone, or a fragment for a notebook."""

import re
from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from betahat.core.characters import safe_text
from betahat.core.values import Page, Table
from betahat.core.version import VERSION
from betahat.render.cells import Column, sheet, worded

# In characters: what fits across a sheet of paper in small type, and the space between columns.
PAPER_WIDTH, GAP = 130, 2
# On paper, longer text than this wraps.
WRAPPED_WIDTH = 36
# A browser would break the line at the exponent's sign, and leave "2e-" for a p-value.
_EXPONENT = re.compile(r"\b\d+(?:\.\d+)?e-\d+\b")


def report_html(pages: Sequence[Page], title: str = "") -> str:
    """One document with the pages in order. It needs no network and runs no script.

    Several pages have a table of contents.
    """
    # Imported here so that showing a result in a notebook does not load matplotlib.
    from betahat.render.pictures import pictures

    template = _templates().get_template("report.html")
    return template.render(pages=pages, title=title, pictures=pictures, version=VERSION)


def fragment_html(page: Page) -> str:
    """What `print` shows, as HTML that takes the notebook's colours and leaves its styles alone."""
    return _templates().get_template("fragment.html").render(page=page)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("betahat.render"),
        autoescape=True,
        finalize=_visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(laid_out=_laid_out, zip=zip, kind=lambda part: type(part).__name__)
    templates.filters["prose"] = _prose
    return templates


def _laid_out(table: Table) -> tuple[list[list[Column]], int, Sequence[str]]:
    """Runs of columns that each fit on paper, the width of the widest, and the notes."""

    def needed(column: Column) -> int:
        return GAP + min(column.width, WRAPPED_WIDTH)

    shown = sheet(worded(table))
    runs = list(shown.runs(PAPER_WIDTH, needed))
    return runs, max(sum(map(needed, run)) for run in runs), shown.notes


def _prose(text: str) -> Markup:
    """Sentences, escaped, whose numbers each stay on one line."""
    escaped = str(escape(_visible(text)))
    return Markup(_EXPONENT.sub(r'<span class="bh-whole">\g<0></span>', escaped))


def _visible(value: object) -> object:
    """Every text that a template writes passes through here before it is escaped."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return safe_text(value, keep_newlines=True)
    return value
