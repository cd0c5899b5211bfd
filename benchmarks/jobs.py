"""What a job is. Each contender goes from the user's frame to numbers that are compared."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Job:
    """`targets` has the least ratio of a peer's time to ours.

    Where `lower_is_better`, our answer may be any amount below a peer's.
    """

    about: str
    data: Callable
    contenders: dict
    targets: dict = field(default_factory=dict)
    tolerance: float = 1e-6
    lower_is_better: bool = False
