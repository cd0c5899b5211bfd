"""Whatever has a page: it prints, shows in a notebook, reports, and exports its tables."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from betahat.core.errors import OptionError, listed, suggestion
from betahat.core.output import PathLike, as_path, is_among, replacing
from betahat.core.values import Facts, Finding, Page, Table
from betahat.results.frames import Frames

_MARKDOWN, _LATEX = (".md", ".markdown", ".qmd"), (".tex",)


class Presented(ABC):
    """Every view of a page. A subclass supplies the values."""

    @abstractmethod
    def _page(self) -> Page:
        """What is printed."""

    def _report(self) -> Page:
        return self._page()

    def _data_files(self) -> tuple[Path, ...]:
        return ()

    def _frames(self) -> Frames:
        return {}

    def _unprinted_tables(self) -> dict[str, Table]:
        return {}

    def report(self, path: PathLike, *, title: str | None = None) -> None:
        """Write one self-contained HTML file. `betahat.report` takes several results."""
        from betahat.results.report import report

        report(self, path=path, title=title)

    def to_markdown(self, table: str | int | None = None) -> str:
        """The printed tables as Markdown. `table` picks one, as in `export`."""
        from betahat.render.markdown import tables_markdown

        return tables_markdown(self._chosen_tables(table))

    def to_latex(self, table: str | int | None = None) -> str:
        """The printed tables as LaTeX for booktabs. `table` picks one, as in `export`."""
        from betahat.render.latex import tables_latex

        return tables_latex(self._chosen_tables(table))

    def export(self, path: PathLike, table: str | int | None = None) -> None:
        """Write the printed tables to a Markdown (.md) or LaTeX (.tex) file.

        Args:
            path: The file, whose ending gives the format.
            table: Only the table with this title, or this number counted from 1. "tidy" is all
                of a result's `tidy()`.
        """
        ending = as_path(path).suffix.lower()
        if ending not in (*_MARKDOWN, *_LATEX):
            raise OptionError(
                f"A table's file must end in .md for Markdown or .tex for LaTeX, unlike '{path}'."
            )
        self._require_other_file(path)
        text = self.to_latex(table) if ending in _LATEX else self.to_markdown(table)
        with replacing(path) as file:
            file.write(text.encode())

    def _chosen_tables(self, wanted: str | int | None) -> list[Table]:
        page = self._page()
        parts = [part for part in page.parts if isinstance(part, Table | Facts)]
        facts = (item for part in parts if isinstance(part, Facts) for item in part.items)
        event = next((item for item in facts if item[0] == "Event"), None)
        # In a paper each table floats apart, so the event belongs under the numbers it explains.
        parts = [x for x in parts if not (isinstance(x, Facts) and list(x.items) == [event])]
        tables = [part.as_table() if isinstance(part, Facts) else part for part in parts]
        main = next((place for place, part in enumerate(parts) if isinstance(part, Table)), 0)
        if wanted is not None:
            tables, main = [self._one_table(tables, wanted)], 0
        notes = [tables[main].note, f"Event: {event[1]}." if event else "", caveats(page.findings)]
        tables[main] = replace(tables[main], note=" ".join(filter(None, notes)))
        return tables

    def _one_table(self, printed: Sequence[Table], wanted: object) -> Table:
        if type(wanted) is int and 1 <= wanted <= len(printed):
            return printed[wanted - 1]
        name = wanted.casefold() if isinstance(wanted, str) else None
        titled = (table for table in printed if name and table.title.casefold() == name)
        if table := next(titled, None):
            return table
        unprinted = self._unprinted_tables()
        if name in unprinted:
            return unprinted[name]
        hint = suggestion(str(wanted), [*(table.title for table in printed), *unprinted])
        choices = [
            f"{number} or '{table.title}'" if table.title else str(number)
            for number, table in enumerate(printed, 1)
        ]
        raise OptionError(
            f"There is no table {wanted!r}.{hint} Choose among "
            f"{listed([*choices, *map(repr, unprinted)], 30)}."
        )

    def _require_other_file(self, path: PathLike) -> None:
        if is_among(path, self._data_files()):
            raise OptionError(f"'{path}' is the data of this result. Write to another file.")

    def __repr__(self) -> str:
        from betahat.render.text import page_text

        return page_text(self._page())

    def _repr_html_(self) -> str:
        from betahat.render.html import fragment_html

        return fragment_html(self._page())


def caveats(findings: Sequence[Finding]) -> str:
    """The findings that a table must carry, since its numbers would mislead without them."""
    return " ".join(
        finding.message
        for finding in findings
        if finding.severity == "invalid" or finding.code == "after_selection"
    )
