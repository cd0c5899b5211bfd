"""The measurements of a test, however they were given: by a formula, or as plain values."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from numbers import Real
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import DataError, FormulaError, OptionError, quoted
from betahat.core.values import Finding
from betahat.data.opening import open_source
from betahat.data.source import Library, Source
from betahat.experiments.classical.arguments import call_on_values, formula_first
from betahat.experiments.classical.grouping import group_names, grouped, one_way
from betahat.experiments.classical.pairing import by_id, by_order, in_order
from betahat.experiments.classical.plain import complete, library_of, numbers_of
from betahat.formula.frame import ModelFrame, add_each, frame_of
from betahat.formula.holding import require_room_for
from betahat.formula.parser import parse_expression
from betahat.formula.rows import Rows
from betahat.formula.specification import Specification, per_row
from betahat.formula.syntax import Call
from betahat.formula.variables import Factor, Numeric
from betahat.numeric.moments import Moments
from betahat.results.result import call_text

T = TypeVar("T")
Layout: TypeAlias = Literal["one", "groups", "paired"]

_PAIR = re.compile(r"\s*Pair\s*\(")
_PIECE = 32_768


@dataclass(frozen=True, kw_only=True)
class Samples:
    """One sample, several groups, or pairs, whose differences are a third series.

    The series are `held`, or else come from the rows of `frame`. `response` is "" where the
    `names` already say what was measured.
    """

    layout: Layout
    names: tuple[str, ...]
    response: str = ""
    formula: str = ""
    held: tuple[Floats, ...] = ()
    frame: ModelFrame | None = None
    n_dropped: int = 0
    findings: tuple[Finding, ...] = ()
    library: Library = "polars"

    @classmethod
    def on(cls, frame: ModelFrame, formula: str, **fields: Any) -> "Samples":
        seen: dict[str, Any] = {"n_dropped": frame.survey.n_dropped, "findings": frame.findings}
        return cls(frame=frame, formula=formula, library=frame.source.library, **seen | fields)

    @property
    def source(self) -> Source | None:
        return self.frame.source if self.frame else None

    def _series(self, parts: Sequence[Floats]) -> Sequence[Floats]:
        return (*parts, parts[0] - parts[1]) if self.layout == "paired" else parts

    def _split(self, rows: Rows) -> Sequence[Floats]:
        y = np.asarray(rows.y, float)
        if self.layout != "groups":
            return self._series(list(np.atleast_2d(y)))
        assert self.frame
        codes = rows.values[self.frame.specification.predictors[0]]
        # Unlike a mask, positions cost no mispredicted branches.
        return [y.take(np.flatnonzero(codes == i)) for i in range(len(self.names))]

    def fold(self, summarise: Callable[[int, Floats], T]) -> Sequence[T]:
        """For each series, the sum of the summaries of its pieces. They are told its position."""

        def each(series: Sequence[Floats]) -> Sequence[T]:
            return [summarise(i, x) for i, x in enumerate(series)]

        if not self.held:
            assert self.frame
            return self.frame.fold(lambda rows: each(self._split(rows)), add_each)
        starts = range(0, max(map(len, self.held)), _PIECE)
        pieces = (self._series([x[i : i + _PIECE] for x in self.held]) for i in starts)
        return reduce(add_each, map(each, pieces))

    def moments(self) -> Sequence[Moments]:
        return self.fold(lambda _, x: Moments.of(x))

    def whole(self, wanted: Sequence[int]) -> list[Floats]:
        """Some of the series in memory, as copies that may be changed."""
        pieces = self.fold(lambda i, x: [x] if i in wanted else [])
        return [np.concatenate(pieces[i]) for i in wanted]

    def call(self, function: str, options: Mapping[str, Any]) -> str:
        if self.source is None:
            return call_on_values(function, len(self.held), options)
        return call_text(function, self.formula, self.source, **options)


def samples_of(
    first: Any, second: Any, *, paired: bool = False, id: str | None = None, ranked: bool = False
) -> Samples:
    """Read a formula and a table, or one or two collections of values. `ranked` ones are held."""
    first, second = formula_first(first, second)
    if id is not None and not (isinstance(first, str) and isinstance(id, str)):
        raise OptionError(
            "The option id is the name of a column that pairs the rows of a table, so it needs a "
            f"formula and data, as in ('y ~ time', data, id='patient'). It is {id!r}."
        )
    if isinstance(first, str):
        return _by_formula(first, second, paired or id is not None, id, ranked)
    return _plain([first] if second is None else [first, second], paired)


def null_value(first: Any, second: Any, mu: float) -> tuple[Any, Any]:
    """The second argument and `mu`. SciPy's one-sample test takes the one for the other."""
    if isinstance(second, Real) and not isinstance(first, str) and isinstance(mu, Real) and not mu:
        return None, second
    return second, mu


def require_two(samples: Samples, function: str, instead: str) -> None:
    """Refuse more than two groups. `instead` is a sentence on what to do with them."""
    if len(samples.names) > 2:
        raise DataError(
            f"{function}() compares two groups, but there are {len(samples.names)}: "
            f"{quoted(samples.names, 6)}. {instead}"
        )


def _plain(given: Sequence[Any], paired: bool) -> Samples:
    names = tuple(x if isinstance(x := getattr(v, "name", ""), str) else "" for v in given)
    if not all(names) or len(set(names)) < len(names):
        names = ("x", "y")[: len(given)]
    values = [numbers_of(name, x) for name, x in zip(names, given, strict=True)]
    if paired and (len(values) < 2 or values[0].size != values[1].size):
        sizes = " and ".join(f"{x.size:,}" for x in values)
        raise DataError(f"Pairs need two collections of the same length, but there are {sizes}.")
    held, n_dropped, findings = complete(names, values, together=paired)
    if paired and all(hasattr(x, "iloc") for x in given):
        findings += () if given[0].index.equals(given[1].index) else (in_order(names),)
    return Samples(
        layout="paired" if paired else "groups" if len(held) == 2 else "one",
        names=names,
        held=held,
        n_dropped=n_dropped,
        findings=findings,
        library=library_of(given[0]),
    )


def _by_formula(formula: str, data: Any, paired: bool, id: str | None, ranked: bool) -> Samples:
    paired = paired or bool(_PAIR.match(formula))
    text = _PAIR.sub("cbind(", formula, count=1) if _PAIR.match(formula) else formula
    written, source = one_way(text, data)
    unit, source = per_row("id", id, open_source(source))
    if unit or ranked:
        require_room_for("pairs" if unit else "mann_whitney", source)
    response = parse_expression(written.response)
    if isinstance(response, Call) and response.function == "cbind":
        if len(response.operands) != 2 or written.predictors or unit or not paired:
            raise FormulaError(
                f"For two columns of paired values, write Pair(after, before) ~ 1 with no id, and "
                f"not '{formula}'. For groups, put one measurement on the left."
            )
        return _wide(written, source, formula, [x.text for x in response.operands])
    if not written.predictors:
        if paired:
            raise FormulaError(
                f"'{formula}' has one sample, and pairs need two. Write Pair(after, before) ~ 1 "
                "for two columns, or y ~ time with the option id for two rows a subject."
            )
        frame = measured(frame_of(written, source))
        return Samples.on(frame, formula, layout="one", names=(written.response,))
    if paired and not unit and _is_measurement(written, source):
        return _wide(written, source, formula, [written.response, *written.predictors])
    frame = measured(grouped(written, source, unit))
    samples = Samples.on(
        frame, formula, layout="groups", names=group_names(frame), response=written.response
    )
    if not paired or len(samples.names) != 2:
        return samples
    held, findings, lost = (by_id if unit else by_order)(frame, samples.names)
    return replace(
        samples,
        layout="paired",
        held=held,
        n_dropped=samples.n_dropped + lost,
        findings=(*samples.findings, *findings),
    )


def _is_measurement(written: Specification, source: Source) -> bool:
    """Whether the right of the formula is numbers with more than two values, and so no groups."""
    frame, (text,) = frame_of(written, source), written.predictors
    if not isinstance(variable := frame.survey.variables[text], Numeric):
        return False
    low, high = variable.low[0], variable.high[0]
    between = frame.first_row(lambda r: (low < r.values[text]) & (r.values[text] < high), text)
    return low == high or between is not None


def _wide(written: Specification, source: Source, formula: str, names: Sequence[str]) -> Samples:
    both = replace(written, response=f"cbind({', '.join(names)})", products=())
    return Samples.on(frame_of(both, source), formula, layout="paired", names=tuple(names))


def measured(frame: ModelFrame) -> ModelFrame:
    """The frame, if its response is one column of numbers or of true and false."""
    response, text = frame.response, frame.specification.response
    if isinstance(response, Factor) and not isinstance(response.levels[0], bool):
        raise DataError(
            f"The measurement must be numbers, but {text} holds the categories "
            f"{quoted(response.positions, 5)}. Write measurement ~ group, or compare shares with "
            "prop_test()."
        )
    if isinstance(response, Numeric) and len(response.low) > 1:
        raise FormulaError(f"The measurement must be one column, and {text} has several.")
    return frame
