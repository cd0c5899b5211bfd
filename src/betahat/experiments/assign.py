"""The variant of each unit, from a hash of its id."""

import math
import uuid
from collections.abc import Mapping, Sequence
from decimal import Decimal
from hashlib import sha256
from typing import Any

import numpy as np

from betahat.core.arrays import Array, Ints
from betahat.core.errors import DataError, OptionError, quoted
from betahat.core.options import plain_options
from betahat.core.progress import report_share, working
from betahat.data.columns import EXACT_INTEGERS, composed
from betahat.data.opening import frame_beside, open_source
from betahat.data.source import Source
from betahat.experiments.classical.arguments import also_spelt, is_table
from betahat.experiments.classical.shares import MOST_VARIANTS, by_label, weights_of
from betahat.formula.holding import require_room_for
from betahat.numeric.hashing import scrambled

_BATCH = 16_384
_EXACT_IN_FLOAT32 = 2**24


@plain_options
@also_spelt(data="ids", id="column", unit="column", split="weights")
def assign(
    ids: Any = None,
    column: Any = None,
    *,
    salt: str | None = None,
    variants: Sequence[Any] | Mapping[Any, float] | None = None,
    weights: Sequence[float] | None = None,
    name: str = "variant",
) -> Any:
    """Give each id a variant, the same on every machine and in every release.

    It is weighted rendezvous hashing (Schindelhauer and Schomaker, 2005) on SHA-256. Raising one
    variant's weight moves ids only into it, and the order of the variants does not matter.

    Args:
        ids: One id, which gives a variant; a list, array or series, which gives a NumPy array; or
            a table, which comes back with a column of variants. An id is text, a whole number or
            a UUID. A missing or empty one gets None.
        column: The table's column of ids.
        salt: The name of the experiment. Different salts give independent assignments.
        variants: Their names, or a dict of names and weights. By default control and treatment.
        weights: The variants' shares, in any unit. By default they are equal.
        name: What to call the new column of a table.

    >>> import betahat as bh
    >>> bh.assign([7, 7.0, "7", "ana", None], salt="checkout-2025").tolist()
    ['control', 'control', 'control', 'treatment', None]
    """
    if not isinstance(salt, str) or not salt or "\0" in salt:
        raise OptionError(
            "The option salt must be the name of the experiment, such as 'checkout-2025', but it "
            f"is {salt!r}. Give each experiment its own, or they will split the ids alike."
        )
    labels, shares = _variants(variants, weights)
    with working("Assigning the variants"):
        if column is not None:
            if not isinstance(column, str) or not isinstance(name, str) or not name:
                raise OptionError(
                    f"The options column and name must be names of columns, but they are "
                    f"{column!r:.80} and {name!r}. Give the variants as variants=[...]."
                )
            # Guessing the column's type would let one id change how the others are spelt.
            source = open_source(ids, [column])
            require_room_for("assign", source, 0 if source.in_memory else len(source.names))
            chosen = _assigned(_column(source, column), salt, labels, shares)
            return frame_beside(source, {name: chosen})
        if is_table(ids) and not isinstance(ids, str):
            raise OptionError(
                "A table needs its column of ids, as in assign(data, 'user_id', ...)."
            )
        if isinstance(ids, str | bytes) or not np.iterable(ids):
            return _assigned([ids], salt, labels, shares)[0]
        return _assigned(ids, salt, labels, shares)


def _variants(variants: Any, weights: Any) -> tuple[list[Any], list[float]]:
    variants, weights = by_label(variants), by_label(weights)
    if variants is None:
        variants = weights if isinstance(weights, Mapping) else ("control", "treatment")
        weights = None if variants is weights else weights
    if isinstance(variants, Mapping):
        if weights is not None:
            raise OptionError("A dict of variants already has their weights. Remove the option.")
        weights = variants
    several = np.iterable(variants) and not isinstance(variants, str | set | frozenset)
    labels = [x.item() if isinstance(x, np.generic) else x for x in variants] if several else []
    named = all(type(x) in (str, int) and x != "" for x in labels)
    if not (named and 0 < len({composed(str(x)) for x in labels}) == len(labels) <= MOST_VARIANTS):
        raise OptionError(
            "The option variants must be a list of different names, such as ['old', 'new'], but "
            f"it is {variants!r:.80}."
        )
    if isinstance(weights, Mapping) and weights.keys() == set(labels):
        weights = [weights[label] for label in labels]
    shares = weights_of("weights", [1] * len(labels) if weights is None else weights, zero=True)
    if len(shares) != len(labels) or isinstance(weights, Mapping):
        raise OptionError(
            f"The option weights needs a number for each of the variants {quoted(labels)}, but it "
            f"is {weights!r:.80}."
        )
    return labels, shares


def _column(source: Source, column: str) -> Any:
    """The ids as the frame holds them. As a factor, a million of them would be sorted first."""
    found = source.resolve(column)
    if found in source.origin.problems:
        raise DataError(source.origin.problems[found])
    frame = source.frame()
    return frame[frame.columns[source.names.index(found)]]


def _assigned(ids: Any, salt: str, labels: Sequence[Any], shares: Sequence[float]) -> Array:
    narrow = str(getattr(ids, "dtype", "")).lower() in ("float16", "float32")
    if getattr(getattr(ids, "dtype", None), "kind", "") in ("M", "m"):
        raise DataError("An id must be text, a whole number or a UUID, but these are times.")
    listing = getattr(ids, "to_list", None) or getattr(ids, "tolist", None)
    values = listing() if listing else list(ids)
    prefix = composed(salt) + "\0"
    seeds = _keys(prefix, [composed(str(label)) for label in labels])
    winners = np.empty(len(values), np.intp)
    for start in range(0, len(values), _BATCH):
        texts = _texts(values[start : start + _BATCH], start, narrow)
        part = winners[start : start + _BATCH]
        part[:] = _race(_keys(prefix, texts), seeds, shares)
        if not all(texts):
            part[[not text for text in texts]] = -1
        report_share(start / len(values))
    return np.array([*labels, None], object)[winners]


def _texts(ids: list[Any], start: int, narrow: bool) -> list[str]:
    """Each id in its one spelling, with "" for a missing one."""
    kinds = set(map(type, ids))
    if kinds == {int}:
        return list(map(str, ids))
    if kinds == {str}:
        return ids if "".join(ids).isascii() else list(map(composed, ids))
    return [_text(x, row, narrow) for row, x in enumerate(ids, start + 1)]


def _text(value: Any, row: int, narrow: bool) -> str:
    if isinstance(value, str):
        return composed(value)
    if isinstance(value, float | np.floating):
        most: int = _EXACT_IN_FLOAT32 if narrow or isinstance(value, np.float32) else EXACT_INTEGERS
        if value.is_integer() and abs(float(value)) < most:
            return str(int(value))
        if math.isnan(value):
            return ""
        if value.is_integer():
            raise DataError(
                f"The id {value:.0f} in row {row} is a float so large that it may have lost "
                "digits. Read the ids as integers or as text."
            )
    elif value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    elif isinstance(value, int | np.integer | uuid.UUID) and not isinstance(value, bool):
        return str(value)
    elif isinstance(value, Decimal) and value.is_finite() and value == int(value):
        return str(int(value))
    raise DataError(
        f"An id must be text, a whole number or a UUID, but the one in row {row} is {value!r:.60}. "
        "Convert the ids to text, spelt as they will always be."
    )


def _keys(prefix: str, texts: Sequence[str]) -> Array:
    """The first eight bytes of each text's salted hash, as a big-endian number."""
    try:
        digests = b"".join([sha256((prefix + text).encode()).digest() for text in texts])
    except UnicodeEncodeError as error:
        raise DataError(
            f"The text {error.object!r:.60} is not valid Unicode. Read it with the right encoding."
        ) from None
    return np.frombuffer(digests, ">u8")[::4].astype(np.uint64)


def _race(keys: Array, seeds: Array, shares: Sequence[float]) -> Ints:
    """Each variant draws an exponential waiting time for each key, and the shortest wins."""
    winners, shortest = np.zeros(keys.size, np.intp), np.full(keys.size, np.inf)
    for i, share in enumerate(shares):
        if share > 1e-300:
            waits = -np.log(((scrambled(keys + seeds[i]) >> 12) + 0.5) / 2**52) / share
            winners = np.where(waits < shortest, i, winners)
            np.minimum(shortest, waits, out=shortest)
    return winners
