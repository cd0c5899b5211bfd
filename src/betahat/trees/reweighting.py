"""The rounds of discrete AdaBoost: grow a tree, weigh its vote, and reweight the rows."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from betahat.core.arrays import Bools, Floats, Ints
from betahat.core.progress import report_share
from betahat.core.threads import in_turn
from betahat.trees.boosted import shares
from betahat.trees.engine import Grower, Trees
from betahat.trees.training import Training

# No row falls below this share of the heaviest, so the engine's cubes of weights stay in range.
_LIGHTEST = math.log(1e-100)
# An error this close to that of chance is rounding.
_EDGE = 1e-10


@dataclass(frozen=True)
class Round:
    """`choices` has the class of each leaf of the `tree`, and `gains` each column's share in it."""

    tree: Trees
    choices: Ints
    error: float
    alpha: float
    gains: Floats

    def voter(self, n_classes: int) -> Trees:
        """The tree with votes in its leaves: ±alpha, or alpha for one of several classes."""
        nodes = self.tree.nodes.copy()
        leaves = nodes["child"] == 0
        if n_classes == 2:
            votes = np.empty((0, 1))
            nodes["value"][leaves] = self.alpha * (2.0 * self.choices[leaves] - 1)
        else:
            named, nodes["value"][leaves] = np.unique(self.choices[leaves], return_inverse=True)
            votes = self.alpha * (named[:, None] == np.arange(n_classes))
        starts = np.array([[0, 0, 0], [nodes.size, self.tree.subsets.size, len(votes)]], np.int64)
        return Trees(nodes, self.tree.subsets, votes, starts)


class Reweighting:
    """AdaBoost on the rows that are not `held`. `ending` is why it can go no further.

    A row's weight is its own times exp(-2 × the votes for its class). It is worked out afresh in
    each round, so a row that has become too light to count can come back.
    """

    def __init__(
        self, training: Training, grower: Grower, rate: float, most: int, held: Bools | None = None
    ) -> None:
        self._sample = sample = training.sample
        self._grower, self._rate, self._most, self._k = grower, rate, most, training.n_classes
        n = sample.y.size
        self._y, self._held = (
            sample.y.astype(np.uint8),
            np.flatnonzero([] if held is None else held),
        )
        self._w = sample.w.copy()
        self._w[self._held] = 0
        with np.errstate(divide="ignore"):
            self._logs = np.log(self._w)
        self._votes, self._leaders = np.zeros((n, self._k)), np.zeros(n, np.uint8)
        self._weights = np.empty((1, n))
        self.rounds: list[Round] = []
        self.ending: Literal["perfect", "chance"] | None = None
        wrong = sample.w * (self._y != np.bincount(self._y, self._w).argmax())
        self.losses = [float(wrong[self._w > 0].sum())]
        self.held_losses = [float(wrong[self._held].sum())]

    @property
    def weight(self) -> float:
        """That of the rows which it learns from."""
        return float(self._w.sum())

    def extend(self, rounds: int) -> None:
        while len(self.rounds) < rounds and not self.ending:
            self._advance()
            report_share(len(self.rounds) / self._most)

    def _advance(self) -> None:
        from betahat.kernels.boosting.voting import cast_votes, misjudged

        weights, k = self._weights[0], self._k
        np.subtract(self._logs, self._logs.max(), out=weights)
        np.exp(np.maximum(weights, _LIGHTEST, out=weights), out=weights)
        weights[self._held] = 0
        # On another thread, a long round can be stopped.
        cells = self._sample.y.size * (self._grower.rules.max_depth > 3)
        [(tree, gains)] = in_turn(self._grower.grow, [self._weights], cells, self._grower.stop)
        leaves, choices = (
            tree.leaves(self._sample.x, gaps=any(self._sample.gaps))[0],
            _choices(tree),
        )
        error = misjudged(leaves, choices, self._y, weights) / float(weights.sum())
        if error >= 1 - 1 / k - _EDGE:
            self.ending, alpha = "chance", 0.0
            if self.rounds:
                return
        elif error == 0:
            self.ending, alpha = "perfect", self._decisive_alpha()
        else:
            alpha = self._rate * _alpha(error, k)
        self.rounds.append(Round(tree, choices, error, alpha, shares(gains)))
        state = self._votes, self._leaders, self._logs
        loss, held_loss = cast_votes(leaves, choices, alpha, self._y, self._sample.w, *state)
        self.losses.append(loss)
        self.held_losses.append(held_loss)

    def _decisive_alpha(self) -> float:
        """In place of infinity: that of half a row's error, and enough to put every row right."""
        rows = np.flatnonzero(self._w)
        behind = self._votes[rows].max(axis=1) - self._votes[rows, self._y[rows]]
        return _alpha(0.5 / rows.size, self._k) + float(behind.max())


def _alpha(error: float, n_classes: int) -> float:
    return 0.5 * math.log((1 - error) / error * (n_classes - 1))


def _choices(tree: Trees) -> Ints:
    """The class that weighs most in each leaf. The entries of the splits mean nothing."""
    values = tree.nodes["value"]
    if tree.shares.shape[1] == 1:
        return (values > 0.5).view(np.uint8)
    marks = np.where(tree.nodes["child"], -1, values).astype(np.intp)
    choices = -1 - marks
    choices[marks >= 0] = tree.shares.argmax(axis=1)[marks[marks >= 0]]
    return choices.astype(np.uint8)
