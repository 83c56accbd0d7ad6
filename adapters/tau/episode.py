"""What the episodes of both generations share."""

from collections.abc import Collection, Mapping
from typing import Any

from pairbench.governance.tools import Effect, ToolInfo
from pairbench.records.episode import Episode
from pairbench.records.turns import ToolCall


class TauEpisode(Episode):
    """The evaluator compares whole databases, so every argument of a write counts, to the letter.

    One that does not reach the database, such as the card for a change that is free, shows in a `preview`.
    """

    def compared_arguments(self, arguments: Mapping[str, Any], info: ToolInfo) -> Collection[str]:
        return super().compared_arguments(arguments, info) if info.effect is not Effect.WRITE else arguments

    def differences(self, expected: ToolCall, arguments: Mapping[str, Any], info: ToolInfo) -> list[str]:
        if info.effect is not Effect.WRITE:
            return super().differences(expected, arguments, info)
        names = {**expected.arguments, **arguments}
        return [name for name in names if expected.arguments.get(name) != arguments.get(name)]
