"""Events and trials in each group, however they were given: as counts, or by a formula."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from betahat.core.arrays import Array, sums_by
from betahat.core.errors import DataError, OptionError, quoted
from betahat.core.progress import working
from betahat.core.values import Finding
from betahat.data.columns import EXACT_INTEGERS, Level, level_text
from betahat.data.source import Library, Source
from betahat.experiments.classical.arguments import formula_first, is_table
from betahat.experiments.classical.grouping import (
    MOST_GROUPS,
    as_factor,
    group_names,
    grouped,
    one_way,
)
from betahat.experiments.classical.plain import figures_for_call, labelled, library_of, whole
from betahat.experiments.classical.question import Question
from betahat.formula.frame import ModelFrame
from betahat.formula.parser import parse_expression
from betahat.formula.response import class_position
from betahat.formula.rows import Rows
from betahat.formula.syntax import Call
from betahat.formula.variables import Factor, Numeric
from betahat.results.result import NOT_SAVED, Result, call_text


@dataclass(frozen=True, kw_only=True)
class Counts:
    """`event` says what was counted, and `arguments` are those of the call."""

    names: tuple[str, ...]
    events: tuple[int, ...]
    trials: tuple[int, ...]
    arguments: tuple[Any, ...]
    event: str = ""
    source: Source | None = None
    n_dropped: int = 0
    findings: tuple[Finding, ...] = ()
    library: Library = "polars"

    def fields(
        self, question: Question, function: str, options: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The fields of a `Counted` result."""
        shared = {name: x for name, x in vars(self).items() if name != "arguments"}
        return shared | {
            "formula": self.arguments[0] if self.source else "",
            "alternative": question.alternative,
            "level": question.level,
            "call": call_text(function, *self.arguments, **options),
        }


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Counted(Result):
    """So many `events` in so many `trials`, for each of the `names`."""

    names: tuple[str, ...]
    events: tuple[int, ...]
    trials: tuple[int, ...]
    event: str
    formula: str
    alternative: str
    level: float
    n_dropped: int
    source: Source | None = field(default=None, metadata=NOT_SAVED)

    @property
    def n(self) -> int:
        return sum(self.trials)

    @property
    def proportions(self) -> tuple[float, ...]:
        return tuple(x / n for x, n in zip(self.events, self.trials, strict=True))

    @property
    def _question(self) -> Question:
        return Question(self.alternative, self.level)

    @property
    def _subtitle(self) -> str:
        return f"{self.formula}; the event is {self.event}" if self.formula else ""

    @property
    def _share(self) -> str:
        return f"proportion with {self.event}" if " = " in self.event else "proportion"

    def _source(self) -> Source | None:
        return self.source


def counts_of(x: Any, n: Any, positive: Level | None) -> Counts:
    """Read a formula and a table; or events and trials; or rows of events and non-events."""
    x, n = formula_first(x, n)
    if isinstance(x, str):
        with working("Counting the rows"):
            return _by_formula(x, n, positive)
    if positive is not None:
        raise OptionError("The option positive goes with a formula and data. Remove it.")
    library = library_of(x)
    if n is None:
        x, n = _from_rows(x)
    elif is_table(n) and not isinstance(n, Mapping):
        raise OptionError("A table needs a formula before it, as in ('cured ~ arm', data).")
    names, columns = labelled(x=x, n=n)
    if len(names) > MOST_GROUPS:
        raise OptionError(
            f"There are {len(names):,} counts of events, too many to be groups. For an outcome in "
            "each row, give a formula and a table, or else the number of events and of trials."
        )
    events, trials = (tuple(map(whole, column)) for column in columns)
    for name, part, total in zip(names, events, trials, strict=True):
        counted = all(isinstance(v, Integral) and not isinstance(v, bool) for v in (part, total))
        if not (counted and 0 <= part <= total and 0 < total <= EXACT_INTEGERS):
            raise OptionError(
                f"Events and trials must be whole numbers, with at least one trial and no more "
                f"events than trials, but {name} has {part!r} of {total!r}. Give the count of "
                "events, and not their share."
            )
    arguments = tuple(figures_for_call(names, x=events, n=trials).values())
    names = names if len(names) > 1 else ("all",)
    return Counts(names=names, events=events, trials=trials, arguments=arguments, library=library)


def _from_rows(x: Any) -> tuple[Any, Any]:
    """Events and trials from a table with two columns, of events and of non-events."""
    try:
        table = np.array(x, float)
    except (TypeError, ValueError):
        table = np.empty(0)
    if table.ndim != 2 or table.shape[1] != 2:
        raise OptionError(
            "Give the events and then the trials, as in ([15, 25], [50, 50]); or a row of events "
            "and non-events for each group; or a formula and a table."
        )
    if hasattr(x, "iloc"):
        # A cross-tabulation puts 0, False or "no" first, which would count the wrong outcome.
        raise OptionError(
            f"It is unclear which of the columns {quoted(x.columns)} has the events. Give that "
            "column and then the totals, as in (table[column], table.sum(axis=1))."
        )
    return table[:, 0], table.sum(axis=1)


def _by_formula(formula: str, data: Any, positive: Level | None) -> Counts:
    written, source = one_way(formula, data)
    text, node = written.response, parse_expression(written.response)
    tallied = isinstance(node, Call) and node.function == "cbind"
    frame = grouped(written if tallied else replace(written, response=as_factor(text)), source)
    names = group_names(frame) if written.predictors else ("all",)
    if isinstance(response := frame.response, Factor):
        event, position = _event(text, response, positive)
    else:
        _require_tallies(frame, response, positive)
        event, position = f"counted in {node.children[0].text}", 0
    groups = frame.specification.predictors

    def count(rows: Rows) -> Array:
        codes = rows.values[groups[0]] if groups else np.zeros(rows.index.size, np.intp)
        if tallied:
            return np.array([sums_by(codes, y, len(names)) for y in rows.y])
        cells = np.bincount(2 * codes + (rows.y != position), minlength=2 * len(names))
        return cells.reshape(-1, 2).T

    table = frame.fold(count)
    events, trials = (tuple(map(int, row)) for row in (table[0], table.sum(axis=0)))
    if not 0 < min(trials) <= max(trials) <= EXACT_INTEGERS:
        name, total = next(
            x for x in zip(names, trials, strict=True) if not 0 < x[1] <= EXACT_INTEGERS
        )
        raise DataError(f"The group '{name}' has {total:.3g} trials in {text}. Leave its rows out.")
    return Counts(
        names=names,
        events=events,
        trials=trials,
        arguments=(formula, source),
        event=event,
        source=source,
        n_dropped=frame.survey.n_dropped,
        findings=frame.findings,
        library=source.library,
    )


def _event(text: str, response: Factor, positive: Level | None) -> tuple[str, int]:
    """What the event is, and its position among the levels; -1 if no row has it."""
    levels = response.levels
    if len(levels) == 1 and level_text(levels[0]) in ("0", "1"):
        levels = (0, 1)
    if positive is None and len(levels) != 2:
        raise DataError(
            f"The outcome must have two values, but {text} has {len(levels):,}: "
            f"{quoted(response.positions, 5)}. Write a condition that is true for the event, as "
            f"in I({text} == {levels[-1]!r}), or for a measurement use t_test()."
        )
    at = 1 if positive is None else class_position("positive", text, levels, positive)
    name = level_text(levels[at])
    return f"{text} = {name}", response.positions.get(name, -1)


def _require_tallies(frame: ModelFrame, response: Numeric, positive: Level | None) -> None:
    text = frame.specification.response
    if len(response.low) != 2 or positive is not None:
        raise OptionError(
            f"Counts in a formula are cbind(events, non_events), with no option positive, and "
            f"this is {text}."
        )
    if found := frame.first_row(lambda r: ((r.y < 0) | (r.y % 1 != 0)).any(axis=0), text):
        raise DataError(
            f"Counts must be whole numbers of at least 0, but {text} is {found[1][0]:g} and "
            f"{found[1][1]:g} in row {found[0]}. Correct it."
        )
