"""The options of a recommender, which are all that is needed to fit it again."""

from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Literal, TypeAlias

from betahat.core.errors import OptionError, listed
from betahat.core.options import require_choice, require_count, require_flag, require_number

Method: TypeAlias = Literal[
    "hybrid", "item", "user", "factors", "implicit", "content", "baseline", "popular"
]
Similarity: TypeAlias = Literal["baseline", "pearson", "cosine", "adjusted"]
Centre: TypeAlias = Literal["baseline", "mean", "none"]

TITLES = {
    "hybrid": "Hybrid recommender",
    "item": "Item-based recommender",
    "user": "User-based recommender",
    "factors": "Matrix factorisation",
    "implicit": "Matrix factorisation of implicit feedback",
    "content": "Content-based recommender",
    "baseline": "Recommender by biases",
    "popular": "Recommender by popularity",
}
MOST_FACTORS = 512
_NEIGHBOURLY = ("neighbours", "similarity", "min_overlap", "shrinkage", "center", "weighted")
_FACTORED = ("factors", "penalty", "iterations")
_USED = {
    "hybrid": (*_NEIGHBOURLY, *_FACTORED, "confidence"),
    "item": _NEIGHBOURLY,
    "user": _NEIGHBOURLY,
    "factors": _FACTORED,
    "implicit": (*_FACTORED, "confidence"),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    method: str
    neighbours: int = 40
    similarity: str | None = None
    min_overlap: int = 2
    shrinkage: float = 100
    center: str = "baseline"
    weighted: bool = True
    factors: int | None = None
    penalty: float | None = None
    confidence: float = 2
    iterations: int = 10
    damping: float = 5
    limits: tuple[float, float] | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("method", self.method, TITLES)
        require_choice(
            "similarity", self.similarity, (None, "baseline", "pearson", "cosine", "adjusted")
        )
        require_choice("center", self.center, ("baseline", "mean", "none"))
        require_flag("weighted", self.weighted)
        require_count("neighbours", self.neighbours, most=10**6)
        require_count("min_overlap", self.min_overlap, most=10**9)
        require_count("iterations", self.iterations, most=100_000)
        require_count("factors", 1 if self.factors is None else self.factors, most=MOST_FACTORS)
        require_count("seed", self.seed, 0)
        require_number("confidence", self.confidence, most=10**9)
        require_number("penalty", 1 if self.penalty is None else self.penalty, most=10**9)
        require_number("shrinkage", self.shrinkage, zero=True)
        require_number("damping", self.damping, zero=True, most=10**9)
        self._require_limits()

    def _require_limits(self) -> None:
        pair: Any = self.limits
        if pair is None:
            return
        numbers = isinstance(pair, list | tuple) and all(isinstance(x, Real) for x in pair)
        if not (numbers and len(pair) == 2 and -1e100 < pair[0] < pair[1] < 1e100):
            raise OptionError(
                "The option limits must be the lowest and the highest possible rating, such as "
                f"(1, 5), but it is {pair!r}."
            )

    def require_used(self) -> None:
        """Refuse an option that this method would ignore."""
        for field in fields(self):
            methods = [method for method, names in _USED.items() if field.name in names]
            if (
                methods
                and self.method not in methods
                and getattr(self, field.name) != field.default
            ):
                raise OptionError(
                    f"The option {field.name} is for the methods {listed(methods)}, and this is "
                    f"'{self.method}'. Remove it, or change the method."
                )

    @property
    def measure(self) -> str:
        return self.similarity or ("baseline" if self.center == "baseline" else "pearson")
