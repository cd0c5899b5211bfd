"""The opening of each document, kept so that a hit can be recognised."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Array, Ints
from betahat.data.source import Texts

LENGTH = 80


@dataclass(frozen=True, eq=False)
class Excerpts:
    """UTF-8 bytes, and how many each document has."""

    data: Array
    sizes: Ints

    @classmethod
    def of(cls, texts: Texts) -> "Excerpts":
        # One character more shows that the document goes on.
        openings = [(text or "")[: LENGTH + 1].encode(errors="replace") for text in texts]
        sizes = np.fromiter(map(len, openings), np.uint16, len(openings))
        return cls(np.frombuffer(b"".join(openings), np.uint8), sizes)

    @classmethod
    def joined(cls, parts: list["Excerpts"]) -> "Excerpts":
        return cls(
            np.concatenate([x.data for x in parts]), np.concatenate([x.sizes for x in parts])
        )

    def at(self, places: Iterable[int]) -> list[str]:
        ends = self.sizes.cumsum(dtype=np.int64)
        texts = (self.data[ends[i] - self.sizes[i] : ends[i]].tobytes() for i in places)
        return [_shortened(text.decode(errors="replace")) for text in texts]


def _shortened(text: str) -> str:
    return " ".join(text[:LENGTH].split()) + "…" * (len(text) > LENGTH)
