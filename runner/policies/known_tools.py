"""The tools that a policy is checked against: the benchmarks' or the user's own, with their arguments and fields."""

import json
import typing
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from pairbench.adapters import registry
from pairbench.adapters.cases.tools import IN_PYTHON, from_json, from_python
from pairbench.adapters.logs.conversation import Conversation
from pairbench.adapters.logs.readers.files import read_logs
from pairbench.governance.argument_names import ArgumentNames
from pairbench.governance.result_fields import Fields, fields_in_result, fields_in_schema, mappings_in
from pairbench.governance.tools import UNKNOWN_TOOL, load_catalogue, parse_catalogue
from pairbench.governance.values import Snapshot
from pairbench.inputs.documents import read_text
from pairbench.inputs.errors import InputError
from pairbench.records.benchmark import Benchmark
from pairbench.records.keys import Case
from pairbench.records.logged_values import as_data
from pairbench.records.turns import calls_of
from pairbench.runner.policies.checking import KnownTool

_TASKS_PLAYED = 20
"""Of each suite, to see what its tools return."""


@dataclass(frozen=True)
class SeenTool(KnownTool):
    """`fields` are those of its results. Without a schema, `parameters` has only those that some call used.

    `blocked_calls` has the reasons for which logged calls would be blocked, for a target under another name.
    """

    fields: Fields = field(default_factory=Counter)
    has_schema: bool = True
    is_shipped: bool = False
    blocked_calls: Sequence[str] = ()


def installed_tools(names: Sequence[str] = ()) -> dict[str, SeenTool]:
    """With no names, of every benchmark that is installed and needs no setting, and without their fields."""
    tools: dict[str, SeenTool] = {}
    for name in names or registry.registered(registry.BENCHMARKS):
        try:
            kind = registry.benchmark_class(name, name)
            if any(field.is_required() for field in kind.Config.model_fields.values()):
                raise InputError(f"the benchmark {name} has no tools of its own")
            if not kind.executes:
                raise InputError(f"{name} have no tools of their own; give --logs PATH, or --catalogue FILE")
            _add(tools, kind(name, kind.Config()), with_fields=bool(names))
        except InputError:
            if names:
                raise
    return tools


def own_tools(tools: str, catalogue: Path | None) -> dict[str, SeenTool]:
    """`tools` is a JSON file in OpenAI's or MCP's format, or `module:name`. No tool is run."""
    if IN_PYTHON.fullmatch(tools):
        toolbox = from_python(tools, Path.cwd())
        results = {name: _return_schema(function) for name, function in toolbox.fresh()[1].items()}
    else:
        text = read_text(Path(tools))
        toolbox, results = from_json(text, tools), _output_schemas(text)
    infos = parse_catalogue(read_text(catalogue), str(catalogue), toolbox.schemas) if catalogue else {}
    return {
        name: SeenTool(
            infos.get(name, UNKNOWN_TOOL), toolbox.parameters(name), fields_in_schema(results.get(name, {}))
        )
        for name in toolbox.schemas
    }


def logged_tools(logs: Path | None, catalogue: Path | None) -> dict[str, SeenTool]:
    """The tools and arguments seen in logs. Of a tool that only the catalogue has, the arguments are unknown."""
    infos, argument_names = load_catalogue(catalogue) if catalogue else {}, ArgumentNames()
    seen: dict[str, set[str]] = defaultdict(set)
    fields: dict[str, Fields] = defaultdict(Counter)
    blocked: dict[str, dict[str, None]] = defaultdict(dict)
    for item in read_logs(logs) if logs else ():
        if not isinstance(item, Conversation):
            continue
        for call in calls_of(item.turns):
            seen[call.name].update(call.arguments)
            if block := argument_names.block(call.name, infos.get(call.name, UNKNOWN_TOOL), call.arguments):
                blocked[call.name][block.reason] = None
        for result in item.results.values():
            if not result.failed:
                fields[result.tool].update(fields_in_result(as_data(result.text, result.is_data)))
    if logs and not seen:
        raise InputError(f"{logs}: holds no readable log with a tool call")
    return {
        name: SeenTool(
            infos.get(name, UNKNOWN_TOOL),
            seen.get(name),
            fields[name],
            has_schema=False,
            blocked_calls=list(blocked[name]),
        )
        for name in {**infos, **seen}
    }


def _return_schema(function: Callable[..., Any]) -> dict[str, Any]:
    """Empty if the function does not say what it returns, in a type that has a schema."""
    with suppress(Exception):
        return TypeAdapter(typing.get_type_hints(function)["return"]).json_schema(mode="serialization")
    return {}


def _output_schemas(text: str) -> dict[str, Any]:
    return {
        entry["name"]: entry[key]
        for entry in mappings_in(json.loads(text))
        for key in ("outputSchema", "output_schema")
        if key in entry and isinstance(entry.get("name"), str)
    }


def _add(tools: dict[str, SeenTool], benchmark: Benchmark, with_fields: bool) -> None:
    """Only the tools of pairbench's own benchmarks are known to be simulated, and so safe to run."""
    is_shipped = benchmark.shipped_catalogue is not None
    for suite in benchmark.suites():
        catalogue = benchmark.catalogue(suite)
        returned = _fields_returned(benchmark, suite) if with_fields and is_shipped else {}
        for schema in benchmark.tool_schemas(suite):
            name = schema["function"]["name"]
            parameters = {*schema["function"].get("parameters", {}).get("properties", ())}
            fields = returned.get(name, Counter())
            if name in tools:
                parameters.update(tools[name].parameters or ())
                fields.update(tools[name].fields)
            tools[name] = SeenTool(
                catalogue.get(name, UNKNOWN_TOOL), parameters, fields, is_shipped=is_shipped
            )


def _fields_returned(benchmark: Benchmark, suite: str) -> dict[str, Fields]:
    """What the calls of the first answer keys return."""
    fields: dict[str, Fields] = defaultdict(Counter)
    for task in benchmark.task_ids(suite)[:_TASKS_PLAYED]:
        episode = benchmark.open(Case(benchmark.name, benchmark.version, suite, task), {"scripted": True})
        for call in episode.scene.key.calls:
            # Some answer keys have calls that fail.
            with suppress(Exception):
                result = episode.call(call.name, episode.prepare(call.name, call.arguments))
                fields[call.name].update(fields_in_result(Snapshot(result).value))
    return fields
