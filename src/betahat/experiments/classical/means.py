"""Samples as their sizes, means and standard deviations."""

import math
from dataclasses import dataclass
from typing import Any

from betahat.core.errors import OptionError
from betahat.core.threads import crunching
from betahat.experiments.classical.measured import Measured, tested_series
from betahat.experiments.classical.plain import figures_for_call, library_of, summaries
from betahat.experiments.classical.samples import Samples, samples_of
from betahat.experiments.classical.shape import shape_findings


def summarised(
    first: Any,
    second: Any,
    figures: tuple[Any, Any, Any],
    *,
    paired: bool = False,
    id: str | None = None,
) -> tuple[Samples, dict[str, Any], dict[str, Any]]:
    """The samples, the fields that `Means` has of them, and any summary figures as options.

    `figures` are the options mean, sd and n, which stand in for the data.
    """
    mean, sd, n = figures
    if first is None and second is None:
        if paired or id is not None:
            raise OptionError(
                "The summary figures of two samples cannot be paired. Give the mean, sd and n of "
                "the differences, as one sample."
            )
        names, moments = summaries(mean, sd, n)
        samples = Samples(
            layout="groups" if len(names) > 1 else "one", names=names, library=library_of(mean)
        )
        findings, options = samples.findings, figures_for_call(names, mean=mean, sd=sd, n=n)
    elif any(figure is not None for figure in figures):
        raise OptionError(
            "Give either data or the summary figures mean, sd and n, and not both. The mean of a "
            "null hypothesis is the option mu of t_test()."
        )
    else:
        samples, options = samples_of(first, second, paired=paired, id=id), {}
        with crunching(samples.source.n_rows if samples.source else samples.held[0].size):
            moments = list(samples.moments())
            shapes = shape_findings(samples, moments, tested_series(samples))
            findings = (*samples.findings, *shapes)
    fields = {
        "counts": tuple(int(x.n) for x in moments),
        "means": tuple(x.low if x.low == x.high else x.mean for x in moments),
        "sds": tuple(0.0 if x.low == x.high and x.n > 1 else x.sd for x in moments),
        "findings": findings,
    }
    return samples, fields, options


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Means(Measured):
    """`means` and `sds` have an entry for each series."""

    means: tuple[float, ...]
    sds: tuple[float, ...]

    @property
    def _std_errors(self) -> list[float]:
        return [sd / math.sqrt(n) for n, sd in zip(self.counts, self.sds, strict=True)]
