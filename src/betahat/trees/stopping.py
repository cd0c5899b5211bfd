"""Choosing the number of rounds of boosting on rows that are held out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

import numpy as np

from betahat.core.arrays import Bools, Floats
from betahat.core.errors import OptionError
from betahat.core.options import require_choice, require_count, require_fraction, require_number
from betahat.core.values import Finding
from betahat.trees.training import Training

Rounds: TypeAlias = int | Literal["auto"]
MAX_ROUNDS, AUTO_ROUNDS, BLIND_ROUNDS = 100_000, 1_000, 50
_TOLERANCE = 1e-5
_FEW_ROWS, MANY_ROWS, _ENOUGH_HELD, _FOLDS = 20, 10_000, 1_000, 5


class Run(Protocol):
    """Boosting on all rows but some. `held_losses` has their total loss after 0, 1, ... rounds."""

    held_losses: list[float]

    def extend(self, rounds: int) -> None:
        """Go on until there are this many rounds, or there is a reason to end sooner."""


def require_pace(
    rounds: Rounds, learning_rate: float, holdout: float | None, patience: int
) -> None:
    """Refuse bad values of the options that both kinds of boosting have."""
    if isinstance(rounds, str):
        require_choice("rounds", rounds, ("auto",))
    else:
        require_count("rounds", rounds, most=MAX_ROUNDS)
    require_number("learning_rate", learning_rate, most=1)
    if holdout is not None:
        require_fraction("holdout", holdout)
    require_count("patience", patience)


@dataclass(frozen=True)
class Stopping:
    """Each of the `parts` marks the rows that one run holds out, and `weight` is that of them all.

    With `refit`, the runs only choose the number of rounds, and the model is fitted to every row.
    With no parts, it has the `most` rounds. A fall of less than `tolerance` times the starting loss
    is no progress.
    """

    most: int
    patience: int
    parts: tuple[Bools, ...]
    weight: float
    n_held: int
    tolerance: float
    refit: bool
    automatic: bool

    @classmethod
    def of(
        cls, training: Training, rounds: Rounds, holdout: float | None, patience: int, seed: int
    ) -> "Stopping":
        w, automatic = training.sample.w, isinstance(rounds, str)
        parts: list[Bools] = []
        refit = True
        if holdout is not None or (automatic and w.size >= _FEW_ROWS):
            parts, refit = _parts(training, holdout, seed)
        if holdout is not None and not parts and not training.target.frame.source.resampled:
            raise OptionError(
                f"With holdout={holdout}, none of these {w.size:,} rows would be held out. Raise "
                "it, or remove the option."
            )
        most = (AUTO_ROUNDS if parts else BLIND_ROUNDS) if automatic else int(rounds)
        weight = sum(float(w[part].sum()) for part in parts)
        n_held = sum(int(np.count_nonzero(part)) for part in parts)
        # Where classes separate, the log loss falls for ever, by far less than one row's worth.
        tolerance = max(_TOLERANCE, 0.1 / n_held if training.n_classes and parts else 0)
        limits = most, min(int(patience), most)
        return cls(*limits, tuple(parts), weight, n_held, tolerance, refit or not parts, automatic)

    def wanted(self, curve: Floats) -> int:
        """The rounds to run before looking again. If the `curve` has as many, that is the end."""
        return min(self._last_gain(curve) + self.patience, self.most)

    def search(self, runs: Sequence[Run], growth: float = 1.0) -> Floats:
        """Advance the runs in step, and give the mean held-out loss after 0, 1, ... rounds.

        Each stage multiplies the rounds by at least `growth`, for runs that are slow to resume.
        """
        goal = self.patience
        while runs:
            for run in runs:
                run.extend(goal)
            done = max(len(run.held_losses) for run in runs) - 1
            curve = np.zeros(done + 1)
            for run in runs:
                # A run that has ended predicts the same from then on.
                curve += np.pad(run.held_losses, (0, done + 1 - len(run.held_losses)), "edge")
            curve /= self.weight
            if done < goal or done >= self.wanted(curve):
                return curve
            goal = min(max(self.wanted(curve), math.ceil(done * growth)), self.most)
        return np.empty(0)

    def chosen(self, curve: Floats) -> int:
        """The number of rounds to keep."""
        return 1 + int(np.nanargmin(curve[1:])) if curve.size else self.most

    def findings(self, curve: Floats, rounds: int) -> Iterator[Finding]:
        """About the choice of `rounds`."""
        if not curve.size:
            if self.automatic and rounds == self.most:
                yield Finding(
                    "too_few_to_hold_out",
                    f"The rows are too few to hold any out, so the {rounds} rounds are a guess.",
                    "Set rounds yourself, or gather more rows.",
                )
        elif curve[rounds] >= curve[0] > 0:
            yield Finding(
                "no_better_than_guessing",
                "On held-out rows, no number of rounds does better than a constant prediction.",
                "The columns may say little about the response.",
            )
        elif curve.size > self.most and self._last_gain(curve) > self.most - self.patience / 2:
            yield Finding(
                "still_improving",
                f"The held-out error was still falling at the limit of {self.most:,} rounds.",
                "Give more rounds, with holdout, or raise learning_rate.",
                "note",
            )

    def _last_gain(self, curve: Floats) -> int:
        """The first round that is as good as the best, within the tolerance."""
        return int(np.argmax(curve <= np.nanmin(curve) + self.tolerance * curve[0]))


def _parts(training: Training, share: float | None, seed: int) -> tuple[list[Bools], bool]:
    """The rows that each run holds out, and whether they are too many to do without."""
    y = training.sample.y
    # Of numbers, the lowest is a stratum, since it is often a zero that most rows have.
    strata = (y if training.n_classes else y > y.min()).astype(np.uint8)
    n, counts = strata.size, np.bincount(strata)
    order = np.random.default_rng(seed).permutation(n)
    order = order[strata[order].argsort(kind="stable")]
    # A large table with few events tells no more than a small one.
    size = min(n, 10 * (n - int(counts.max() if training.n_classes else counts[0])))
    if refit := share is None and size < MANY_ROWS:
        folds = min(math.ceil(_ENOUGH_HELD * _FOLDS / size), _FOLDS)
        picks = [order[fold::_FOLDS] for fold in range(folds)]
    else:
        picks = [order[np.diff(np.floor(np.arange(n + 1) * float(share or 0.1) + 0.5)) > 0]]
    parts = np.zeros((len(picks), n), bool)
    for part, rows in zip(parts, picks, strict=True):
        part[rows] = True
        # Every stratum keeps a row to be learnt from.
        lost = (np.bincount(strata[rows], minlength=counts.size) == counts) & (counts > 0)
        part[order[(counts.cumsum() - counts)[lost]]] = False
    return [part for part in parts if part.any()], refit
