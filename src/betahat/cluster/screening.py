"""Which columns to cluster on, and why the others are left out."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from betahat.core.arrays import Ints
from betahat.core.errors import DataError, listed, quoted
from betahat.core.numbers import percent
from betahat.core.values import Finding
from betahat.data.columns import Block, Column, Labels, as_labels, level_text
from betahat.data.files.stray import stray_text
from betahat.data.identifiers import numbers_identify
from betahat.data.selection import Names, as_numbers, chosen, classified
from betahat.data.source import Source, require_rows, scattered
from betahat.formula.values import missing

# What a method can use. "categorical" takes numbers with few values for categories too.
Kinds: TypeAlias = Literal["numeric", "categorical", "mixed"]
_SAMPLE, _MOST_CODES, _MOST_LEVELS = 2_000, 20, 200
_IDENTIFIER = "it looks like an identifier"


class NoColumnsError(DataError):
    """No column suits the method."""


@dataclass(frozen=True)
class Screened:
    """`left_out` has the reason for each column that is not used."""

    numeric: list[str]
    categorical: list[str]
    left_out: dict[str, str]
    findings: list[Finding]
    unreadable: dict[str, str] = field(default_factory=dict)

    def without(self, name: str, purpose: str) -> "Screened":
        """With a column set aside for another purpose, which needs no finding."""
        others = {x: reason for x, reason in self.left_out.items() if x != name}
        unreadable = {x: remedy for x, remedy in self.unreadable.items() if x != name}
        numeric, findings = (
            [x for x in self.numeric if x != name],
            _about_choice(others, unreadable),
        )
        return Screened(numeric, self.categorical, self.left_out | {name: purpose}, [*findings])


def _identifies(name: str, sample: Column, n: int, first: bool) -> bool:
    """`sample` has values from all over a column that has `n` of them, in order."""
    if isinstance(sample, Labels):
        levels, size = np.count_nonzero(sample.counts()), np.count_nonzero(sample.codes >= 0)
        return bool(levels >= max(4, 0.95 * size))
    values = as_numbers(sample)
    values = values[np.isfinite(values)]
    whole = sample.dtype.kind not in "Mm" and values.size > 0 and (values == values.round()).all()
    return bool(whole) and numbers_identify(name, values.astype(float), n, first)


def _reason(
    name: str, kind: str, sample: Column, wanted: Kinds, n: int, present: int, first: bool
) -> str:
    """Why a column is not chosen unasked, or nothing."""
    if not present:
        return "it has no values"
    if isinstance(sample, Labels) and not sample.declared:
        texts = [level_text(sample.levels[i]) for i in np.flatnonzero(sample.counts())]
        if (stray := stray_text(texts)) is not None:
            return f"it mixes numbers with text such as '{stray[:40]}'"
    if _identifies(name, sample, present, first):
        return _IDENTIFIER
    if name.lstrip(".") == "cluster":
        return "it holds earlier clusters"
    if kind in ("date", "duration") and (kind == "date" or wanted == "categorical"):
        return "it holds dates or times"
    textual = kind in ("categorical", "logical")
    if textual and wanted == "numeric":
        return "it holds categories"
    if textual or wanted == "categorical":
        counts = as_labels(sample).counts()
        distinct, size = np.count_nonzero(counts), int(counts.sum())
        if textual and distinct > min(_MOST_LEVELS, max(_MOST_CODES, size / 2)):
            return "it has too many categories"
        if not textual and (
            distinct > _MOST_CODES or (np.nan_to_num(as_numbers(sample)) % 1).any()
        ):
            return "it holds measurements"
    return f"{percent(1 - present / n)} of it is missing" if 2 * present < n else ""


def expect_columns(source: Source, columns: Names, *others: str | None) -> None:
    if not source.in_memory:
        names = [*chosen(source, columns), *filter(None, others)]
        source.expect([name for name in names if name not in source.origin.problems])


def screen(source: Source, columns: Names, wanted: Kinds) -> Screened:
    """Take the named columns as they are, or else choose."""
    expect_columns(source, columns)
    require_rows(source)
    names, n = chosen(source, columns), source.n_rows
    kinds, unreadable = classified(source, names)
    if columns is not None and unreadable:
        raise DataError(next(iter(unreadable.values())))
    readable = [name for name in names if name not in unreadable]

    def count(block: Block) -> Ints:
        return np.array([np.count_nonzero(~missing(x)) for x in block.columns.values()], np.int64)

    present = source.fold(readable, count, lambda one, other: one + other).tolist()
    sample = source.take(readable, scattered(n, _SAMPLE)).columns
    reasons = {
        name: _reason(name, kinds[name], sample[name], wanted, n, size, name == source.names[0])
        for name, size in zip(readable, present, strict=True)
    }
    left_out = {x: reasons.get(x, "it cannot be read") for x in names if reasons.get(x, True)}
    used = names if columns is not None else [name for name in names if name not in left_out]
    if not used:
        need = {"numeric": "numbers", "categorical": "categories", "mixed": "numbers or categories"}
        raise NoColumnsError(
            f"This method needs columns of {need[wanted]}, and none suits: {_explained(left_out)}. "
            "Name the columns to use, or see kmeans for numbers, kmodes for categories and "
            "kprototypes for both."
        )
    textual = [name for name in used if kinds[name] in ("categorical", "logical")]
    categorical = used if wanted == "categorical" else textual if wanted == "mixed" else []
    numeric = [name for name in used if name not in categorical]
    if columns is None:
        return Screened(
            numeric, categorical, left_out, [*_about_choice(left_out, unreadable)], unreadable
        )
    return Screened(numeric, categorical, {}, [*_about_named(left_out)])


def _explained(reasons: dict[str, str]) -> str:
    return listed(f"'{name}' ({reason})" for name, reason in reasons.items())


def _about_choice(left_out: dict[str, str], unreadable: dict[str, str]) -> Iterator[Finding]:
    if left_out:
        faulty = unreadable or any(reason.startswith("it mixes") for reason in left_out.values())
        yield Finding(
            "columns_left_out",
            f"These columns are not used: {_explained(left_out)}.",
            next(iter(unreadable.values()), "To choose for yourself, name the columns."),
            "caution" if faulty else "note",
        )


def _about_named(doubts: dict[str, str]) -> Iterator[Finding]:
    if names := [name for name, reason in doubts.items() if reason == _IDENTIFIER]:
        yield Finding(
            "identifier",
            f"These columns look like identifiers, yet they count as much as any: {quoted(names)}.",
            "Leave them out, unless they measure something.",
        )
