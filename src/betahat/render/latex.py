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
_WRAPPED_SHARE, _WRAPPED_SHARE_OF_SEVERAL = 0.55, 0.45
# In digits: a line of LaTeX's article class, and the space between columns, in two sizes of type.
_ROOM, _GAP, _SMALL_ROOM, _SMALL_GAP = 65, 2.4, 77, 1.4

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
_POWER = re.compile(r"\de[-+]\d")
_LETTERS = {"left": "l", "right": "r", "centre": "c"}


def tables_latex(tables: Sequence[Table]) -> str:
    r"""The tables for `\input`, under a comment that names the packages they need."""
    code = "\n\n".join(map(_table, tables))
    packages = "booktabs,longtable" if r"\begin{longtable}" in code else "booktabs"
    return f"% Needs \\usepackage{{{packages}}}\n{code}\n"


def _table(table: Table) -> str:
    """A wide table is set smaller, and what still does not fit goes on below."""
    shown = whole_sheet(table)
    long = sum(map(_wraps, shown.columns))
    share = _WRAPPED_SHARE if long == 1 else _WRAPPED_SHARE_OF_SEVERAL

    def needed(column: Column, room: int, gap: float) -> float:
        return gap + (share * room if _wraps(column) else _set_width(column))

    small = sum(needed(column, _ROOM, _GAP) for column in shown.columns) > _ROOM
    runs = list(shown.runs(_SMALL_ROOM, lambda column: needed(column, _SMALL_ROOM, _SMALL_GAP)))
    size = [r"\footnotesize\setlength{\tabcolsep}{3pt}"] if small else []
    caption = [rf"\caption{{{_escaped(table.title)}}}"] if table.title else []
    notes = [rf"\par\smallskip{{\footnotesize {_escaped(note)}\par}}" for note in shown.notes]
    # A further run costs its headings and rules too.
    height = len(runs) * (len(shown.columns[0].cells) + 3) - 3
    lines: list[str] = []
    for run in runs:
        layout = "".join(
            rf"p{{{share}\linewidth}}" if _wraps(x) else _LETTERS[x.align] for x in run
        )
        columns = [justified(_cells(column), column.align) for column in run]
        header, *rows = (" & ".join(row) + r" \\" for row in zip(*columns, strict=True))
        if table.foot:
            rows.insert(-table.foot, r"\midrule")
        head = [r"\toprule", *([header, r"\midrule"] if shown.has_headers else [])]
        if height > MOST_ROWS_IN_A_FLOAT:
            # Every longtable takes a number, with a caption or without.
            before = [r"\addtocounter{table}{-1}"] if lines else []
            first = [] if lines else [line + r" \\" for line in caption]
            lines += [*before, rf"\begin{{longtable}}{{{layout}}}", *first, *head, r"\endfirsthead"]
            lines += [*head, r"\endhead", *rows, r"\bottomrule", r"\end{longtable}"]
        else:
            lines += [*[r"\par\medskip"] * bool(lines), rf"\begin{{tabular}}{{{layout}}}"]
            lines += [*head, *rows, r"\bottomrule", r"\end{tabular}"]
    if height > MOST_ROWS_IN_A_FLOAT:
        lines = [r"\begingroup", *size, *lines, r"\endgroup"] if small else lines
        return "\n".join([*lines, *notes])
    opening = [r"\begin{table}[htbp]", r"\centering", *caption, *[r"\smallskip"] * len(caption)]
    return "\n".join([*opening, *size, *lines, *notes, r"\end{table}"])


def _wraps(column: Column) -> bool:
    return column.align == "left" and any(width(cell) > LONGEST_LINE for cell in column.cells)


def _set_width(column: Column) -> float:
    """About how many digits wide a column is once it is typeset."""

    def of_text(text: str) -> float:
        broad = sum(x.isupper() or x in "mw%<>=+-→" for x in text)
        thin = sum(x in " .,:;()[]fijlt" for x in text)
        return width(text) + 0.6 * broad - 0.35 * thin + 2 * bool(_POWER.search(text))

    return max(of_text(text.strip()) for text in (column.header, *column.cells))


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
