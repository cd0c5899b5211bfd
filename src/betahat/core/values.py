"""The values that a result presents itself as. Every string in them is plain text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from betahat.core.arrays import Array
from betahat.core.charts import Chart

Cell: TypeAlias = str | int | float | bool | None
Columns: TypeAlias = Mapping[str, Sequence[Cell] | Array]
Severity: TypeAlias = Literal["note", "caution", "invalid"]


@dataclass(frozen=True)
class Finding:
    """Something that a fit noticed, and what to do about it.

    A "note" informs, a "caution" weakens the conclusions, and "invalid" means that some of the
    numbers cannot be used. The last is also raised as a `BetahatWarning`.
    """

    code: str
    message: str
    remedy: str
    severity: Severity = "caution"


@dataclass(frozen=True)
class Table:
    """Named columns of equal length. None and NaN are missing.

    A column whose name ends in `p_value` is shown as p-values. `headers` gives the heading to
    show for a column where that is not its name, and `absent` is what a missing cell shows.
    With `centred`, all columns but the first hold figures that are already written. The last
    `foot` rows lie under a rule.
    """

    title: str
    columns: Columns
    headers: Mapping[str, str] = field(default_factory=dict)
    note: str = ""
    absent: str = "NA"
    centred: bool = False
    foot: int = 0


def as_columns(rows: Sequence[Mapping[str, Cell]], names: Iterable[str]) -> dict[str, list[Cell]]:
    """Rows as columns. A cell that a row lacks is missing."""
    return {name: [row.get(name) for row in rows] for name in names}


@dataclass(frozen=True)
class Facts:
    """Labelled figures, already worded: ("R²", "0.5994")."""

    title: str
    items: Sequence[tuple[str, str]]

    def as_table(self) -> Table:
        """The labels and the figures, as two columns with no headings."""
        columns = {"label": [x for x, _ in self.items], "value": [x for _, x in self.items]}
        return Table(self.title, columns, dict.fromkeys(columns, ""))


@dataclass(frozen=True)
class Paragraph:
    """A few whole sentences."""

    text: str


Part: TypeAlias = Table | Facts | Paragraph | Chart


@dataclass(frozen=True)
class Page:
    """Everything that a result shows, in order.

    `subtitle` is the formula or the columns. `lead` is the conclusion in plain words, which opens
    a report. `call` is the Python code that reproduces the result, which ends it.
    """

    title: str
    subtitle: str
    parts: Sequence[Part]
    findings: Sequence[Finding] = ()
    lead: str = ""
    call: str = ""
