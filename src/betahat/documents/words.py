"""Splitting documents into words, each of which gets a number.

A word is a run of letters, marks and digits, with apostrophes inside it, or points and commas
between digits. An emoji or a Chinese character is a word by itself. Words are told apart by 64-bit
keys, so two among ten million are taken for one about once in 200,000 collections.
"""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, islice

import numpy as np

from betahat.core.arrays import Array, Ints
from betahat.core.errors import DataError
from betahat.core.threads import in_threads
from betahat.data.source import Texts
from betahat.kernels.documents import scanning
from betahat.kernels.documents.scanning import LAST_BYTE, PAGE_BITS

LONGEST_DOCUMENT = 500_000_000
_BATCH_BYTES = 1 << 20
_END = bytes([LAST_BYTE])
_KINDS = np.zeros(0x110000, np.uint8)
_SPECIAL = {
    **dict.fromkeys(".,", scanning.POINT),
    **dict.fromkeys("'’´`ʼ", scanning.APOSTROPHE),
    **dict.fromkeys(";:!?¡¿()[]{}…—|。，、！？；：،؛؟।", scanning.PAUSE),
    # A soft hyphen, and the joiners of Persian and the Indic scripts.
    **dict.fromkeys("\u00ad\u200c\u200d\u2060", scanning.MARK),
}


def _kind(code: int) -> int:
    category = unicodedata.category(character := chr(code))
    if character in _SPECIAL:
        return _SPECIAL[character]
    emoji = category == "So" and (0x2600 <= code < 0x2C00 or 0x1F300 <= code < 0x1FB00)
    if emoji or 0x3400 <= code < 0xA000 or 0xF900 <= code < 0xFB00 or 0x20000 <= code < 0x32400:
        return scanning.SINGLE
    return {"L": scanning.LETTER, "N": scanning.DIGIT, "M": scanning.MARK}.get(
        category[0], scanning.SPACE
    )


def _learn_page(page: int) -> None:
    """Classifying every character would take longer than most collections do."""
    codes = range(page << PAGE_BITS, (page + 1) << PAGE_BITS)
    _KINDS[codes.start : codes.stop] = [_kind(code) for code in codes]


@cache
def _plain(keep_case: bool) -> Array:
    _learn_page(0)
    letters = (bytes([code]) for code in range(256))
    spelt = [(x if keep_case else x.lower())[0] * x.isalnum() for x in letters]
    return np.array(spelt, np.uint8)


class Numbering:
    """Numbers for 64-bit keys, in order of first appearance. The key 0 gets -1."""

    def __init__(self) -> None:
        self._known, self._firsts = np.zeros(1, np.uint64), np.empty(0, np.int64)
        self._slots = np.zeros((1, 2), np.uint64)

    @property
    def keys(self) -> Array:
        return self._known[1 : int(self._known[0]) + 1]

    def _grow(self) -> None:
        keys, size = self.keys, max(4_096, 4 * self._firsts.size)
        self._known, self._slots = np.zeros(size + 1, np.uint64), np.zeros((2 * size, 2), np.uint64)
        firsts, self._firsts = self._firsts, np.empty(size, np.int64)
        self._number(keys, 0, np.empty(keys.size, np.int32))
        self._firsts[: firsts.size] = firsts

    def _number(self, keys: Array, at: int, out: Ints) -> int:
        return scanning.number(keys, at, self._slots, self._known, self._firsts, out)

    def __call__(self, keys: Array) -> tuple[Ints, Ints]:
        """Each key's number, and the position of the first of each new one."""
        numbers, before, at = np.empty(keys.size, np.int32), self.keys.size, 0
        while (at := self._number(keys, at, numbers)) < keys.size:
            self._grow()
        return numbers, self._firsts[before : self.keys.size]


@dataclass(frozen=True)
class Passage:
    """Some documents as the numbers of their words, with -1 for a pause and after each one's last.

    `ends` says where each document's numbers end. `new` are the words that were not seen before.
    """

    words: Ints
    ends: Ints
    new: list[str]


def _encoded(texts: Texts) -> list[bytes]:
    return [text.encode(errors="replace") if text else b"" for text in texts]


def _batches(documents: Iterable[Texts]) -> Iterator[tuple[bytes, int]]:
    batch, size, count = list[bytes](), 0, 0
    for count, text in enumerate(chain.from_iterable(map(_encoded, documents)), 1):
        if len(text) > LONGEST_DOCUMENT:
            raise DataError(
                f"Document {count:,} has {len(text):,} bytes, and the limit is "
                f"{LONGEST_DOCUMENT:,}. Divide it into chapters or paragraphs."
            )
        batch.append(text)
        if (size := size + len(text) + 1) >= _BATCH_BYTES:
            yield _END.join([*batch, b""]), len(batch)
            batch, size = [], 0
    if batch or not count:
        yield _END.join([*batch, b""]), len(batch)


def _scan(plain: Array, batch: tuple[bytes, int]) -> tuple[bytes, Array, Ints, Ints]:
    text, count = batch
    keys, spans = np.empty(len(text), np.uint64), np.empty((len(text), 2), np.int32)
    ends, data = np.empty(count, np.int64), np.frombuffer(text, np.uint8)
    while True:
        unknown = np.zeros(_KINDS.size >> PAGE_BITS, bool)
        size = scanning.scan(data, _KINDS, plain, unknown, keys, spans, ends)
        if not unknown.any():
            return text, keys[:size], spans, ends
        for page in np.flatnonzero(unknown).tolist():
            _learn_page(page)


def _words_at(text: bytes, spans: Ints) -> list[str]:
    """They are decoded together, each with a space in place of the byte after it."""
    sizes = spans[:, 1] - spans[:, 0] + 1
    ends = sizes.cumsum()
    joined = np.frombuffer(text, np.uint8)[
        np.arange(sizes.sum()) + (spans[:, 1] + 1 - ends).repeat(sizes)
    ]
    joined[ends - 1] = ord(" ")
    return bytes(joined).decode().split(" ")[:-1]


def passages(documents: Iterable[Texts], *, keep_case: bool = False) -> Iterator[Passage]:
    """At least one passage. Without `keep_case`, words that differ in ASCII case are one."""
    batches, numbering = _batches(documents), Numbering()
    opening = list(islice(batches, 2))
    each = in_threads if len(opening) > 1 else map
    for text, keys, spans, ends in each(partial(_scan, _plain(keep_case)), chain(opening, batches)):
        numbers, firsts = numbering(keys)
        yield Passage(numbers, ends, _words_at(text, spans[firsts]))
