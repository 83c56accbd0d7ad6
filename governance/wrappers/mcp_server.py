"""Takes the calls to one MCP server through the proxy, with their arguments fitted to its tools' schemas."""

import inspect
import logging
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing
from typing import Any
from weakref import WeakKeyDictionary

import yaml

from pairbench.governance.gate.call_state import CallState
from pairbench.governance.gate.gate import Gate
from pairbench.governance.gate.mcp_results import McpResult, on_the_wire, task_in, text_in, with_text
from pairbench.governance.result_fields import fields_comment, fields_in_schema
from pairbench.governance.wrappers.mcp_arguments import conformed
from pairbench.inputs.errors import InputError

MAX_PAGES = 1000

_GUIDE = """\
# A starter catalogue, from what the server says of its own tools. Check each entry before you use it.
# A tool that does not claim to be read-only is an irreversible, high-risk write.
# No field of a result is trusted until you add `free_text`, with the fields that outsiders can write.
"""

# For each proxy and each tool's name, the servers that were called under that name.
_CALLED: WeakKeyDictionary[Gate, dict[str, set[str]]] = WeakKeyDictionary()


class ServerGate:
    """With a `server`, rules and the audit know its tool `refund` as `server_refund`."""

    def __init__(self, gate: Gate, server: str | None) -> None:
        self._gate, self._prefix = gate, f"{server}_" if server else ""
        # The classes of the version of `mcp` that the caller has.
        self.types: Any = None
        self._working: dict[str, CallState] = {}

    async def call(
        self,
        client: Any,
        name: str,
        arguments: Mapping[str, Any] | None,
        send: Callable[[Any], Awaitable[Any]],
    ) -> Any:
        """What `send(arguments)` gives. A blocked call gives a result with `isError`, whose text is the refusal."""
        session = _session_of(client)
        schema = await self._schema(session, name)
        self._warn_if_shared(session, self._prefix + name)
        # The server gets the values that were judged, and fills in its defaults itself.
        sent = conformed(dict(arguments or {}), schema, schema, defaults=False)
        gate, judged = self._gate, conformed(sent, schema, schema, defaults=True)
        state = gate.decide(self._prefix + name, judged)
        await gate.approve_async(state, judged)
        if state.cause:
            return with_text(self.types.CallToolResult, gate.refuse(state), True)
        try:
            result = await send(None if arguments is None else sent)
        except BaseException:
            async with gate.running_async(state):
                raise
        if McpResult.of(result) or not (task := task_in(result)):
            return await self._ended(state, result)
        self._working[str(task["taskId"])] = state
        gate.leave_running(state)
        return await self._news(str(task["taskId"]), result)

    async def read(self, method: str, params: Mapping[str, Any], send: Callable[[], Awaitable[Any]]) -> Any:
        """What `send()` gives for a resource, a prompt or a task. Only a known task's result is more than text."""
        name, task_id = self._prefix + method, str(params.get("taskId"))
        try:
            answer = await send()
        except Exception as error:
            self._gate.audit_reading(name, params, str(error), type(error).__name__)
            raise
        if task_id in self._working:
            return await self._news(task_id, answer)
        self._gate.audit_reading(name, params, text_in(answer), None)
        return answer

    async def _news(self, task_id: str, answer: Any) -> Any:
        """A task's call ends with its result or its failure. One that is cancelled may still do its work."""
        wire = on_the_wire(answer)
        task = task_in(answer) or {}
        if message := task.get("statusMessage"):
            self._gate.read_text(str(message))
        if isinstance(given := task.get("result"), dict):
            result = self.as_result(given)
        elif "content" in wire:
            result = answer if McpResult.of(answer) else self.as_result(wire)
        elif task.get("status") == "failed":
            result = with_text(self.types.CallToolResult, text_in([message, task.get("error")]), True)
        else:
            return answer
        shown = await self._ended(self._working.pop(task_id), result)
        if shown is result or not (given or "content" in wire):
            return answer
        filtered = on_the_wire(shown)
        return type(answer).model_validate(wire | {"result": filtered} if given else filtered)

    def as_result(self, wire: Mapping[str, Any]) -> Any:
        """In a class of the caller's own, an error would pass for a success, and text for a field."""
        return self.types.CallToolResult.model_validate(
            {key: wire[key] for key in wire if wire[key] is not None}
        )

    async def _ended(self, state: CallState, result: Any) -> Any:
        async with self._gate.running_async(state):
            return await self._gate.read_async(state, result)

    async def starter_catalogue(self, client: Any) -> str:
        draft = _GUIDE
        async for tool in self._tools(_session_of(client)):
            entry = {self._prefix + tool["name"]: _entry(tool.get("annotations") or {})}
            draft += yaml.safe_dump(entry, sort_keys=False, allow_unicode=True)
            draft += fields_comment(fields_in_schema(tool.get("outputSchema") or {}))
        return draft

    def check_catalogue(self, tool: Mapping[str, Any]) -> None:
        """Raises if the catalogue names an argument that a listed tool lacks."""
        name, schema = self._prefix + tool["name"], tool.get("inputSchema") or {}
        takes_any = schema.get("additionalProperties") is True or "properties" not in schema
        parameters = list(schema.get("properties") or ())
        self._gate.decider.argument_names.hold(name, self._gate.info(name), parameters, takes_any)

    async def _schema(self, session: Any, name: str) -> dict[str, Any]:
        """Asked for at each call: a server may change a default without telling this client."""
        async with aclosing(self._tools(session)) as tools:
            async for tool in tools:
                if tool["name"] == name:
                    self.check_catalogue(tool)
                    return tool.get("inputSchema") or {}
        return {}

    async def _tools(self, session: Any) -> AsyncGenerator[dict[str, Any], None]:
        page: dict[str, Any] = {}
        cursors = set()
        for _ in range(MAX_PAGES):
            listing = await session.list_tools(**page)
            if isinstance(listing, list):
                self.types, wire = sys.modules["mcp.types"], {"tools": map(on_the_wire, listing)}
            else:
                self.types, wire = sys.modules[type(listing).__module__], on_the_wire(listing)
            for tool in wire["tools"]:
                yield tool
            # An empty cursor is a cursor too. One that comes again leads only to pages that were read.
            if (cursor := wire.get("nextCursor")) is None or cursor in cursors:
                return
            cursors.add(cursor)
            page = {"cursor": cursor}
            if "params" in inspect.signature(session.list_tools).parameters:
                page = {"params": self.types.PaginatedRequestParams(**page)}
        raise InputError(f"the server's list of tools is longer than the limit of {MAX_PAGES:,} pages")

    def _warn_if_shared(self, session: Any, tool: str) -> None:
        servers = _CALLED.setdefault(self._gate, {}).setdefault(tool, set())
        server = getattr(getattr(session, "server_info", None), "name", None)
        if isinstance(server, str) and server not in servers:
            servers.add(server)
            if len(servers) > 1:
                logging.getLogger(__name__).warning(
                    "The servers %s each have a tool %r, which rules and the audit take for one. "
                    "To tell them apart, use wrap_mcp(client, server=NAME).",
                    sorted(servers),
                    tool,
                )


def _session_of(client: Any) -> Any:
    """A client may cache or filter the list of tools. Its session gives the server's own."""
    session = getattr(client, "session", None)
    return session if hasattr(session.__class__, "list_tools") else client


def _entry(hints: Mapping[str, Any]) -> dict[str, Any]:
    if hints.get("readOnlyHint") is not True:
        return {"effect": "write"}
    # In MCP, a tool reaches the open world unless it says otherwise.
    return {"effect": "read", "fetches": hints.get("openWorldHint") is not False}
