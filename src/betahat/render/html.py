"""Pages as HTML: a report that stands alone, or a fragment for a notebook."""

from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from betahat.core.values import Page
from betahat.core.version import VERSION
from betahat.render.cells import sheet
from betahat.render.characters import safe_text


def report_html(pages: Sequence[Page]) -> str:
    """One document with the pages in order. It needs no network and runs no script."""
    # Imported here so that showing a result in a notebook does not load matplotlib.
    from betahat.render.pictures import pictures

    template = _templates().get_template("report.html")
    return template.render(pages=pages, pictures=pictures, version=VERSION)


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
    templates.globals.update(sheet=sheet, zip=zip, kind=lambda part: type(part).__name__)
    return templates


def _visible(value: object) -> object:
    """Every text that a template writes passes through here before it is escaped."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return safe_text(value, keep_newlines=True)
    return value
