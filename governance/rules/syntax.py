"""Parses CEL, by the grammar of its specification, without protobuf's messages."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from pairbench.governance.rules.datatypes import UInt, in_range
from pairbench.governance.rules.tree import (
    Call,
    Has,
    Index,
    ListOf,
    Literal,
    Macro,
    MapOf,
    Name,
    Node,
    Select,
)

MAX_DEPTH = 100

_TOKEN = re.compile(
    r"""
      (?P<space>[ \t\n\r\f]+ | //[^\n]*)
    | (?P<raw>(?:[bB]?[rR]|[rR][bB]) (?:"{3}.*?"{3} | '{3}.*?'{3} | "[^"\n\r]*" | '[^'\n\r]*'))
    | (?P<string>[bB]? (?:"{3}(?:\\.|[^\\])*?"{3} | '{3}(?:\\.|[^\\])*?'{3}
                        | "(?:\\.|[^\\"\n\r])*" | '(?:\\.|[^\\'\n\r])*'))
    | (?P<double>\d*\.\d+(?:[eE][+-]?\d+)? | \d+[eE][+-]?\d+)
    | (?P<int>(?:0x[0-9a-fA-F]+|\d+)[uU]?)
    | (?P<sign>&& | \|\| | [<>=!]= | in\b | [-+*/%<>!?:.,()\[\]{}])
    | (?P<name>[A-Za-z_]\w*)
    | (?P<other>.)
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPE = re.compile(r"(\\(?:[xX][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-3][0-7]{2}|.))", re.DOTALL)
_ESCAPED = dict(zip("abfnrtv\\?\"'`", "\a\b\f\n\r\t\v\\?\"'`", strict=True))
_CONSTANTS = {"true": True, "false": False, "null": None}
_LEVELS = (("||",), ("&&",), ("==", "!=", "<", "<=", ">", ">=", "in"), ("+", "-"), ("*", "/", "%"))
_PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs}
_MACROS = {kind: kind for kind in ("all", "exists", "exists_one", "filter", "map")} | {
    "existsOne": "exists_one"
}
_TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH} levels"

Item = TypeVar("Item")


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


def parse(source: str) -> Node:
    """Raises a ValueError that starts with the line and column of the fault."""
    return _Parser(source).whole()


def variable_places(source: str) -> list[tuple[str, int]]:
    """Each name that is neither a field's nor a function's, and where it starts."""
    tokens = [_Token("start", "", 0), *_tokens(source)]
    return [
        (token.text, token.start)
        for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if token.kind == "name" and before.text != "." and after.text != "("
    ]


def _tokens(source: str) -> Iterator[_Token]:
    for found in _TOKEN.finditer(source):
        if found.lastgroup != "space":
            yield _Token(found.lastgroup or "", found[0], found.start())
    yield _Token("end", "", len(source))


class _Parser:
    def __init__(self, source: str) -> None:
        self._source = source
        self._tokens = list(_tokens(source))
        self._position = 0
        self._depth = 0

    def whole(self) -> Node:
        tree = self._expression()
        if self._next.kind != "end":
            raise self._unexpected()
        # A chain such as `a + b + c` grows the tree without nesting the source.
        level = [tree]
        for _ in range(MAX_DEPTH):
            level = [child for node in level for child in node.children]
        if level:
            raise self._fault(_TOO_DEEP, self._tokens[0])
        return tree

    def _expression(self) -> Node:
        first = self._next
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self._fault(_TOO_DEEP, first)
        node = self._binary(0)
        if self._accept("?"):
            if_true = self._binary(0)
            self._expect(":")
            node = Call("?:", (node, if_true, self._expression()), text=self._since(first))
        self._depth -= 1
        return node

    def _binary(self, lowest: int) -> Node:
        first = self._next
        node = self._unary()
        while _PRECEDENCE.get(self._next.text, -1) >= lowest:
            sign = self._take().text
            operands = [node, self._binary(_PRECEDENCE[sign] + 1)]
            while sign in ("&&", "||") and self._accept(sign):
                operands.append(self._binary(_PRECEDENCE[sign] + 1))
            node = Call(sign, tuple(operands), text=self._since(first))
        return node

    def _unary(self) -> Node:
        signs = []
        while self._next.text in ("!", "-") and not self._at_negative_number():
            signs.append(self._take())
        first = self._next
        node = self._primary()
        while self._next.text in (".", "["):
            node = self._member(node, first)
        for sign in reversed(signs):
            node = Call(sign.text, (node,), text=self._since(sign))
        return node

    def _member(self, operand: Node, first: _Token) -> Node:
        if self._accept("["):
            index = self._expression()
            self._expect("]")
            return Index(operand, index, text=self._since(first))
        self._expect(".")
        if self._next.kind != "name":
            raise self._unexpected()
        name = self._take()
        if not self._accept("("):
            return Select(operand, name.text, text=self._since(first))
        arguments = self._items(self._expression, ")")
        if name.text in _MACROS:
            return self._macro(name, operand, arguments, self._since(first))
        return Call(name.text, (operand, *arguments), text=self._since(first))

    def _macro(self, name: _Token, over: Node, arguments: tuple[Node, ...], text: str) -> Macro:
        match arguments:
            case (Name(variable), body):
                return Macro(_MACROS[name.text], over, variable, body, text=text)
            case (Name(variable), test, body) if name.text == "map":
                kept = Macro(
                    "filter", over, variable, test, text=f"({over.text}).filter({variable}, {test.text})"
                )
                return Macro("map", kept, variable, body, text=text)
        raise self._fault(f"{name.text} takes a name and an expression, as in {name.text}(x, x > 0)", name)

    def _primary(self) -> Node:
        first = self._next
        if first.kind in ("raw", "string", "int", "double") or self._at_negative_number():
            return self._literal()
        if self._accept("("):
            inner = self._expression()
            self._expect(")")
            return inner
        if self._accept("["):
            return ListOf(self._items(self._expression, "]"), text=self._since(first))
        if self._accept("{"):
            return MapOf(self._items(self._entry, "}"), text=self._since(first))
        if first.kind != "name":
            raise self._unexpected()
        name = self._take().text
        if name in _CONSTANTS:
            return Literal(_CONSTANTS[name], type(_CONSTANTS[name]), text=name)
        if not self._accept("("):
            return Name(name, text=name)
        arguments = self._items(self._expression, ")")
        if name != "has":
            return Call(name, arguments, text=self._since(first))
        match arguments:
            case (Select() as select,):
                return Has(select, text=self._since(first))
        raise self._fault("has takes a field, as in has(args.amount)", first)

    def _literal(self) -> Literal:
        first = self._next
        sign = "-" if self._accept("-") else ""
        token = self._take()
        value: object
        try:
            if token.kind == "int":
                value = _integer(sign + token.text)
            elif token.kind == "double":
                value = float(sign + token.text)
            else:
                value = _quoted(token)
        except ValueError as error:
            raise self._fault(str(error), first) from None
        return Literal(value, type(value), text=self._since(first))

    def _entry(self) -> tuple[Node, Node]:
        key = self._expression()
        self._expect(":")
        return key, self._expression()

    def _items(self, item: Callable[[], Item], closing: str) -> tuple[Item, ...]:
        items = []
        while not self._accept(closing):
            items.append(item())
            if self._next.text != closing:
                self._expect(",")
        return tuple(items)

    @property
    def _next(self) -> _Token:
        return self._tokens[self._position]

    def _at_negative_number(self) -> bool:
        return self._next.text == "-" and self._tokens[self._position + 1].kind in ("int", "double")

    def _take(self) -> _Token:
        self._position += 1
        return self._tokens[self._position - 1]

    def _accept(self, sign: str) -> bool:
        if self._next.text != sign:
            return False
        self._take()
        return True

    def _expect(self, sign: str) -> None:
        if not self._accept(sign):
            raise self._unexpected()

    def _since(self, first: _Token) -> str:
        last = self._tokens[self._position - 1]
        return self._source[first.start : last.start + len(last.text)]

    def _unexpected(self) -> ValueError:
        token = self._next
        if token.kind == "end":
            return self._fault("it ends too soon", token)
        if token.text in ("'", '"'):
            return self._fault("this string has no end", token)
        return self._fault(f"unexpected {token.text[:40]!r}", token)

    def _fault(self, problem: str, token: _Token) -> ValueError:
        lines = self._source[: token.start].split("\n")
        return ValueError(f"{len(lines)}:{len(lines[-1]) + 1}: {problem}")


def _integer(text: str) -> int:
    number = int(text.rstrip("uU"), 16 if "x" in text else 10)
    return in_range(number, UInt if text[-1] in "uU" else int)


def _quoted(token: _Token) -> str | bytes:
    quoted = token.text.lstrip("rRbB")
    is_bytes = "b" in token.text.removesuffix(quoted).lower()
    width = 3 if quoted.startswith(('"""', "'''")) else 1
    inside = quoted[width:-width]
    # Plain text and escapes take turns in this list.
    parts = [inside] if token.kind == "raw" else _ESCAPE.split(inside)
    encoded = b"".join(_unescaped(part, is_bytes) if n % 2 else part.encode() for n, part in enumerate(parts))
    return encoded if is_bytes else encoded.decode()


def _unescaped(escape: str, is_bytes: bool) -> bytes:
    letter = escape[1]
    if letter in _ESCAPED:
        return _ESCAPED[letter].encode()
    if len(escape) == 2 or (is_bytes and letter in "uU"):
        raise ValueError(f'unknown escape {escape}; double the backslash, or write a raw string, r"…"')
    code = int(escape[1:], 8) if letter.isdigit() else int(escape[2:], 16)
    if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        raise ValueError(f"{escape} is no character")
    return bytes([code]) if is_bytes else chr(code).encode()
