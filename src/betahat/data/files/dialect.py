"""Which character separates the cells, and splitting text into rows with it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import dropwhile

from betahat.core.errors import DataError
from betahat.data.files.header import HEAD_ROWS
from betahat.data.files.settings import ONE_COLUMN
from betahat.data.files.shape import Row
from betahat.data.files.spelling import is_number, is_value, is_word

# In order of preference: the rarer a character is within cells, the more its presence says.
_SEPARATORS = "\t;|, "
_QUOTED = r'(?<![^\s,;|])"(?:\\"(?![,;|\t\n])|[^"]|"")*+"(?![^\s,;|])'
_SAMPLE_LINES = 40


def strip_declarations(text: str) -> tuple[str, str | None]:
    """Blank out what describes the table, keeping its lines, and give any declared separator.

    That is Excel's `sep=;` line, a Markdown code fence, NumPy's `#` before the column names and
    the preamble of a NIST reference file.
    """
    if declared := re.match(r'"?sep=([^\n"])"?[,;\t]*\n', text, re.IGNORECASE):
        return text[declared.end() - 1 :], declared[1]
    if text.startswith("```"):
        return re.sub(r"\A```.*|```\s*\Z", "", text), None
    if text.startswith("NIST/ITL StRD") and "\nData:" in text:
        preamble, _, table = text.rpartition("\nData:")
        return "\n" * (preamble.count("\n") + 1) + table, " "
    if re.match(r"# [^\n]+\n[-+ ]?[0-9]", text):
        return text[2:], None
    return text, None


def find_separator(text: str) -> str:
    """The separator that makes the most regular table, with " " standing for runs of spaces."""
    unquoted = re.sub(_QUOTED, '""', text) if '"' in text else text
    table, _, notes = unquoted.rstrip().rpartition("\n\n")
    if notes.count("\n") < 2 and table.count("\n") > 5 and not re.search("[\t;|]|,[^ ]", notes):
        unquoted = table  # What follows a gap at the end may be prose.
    lines = [line for line in unquoted.split("\n", 4 * HEAD_ROWS)[: 4 * HEAD_ROWS] if line.strip()]
    if len(lines) > _SAMPLE_LINES:
        lines = lines[: _SAMPLE_LINES // 4] + lines[:HEAD_ROWS][-3 * _SAMPLE_LINES // 4 :]
    if not lines or _is_column_of_numbers(lines) or _is_column_of_sentences(lines):
        return ONE_COLUMN
    scores = {separator: _regularity(lines, separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else ONE_COLUMN


def split_rows(text: str, separator: str, label: str, first: int = 1) -> Iterator[Row]:
    """The rows that are not blank. A row whose cells hold line breaks counts once."""
    if separator == " ":
        # R's write.table escapes a quote with a backslash.
        text = text.replace('\\"', '""')
        lines: Iterator[str] = (
            line.replace("\t", " ").replace("\u00a0", " ").strip() + "\n"
            for line in io.StringIO(text)
        )
    else:
        lines = io.StringIO(text)
    # The module's own limit of 128 kB a cell is less than some documents take.
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    held: list[str] = []
    reader = csv.reader(_recorded(lines, held), delimiter=separator, skipinitialspace=True)
    for number, cells in enumerate(reader, start=first):
        if len(held) > 1 or (cells and cells[-1].endswith("\n")):
            _require_closed_quotes("".join(held), number, label)
        held.clear()
        if any(map(str.strip, cells)):
            yield Row(number, cells)


def _recorded(lines: Iterator[str], held: list[str]) -> Iterator[str]:
    for line in lines:
        held.append(line)
        # A quote still open at the end of the text shows by taking in the last line end.
        yield line if line.endswith("\n") else line + "\n"


def _require_closed_quotes(record: str, number: int, label: str) -> None:
    """Refuse a stray quote, which would swallow the rows after it."""
    if "\n" in re.sub(_QUOTED, "", record).removesuffix("\n") or record.count('"') % 2:
        opening = record.partition("\n")[0]
        raise DataError(
            f"Row {number} of {label} opens a quote that is not closed: {opening[:60]!r}. Close "
            "the quote or remove it."
        )


def _is_column_of_numbers(lines: Sequence[str]) -> bool:
    """Whether lines such as `1,5` are one number each, as they are under a single name."""
    start = next((i for i, line in enumerate(lines) if is_number(line.strip())), 0)
    if not start or any(separator in lines[start - 1] for separator in "\t;|,"):
        return False
    numbers = [line.strip() for line in lines[start:] if is_number(line.strip())]
    spaced = " " in lines[start - 1].strip() and all(re.search("[0-9] [0-9]", n) for n in numbers)
    return not spaced and 2 * len(numbers) > len(lines) - start


def _is_column_of_sentences(lines: Sequence[str]) -> bool:
    """Whether one word heads lines whose commas and semicolons are only punctuation."""
    if not (re.fullmatch(r"\w+", lines[0].strip()) and is_word(lines[0].strip())):
        return False
    body = "\n".join(lines[1:])
    if not re.search("[,;] ", body) or re.search(
        r"[\t|]|[,;](?! )|, \"", re.sub(r"\d,\d", "", body)
    ):
        return False
    # The cells of a table that was typed with a space after each comma are seldom phrases.
    cells = [cell.strip() for cell in re.split(r"[,;] |\n", body)]
    even = len({len(re.findall("[,;] ", line)) for line in lines[1:]}) == 1
    return not even or (
        not any(map(is_value, cells))
        and " " in cells[0]
        and 2 * sum(" " in x for x in cells) > len(cells)
    )


def _regularity(lines: Sequence[str], separator: str) -> float:
    """Points for rows of one width, for cells free of other separators and for a header."""
    if not any(separator in line for line in lines):
        return 0
    rows = [line.split(None if separator == " " else separator) for line in lines]
    widths = Counter(len(cells) for cells in reversed(rows) if len(cells) > 1)
    if not widths or (2 * widths.total() <= len(rows) and len(rows[-1]) < 2):
        return 0
    width, count = widths.most_common(1)[0]
    regular = [[cell.strip() for cell in cells[:30]] for cells in rows if len(cells) == width]
    clean = sum(not any(map(_holds_separator, cells)) for cells in regular)
    headed = any(
        len(cells) in (width, max(width - 1, 2)) and not any(map(is_value, cells[:30]))
        for cells in rows[: _SAMPLE_LINES // 2]
    )
    if separator == " ":
        if _is_tabbed(lines, width):
            return 0
        # Spaces also part the words of a single column of text.
        tabular = any(not is_word(cell) or cell == '""' for cell in regular[-1])
        aligned = sum("  " in line for line in lines) >= count
        full = count == len(rows) and (width > 2 or not all(map(str.istitle, regular[-1])))
        labelled = headed or len(rows[0]) > 1 or lines[0].startswith('"')
        if not ((tabular or aligned or full) and labelled) or 2 * clean <= count:
            return 0
        if 2 * count < len(rows) and not all(map(is_value, regular[-1][1:])):
            return 0
    return (count + clean) / len(rows) + headed


def _is_tabbed(lines: Sequence[str], width: int) -> bool:
    """Whether tabs part a header and the rows that spaces would, so spaces add only titles."""
    rows = (re.split(" *\t *", line.strip()) for line in lines)
    header, *body = [*dropwhile(lambda cells: len(cells) != width, rows)] or [[]]
    body = [cells for cells in body if len(" ".join(cells).split()) == width]
    return (
        bool(body)
        and not any(map(is_value, header))
        and any(map(is_value, body[-1]))
        and all(len(cells) == width for cells in body)
    )


def _holds_separator(cell: str) -> bool:
    return bool(re.search(r"[\t;|]|,(?! )", cell)) and not is_number(cell)
