"""Arithmetic on several numbers at once, where the compiler would not find it unaided."""

from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic


def _add_four(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    four = ir.VectorType(ir.DoubleType(), 4)

    def row(position: int) -> Any:
        array = context.make_array(signature.args[position])(context, builder, arguments[position])
        return builder.gep(
            builder.bitcast(array.data, four.as_pointer()), [arguments[position + 1]]
        )

    total = builder.fadd(builder.load(row(0), align=8), builder.load(row(2), align=8))
    builder.store(total, row(0), align=8)


@intrinsic  # type: ignore[untyped-decorator]
def add_four(typing: Any, sums: Any, at: Any, terms: Any, which: Any) -> Any:
    """`sums[at] += terms[which]`, for arrays of floats with four columns."""
    return types.void(sums, types.intp, terms, types.intp), _add_four


@njit(nogil=True, _nrt=False, fastmath={"reassoc", "contract"})  # type: ignore[untyped-decorator]
def dot(one: Any, other: Any) -> Any:
    """Summed in whatever order is quickest, which is the same on every run on one machine."""
    total = one.dtype.type(0)
    for i in range(one.size):
        total += one[i] * other[i]
    return total
