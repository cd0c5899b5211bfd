"""The tree of a parsed formula. Each node writes itself as R would."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from math import inf, pi

NAME = re.compile(r"(?:[^\W\d]|\.(?!\d))[\w.]*")
RESERVED = {"TRUE": True, "FALSE": False, "True": True, "False": False, "pi": pi, "Inf": inf}
_UNSPACED = {"^", "/", ":", "%%", "%/%"}


@dataclass(frozen=True)
class Node:
    """An expression. Two nodes mean the same if their `text` is the same."""

    @cached_property
    def text(self) -> str:
        return self._write()

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The names in the expression, in order of appearance."""
        return tuple(dict.fromkeys(node.name for node in self.walk() if isinstance(node, Name)))

    @property
    def children(self) -> tuple["Node", ...]:
        return ()

    @property
    def height(self) -> int:
        """The number of levels below this node."""
        return 0

    def walk(self) -> Iterator["Node"]:
        """This node and all those inside it, the inner ones first."""
        found, waiting = [], [self]
        while waiting:
            found.append(waiting.pop())
            waiting += found[-1].children
        return reversed(found)

    def rewritten(self, change: Callable[["Node"], "Node"]) -> "Node":
        """The same tree with each leaf replaced by what `change` gives for it."""
        return change(self)

    def _write(self) -> str:
        raise NotImplementedError


@dataclass(frozen=True)
class Name(Node):
    name: str

    def _write(self) -> str:
        if NAME.fullmatch(self.name) and self.name not in (".", *RESERVED):
            return self.name
        return _enclosed(self.name, "`")


@dataclass(frozen=True)
class Dot(Node):
    """The `.` that stands for all other columns."""

    def _write(self) -> str:
        return "."


@dataclass(frozen=True)
class Constant(Node):
    value: float | str | bool

    def _write(self) -> str:
        if isinstance(self.value, bool):
            return "TRUE" if self.value else "FALSE"
        if isinstance(self.value, str):
            return _enclosed(self.value, '"')
        if self.value in (inf, pi):
            return "pi" if self.value == pi else "Inf"
        exact = Decimal(repr(self.value)).normalize()
        mantissa, exponent = f"{exact:e}".split("e")
        return min(f"{exact:f}", f"{mantissa}e{int(exponent):+03d}", key=len)


@dataclass(frozen=True)
class _Branch(Node):
    operands: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands

    @cached_property
    def height(self) -> int:
        return 1 + max((node.height for node in self.operands), default=0)

    def rewritten(self, change: Callable[[Node], Node]) -> Node:
        return replace(self, operands=tuple(node.rewritten(change) for node in self.operands))


@dataclass(frozen=True)
class Group(_Branch):
    """One operand in parentheses."""

    def _write(self) -> str:
        return f"({self.operands[0].text})"


@dataclass(frozen=True)
class Unary(_Branch):
    operator: str

    def _write(self) -> str:
        return self.operator + self.operands[0].text


@dataclass(frozen=True)
class Chain(_Branch):
    """Operands joined by operators of equal precedence, applied from the left.

    It is flat so that a sum of thousands of terms is not a deep tree.
    """

    operators: tuple[str, ...]

    def _write(self) -> str:
        return self.operands[0].text + "".join(
            (operator if operator in _UNSPACED else f" {operator} ") + operand.text
            for operator, operand in zip(self.operators, self.operands[1:], strict=True)
        )


@dataclass(frozen=True)
class Call(_Branch):
    """A function call. `keywords` has each operand's keyword, or "" for none."""

    function: str
    keywords: tuple[str, ...]

    def _write(self) -> str:
        arguments = (
            f"{keyword} = {operand.text}" if keyword else operand.text
            for keyword, operand in zip(self.keywords, self.operands, strict=True)
        )
        return f"{self.function}({', '.join(arguments)})"


def _enclosed(text: str, quote: str) -> str:
    return quote + text.replace("\\", "\\\\").replace(quote, "\\" + quote) + quote
