"""Tables as LaTeX, ruled with booktabs. Letters stay as they are, in UTF-8."""

import re
import unicodedata
from collections.abc import Sequence

from betahat.core.characters import safe_text, width
from betahat.core.values import Table
from betahat.render.cells import Column, justified, whole_sheet

# A float cannot break, and silently loses the rows that pass the foot of the page.
MOST_ROWS_IN_A_FLOAT = 40
# A column of longer texts than this wraps.
LONGEST_LINE = 45

_COMMANDS = {
    **{character: "\\" + character for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    # At the start of a row, these would be read as options of the command before them.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    # Under babel this is a command in many languages.
    '"': r"\texttt{\char34}",
}
# pdfLaTeX stops at these.
_SIGNS = {
    "−": "-",
    "≤": r"\leq",
    "≥": r"\geq",
    "≠": r"\neq",
    "≈": r"\approx",
    "∞": r"\infty",
    "√": r"\surd",
    "∈": r"\in",
    **{digit: f"_{value}" for value, digit in enumerate("₀₁₂₃₄₅₆₇₈₉")},
}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
_TO_LATEX = str.maketrans(_COMMANDS | {sign: f"${code}$" for sign, code in _SIGNS.items()})
# A Greek letter on its own is a symbol. Beside others it is part of a word.
_GREEK_SYMBOL = re.compile(f"(?<![Ά-ώ])[{_GREEK}](?![Ά-ώ])")
# Doubled, these would merge into dashes and quotation marks.
_LIGATURE = re.compile(r"([-',])(?=\1)")
_IN_A_FIGURE = re.compile(
    r"(?P<stars>(?:\{\*\})+$)|(?<=\d)e(?P<power>[-+]\d+)\b|(?<![\w-])-(?=\d|Inf)"
)
_LETTERS = {"left": "l", "right": "r", "centre": "c"}


def tables_latex(tables: Sequence[Table]) -> str:
    r"""The tables for `\input`, under a comment that names the packages they need."""
    code = "\n\n".join(map(_table, tables))
    packages = "booktabs,longtable" if r"\begin{longtable}" in code else "booktabs"
    return f"% Needs \\usepackage{{{packages}}}\n{code}\n"


def _table(table: Table) -> str:
    shown = whole_sheet(table)
    layout = "".join(map(_layout, shown.columns))
    columns = [justified(_cells(column), column.align) for column in shown.columns]
    header, *rows = (" & ".join(row) + r" \\" for row in zip(*columns, strict=True))
    if table.foot:
        rows.insert(-table.foot, r"\midrule")
    head = [r"\toprule", *([header, r"\midrule"] if shown.has_headers else [])]
    caption = [rf"\caption{{{_escaped(table.title)}}}"] if table.title else []
    notes = [rf"\par\smallskip{{\footnotesize {_escaped(note)}\par}}" for note in shown.notes]
    if len(rows) > MOST_ROWS_IN_A_FLOAT:
        first = [*(line + r" \\" for line in caption), *head, r"\endfirsthead", *head, r"\endhead"]
        lines = [rf"\begin{{longtable}}{{{layout}}}", *first, *rows, r"\bottomrule"]
        return "\n".join([*lines, r"\end{longtable}", *notes])
    body = [rf"\begin{{tabular}}{{{layout}}}", *head, *rows, r"\bottomrule", r"\end{tabular}"]
    opening = [r"\begin{table}[htbp]", r"\centering", *caption, *[r"\smallskip"] * len(caption)]
    return "\n".join([*opening, *body, *notes, r"\end{table}"])


def _layout(column: Column) -> str:
    wraps = column.align == "left" and any(width(cell) > LONGEST_LINE for cell in column.cells)
    return r"p{0.55\linewidth}" if wraps else _LETTERS[column.align]


def _cells(column: Column) -> list[str]:
    cells = [_escaped(cell) for cell in column.cells]
    if column.align != "left":
        cells = [_IN_A_FIGURE.sub(_typeset, cell) for cell in cells]
    return [_escaped(column.header), *cells]


def _typeset(found: re.Match[str]) -> str:
    if found["stars"]:
        return f"$^{{{'*' * found['stars'].count('*')}}}$"
    return rf"${{}}\times10^{{{int(found['power'])}}}$" if found["power"] else "$-$"


def _escaped(text: str) -> str:
    composed = unicodedata.normalize("NFC", safe_text(text).strip())
    return _GREEK_SYMBOL.sub(_greek, _LIGATURE.sub(r"\1{}", composed.translate(_TO_LATEX)))


def _greek(found: re.Match[str]) -> str:
    name = unicodedata.name(found.group()).split()[-1].replace("LAMDA", "LAMBDA")
    return f"$\\{name.capitalize() if found.group().isupper() else name.lower()}$"
