"""The names that calls give to frames, which must differ where the frames do."""

import re
from collections.abc import Mapping, Sequence

from betahat.data.memory import MemorySource
from betahat.data.source import Source

# The frames that a call uses, by their names in it.
Frames = Mapping[str, Source]

_TEXT_OR_NAME = re.compile(
    r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|(?<![\w.])(?P<name>(?:new_)?data\d*)\b(?!=)"""
)


def is_frame(source: Source | None) -> bool:
    """Whether this is a frame of the user's, which a call can only name."""
    return isinstance(source, MemorySource) and source.origin.code == "data"


def same_frame(one: Source, other: Source) -> bool:
    if one is other:
        return True
    if (one.library, one.n_rows) != (other.library, other.n_rows):
        return False
    return bool(one.frame().equals(other.frame()))


def frames_of(call: str, source: Source | None) -> Frames:
    """A result knows only its own frame: `new_data` if its call has that, and otherwise `data`."""
    # A sample has lost the frame that it was drawn from.
    if not (source and is_frame(source)) or any(
        x.code == "sampled" for x in source.origin.findings
    ):
        return {}
    names = {found["name"] for found in _TEXT_OR_NAME.finditer(call)}
    return next(({name: source} for name in ("new_data", "data") if name in names), {})


def told_apart(calls: Sequence[tuple[str, Frames]]) -> tuple[list[str], Frames]:
    """The calls with data1, data2 and so on where one name had several frames, and those frames."""
    distinct: dict[str, list[Source]] = {}

    def place(name: str, source: Source) -> tuple[str, int]:
        seen = distinct.setdefault(stem := name.rstrip("0123456789"), [])
        at = next((i for i, x in enumerate(seen) if same_frame(x, source)), len(seen))
        seen.extend([source] * (at == len(seen)))
        return stem, at

    def numbered(stem: str, at: int) -> str:
        return f"{stem}{at + 1}" if len(distinct[stem]) > 1 else stem

    def renamed(call: str, own: Mapping[str, tuple[str, int]]) -> str:
        return _TEXT_OR_NAME.sub(
            lambda x: numbered(*own[x["name"]]) if x["name"] in own else x[0], call
        )

    places = [{name: place(name, x) for name, x in frames.items()} for _, frames in calls]
    texts = [renamed(call, own) for (call, _), own in zip(calls, places, strict=True)]
    return texts, {numbered(x, i): y for x, seen in distinct.items() for i, y in enumerate(seen)}
