"""Generated documents, and the public collections."""

from functools import cache

import numpy as np

import betahat as bh
from tests.support import shared

PLAIN = {"language": "none"}
NOTES = [
    f"Artritis reumatoide con factor reumatoide de {place}"
    for place in (
        *("codo izquierdo", "mano izquierda", "cadera izquierda"),
        *("muñeca izquierda", "mano derecha"),
    )
]


def zipf_texts(n, words, length, seed=0, topics=1):
    """Document i is about topic i % topics, which has its own order of the words."""
    rng = np.random.default_rng(seed)
    orders = [rng.permutation(words) for _ in range(topics)]
    return [
        " ".join(f"w{j}" for j in orders[i % topics][(words ** rng.random(size)).astype(int) - 1])
        for i, size in enumerate(rng.integers(0, 2 * length, n))
    ]


@cache
def cranfield(name):
    return bh.read(shared(f"cranfield/{name}.csv{'.gz' * (name == 'docs')}"))
