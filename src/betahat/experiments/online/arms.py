"""The arms of an experiment, and which of them are set against which."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import DataError, OptionError, listed, quoted, suggestion
from betahat.core.options import as_number
from betahat.data.columns import composed, level_text, lookalikes, sorted_levels
from betahat.experiments.online.tallies import Key, Reading, Tally

MAX_ARMS = 64


@dataclass(frozen=True)
class Contrast:
    """The arms' `treated` weights against their `base` ones. An interaction has no lift."""

    name: str
    treated: Floats
    base: Floats
    interaction: bool = False

    @cached_property
    def weights(self) -> Floats:
        return self.treated - self.base

    @cached_property
    def pair(self) -> tuple[int, int] | None:
        """The treated arm and the base, if they are single arms."""
        simple = np.count_nonzero(self.weights) == 2
        return (int(self.treated.argmax()), int(self.base.argmax())) if simple else None


def level_named(option: str, column: str, wanted: object, levels: Sequence[str]) -> str:
    wanted = wanted.item() if isinstance(wanted, np.generic) else wanted
    text = composed(level_text(wanted)) if isinstance(wanted, str | int | float) else repr(wanted)
    if set(levels) <= {"FALSE", "TRUE"}:
        text = {"0": "FALSE", "1": "TRUE"}.get(text, text.upper())
    if text not in levels:
        raise OptionError(
            f"The option {option} must name one of the variants in '{column}', {quoted(levels)}, "
            f"but it is {wanted!r}.{suggestion(text, levels)}"
        )
    return text


def _in_order(texts: Iterable[str]) -> list[str]:
    texts = set(texts)
    numbered = all(text.lstrip("-").isdecimal() for text in texts)
    return sorted(texts, key=int) if numbered else list(map(str, sorted_levels(texts)))


@dataclass(frozen=True)
class Arms:
    """The `levels` of each column of variants, the control first. An arm is a level of each."""

    columns: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]

    @classmethod
    def of(cls, columns: Sequence[str], control: object, keys: Iterable[Key]) -> "Arms":
        found = {key[: len(columns)] for key in keys if None not in key[: len(columns)]}
        if isinstance(control, Mapping):
            controls = [control.get(name) for name in columns]
        else:
            controls = (
                list(control) if isinstance(control, list | tuple) else [control] * len(columns)
            )
        if len(controls) != len(columns):
            raise OptionError(f"The option control needs a level for each of {quoted(columns)}.")
        levels = []
        for i, (name, wanted) in enumerate(zip(columns, controls, strict=True)):
            own = _in_order(str(key[i]) for key in found)
            if not 1 < len(own) <= MAX_ARMS:
                held = f"{len(own):,}: {quoted(own, 5)}" if own else "no values"
                raise DataError(
                    f"An experiment needs from 2 to {MAX_ARMS} variants, and '{name}' has "
                    f"{held}. Check that it is the column of variants."
                )
            if pair := lookalikes(own):
                raise DataError(
                    f"The variants '{pair[0]}' and '{pair[1]}' of '{name}' differ only in letter "
                    "case or spaces. Spell them the same way if they are one, and rename one "
                    "if not."
                )
            first = level_named("control", name, wanted, own)
            levels.append((first, *(x for x in own if x != first)))
        if math.prod(map(len, levels)) > MAX_ARMS:
            raise DataError(f"The variants of {quoted(columns)} make more than {MAX_ARMS} arms.")
        arms = cls(tuple(columns), tuple(levels))
        if absent := [x for x, key in zip(arms.names, arms.keys, strict=True) if key not in found]:
            raise DataError(
                f"A factorial test needs every combination, and no row has {quoted(absent)}."
            )
        return arms

    @cached_property
    def keys(self) -> dict[Key, int]:
        return {key: i for i, key in enumerate(product(*self.levels))}

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(" + ".join(map(str, key)) for key in self.keys)

    @cached_property
    def contrasts(self) -> list[Contrast]:
        """Each level against its control, averaged over the other columns; then interactions."""
        contrasts, several = [], len(self.columns) > 1
        for size in range(1, len(self.columns) + 1):
            for chosen in combinations(range(len(self.columns)), size):
                for own in product(*(range(1, len(self.levels[i])) for i in chosen)):
                    at, weights = dict(zip(chosen, own, strict=True)), np.ones(1)
                    for i, levels in enumerate(self.levels):
                        unit = np.eye(len(levels))
                        weights = np.kron(
                            weights, unit[at[i]] - unit[0] if i in at else unit.mean(axis=0)
                        )
                    names = (
                        f"{self.columns[i]} = " * several + self.levels[i][j] for i, j in at.items()
                    )
                    sides = np.maximum(weights, 0), np.maximum(-weights, 0)
                    contrasts.append(Contrast(" × ".join(names), *sides, size > 1))
        return contrasts

    def planned(self, split: object) -> Floats:
        """Each arm's planned share. A list starts with the control, and the default is even."""
        shares: list[object] = [1] * len(self.keys)
        if isinstance(split, Mapping):
            given = {
                level_named("split", listed(self.columns), x, self.names): y
                for x, y in split.items()
            }
            shares = [given.get(name) for name in self.names]
        elif split is not None:
            shares = list(split) if isinstance(split, Iterable) else []
        numbers = [x for x in map(as_number, shares) if 0 < x < math.inf]
        if not len(numbers) == len(shares) == len(self.keys):
            raise OptionError(
                f"The option split needs a share above 0 for each of {quoted(self.names)}, in that "
                f"order or by name, but it is {split!r}."
            )
        return np.divide(numbers, sum(numbers), dtype=float)

    def gathered(
        self, found: Tally, reading: Reading, place: int | None = None
    ) -> tuple[list[str], Floats, list[Floats]]:
        """The groups at one `place` of the keys, their rows in each arm, and each metric's sums.

        Both have an axis for the arms and then one for the groups. Without a place, all are one.
        """
        width = len(self.columns)
        cells = [
            (self.keys[key[:width]], key[place] if place else "", x)
            for key, x in found.cells.items()
            if None not in key[:width]
        ]
        groups = _in_order(group for _, group, _ in cells if group is not None)
        groups += ["(missing)"] * any(group is None for _, group, _ in cells)
        positions, sums = (
            {x: i for i, x in enumerate(groups)},
            np.zeros((len(self.keys), len(groups), cells[0][2].size)),
        )
        for arm, group, own in cells:
            sums[arm, -1 if group is None else positions[group]] += own
        sizes = [len(metric.values) + 1 for metric in reading.metrics]
        parts = np.split(sums[..., 1:], np.cumsum(np.square(sizes))[:-1], axis=2)
        return (
            groups,
            sums[..., 0],
            [x.reshape(*x.shape[:2], d, d) for x, d in zip(parts, sizes, strict=True)],
        )
