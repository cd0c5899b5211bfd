"""Tables as Markdown's pipe tables, which GitHub, Pandoc, Quarto and Jupyter all read."""

import re
from collections.abc import Sequence

from betahat.core.characters import safe_text
from betahat.core.values import Table
from betahat.render.cells import Column, justified, whole_sheet

# An underscore inside a word is no emphasis, and column names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|$~^]|(?<![^\W_])_|_(?![^\W_])")
# Not every reader takes a backslash before these.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_OPENS_A_BLOCK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+#:=]))")
_RULES = {"left": (":", "-"), "right": ("-", ":"), "centre": (":", ":")}
_NARROWEST = 3


def tables_markdown(tables: Sequence[Table]) -> str:
    """Each table under its title and above its notes."""
    return "\n\n".join(map(_table, tables)) + "\n"


def _table(table: Table) -> str:
    shown = whole_sheet(table)
    rows = zip(*map(_column, shown.columns), strict=True)
    blocks = [
        f"**{_escaped(table.title)}**" if table.title.strip() else "",
        "\n".join(f"| {' | '.join(row)} |" for row in rows),
        *(_OPENS_A_BLOCK.sub(r"\1\\", _escaped(note)) for note in shown.notes),
    ]
    return "\n\n".join(filter(None, blocks))


def _column(column: Column) -> list[str]:
    texts = map(_escaped, [column.header, *column.cells])
    rule, header, *cells = justified(["-" * _NARROWEST, *texts], column.align)
    left, right = _RULES[column.align]
    return [header, f"{left}{'-' * (len(rule) - 2)}{right}", *cells]


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", safe_text(text).strip()).translate(_ENTITIES)
