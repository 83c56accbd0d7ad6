"""Refuses a governed session on an MCP server of the OpenAI Agents SDK.

The server replaces its session at each reconnect, and its calls would then run ungoverned with no sign of it.
"""

import sys
from functools import cache
from typing import Any

from pairbench.governance.wrappers.mcp_session import GovernedSession
from pairbench.inputs.errors import InputError

_WRAP_THE_SERVER = (
    "a server of the OpenAI Agents SDK replaces its session at each reconnect, which would drop the proxy. "
    "Wrap the server instead: Agent(..., mcp_servers=[proxy.wrap_mcp(server)])"
)


def refuse_governed_sessions() -> None:
    """A session does not know its server, so it is the assignment to `server.session` that raises."""
    if sdk := sys.modules.get("agents.mcp.server"):
        _guard(sdk.MCPServer)


@cache
def _guard(server_class: Any) -> None:
    assign = server_class.__setattr__

    def assign_or_refuse(server: Any, name: str, value: Any) -> None:
        if name == "session" and type(value) is GovernedSession:
            raise InputError(_WRAP_THE_SERVER)
        assign(server, name, value)

    server_class.__setattr__ = assign_or_refuse
