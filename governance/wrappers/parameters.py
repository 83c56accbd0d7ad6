"""Which arguments of a Python call are the model's, and under which names rules see them."""

import functools
import inspect
import types
import typing
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any

from pairbench.inputs.errors import InputError, unknown

# Classes are known by their package and name, so that no framework is imported.
_CONTEXTS = {
    ("agents", "RunContextWrapper"),
    ("agents", "ToolContext"),
    ("pydantic_ai", "RunContext"),
    ("mcp", "Context"),
    ("fastmcp", "Context"),
    ("langchain", "ToolRuntime"),
    ("langgraph", "ToolRuntime"),
    ("langgraph", "Runtime"),
    ("langchain_core", "BaseCallbackManager"),
    ("langchain_core", "BaseRunManager"),
}
_INJECTED = {("langchain_core", "InjectedToolArg")}
_CONFIG = {("langchain_core", "RunnableConfig")}
_ANY_ARGUMENTS = inspect.signature(lambda *args, **kwargs: None)


def layers(function: Any) -> list[Any]:
    """The callable, and each one under its partials, decorators and `__call__`, from the outside in."""
    found: list[Any] = []
    while function is not None and not any(function is layer for layer in found):
        found.append(function)
        if isinstance(function, functools.partial):
            function = function.func
        elif hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        elif not inspect.isroutine(function):
            function = type(function).__call__
    return found


class Parameters:
    def __init__(self, function: Callable[..., Any], ignore: Collection[str]) -> None:
        try:
            self.signature = inspect.signature(function)
        except ValueError:
            self.signature = _ANY_ARGUMENTS
        parameters, inner = self.signature.parameters, layers(function)[-1]
        self._ignored = {ignore} if isinstance(ignore, str) else set(ignore)
        self._rest = next((p.name for p in parameters.values() if p.kind is p.VAR_KEYWORD), None)
        if not self._rest and (strange := self._ignored - parameters.keys()):
            raise InputError(f"ignore: {unknown('parameter', min(strange), parameters)}")
        self._decorated = hasattr(function, "__wrapped__")
        self._owner = getattr(inner, "__qualname__", "").rpartition(".")[0]
        self._first = None if inspect.ismethod(function) else next(iter(parameters), None)
        self._configs: dict[str, Collection[str]] = {}
        for name, parameter in parameters.items():
            for part in _parts(_resolved(parameter.annotation, getattr(inner, "__globals__", {}))):
                if _descends(part if isinstance(part, type) else type(part), _INJECTED):
                    self._ignored.add(name)
                elif isinstance(part, type) and _descends(part, _CONFIG):
                    self._configs[name] = part.__annotations__

    @property
    def takes_any(self) -> bool:
        return self._rest is not None

    @property
    def names(self) -> list[str]:
        """The named parameters that a rule can see."""
        return [name for name in self.signature.parameters if name not in (self._rest, *self._ignored)]

    def named(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """The model's arguments by name, defaults too: a rule must see what the function will get."""
        # A decorator may fill in arguments itself. Those given by keyword still have the right names.
        bind = self.signature.bind_partial if self._decorated and not args else self.signature.bind
        bound = bind(*args, **kwargs)
        bound.apply_defaults()
        named = dict(bound.arguments)
        rest = self._judged(named.pop(self._rest)) if self._rest else {}
        for name, value in named.items():
            if self.signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL:
                named[name] = [item for item in value if not _descends(type(item), _CONTEXTS)]
        named = self._judged(named)
        if self._rest and rest.keys() & named.keys():
            return {**rest, **named, self._rest: rest}
        return {**rest, **named}

    def _judged(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in arguments.items() if not self._is_supplied(name, value)}

    def _is_supplied(self, name: str, value: Any) -> bool:
        """Whether the program gave this value. A parameter's name alone never says so."""
        if name in self._ignored or _descends(type(value), _CONTEXTS):
            return True
        if name in self._configs:
            return value is None or (isinstance(value, dict) and all(k in self._configs[name] for k in value))
        if name == self._first and name in ("self", "cls"):
            kinds = (value if isinstance(value, type) else type(value)).__mro__
            return any(kind.__qualname__ == self._owner for kind in kinds)
        return False


def _descends(kind: type, known: Collection[tuple[str, str]]) -> bool:
    return any((str(base.__module__).partition(".")[0], base.__name__) in known for base in kind.__mro__)


def _resolved(annotation: Any, names: dict[str, Any]) -> Any:
    """An annotation that cannot be resolved marks nothing, so its argument is judged."""
    if isinstance(annotation, str):
        with suppress(Exception):
            holder = types.SimpleNamespace(__annotations__={"value": annotation})
            return typing.get_type_hints(holder, names, include_extras=True)["value"]
    return annotation


def _parts(annotation: Any) -> Iterator[Any]:
    """The members of a union, and the type and marks of an `Annotated`."""
    if typing.get_origin(annotation) in (typing.Annotated, typing.Union, types.UnionType):
        for part in typing.get_args(annotation):
            yield from _parts(part)
    else:
        yield annotation
