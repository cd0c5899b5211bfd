"""Signs that a column identifies rows, and measures nothing."""

import re

FEWEST_IDENTIFIED = 20
_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|index|obs|row|rowid|serial|uuid|no|nr|num|number)[\W_]*$|^id[\W_])"
    r"|[a-z](Id|ID|No|Number)$"
)


def named_as_identifier(name: str) -> bool:
    return bool(_NAME.search(name))


def too_dense(count: int, span: float, rows: int) -> bool:
    """Whether `count` different whole numbers, from a column of `rows`, are serial numbers.

    Measurements that lay within so small a `span` would repeat, in ten pairs at the least.
    """
    return count >= FEWEST_IDENTIFIED and span < max(1.2 * rows, count * count / 20)
