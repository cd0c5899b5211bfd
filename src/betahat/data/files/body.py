"""Naming the columns under a header, and leaving out those that hold no data."""

from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from betahat.core.errors import DataError
from betahat.core.values import Finding
from betahat.data.files.cells import Origin, all_match, any_match
from betahat.data.files.header import Header
from betahat.data.files.shape import Row

# Notes below a table are looked for among this many rows.
FOOTER_ROWS = 20


def name_columns(
    columns: Sequence[pl.Series], header: Header, origin: Origin, separator: str | None
) -> tuple[dict[int, pl.Series], list[Finding]]:
    """The named columns by their position, and what was done about those with no name."""
    named, findings = {}, list(header.findings)
    leading = True
    for position, (column, name) in enumerate(zip(columns, header.names, strict=True)):
        if not name:
            texts = column.cast(pl.String)
            if all_match(texts, r"\s*"):
                continue
            if leading and len(columns) > 1 and _are_row_names(texts, header, origin, separator):
                findings += _row_names_left_out(texts, origin)
                if header.row_names and separator == ",":
                    findings += _split_at_commas(columns[1:], header, origin)
                leading = False
                continue
            name = "row_names" if leading else f"column_{position + 1}"
            while name in header.names:
                name += "_"
            message = (
                f"Column {position + 1} of {origin.label} has no name in row {header.number}, "
                f"so it is called '{name}'."
            )
            findings.append(Finding("unnamed_column", message, "Name it in the file.", "note"))
        named[position] = column.alias(name)
        leading = False
    return named, findings


def split_footer(rows: Sequence[Row], label: str) -> tuple[Sequence[Row], list[Finding]]:
    """The last rows of a table without the notes that follow it after a gap."""
    if max(sum(map(bool, row.cells)) for row in rows) < 2:
        return rows, []
    end, worded = len(rows), False
    # In a table whose own labels end in colons, "Source:" beside a value is one more row.
    pairs = not any(cell.strip().endswith(":") for cell in rows[0].cells)
    for index in range(len(rows) - 1, 0, -1):
        filled = [cell.strip() for cell in rows[index].cells if cell.strip()]
        if len(filled) > 1 and not (pairs and len(filled) == 2 and filled[0].endswith(":")):
            break
        # A single word may head the notes, but is no note alone.
        if not (" " in filled[0] or ":" in filled[0] or (worded and filled[0].isalpha())):
            break
        worded = True
        if rows[index - 1].number + 1 < rows[index].number:
            end = index
    if end == len(rows):
        return rows, []
    text = " ".join(cell.strip() for cell in rows[end].cells if cell.strip())
    message = (
        f"In {label}, the text below the table is skipped, from row {rows[end].number} "
        f"({text[:60]!r})."
    )
    remedy = "If it belongs to the table, remove the blank row above it."
    return rows[:end], [Finding("footer_rows", message, remedy, "note")]


def _are_row_names(texts: pl.Series, header: Header, origin: Origin, separator: str | None) -> bool:
    """Whether a first column with no name only labels the rows, as in files from R and pandas."""
    whole, distinct = all_match(texts, "[0-9]+"), texts.n_unique() == len(texts)
    if not header.row_names:
        return whole and distinct
    # An unquoted decimal comma in each row also gives one cell too many.
    if not distinct or (separator == "," and whole and not _counts_rows(texts)):
        raise DataError(
            f"The header of {origin.label} in row {header.number} has {len(header.names) - 1} "
            f"names, but row {origin.rows[0]} has {len(header.names)} cells. Name every column, "
            "and put quotes around any value that contains the separator."
        )
    return True


def _split_at_commas(columns: Sequence[pl.Series], header: Header, origin: Origin) -> list[Finding]:
    """A number with a decimal comma and no quotes also leaves the header one cell short."""
    texts = [column.head(100).cast(pl.String) for column in columns]
    if any(any_match(text, "[0-9][.][0-9]") for text in texts):
        return []
    for whole, fraction in pairwise(texts):
        if all_match(whole, "-?[0-9]+") and all_match(fraction, "[0-9]+"):
            message = (
                f"The header of {origin.label} in row {header.number} is one cell short, so each "
                f"row's first cell is left out as its name. But '{whole[0]},{fraction[0]}' in row "
                f"{origin.rows[0]} may be one number."
            )
            remedy = "If it is, put quotes around such numbers, or save the file with semicolons."
            return [Finding("split_numbers", message, remedy)]
    return []


def _counts_rows(texts: pl.Series) -> bool:
    start = int(texts[0] != "0")
    return texts.cast(pl.Int64, strict=False).equals(
        pl.int_range(start, start + len(texts), eager=True)
    )


def _row_names_left_out(texts: pl.Series, origin: Origin) -> list[Finding]:
    if _counts_rows(texts):
        return []
    message = (
        f"The first column of {origin.label} has no name, so its values, such as {texts[0]!r}, "
        "are taken for row names and left out."
    )
    return [Finding("row_names", message, "Name the column in the file to keep it.", "note")]
