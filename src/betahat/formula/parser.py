"""Formula text to a tree, with R's operators and precedence. Nothing is ever evaluated here."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from betahat.core.errors import FormulaError, listed, suggestion
from betahat.data.columns import composed
from betahat.formula.functions import FUNCTIONS
from betahat.formula.syntax import (
    NAME,
    RESERVED,
    Call,
    Chain,
    Constant,
    Dot,
    Group,
    Name,
    Node,
    Unary,
)

MAX_LENGTH = 100_000
MAX_NESTING = 50
# Operators of several precedences make several levels of the tree inside one pair of parentheses.
MAX_HEIGHT = 150
_MOST_ACCENTS = 100

_TOKEN = re.compile(
    rf"""\s*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?)
      | (?P<name>{NAME.pattern})
      | (?P<quoted>`(?:[^`\\]|\\.)+`)
      | (?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
      | (?P<symbol>%in%|%/%|%%|\*\*|[<>=!]=|[-+*/^:~()<>=!&|,])
      | (?P<unclosed>[`"'].*)
      | (?P<end>\Z)
      | (?P<other>.)
    )""",
    re.VERBOSE | re.DOTALL,
)
_BINARY = {
    operator: precedence
    for precedence, operators in [
        (1, "|"),
        (2, "&"),
        (4, "== != < <= > >="),
        (5, "+ -"),
        (6, "* /"),
        (7, "%in% %% %/%"),
        (8, ":"),
        (10, "^"),
    ]
    for operator in operators.split()
}
_UNARY = {"!": 3, "+": 9, "-": 9}


@dataclass(frozen=True)
class Formula:
    response: Node | None
    predictors: Node


@dataclass(frozen=True)
class _Token:
    kind: str
    text: str
    position: int


def normalised(text: str) -> str:
    """A formula's text with its accents composed, unless it is too long to work on."""
    if len(text) > MAX_LENGTH:
        raise FormulaError(
            f"Written out, the formula has {len(text):,} characters, and the limit is "
            f"{MAX_LENGTH:,}. Write '.' for all the other columns."
        )
    # Composing sorts the accents of each letter, in a time that grows with their number squared.
    runs = () if text.isascii() else groupby(unicodedata.category(c)[0] for c in text)
    if any(kind == "M" and len(list(run)) > _MOST_ACCENTS for kind, run in runs):
        raise FormulaError(
            f"The formula has a letter with more than {_MOST_ACCENTS} accents. Type it afresh."
        )
    return composed(text)


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = normalised(text).strip()
        self.tokens = [
            _Token(kind, "^" if match[kind] == "**" else match[kind], match.start(kind))
            for match in _TOKEN.finditer(self.text)
            if (kind := match.lastgroup)
        ][::-1]
        self.depth = 0

    @property
    def next(self) -> _Token:
        return self.tokens[-1]

    def accept(self, symbol: str) -> bool:
        found = self.next.text == symbol
        if found:
            self.tokens.pop()
        return found

    def error(self, token: _Token, message: str) -> FormulaError:
        start = max(0, token.position - 50)
        excerpt = re.sub(r"\s", " ", self.text[start : token.position + 30])
        return FormulaError(f"{message}\n  {excerpt}\n  {' ' * (token.position - start)}^")

    def unexpected(self) -> FormulaError:
        token, place = self.next, self.next.position + 1
        if token.kind == "end":
            return self.error(token, "The formula ends too early: a term or a ')' is missing.")
        if token.kind == "unclosed":
            return self.error(token, f"The {token.text[0]} at character {place} is never closed.")
        return self.error(
            token,
            f"The formula has an unexpected '{token.text}' at character {place}. Join terms with "
            "+, and put a name that has spaces or signs in backticks: `Annual Income`.",
        )

    def finish(self) -> None:
        if self.next.kind != "end":
            raise self.unexpected()

    def expression(self, weakest: int = 0) -> Node:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.error(self.next, f"The formula is nested more than {MAX_NESTING} deep.")
        node = self.operand()
        while (precedence := _BINARY.get(self.next.text, -1)) >= weakest:
            operands, operators = [node], []
            while _BINARY.get(self.next.text) == precedence:
                operators.append(self.tokens.pop().text)
                # A power takes the powers after it into its exponent.
                operands.append(self.expression(precedence + (operators[-1] != "^")))
            node = Chain(tuple(operands), tuple(operators))
        if node.height > MAX_HEIGHT:
            raise self.error(
                self.next, f"The formula's operations are nested more than {MAX_HEIGHT} deep."
            )
        self.depth -= 1
        return node

    def operand(self) -> Node:
        token = self.next
        if token.kind in ("end", "other", "unclosed") or (
            token.kind == "symbol" and token.text not in ("(", *_UNARY)
        ):
            raise self.unexpected()
        self.tokens.pop()
        if token.text in _UNARY:
            return Unary((self.expression(_UNARY[token.text]),), token.text)
        if token.text == "(":
            inner = self.expression()
            if not self.accept(")"):
                raise self.unexpected()
            return Group((inner,))
        if token.kind == "number":
            return Constant(float(token.text.removesuffix("L")))
        if token.kind != "name":
            content = re.sub(r"\\([\\`'\"])", r"\1", token.text[1:-1])
            return Name(content) if token.kind == "quoted" else Constant(content)
        if self.accept("("):
            return self.call(token)
        if token.text in RESERVED:
            return Constant(RESERVED[token.text])
        return Dot() if token.text == "." else Name(token.text)

    def call(self, function: _Token) -> Node:
        if function.text not in FUNCTIONS:
            raise self.error(
                function,
                f"The formula uses the unknown function '{function.text}'."
                f"{suggestion(function.text, FUNCTIONS)} "
                f"The known functions are {listed(sorted(FUNCTIONS, key=str.lower), 99)}.",
            )
        operands: list[Node] = []
        keywords: list[str] = []
        while not self.accept(")"):
            if operands and not self.accept(","):
                raise self.unexpected()
            named = self.next.kind == "name" and self.tokens[-2].text == "="
            keywords.append(self.tokens.pop().text if named else "")
            if named:
                self.tokens.pop()
            operands.append(self.expression())
        return Call(tuple(operands), function.text, tuple(keywords))


def parse_formula(text: object) -> Formula:
    """Parse `response ~ predictors`, or `~ predictors`."""
    if not isinstance(text, str):
        raise FormulaError(
            f'The formula must be text such as "y ~ x", but it is of type {type(text).__name__}. '
            "The formula comes first, then the data."
        )
    return _parse_formula(text)


@lru_cache(maxsize=256)
def _parse_formula(text: str) -> Formula:
    parser = _Parser(text)
    if not any(token.text == "~" or token.kind == "unclosed" for token in parser.tokens):
        raise FormulaError(
            f"The formula '{parser.text[:80]}' has no '~'. Write it as response ~ predictors, "
            "such as y ~ x1 + x2."
        )
    response = None if parser.next.text == "~" else parser.expression()
    if not parser.accept("~"):
        raise parser.unexpected()
    predictors = parser.expression()
    parser.finish()
    return Formula(response, predictors)


@lru_cache(maxsize=8192)
def parse_expression(text: str) -> Node:
    """Parse one variable, such as `log(x)`."""
    parser = _Parser(text)
    node = parser.expression()
    parser.finish()
    return node
