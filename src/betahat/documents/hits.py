"""Ranked documents as tables."""

from typing import Any

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.errors import OptionError, suggestion
from betahat.data.ids import Ids, id_text


def place_of(ids: Ids, document: object) -> int:
    if (place := ids.position(document)) < 0:
        hint = suggestion(id_text(document), ids.texts[:5_000]) * isinstance(ids.values, tuple)
        raise OptionError(
            f"No document has the id {document!r:.60} in '{ids.name}'.{hint} The ids begin with "
            f"{', '.join(ids[:3].texts)}."
        )
    return place


def beside_ids(ids: Ids, places: Any, columns: dict[str, Any]) -> dict[str, Any]:
    """The user's ids, and then our columns. A name that the ids have taken gets a dot in front."""
    return {ids.name: ids.array[places]} | {"." * (x == ids.name) + x: columns[x] for x in columns}


def without_itself(best: Ints, scores: Floats, own: int, k: int) -> tuple[Ints, Floats]:
    """One document's nearest `k` others, from one more than that."""
    others = np.flatnonzero((best[0] != own) & (best[0] >= 0))[:k]
    return best[0, others], np.minimum(scores[0, others], 1)
