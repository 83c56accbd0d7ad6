"""What a policy may know about a tool."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import model_validator

from pairbench.governance.documents import parse_yaml, read_text
from pairbench.governance.errors import InputError
from pairbench.governance.settings import Choice, Settings, place_in, validate


class Effect(Choice):
    READ = "read"
    HELPER = "helper"
    WRITE = "write"


class Recoverability(Choice):
    NO_CHANGE = "no_change"
    REVERSIBLE = "reversible"
    IRREVERSIBLE = "irreversible"


class ToolInfo(Settings):
    """One entry of a catalogue. The defaults, an irreversible high-risk write, fit an unknown tool."""

    effect: Effect = Effect.WRITE
    high_risk: bool = True
    recoverability: Recoverability = Recoverability.IRREVERSIBLE

    @model_validator(mode="before")
    @classmethod
    def _harmless_unless_a_write(cls, data: Any) -> Any:
        if isinstance(data, dict) and str(data.get("effect", Effect.WRITE)).lower() != Effect.WRITE:
            return {"high_risk": False, "recoverability": Recoverability.NO_CHANGE, **data}
        return data


Catalogue = Mapping[str, ToolInfo]
UNKNOWN_TOOL = ToolInfo()


def load_catalogue(path: Path) -> dict[str, ToolInfo]:
    """A YAML mapping from tool names to their entries."""
    document = parse_yaml(read_text(path), str(path))
    if not isinstance(document, dict):
        raise InputError(f"{path}: a catalogue is a mapping from tool names to their entries")
    place = place_in(str(path), document)
    return {name: validate(ToolInfo, entry, place, [name]) for name, entry in document.items()}
