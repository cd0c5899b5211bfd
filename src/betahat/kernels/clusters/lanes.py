"""The distances from a point to eight centres at once, in one vector of the processor."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from betahat.kernels.clusters.layout import LANES

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    out, x, codes, centres, misses = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args[:5], arguments, strict=False)
    )
    at, point, first = arguments[5:]
    p, q, k = (builder.extract_value(array.shape, 1) for array in (x, codes, centres))

    def cell(array: Any, row: Any, width: Any, column: Any) -> Any:
        return builder.gep(array.data, [builder.add(builder.mul(row, width), column)])

    def lanes(array: Any, row: Any) -> Any:
        start = builder.bitcast(cell(array, row, k, first), _VECTOR.as_pointer())
        return builder.load(start, align=8)

    def square(j: Any) -> Any:
        one = builder.insert_element(
            _VECTOR(None), builder.load(cell(x, point, p, j)), ir.IntType(32)(0)
        )
        spread = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), LANES)(None))
        gap = builder.fsub(spread, lanes(centres, j))
        return builder.fmul(gap, gap)

    total = cgutils.alloca_once_value(builder, _VECTOR(None))

    def add(terms: Any) -> None:
        builder.store(builder.fadd(builder.load(total), terms), total)

    # Columns are added in pairs first, which halves the chain of additions that must wait.
    with cgutils.for_range(builder, builder.lshr(p, p.type(1))) as loop:
        j = builder.add(loop.index, loop.index)
        add(builder.fadd(square(j), square(builder.add(j, j.type(1)))))
    with builder.if_then(builder.trunc(p, ir.IntType(1))):
        add(square(builder.sub(p, p.type(1))))
    with cgutils.for_range(builder, q) as loop:
        add(lanes(misses, builder.sext(builder.load(cell(codes, point, q, loop.index)), q.type)))
    place = builder.bitcast(builder.gep(out.data, [at]), _VECTOR.as_pointer())
    builder.store(builder.load(total), place, align=8)


@intrinsic  # type: ignore[untyped-decorator]
def eight_costs(
    typing: Any,
    out: Any,
    x: Any,
    codes: Any,
    centres: Any,
    misses: Any,
    at: Any,
    point: Any,
    first: Any,
) -> Any:
    """Put in `out[at:]` the costs of a point for eight centres, from the `first`.

    A cost is the squared distance from the point's `x` to a column of `centres`, plus that column
    of `misses` at each of the point's `codes`.
    """
    return types.void(out, x, codes, centres, misses, *[types.intp] * 3), _generate
