"""The first pass over a table: which rows are complete, and what each variable is like in them."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from betahat.core.errors import DataError, FormulaError, listed, quoted, suggestion
from betahat.data.columns import TRUTH_LEVELS, Block, Labels, Level, level_text, sorted_levels
from betahat.data.files.spelling import MISSING_NUMBER, is_number
from betahat.data.files.stray import stray_text
from betahat.data.source import Source, require_rows
from betahat.formula.evaluation import (
    Learnt,
    columns_of,
    evaluate,
    incomplete_rows,
    learn_calls,
    text_among_numbers,
    weightless,
)
from betahat.formula.parser import parse_expression
from betahat.formula.sizes import require_modest
from betahat.formula.syntax import Name
from betahat.formula.values import Basis, TextError, Varying, numbers, undefined
from betahat.formula.variables import MAX_ORDERED_LEVELS, Factor, Numeric, Variable
from betahat.numeric.hashing import scrambled

# Squares of values outside these sizes, summed over many rows, leave the range of a float.
LARGEST, SMALLEST = 1e140, 1e-140
MAX_LEVELS = 5_000
_MOST_NUMERALS = 12


@dataclass(frozen=True)
class Survey:
    """`missing` counts the dropped rows by column. `signature` identifies the set of rows."""

    variables: dict[str, Variable]
    learnt: Learnt
    n: int
    n_dropped: int
    missing: dict[str, int]
    signature: int
    dates: tuple[str, ...]


@dataclass(frozen=True)
class _Range:
    """`total` is only an estimate, from a sample of the rows."""

    suffixes: tuple[str, ...]
    low: tuple[float, ...]
    total: tuple[float, ...]
    high: tuple[float, ...]

    @property
    def complete(self) -> bool:
        return math.isfinite(sum(self.low) + sum(self.high))


@dataclass(frozen=True)
class _Tally:
    """`sample` has the levels and options of the column, without its rows."""

    counts: Counter[Level]
    sample: Labels
    complete: bool


def _require_few_levels(text: str, count: int) -> None:
    if count > MAX_LEVELS:
        raise DataError(
            f"'{text}' has at least {count:,} different values, and a factor can have at most "
            f"{MAX_LEVELS:,}. Leave it out if it is an identifier, or group its levels."
        )


def _summarise(text: str, value: Varying) -> _Range | _Tally:
    if isinstance(value, Labels):
        counts = value.counts()
        _require_few_levels(text, int(np.count_nonzero(counts)))
        used: Counter[Level] = Counter()
        for i in np.flatnonzero(counts).tolist():
            used[value.levels[i]] += int(counts[i])
        return _Tally(used, replace(value, codes=counts[:0]), used.total() == len(value.codes))
    if isinstance(value, Basis):
        x = value.values
        return _Range(value.suffixes, *(tuple(f(x, 1).tolist()) for f in (np.min, np.sum, np.max)))
    x = numbers(value)
    low, high = float(np.minimum.reduce(x)), float(np.maximum.reduce(x))
    sample = x[:: 1 + x.size // 1024]
    total = float(np.add.reduce(sample)) * x.size / sample.size
    return _Range(("",), (low,), (total,), (high,))


def _merged(text: str, one: _Range | _Tally, other: _Range | _Tally) -> _Range | _Tally:
    if isinstance(one, _Range) and isinstance(other, _Range):
        total = tuple(a + b for a, b in zip(one.total, other.total, strict=True))
        low, high = tuple(map(min, one.low, other.low)), tuple(map(max, one.high, other.high))
        return _Range(one.suffixes, low, total, high)
    if isinstance(one, _Range) or isinstance(other, _Range):
        raise DataError(
            f"Column '{text}' holds numbers in some parts of the data and text in others. "
            "Give it one type throughout."
        )
    declared = one.sample.declared and one.sample.levels == other.sample.levels
    return _Tally(one.counts + other.counts, replace(one.sample, declared=declared), True)


@dataclass(frozen=True)
class _Partial:
    summaries: dict[str, _Range | _Tally]
    n: int
    n_dropped: int
    missing: Counter[str]
    signature: int
    dates: frozenset[str]

    def __add__(self, other: "_Partial") -> "_Partial":
        one, two = self.summaries, other.summaries
        summaries = one | two | {t: _merged(t, one[t], two[t]) for t in one if t in two}
        signature = (self.signature + other.signature) % 2**64
        return _Partial(
            summaries,
            self.n + other.n,
            self.n_dropped + other.n_dropped,
            self.missing + other.missing,
            signature,
            self.dates | other.dates,
        )


def _refuse_many_numerals(text: str, value: Labels, block: Block) -> None:
    """Too many levels are more likely to be numbers with a word among them than to be a factor."""
    node, sample = parse_expression(text), value.levels[:: len(value.levels) // 50]
    numerals = 2 * sum(_is_numeral(level_text(x)) for x in sample) > len(sample)
    if isinstance(node, Name) and numerals and (error := TextError(value)).stray:
        raise text_among_numbers(node, error, block)


def _survey_block(
    block: Block,
    texts: Sequence[str],
    checked: Sequence[str],
    weights: str | None,
    known: Learnt,
    optional: Collection[str],
) -> _Partial:
    values = {text: evaluate(text, block, known) for text in texts}
    for text, value in values.items():
        if isinstance(value, Labels) and len(value.levels) > MAX_LEVELS:
            _refuse_many_numerals(text, value, block)
    with np.errstate(all="ignore"):
        summaries = {text: _summarise(text, value) for text, value in values.items()}
    dates = frozenset(
        name
        for name, x in block.columns.items()
        if isinstance(x, np.ndarray) and x.dtype.kind == "M"
    )
    holed = {text: values[text] for text in texts if not summaries[text].complete}
    holed |= {text: evaluate(text, block, known) for text in checked}
    for text in checked:
        if isinstance(holed[text], Basis):
            raise FormulaError(f"'{text}' cannot group the rows. Name one column of the data.")
    excused = weightless(values[weights]) if weights else None
    if not holed and excused is None:
        return _Partial(summaries, block.size, 0, Counter(), 0, dates)
    lacking, missing = incomplete_rows(holed, block, known, excused, optional)
    kept = np.flatnonzero(~lacking if excused is None else ~(lacking | excused))
    for text, value in values.items():
        rows = kept[~undefined(value)[kept]] if text in holed and text in optional else kept
        if not rows.size:
            del summaries[text]
        elif rows.size < block.size:
            with np.errstate(all="ignore"):
                summaries[text] = _summarise(text, value[rows])
    signature = int(scrambled(np.flatnonzero(lacking) + block.start).sum())
    return _Partial(summaries, kept.size, int(lacking.sum()), Counter(missing), signature, dates)


def require_squarable(text: str, size: float) -> None:
    if size >= LARGEST or 0 < size <= SMALLEST:
        raise DataError(
            f"The values of '{text}' are about {size:.0e} in size, too extreme for their squares "
            "to be computed. Change their units."
        )


def _numeric(text: str, summary: _Range, n: int) -> Numeric:
    for low, high in zip(summary.low, summary.high, strict=True):
        require_squarable(text, max(-low, high))
    means = (total / n for total in summary.total)
    centres = tuple(map(_centre, summary.low, means, summary.high))
    return Numeric(summary.suffixes, summary.low, summary.high, centres)


def _centre(low: float, mean: float, high: float) -> float:
    if low == high:
        return low
    unit = math.ldexp(1, math.frexp(high - low)[1] - 20)
    return round(mean / unit) * unit


def _factor(text: str, tally: _Tally, forgiving: bool) -> Factor:
    _require_few_levels(text, len(tally.counts))
    sample, counts, levels = tally.sample, Counter[str](), {}
    for level, count in tally.counts.items():
        counts[level_text(level)] += count
        levels[level_text(level)] = level
    if sample.logical:
        # As in R, a constant logical is an aliased term, not an error.
        ordered: Sequence[Level] = TRUTH_LEVELS
    else:
        ordered = sample.levels if sample.declared else sorted_levels(levels.values())
    by_text = {level_text(x): x for x in ordered if sample.logical or level_text(x) in counts}
    if sample.first is not None:
        first = level_text(sample.first)
        if isinstance(sample.first, float) and sample.first in range(1, len(by_text) + 1):
            first = list(by_text)[int(sample.first) - 1]
        if first not in by_text and not forgiving:
            raise FormulaError(
                f"In '{text}', no row has the level '{first}'.{suggestion(first, by_text)} "
                f"The levels are {quoted(by_text)}."
            )
        by_text = dict(sorted(by_text.items(), key=lambda item: item[0] != first))
    if sample.ordered and len(by_text) > MAX_ORDERED_LEVELS:
        raise FormulaError(
            f"'{text}' has {len(by_text):,} levels, and an ordered factor can have at most "
            f"{MAX_ORDERED_LEVELS}. Use factor(), or a spline such as ns()."
        )
    contrast = "polynomial" if sample.ordered else "treatment"
    return Factor(tuple(by_text.values()), tuple(counts[x] for x in by_text), contrast, forgiving)  # type: ignore[arg-type]


def _is_numeral(text: str) -> bool:
    return text.strip() in MISSING_NUMBER or is_number(text.strip())


def _refuse_stray_text(text: str, tally: _Tally, source: Source) -> None:
    """A column of numbers with a word in it must not become a factor unasked."""
    node = parse_expression(text)
    if not isinstance(node, Name) or tally.sample.declared:
        return
    texts = [level_text(level) for level in tally.counts]
    stray = stray_text(texts)
    if stray is None and len(texts) > _MOST_NUMERALS and all(map(_is_numeral, texts)):
        # Whole numbers held as text are often codes, but decimals are measurements.
        stray = next((text for text in texts if not text.strip().isdecimal()), None)
    if stray is not None:

        def look(block: Block) -> None:
            column = block.columns[node.name]
            if isinstance(column, Labels) and column.positions({stray: 1}, 0).max() > 0:
                raise text_among_numbers(node, TextError(column, stray), block)

        list(source.map([node.name], look))


def survey(
    texts: Sequence[str],
    source: Source,
    checked: Sequence[str] = (),
    weights: str | None = None,
    optional: Collection[str] = (),
) -> Survey:
    """Learn the variables from the rows in which they, and the `checked` ones, have a value.

    Rows in which the variable `weights` is zero are left out too, but do not count as dropped.
    A row may lack an `optional` variable. One that every row lacks is not learnt.
    """
    texts = list(dict.fromkeys(texts))
    require_modest([*texts, *checked])
    source.expect(columns_of([*texts, *checked]))
    require_rows(source)
    learnt = learn_calls([*texts, *checked], source)
    total = source.fold(
        columns_of([*texts, *checked]),
        lambda block: _survey_block(block, texts, checked, weights, learnt, optional),
        _Partial.__add__,
    )
    if not (total.n or total.n_dropped):
        raise DataError(f"Every weight in {weights} is zero, so no row is left to analyse.")
    if not total.n:
        counts = listed(f"{count:,} in '{name}'" for name, count in total.missing.most_common())
        raise DataError(
            f"Each of the {source.n_rows:,} rows lacks a value that is needed. The missing values "
            f"are {counts}. Leave out the columns with the most."
        )
    variables: dict[str, Variable] = {}
    for text in filter(total.summaries.__contains__, texts):
        if isinstance(summary := total.summaries[text], _Range):
            variables[text] = _numeric(text, summary, total.n)
        else:
            if not source.resampled:
                _refuse_stray_text(text, summary, source)
            variables[text] = _factor(text, summary, source.resampled)
    missing = dict(total.missing.most_common()) if total.missing else {}
    return Survey(
        variables,
        learnt,
        total.n,
        total.n_dropped,
        missing,
        total.signature,
        tuple(sorted(total.dates)),
    )
