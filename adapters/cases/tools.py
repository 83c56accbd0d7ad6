"""A user's tools: schemas from a JSON file, or Python functions that really run."""

import asyncio
import inspect
import re
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from pairbench.adapters.cases.tool_lists import parse_tool_list
from pairbench.inputs.errors import InputError
from pairbench.inputs.openai_format import openai_tool
from pairbench.inputs.python_names import load_object
from pairbench.records.episode import InvalidCall
from pairbench.records.faults import SetupFault

IN_PYTHON = re.compile(r"(.+):([^\W\d]\w*)")

Functions = Mapping[str, Callable[..., Any]]


@dataclass(frozen=True)
class Toolbox:
    """`source` is the user's class, or their functions. With schemas alone, there is none."""

    schemas: Mapping[str, dict[str, Any]]
    source: Any = None
    models: Mapping[str, type[BaseModel]] = field(default_factory=dict)

    def fresh(self) -> tuple[Any, Functions]:
        """For one run: what a check gets as `tools`, and the functions by name."""
        try:
            return _fresh(self.source)
        except Exception as error:
            raise SetupFault(
                f"tools: {self.source.__name__}() raised {type(error).__name__}: {error}"
            ) from error

    def parameters(self, tool: str) -> list[str]:
        return list(self.schemas[tool]["function"].get("parameters", {}).get("properties", ()))

    def checked(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments as the tool would get them. Raises `InvalidCall`."""
        if tool not in self.schemas:
            raise InvalidCall(f"Error: there is no tool {tool}", "ToolNotFoundError")
        if (model := self.models.get(tool)) is None:
            return arguments
        try:
            return {
                str(model.model_fields[name].alias): value for name, value in model.model_validate(arguments)
            }
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
            raise InvalidCall(f"Error: {'; '.join(faults)}", "ValidationError") from error


def from_json(text: str, source: str) -> Toolbox:
    return Toolbox(parse_tool_list(text, source))


def from_python(reference: str, folder: Path) -> Toolbox:
    """`module:name` names a list of functions, a mapping of them, or a class, which is made anew for each run."""
    try:
        found = load_object(str(folder / reference))
        _, functions = _fresh(found)
        models = {name: _arguments_model(name, function) for name, function in functions.items()}
        schemas = {name: _schema(name, function, models[name]) for name, function in functions.items()}
    except InputError as error:
        raise InputError(f"tools: {error}") from error
    except Exception as error:
        first_line = str(error).partition("\n")[0]
        raise InputError(f"tools: {reference}: {type(error).__name__}: {first_line}") from error
    if not schemas:
        raise InputError(f"tools: {reference} has no function")
    return Toolbox(schemas, found, models)


def run_tool(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    result = function(**arguments)
    return asyncio.run(result) if inspect.iscoroutine(result) else result


def _fresh(source: Any) -> tuple[Any, Functions]:
    if inspect.isclass(source):
        methods = inspect.getmembers(instance := source(), inspect.ismethod)
        return instance, {name: method for name, method in methods if name[0] != "_"}
    if source is None or isinstance(source, Mapping):
        return source, source or {}
    functions = source if isinstance(source, list | tuple) else [source]
    return source, {function.__name__: function for function in functions}


def _arguments_model(tool: str, function: Callable[..., Any]) -> type[BaseModel]:
    """Each field has an alias, since a parameter may be called `schema` or `copy`."""
    hints = typing.get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {
        f"field_{number}": (
            hints.get(name, Any),
            Field(... if p.default is p.empty else p.default, alias=name),
        )
        for number, (name, p) in enumerate(inspect.signature(function).parameters.items())
        if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
    }
    return create_model(tool, __config__=ConfigDict(extra="forbid", coerce_numbers_to_str=True), **fields)


def _schema(name: str, function: Callable[..., Any], model: type[BaseModel]) -> dict[str, Any]:
    return openai_tool(name, inspect.getdoc(function) or "", model.model_json_schema())
