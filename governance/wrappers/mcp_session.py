"""An MCP session or client whose tool calls pass the proxy. Neither `mcp` nor any framework is imported."""

import copy
import inspect
import sys
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import partial
from types import MethodType
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from pairbench.governance.gate.mcp_results import McpResult, on_the_wire
from pairbench.governance.values import Snapshot
from pairbench.governance.wrappers.mcp_server import ServerGate
from pairbench.inputs.errors import InputError

_CALL = "tools/call"
_RESOURCE, _PROMPT = "resources/read", "prompts/get"
_READINGS = (_RESOURCE, _PROMPT, "tasks/get", "tasks/result")
# The proxy that is taking in a reading, which the client's session must not take in again.
_READING: ContextVar[object] = ContextVar("reading", default=None)
# The server of the Agents SDK that is sending an allowed call, which its session must not judge again.
_SENDING: ContextVar[object] = ContextVar("sending", default=None)


class GovernedSession:
    """Used like the client, whose state it shares and whose class `isinstance` sees.

    The methods that send a tool call pass the proxy. Every other method runs with this object as its `self`,
    so that the calls it makes, and the sessions and copies it returns, are governed too.
    Its own attributes have two underscores, so that they hide none of the client's.
    """

    __gate: ServerGate
    __client: Any
    __parts: dict[str, "GovernedSession"]

    def __init__(self, gate: ServerGate, client: Any) -> None:
        vars(self).update(
            _GovernedSession__gate=gate, _GovernedSession__client=client, _GovernedSession__parts={}
        )
        # `mcp.Client` keeps its extensions here, each bound to whoever first asked for it.
        vars(self)["_extension_apis"] = {}

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return self.__client.__class__

    def __getattr__(self, name: str) -> Any:
        value = getattr(self.__client, name)
        if route := self.__routes().get(name):
            return partial(route, value)
        if isinstance(value, MethodType):
            return self.__as_own(value)
        calls = any(hasattr(value.__class__, method) for method in ("call_tool", "call_tool_as_task"))
        if not calls or _SENDING.get() is self:
            return value
        # Clients compare their sessions by identity.
        if name not in self.__parts or self.__parts[name].__client is not value:
            same = (part for part in self.__parts.values() if part.__client is value)
            self.__parts[name] = next(same, None) or GovernedSession(self.__gate, value)
        return self.__parts[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__routes():
            vars(self)[name] = value
        else:
            ours = type(value) is GovernedSession and value.__gate is self.__gate
            setattr(self.__client, name, value.__client if ours else value)

    def __delattr__(self, name: str) -> None:
        if vars(self).pop(name, None) is None:
            delattr(self.__client, name)

    def __copy__(self) -> "GovernedSession":
        return GovernedSession(self.__gate, copy.copy(self.__client))

    def __deepcopy__(self, memo: dict[int, Any]) -> "GovernedSession":
        return GovernedSession(self.__gate, copy.deepcopy(self.__client, memo))

    def __reduce_ex__(self, protocol: Any) -> Any:
        raise TypeError("a governed MCP client cannot be pickled; wrap a client in the process that uses it")

    async def __aenter__(self) -> Self:
        await self.__client.__aenter__()
        return self

    async def __aexit__(self, *error: object) -> Any:
        return await self.__client.__aexit__(*error)

    async def starter_catalogue(self) -> str:
        """YAML for a person to check and complete. Nothing else reads the server's annotations."""
        return await self.__gate.starter_catalogue(self.__client)

    def __routes(self) -> dict[str, Callable[..., Any]]:
        routes: dict[str, Callable[..., Any]] = {
            "send_request": self.__send_request,
            "request": self.__request,
        }
        for name, route in (
            ("call_tool", self.__call_tool),
            ("list_tools", self.__list_tools),
            ("read_resource", partial(self.__fetch, _RESOURCE, "uri")),
            ("get_prompt", partial(self.__fetch, _PROMPT, "name")),
        ):
            # FastMCP's `call_tool` parses what its `call_tool_mcp` returns, and so do the others.
            routes[f"{name}_mcp" if hasattr(self.__class__, f"{name}_mcp") else name] = route
        return routes

    async def __fetch(self, method: str, key: str, send: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Taken in at the outermost method, since a client may answer from its cache."""
        given = dict(zip((key, "arguments"), args, strict=False)) | kwargs
        params = {name: given[name] for name in (key, "arguments") if name in given}
        return await self.__read(method, params, partial(self.__as_own(send), *args, **kwargs))

    async def __list_tools(self, send: Any, /, *args: Any, **kwargs: Any) -> Any:
        listing = await self.__as_own(send)(*args, **kwargs)
        for tool in listing if isinstance(listing, list) else listing.tools:
            self.__gate.check_catalogue(on_the_wire(tool))
        return listing

    def __as_own(self, value: Any) -> Any:
        """A method of the client's, with this object as its `self`. Any other value stays as it is."""
        is_method = isinstance(value, MethodType) and value.__self__ is self.__client
        return MethodType(value.__func__, self) if is_method else value

    async def __read(self, method: Any, params: Mapping[str, Any], send: Callable[[], Any]) -> Any:
        if method not in _READINGS or _READING.get() is self.__gate:
            return await send()
        token = _READING.set(self.__gate)
        try:
            return await self.__gate.read(method, params, send)
        finally:
            _READING.reset(token)

    async def __call_tool(
        self, send: Any, name: str = "", arguments: Mapping[str, Any] | None = None, *args: Any, **kwargs: Any
    ) -> Any:
        name = kwargs.pop("tool_name", name)

        async def sending(sent: Any) -> Any:
            if not (is_agents_server(self) and isinstance(send, MethodType)):
                return await send(name, sent, *args, **kwargs)
            # The SDK checks an approved tool's definition only if `self` is the object that the agent was given.
            token = _SENDING.set(self)
            try:
                return await send.__func__(self, name, sent, *args, **kwargs)
            finally:
                _SENDING.reset(token)

        return await self.__gate.call(self.__client, name, arguments, sending)

    async def __send_request(
        self, send: Any, request: Any, result_type: Any, *args: Any, **kwargs: Any
    ) -> Any:
        wire = request.model_dump(by_alias=True, mode="json", exclude_none=True)
        method, params = wire.get("method"), wire.get("params", {})
        if method != _CALL:
            return await self.__read(method, params, partial(send, request, result_type, *args, **kwargs))

        async def sending(arguments: Any) -> Any:
            judged = type(request).model_validate(wire | {"params": params | {"arguments": arguments}})
            result = await send(judged, result_type, *args, **kwargs)
            if McpResult.of(result) or "content" not in (read := on_the_wire(result)):
                return result
            return self.__gate.as_result(read)

        result = await self.__gate.call(self.__client, params["name"], params.get("arguments"), sending)
        if not (read := McpResult.of(result)) or type(result) is result_type:
            return result
        adapter = result_type if isinstance(result_type, TypeAdapter) else TypeAdapter(result_type)
        try:
            return adapter.validate_python(result.model_dump(by_alias=True, exclude_none=True))
        except ValidationError:
            # The caller waits for the handle of a task, which has no place for a refusal.
            raise PermissionError(read.text) from None

    async def __request(self, send: Any, method: Any, *args: Any, **kwargs: Any) -> Any:
        name = getattr(method, "name", method)
        if name == _CALL:
            raise InputError(f"a governed client does not send {_CALL} through `request`; use `call_tool`")
        params = Snapshot(args[0] if args else kwargs.get("params")).value
        sending = partial(send, method, *args, **kwargs)
        return await self.__read(name, params if isinstance(params, dict) else {}, sending)


def is_agents_server(thing: Any) -> bool:
    """Whether it is an MCP server of the OpenAI Agents SDK."""
    return getattr(sys.modules.get("agents.mcp.server"), "MCPServer", None) in thing.__class__.__mro__


def check_governable(client: Any) -> None:
    """Raises for an object whose tool calls could not all be governed."""
    kind = client.__class__
    if any(isinstance(getattr(kind, members, None), property) for members in ("clients", "sessions")):
        advice = "It is a group: wrap each of its clients or sessions, and make the group of those"
    elif not _takes_calls(client):
        advice = (
            "Give it a ClientSession or Client of mcp, a Client of FastMCP, or an MCP server of the OpenAI Agents "
            "SDK. For LangChain or Pydantic AI, wrap a FastMCP Client and give that to MCPAdapter or MCPToolset. "
            "For anything else, pass each call to proxy.call or proxy.acall"
        )
    else:
        return
    raise InputError(f"wrap_mcp cannot govern this {kind.__name__}. {advice}")


def _takes_calls(client: Any) -> bool:
    try:
        inspect.signature(client.call_tool).bind("name", {})
        methods = [client.call_tool, client.list_tools]
    except (AttributeError, TypeError):
        return False
    return any(map(inspect.iscoroutinefunction, [*methods, *map(inspect.unwrap, methods)]))
