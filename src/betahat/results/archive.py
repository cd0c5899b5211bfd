"""The container of a saved result: a zip of one JSON document, NumPy arrays and their digest.

Nothing that a file claims about its own size is believed until it is compared with the real one.
"""

import hashlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from betahat.core.arrays import Array

_DOCUMENT, _DIGEST = "model.json", "digest"
# The document may always unpack to this many bytes, and beyond them to so many times the file.
_SMALL, _MOST_GROWTH = 16_000_000, 100


def _digest(members: Iterable[zipfile.ZipInfo]) -> bytes:
    """Reading a member verifies its checksum, so a digest of those needs no second pass."""
    lines = sorted(f"{x.filename} {x.file_size} {x.CRC}" for x in members if x.filename != _DIGEST)
    return hashlib.sha256("\n".join(lines).encode()).hexdigest().encode()


def pack(file: IO[bytes], document: Mapping[str, Any], arrays: Sequence[Array]) -> None:
    text = json.dumps({**document, "has_digest": True}, allow_nan=False).encode()
    like_a_bomb = len(text) > _SMALL and len(text) > _MOST_GROWTH * len(zlib.compress(text)) / 2
    with zipfile.ZipFile(file, "w") as archive:
        method = zipfile.ZIP_STORED if like_a_bomb else zipfile.ZIP_DEFLATED
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text, method)
        for i, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{i}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
        archive.writestr(zipfile.ZipInfo(_DIGEST), _digest(archive.infolist()))


class Archive:
    """A file that is being read. Whatever is amiss in it raises an exception of any kind."""

    def __init__(self, file: IO[bytes]) -> None:
        size = file.seek(0, io.SEEK_END)
        self._zip = zipfile.ZipFile(file)
        self._room = max(_SMALL, _MOST_GROWTH * size)
        self._unread = {member.filename: member for member in self._zip.infolist()}
        if sum(member.file_size for member in self._unread.values()) > self._room:
            raise ValueError("The members would unpack to far more than the file's size.")
        self.document = json.loads(self._take(_DOCUMENT))

    def _take(self, name: str) -> bytes:
        """Each member can be taken once, so that a short document cannot multiply a large one."""
        member = self._unread.pop(name)
        # The other methods unpack all that they hold, whatever size is asked for.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"The member {name} has an unknown compression.")
        with self._zip.open(member) as stream:
            # The extra byte takes even an empty member to its end, where the checksum is tested.
            return stream.read(member.file_size + 1)

    def verified(self) -> bool:
        """Whether there is a digest, which must then match. Early files of format 1 have none."""
        if _DIGEST not in self._unread and "has_digest" not in self.document:
            return False
        if self._take(_DIGEST) != _digest(self._zip.infolist()):
            raise ValueError("The contents do not match their digest.")
        return True

    def array(self, number: int) -> Array:
        content = self._take(f"{number}.npy")
        start = 10 + int.from_bytes(content[8:10], "little")
        shape, by_columns, dtype = _header(content[:start])
        # An array with no cells could otherwise claim any length along its other axes.
        if min(shape, default=0) < 0 or math.prod(filter(None, shape)) > self._room:
            raise ValueError(f"Array {number} has the shape {shape}.")
        cells = np.frombuffer(content, dtype, offset=start)
        shaped = cells.reshape(shape, order="F" if by_columns else "C")
        return shaped.astype(dtype.newbyteorder("="))


@lru_cache(maxsize=256)
def _header(content: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    stream = io.BytesIO(content)
    if npy.read_magic(stream) != (1, 0):
        raise ValueError("An array has an unknown version.")
    return npy.read_array_header_1_0(stream)
