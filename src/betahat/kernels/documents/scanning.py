"""From UTF-8 bytes to words, and from words to counts."""

import numpy as np

from betahat.core.arrays import Array, Ints
from betahat.kernels.compiling import kernel, signed, step, unsigned

# What a character does. A MARK only continues a word, and a SINGLE is a word by itself.
UNKNOWN, SPACE, PAUSE, POINT, APOSTROPHE, END, MARK, LETTER, DIGIT, SINGLE = range(10)
# This byte is never part of UTF-8, so it can end each document.
LAST_BYTE = 0xFF
PAGE_BITS = 8
_ODD, _START = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)


@step
def _character(text: Array, at: int, kinds: Array, unknown: Array) -> tuple[int, int]:
    """Its kind and its length in bytes. If the kind is not known yet, its page is marked."""
    code, width = signed(text[at]), 1
    if code == LAST_BYTE:
        return END, 1
    if code >= 0x80:
        width = 2 + (code >= 0xE0) + (code >= 0xF0)
        code &= 0x7F >> width
        for i in range(1, width):
            code = code << 6 | signed(text[at + i]) & 0x3F
    if kinds[code] == UNKNOWN:
        unknown[code >> PAGE_BITS] = True
    return signed(kinds[code]), width


@step
def _mixed(key: np.uint64, byte: np.uint8) -> np.uint64:
    key = (key ^ np.uint64(byte)) * _ODD
    return key << np.uint64(29) | key >> np.uint64(35)


@kernel
def scan(
    text: Array, kinds: Array, plain: Array, unknown: Array, keys: Array, spans: Ints, ends: Ints
) -> int:
    """Give each word a 64-bit key and a span of bytes, and count the keys.

    A pause, and the end of a document, get the key 0. `ends` has the count after each document.
    `plain` has the byte to hash for each ASCII letter or digit, and 0 for all others.
    """
    at = count = document = 0
    paused = True
    while at < text.size:
        kind, width = _character(text, at, kinds, unknown)
        if kind < LETTER:
            if kind in (PAUSE, POINT, END) and not paused:
                keys[count], paused = 0, True
                count += 1
            if kind == END:
                ends[document] = count
                document += 1
            at += width
            continue
        spans[count, 0], key, alone = at, _START, kind == SINGLE
        while True:
            for _ in range(0 if plain[text[unsigned(at)]] else width):
                key = _mixed(key, text[unsigned(at)])
                at += 1
            if alone:
                break
            while plain[text[unsigned(at)]]:
                key = _mixed(key, plain[text[unsigned(at)]])
                at += 1
            if text[unsigned(at)] == 32:
                break
            kind, width = _character(text, at, kinds, unknown)
            if kind == APOSTROPHE:
                if _character(text, at + width, kinds, unknown)[0] != LETTER:
                    break
            elif kind == POINT:
                if not (48 <= text[at - 1] <= 57 and 48 <= text[at + 1] <= 57):
                    break
            elif not MARK <= kind <= DIGIT:
                break
        keys[count], spans[count, 1], paused = key | np.uint64(1), at, False
        count += 1
        at += text[unsigned(at)] == 32
    return count


@kernel
def number(keys: Array, at: int, slots: Array, known: Array, firsts: Ints, out: Ints) -> int:
    """Number the keys from `at` in order of first appearance, with -1 for the key 0.

    `known[0]` counts the distinct keys, and they follow it. `firsts` gets each new one's position.
    It gives the position that it reached, which is short of the end if `known` is full.
    """
    mask, count = len(slots) - 1, signed(known[0])
    while at < keys.size and count + 1 < known.size:
        key = keys[unsigned(at)]
        slot = signed((key * _ODD) >> np.uint64(32)) & mask
        while slots[unsigned(slot), 0] != key and slots[unsigned(slot), 0] and key:
            slot = (slot + 1) & mask
        if key and not slots[unsigned(slot), 0]:
            slots[slot, 0], slots[slot, 1], firsts[count] = key, count, at
            count += 1
            known[count] = key
        out[unsigned(at)] = signed(slots[unsigned(slot), 1]) if key else -1
        at += 1
    known[0] = count
    return at


@kernel
def count_terms(
    terms: Ints, ends: Ints, places: Array, columns: Ints, counts: Ints, row_ends: Ints
) -> int:
    """Rows of a sparse matrix from each document's terms, of which the negative ones are skipped.

    `terms` has a row for each length of n-gram. `places` may hold anything: it says where a term's
    count is, and is believed only if that cell names the term.
    """
    size = begin = 0
    for document in range(ends.size):
        first = size
        for row in range(len(terms)):
            for at in range(begin, ends[document]):
                term = terms[row, unsigned(at)]
                if term < 0:
                    continue
                place = signed(places[unsigned(term)])
                if first <= place < size and columns[unsigned(place)] == term:
                    counts[unsigned(place)] += 1
                else:
                    places[unsigned(term)] = size
                    columns[unsigned(size)], counts[unsigned(size)] = term, 1
                    size += 1
        row_ends[document], begin = size, ends[document]
    return size
