"""Splitting a table into rows to train on and rows to test on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Integral

import numpy as np

from betahat.core.arrays import Ints, top_k
from betahat.core.charts import Axis, Bars, Chart, Panel
from betahat.core.errors import DataError, OptionError, quoted
from betahat.core.numbers import percent
from betahat.core.options import plain_options, require_count, require_fraction
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Part, Table
from betahat.data.opening import Data, Frame, open_source
from betahat.data.source import Source, require_rows
from betahat.data.subset import Subset
from betahat.evaluate.folds import column_at, deal, groups_of, strata_of
from betahat.formula.holding import require_room_for
from betahat.results.result import NOT_SAVED, Result, call_text

_MOST_STRATA, _MOST_DRAWN = 1_000, 30


@plain_options
def split(
    data: Data,
    *,
    test: float = 0.25,
    strata: str | None = None,
    groups: str | None = None,
    seed: int = 0,
) -> "Split":
    """Split the rows at random into a training and a test table, each in its original order.

    The result unpacks into the two tables, and prints the balance of the classes in each. This is
    `rsample::initial_split` and `group_initial_split` in R.

    Args:
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        test: The share of the rows to test on, or their number.
        strata: A column whose classes keep their shares in both tables. A measurement is cut into
            fifths.
        groups: A column, such as a patient's id, whose rows must all go to the same table.
        seed: Another seed gives another split.

    >>> import betahat as bh
    >>> train, test = bh.split(bh.datasets.penguins(), strata="species")
    >>> len(train), len(test)
    (258, 86)
    """
    (require_count if isinstance(test, Integral) else require_fraction)("test", test)
    require_count("seed", seed, 0)
    require_rows(source := open_source(data))
    require_room_for("split", source)
    n, rows = source.n_rows, np.arange(source.n_rows)
    share = test / n if test >= 1 else test
    if not 1 <= int(n * share + 0.5) < n:
        raise OptionError(f"With test={test}, one side of these {n:,} rows would be empty.")
    codes: Ints = np.zeros(n, dtype=np.intp)
    names = ["(all)"]
    if strata is not None:
        codes, names = strata_of(column_at(source, "strata", strata, rows))
        if len(names) > _MOST_STRATA:
            raise DataError(
                f"'{strata}' has {len(names):,} different values, and there can be at most "
                f"{_MOST_STRATA:,} strata. To keep each value's rows together, use groups."
            )
    units = (
        None
        if groups is None
        else groups_of(column_at(source, "groups", groups, rows), groups, rows, 2)
    )
    parts = deal(n, np.array([1 - share, share]), codes, units, np.random.default_rng(seed))
    counts = np.stack([np.bincount(codes[parts == side], minlength=len(names)) for side in (0, 1)])
    return Split(
        strata=strata,
        groups=groups,
        names=tuple(names),
        counts=counts,
        source=source,
        parts=parts,
        findings=(*source.origin.findings, *_findings(names, counts, share)),
        library=source.library,
        call=call_text("split", source, test=test, strata=strata, groups=groups, seed=seed or None),
    )


def _findings(names: Sequence[str], counts: Ints, share: float) -> Iterator[Finding]:
    totals = counts.sum(axis=0)
    if lacking := [
        name for name, both in zip(names, counts.T, strict=True) if both.min() == 0 < both.max()
    ]:
        yield Finding(
            "class_on_one_side",
            f"These classes are in only one of the two tables: {quoted(lacking)}.",
            "Merge rare classes, or use cross_validate.",
        )
    if len(names) > 1 and (largest := totals.max() / totals.sum()) >= 0.8:
        yield Finding(
            "imbalance",
            f"The class '{names[int(totals.argmax())]}' has {percent(largest)} of the rows, so a "
            "model that always predicts it is right that often.",
            "Judge models by sensitivity, specificity or AUC, and not by accuracy alone.",
            "note",
        )
    if abs((actual := counts[1].sum() / totals.sum()) - share) > max(0.05, 1 / totals.sum()):
        yield Finding(
            "uneven_groups",
            f"Keeping the groups whole puts {percent(actual)} of the rows in the test table, not "
            f"{percent(share)}.",
            "Try another seed, or use cross_validate with groups.",
            "note",
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Split(Result):
    """`counts` has a row for the training table and one for the test table."""

    strata: str | None
    groups: str | None
    names: tuple[str, ...]
    counts: Ints
    source: Source | None = field(default=None, metadata=NOT_SAVED)
    parts: Ints | None = field(default=None, metadata=NOT_SAVED)

    def side(self, which: int) -> Source:
        if self.source is None or self.parts is None:
            raise DataError(f"A saved split leaves the rows out. To get them, run {self.call}.")
        return Subset(self.source, np.flatnonzero(self.parts == which))

    @property
    def train(self) -> Frame:
        return self.side(0).frame()

    @property
    def test(self) -> Frame:
        return self.side(1).frame()

    def __len__(self) -> int:
        return 2

    def __getitem__(self, which: int) -> Frame:
        return self.side((0, 1)[which]).frame()

    def __iter__(self) -> Iterator[Frame]:
        return iter((self.train, self.test))

    def _source(self) -> Source | None:
        return self.source

    def glance(self) -> dict[str, Cell]:
        train, test = self.counts.sum(axis=1).tolist()
        return {"n": train + test, "n_dropped": 0, "n_train": train, "n_test": test}

    def _tidy(self) -> Columns:
        train, test = self.counts
        columns = {"n": train + test, "share": (train + test) / self.counts.sum()}
        columns |= {"n_train": train.copy(), "share_train": train / train.sum()}
        return {
            "term": list(self.names),
            **columns,
            "n_test": test.copy(),
            "share_test": test / test.sum(),
        }

    def _page(self) -> Page:
        train, test = self.counts.sum(axis=1)
        facts = [("Training rows", f"{train:,}"), ("Test rows", f"{test:,}")]
        facts += [("Kept together", self.groups)] if self.groups else []
        headers = {"term": self.strata or "", "n": "Rows", "n_train": "Training", "n_test": "Test"}
        headers |= dict.fromkeys(("share", "share_train", "share_test"), "Share")
        parts: list[Part] = [Facts("", facts), Table("Class balance", self._tidy(), headers)]
        lead = f"Of {train + test:,} rows, {train:,} are for training and {test:,} for testing."
        return Page("Training and test rows", "", parts, self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        shown = np.sort(top_k(self.counts.sum(axis=0), _MOST_DRAWN))
        bars = [
            Bars(np.arange(shown.size) + shift, counts[shown] / counts.sum(), 0.4, name)
            for counts, shift, name in zip(
                self.counts, (-0.2, 0.2), ("Training", "Test"), strict=True
            )
        ]
        x = Axis(self.strata or "", [self.names[i] for i in shown])
        return [Chart("Class balance", [Panel("Class balance", x, Axis("Share of rows"), bars)])]
