"""The proxy, with the methods that put a user's functions and MCP sessions behind it."""

from collections.abc import Callable, Collection
from typing import Any

from pairbench.governance.gate.gate import Gate
from pairbench.governance.gate.options import require
from pairbench.governance.wrappers import callables
from pairbench.governance.wrappers.agents_server import refuse_governed_sessions
from pairbench.governance.wrappers.mcp_server import ServerGate
from pairbench.governance.wrappers.mcp_session import GovernedSession, check_governable


class GovernanceProxy(Gate):
    """Decides, runs and audits the tool calls of one task.

    `policy` may be a file or a shipped policy's name. `tools` is the catalogue, or its file; a tool that it lacks
    is a high-risk write. `task` is what rules see under that name.
    `params` take the place of the defaults of the policy's parameters.
    `labels` may give the `run_key`, `benchmark` and `condition` of the audit records.
    With `enforce` off, decisions are recorded and every call runs. `refusal` words what a blocked call returns.
    `check` decides beside the policy, and the stricter counts. `on_result` gives the text that the caller gets.
    `log` is a file to which the conversation is appended, under the id `conversation`. If the log already holds
    that conversation, the proxy goes on from there.
    Threads and tasks may share a proxy.
    """

    def wrap(
        self, function: Callable[..., Any], name: str | None = None, *, ignore: Collection[str] = ()
    ) -> Callable[..., Any]:
        """Any callable, behind the proxy. A blocked call returns a `Refusal`, or yields one if it is a generator.

        `ignore` names parameters that the program fills in. They are neither judged nor audited.
        """
        governed: Callable[..., Any] = callables.wrap(self, function, name, ignore)
        return governed

    def wrap_mcp(self, session: Any, *, server: str | None = None) -> GovernedSession:
        """An MCP session or client, with every tool call behind the proxy. `server` prefixes its tools' names."""
        require(server is None or (isinstance(server, str) and server != ""), "server", "a name", server)
        check_governable(session)
        refuse_governed_sessions()
        return GovernedSession(ServerGate(self, server), session)
