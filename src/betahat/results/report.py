"""One HTML report of one result or of several."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from betahat.core.charts import Chart
from betahat.core.errors import OptionError
from betahat.core.output import PathLike, replacing
from betahat.core.progress import working
from betahat.core.values import Facts, Page, Paragraph, Part
from betahat.results.frames import told_apart
from betahat.results.presented import Presented


def report(
    *results: Presented | Mapping[str, Presented] | Sequence[Presented],
    path: PathLike,
    title: str | None = None,
) -> None:
    """Write results to one HTML file that needs no network and runs no script.

    Each result has its conclusion, findings, tables and figures, and then the call that made it.
    Several have a table of contents, with each one's conclusion.

    Args:
        results: Results and model tables, a list of them, or a dict of them by heading.
        path: The file to write.
        title: The heading of the whole report.

    >>> import betahat as bh
    >>> penguins = bh.datasets.penguins()
    >>> fit = bh.lm("body_mass_g ~ species", penguins)
    >>> bh.report(fit, bh.anova(fit), path="mass.html", title="Body mass")
    """
    from betahat.render.html import report_html

    named = named_results("report", results)
    require_title(title)
    for _, result in named:
        result._require_other_file(path)
    with working("Writing the report"):
        pages = [_arranged(result._report(), name) for name, result in named]
        frames = [result._frames() for _, result in named]
        calls = told_apart([(x.call, own) for x, own in zip(pages, frames, strict=True)])[0]
        pages = [replace(page, call=call) for page, call in zip(pages, calls, strict=True)]
        document = report_html(pages, title or "")
    with replacing(path) as file:
        file.write(document.encode(errors="replace"))


def named_results(function: str, given: Sequence[Any]) -> list[tuple[str, Any]]:
    """Results, from arguments, a list or a dict, each with its key or else ""."""
    only = given[0] if len(given) == 1 else given
    if isinstance(only, Mapping):
        named = [(str(name), result) for name, result in only.items()]
    else:
        named = [("", result) for result in (only if isinstance(only, list | tuple) else given)]
    if not named:
        raise OptionError(f"The function {function} needs at least one result, and got none.")
    for number, (_, result) in enumerate(named, 1):
        if not isinstance(result, Presented):
            raise OptionError(
                f"The function {function} takes results, such as that of lm, but number {number} "
                f"is a {type(result).__name__}. A saved result is opened with betahat.load."
            )
    return named


def require_title(title: object) -> None:
    """Refuse a title that is not text."""
    if not isinstance(title, str | None):
        raise OptionError(f"The option title must be text, but it is {title!r}.")


def _arranged(page: Page, name: str) -> Page:
    """Figures follow the tables, and the conclusion that opens a report is not said again."""
    parts: list[Part] = []
    for part in sorted(page.parts, key=lambda part: isinstance(part, Chart)):
        if isinstance(part, Facts) and [text for _, text in part.items] == [page.lead]:
            continue
        if not isinstance(part, Paragraph):
            parts.append(part)
        elif part.text not in page.lead:
            parts.append(Paragraph(part.text.removeprefix(page.lead).lstrip()))
    if name:
        subtitle = ": ".join(filter(None, [page.title, page.subtitle]))
        page = replace(page, title=name, subtitle=subtitle)
    return replace(page, parts=parts)
