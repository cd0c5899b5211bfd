"""Pages and tables as plain aligned text."""

from collections.abc import Sequence

from betahat.core.characters import safe_text, width
from betahat.core.values import Columns, Facts, Finding, Page, Paragraph, Part, Table
from betahat.render.cells import Column, justified, sheet

PROSE_WIDTH = 88
TABLE_WIDTH = 120
GAP = "  "


def page_text(page: Page) -> str:
    """What `print` shows of a result: its heading, its parts but the charts, and its findings."""
    blocks = [
        _lines(_wrapped(page.title), _wrapped(page.subtitle)),
        *map(_part_text, page.parts),
        *map(_finding_text, page.findings),
    ]
    return "\n\n".join(block for block in blocks if block)


def table_text(table: Table) -> str:
    """A table under its title. One that is too wide goes on below, with its first column again."""
    shown = sheet(table)
    runs = shown.runs(TABLE_WIDTH + len(GAP), lambda column: column.width + len(GAP))
    blocks = [_run_text(columns, table.foot) for columns in runs]
    return _lines(_wrapped(table.title), "\n\n".join(blocks), *map(_wrapped, shown.notes))


def listing_text(columns: Columns) -> str:
    """A plain table with each row on one line, however wide."""
    shown = sheet(Table("", columns), "--output")
    rows = zip(*map(_padded, shown.columns), strict=True)
    return _lines(*(GAP.join(row).rstrip() for row in rows), *shown.notes)


def _part_text(part: Part) -> str:
    match part:
        case Table():
            return table_text(part)
        case Facts():
            return _facts_text(part)
        case Paragraph():
            return _wrapped(part.text)
        case _:
            return ""


def _facts_text(facts: Facts) -> str:
    labels = justified([safe_text(label) for label, _ in facts.items])
    rows = [
        _wrapped(value, label + GAP) for label, (_, value) in zip(labels, facts.items, strict=True)
    ]
    return _lines(_wrapped(facts.title), *rows)


def _finding_text(finding: Finding) -> str:
    label = f"{finding.severity.capitalize()}: "
    remedy = _wrapped(finding.remedy, " " * len(label))
    return _lines(_wrapped(finding.message, label), remedy)


def _padded(column: Column) -> list[str]:
    return justified([column.header, *column.cells], column.align)


def _run_text(columns: Sequence[Column], foot: int) -> str:
    lines = [GAP.join(row) for row in zip(*map(_padded, columns), strict=True)]
    if foot:
        lines.insert(-foot, "-" * width(lines[0]))
    return "\n".join(line.rstrip() for line in lines)


def _wrapped(text: str, label: str = "") -> str:
    """Text folded to the width, hanging from its label. `textwrap` cannot measure accents."""
    indent = width(label)
    room = max(PROSE_WIDTH - indent, PROSE_WIDTH // 3)
    first, *words = safe_text(text).split(" ")
    lines = [first]
    for word in words:
        if width(lines[-1]) + 1 + width(word) <= room:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return (label + f"\n{' ' * indent}".join(lines)).rstrip()


def _lines(*texts: str) -> str:
    return "\n".join(text for text in texts if text)
