"""Smooth terms, learnt from the rows, as more columns of a design."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from math import prod

import numpy as np

from betahat.core.arrays import Array, Floats
from betahat.core.errors import DataError, FitError
from betahat.core.values import Finding
from betahat.curves.additive import bases
from betahat.curves.additive.bases import Basis
from betahat.curves.additive.points import distinct_points, far_values
from betahat.curves.additive.terms import MAX_K, Request
from betahat.formula.design import Design
from betahat.formula.frame import ModelFrame, add_each
from betahat.formula.parser import parse_expression
from betahat.formula.rows import Rows
from betahat.formula.variables import Factor, Numeric
from betahat.numeric.matrix import Matrix

MAX_COLUMNS = 2_000
# Knots are placed among this many rows. More rows also get fewer knots, which only sets the cost.
_SAMPLE = 20_000


@dataclass(frozen=True, eq=False)
class Smooth:
    """The products of the `bases`, less their `means`, times `by` or its `level`'s dummy.

    Each row of `penalties` is the diagonal of a penalty. `saturated` says that there is a function
    for every distinct point.
    """

    label: str
    variables: tuple[str, ...]
    by: str | None
    level: int | None
    bases: tuple[Basis, ...]
    means: Floats
    penalties: Floats
    saturated: bool

    @property
    def width(self) -> int:
        return int(self.means.size)

    def require_sound(self) -> None:
        if len(self.bases) == 1 and self.bases[0].width != self.width:
            raise ValueError("A smooth's columns do not match its basis.")

    def fill(self, out: Floats, *points: Floats) -> Floats:
        """Put the smooth's functions at these points in the rows of `out`."""
        if len(self.bases) == 1:
            self.bases[0].fill(out, *points)
        else:
            margins = (
                b.fill(np.empty((b.width, x.size)), x)
                for b, x in zip(self.bases, points, strict=True)
            )
            products = reduce(lambda a, b: (a[:, None] * b).reshape(len(a) * len(b), -1), margins)
            out[:] = products[-self.width :]
        out -= self.means[:, None]
        return out

    def multiplier(self, values: Mapping[str, Array]) -> Array | None:
        if self.by is None:
            return None
        return values[self.by] if self.level is None else values[self.by] == self.level


@dataclass(frozen=True)
class AdditiveDesign(Design):
    """The `smooths` follow the columns of the ordinary terms."""

    smooths: tuple[Smooth, ...] = ()

    @cached_property
    def smooth_spans(self) -> tuple[slice, ...]:
        ends = accumulate((smooth.width for smooth in self.smooths), initial=self.n_ordinary)
        return tuple(slice(*pair) for pair in pairwise(ends))

    @cached_property
    def n_ordinary(self) -> int:
        return self.spans[-1].stop if self.terms else int(self.intercept)

    @cached_property
    def width(self) -> int:
        return self.n_ordinary + sum(smooth.width for smooth in self.smooths)

    @property
    def labelled_spans(self) -> list[tuple[str, range]]:
        pairs = zip(self.smooths, self.smooth_spans, strict=True)
        return [*super().labelled_spans, *((x.label, range(at.start, at.stop)) for x, at in pairs)]

    @cached_property
    def names(self) -> tuple[str, ...]:
        own = (f"{x.label}.{j + 1}" for x in self.smooths for j in range(x.width))
        return (*super().names, *own)

    @cached_property
    def penalties(self) -> Floats:
        """The diagonal of each penalty, over all the columns."""
        pairs = zip(self.smooths, self.smooth_spans, strict=True)
        rows = (np.pad(x.penalties, ((0, 0), (at.start, self.width - at.stop))) for x, at in pairs)
        return np.vstack([np.empty((0, self.width)), *rows])

    def matrix(self, values: Mapping[str, Array], size: int) -> Matrix:
        matrix = super().matrix(values, size)
        shift, shared = len(matrix.dense) - self.width, matrix.dense
        for i, (smooth, span) in enumerate(zip(self.smooths, self.smooth_spans, strict=True)):
            out = matrix.dense[span.start + shift : span.stop + shift]
            if (multiplier := smooth.multiplier(values)) is None:
                smooth.fill(out, *(values[text] for text in smooth.variables))
                continue
            # The curves of a factor's levels have one basis.
            if not i or smooth.bases is not self.smooths[i - 1].bases:
                shared = smooth.fill(np.empty(out.shape), *(values[x] for x in smooth.variables))
            np.multiply(shared, multiplier, out=out)
        return matrix


def _learnt(
    request: Request, frame: ModelFrame, sample: Mapping[str, Floats], select: bool
) -> tuple[Smooth, bool]:
    """A smooth that is not yet centred, and whether its k had to be lowered."""
    constant = isinstance(frame.survey.variables.get(request.by or ""), Numeric)
    tensor, few = request.function == "te", frame.survey.n <= _SAMPLE
    groups = [(text,) for text in request.variables] if tensor else [request.variables]
    found, diagonals, counts = [], [], []
    for texts, wanted in zip(groups, request.sizes, strict=True):
        points, centre, scale = distinct_points(request.label, frame, sample, texts, wanted)
        scale = scale if request.scaled else np.full(scale.size, scale.max())
        points = (points - centre) / scale
        k = min(wanted, len(points))
        if tensor:
            knots, weights, penalty = bases.margin(points, k)
        elif request.basis == "cr":
            knots, weights, penalty = bases.cubic(points, k, constant)
        else:
            most = ((200, 100), (700, 256))[len(texts) - 1][not few]
            knots, weights, penalty = bases.thin_plate(points, k, max(most, 5 * k), constant)
        found.append(Basis.of(centre, scale, knots, weights))
        diagonals.append(penalty)
        counts.append(len(points))
    penalties = np.array([x.ravel() for x in np.meshgrid(*diagonals, indexing="ij")])
    penalties = penalties[:, tensor and not constant :]
    if select:
        penalties = np.vstack([penalties, ~penalties.any(axis=0)])
    penalties = penalties[penalties.any(axis=1) & (not request.fixed)]
    pairs = list(zip(request.sizes, counts, strict=True))
    own = request.by, None, tuple(found), np.zeros(penalties.shape[1]), penalties
    smooth = Smooth(request.label, request.variables, *own, all(k >= count for k, count in pairs))
    return smooth, any(k > count for k, count in pairs)


def _centred(frame: ModelFrame, smooths: Sequence[Smooth]) -> Iterator[Smooth]:
    """A smooth sums to zero over the rows, unless a number multiplies it."""

    def sums(rows: Rows) -> list[Floats]:
        own = ((x, [rows.values[text] for text in x.variables]) for x in smooths)
        return [x.fill(np.empty((x.width, rows.index.size)), *at).sum(axis=1) for x, at in own]

    for smooth, total in zip(smooths, frame.fold(sums, add_each), strict=True):
        by = frame.survey.variables.get(smooth.by or "")
        if isinstance(by, Numeric):
            yield replace(smooth, label=f"{smooth.label}:{smooth.by}")
            continue
        centred = replace(smooth, means=total / frame.survey.n)
        if by is None:
            yield centred
        # As in mgcv, an ordered factor's curves are differences from that of its first level.
        for level, name in (
            list(enumerate(by.positions))[by.contrast == "polynomial" :] if by else ()
        ):
            yield replace(centred, label=f"{smooth.label}:{smooth.by}{name}", level=level)


def with_smooths(
    frame: ModelFrame, requests: Sequence[Request], select: bool
) -> tuple[ModelFrame, list[Finding]]:
    """The frame, which has surveyed the smooths' variables, with their columns too."""
    known, plain = frame.survey.variables, frame.design
    texts = list(dict.fromkeys(text for request in requests for text in request.variables))
    groups = [request.by for request in requests if request.by]
    for text in (*texts, *groups):
        variable = known[text]
        if len(variable.suffixes) > 1 if isinstance(variable, Numeric) else text in texts:
            raise DataError(
                f"A smooth needs one column of numbers, and {text} is not. Make it an ordinary "
                "term, or for a curve in each of its groups write s(x, by = group)."
            )
    variables = {text: known[text] for text in (*texts, *groups)}
    bare = frame.with_design(replace(frame.design_of((), False), variables=variables))
    columns = (bare if frame.survey.n <= _SAMPLE else bare.sampled(_SAMPLE)).collect(
        lambda rows: [rows.values[text] for text in texts]
    )
    sample = dict(zip(texts, columns, strict=True))
    # A basis is slow to make, so its least possible width is tried first.
    _require_narrow(plain.width + sum(_least_width(x, sample) for x in requests), "at least ")
    learnt = [_learnt(x, bare, sample, select) for x in requests]
    shared = {field.name: getattr(plain, field.name) for field in fields(plain)}
    shared["variables"] = {**plain.variables, **variables}
    design = AdditiveDesign(**shared, smooths=tuple(_centred(bare, [x for x, _ in learnt])))
    _require_narrow(design.width)
    far = (x for text in texts for x in far_values(frame, text, sample[text]))
    return frame.with_design(design), [*far, *_findings(design, requests, [x for _, x in learnt])]


def _least_width(request: Request, sample: Mapping[str, Floats]) -> int:
    """Each k is lowered to the number of distinct points, and centring takes one function."""
    counts = [np.unique(sample[text][: 10 * MAX_K]).size for text in request.variables]
    counts = counts if request.function == "te" else [max(counts)]
    return prod(map(min, request.sizes, counts)) - 1


def _require_narrow(width: int, bound: str = "") -> None:
    if width > MAX_COLUMNS:
        raise FitError(
            f"The model has {bound}{width:,} coefficients, and the limit for a gam is "
            f"{MAX_COLUMNS:,}. Lower k, or use factors with fewer levels."
        )


def _lacks_levels(design: Design, by: str) -> bool:
    """Whether `by` is a factor, and no term of factors has its columns, however it is written."""
    factors = {text for text, x in design.variables.items() if isinstance(x, Factor)}
    terms = (product for product in design.products if factors.issuperset(product))
    present = (set(parse_expression(text).columns) for product in terms for text in product)
    return by in factors and set(parse_expression(by).columns) not in present


def _findings(
    design: Design, requests: Sequence[Request], lowered: Sequence[bool]
) -> Iterator[Finding]:
    for request, fewer in zip(requests, lowered, strict=True):
        if fewer:
            message = f"{request.label} has fewer different values than its k, which was lowered."
            yield Finding("k_lowered", message, "Nothing is lost: it can fit every value.", "note")
        if request.by and _lacks_levels(design, request.by):
            yield Finding(
                "by_without_term",
                f"The curves of {request.label} are centred, so the groups of {request.by} are "
                "forced to share one level.",
                f"Add {request.by} to the formula as a term of its own.",
            )
