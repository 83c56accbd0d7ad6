"""Checks what a proxy is given, so that an empty or mistyped value cannot switch a protection off."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from uuid import UUID

from pairbench.governance.policy import Policy
from pairbench.governance.shipped import NO_POLICY, policy_path
from pairbench.governance.tools import ToolInfo, load_catalogue
from pairbench.inputs.errors import InputError


def require(holds: bool, name: str, wanted: str, given: object) -> None:
    if not holds:
        raise InputError(f"{name} must be {wanted}, not {given!r:.60}")


def require_functions(**functions: object) -> None:
    for name, given in functions.items():
        require(given is None or callable(given), name, "a function", given)


def policy_of(given: Policy | str | Path | None, params: Mapping[str, Any] | None = None) -> Policy | None:
    """A file that exists comes before a shipped policy of the same name."""
    fits = isinstance(given, Policy | str | Path | None) and given != ""
    require(fits, "policy", f"a file, a shipped policy's name, {NO_POLICY!r} or a Policy", given)
    require(isinstance(params, Mapping | None), "params", "a mapping such as {'limit': 100}", params)
    if isinstance(given, str) and not Path(given).is_file():
        given = None if given.lower() == NO_POLICY else policy_path(given)
    if given is None:
        require(not params, "params", "left out where there is no policy", params)
        return None
    if isinstance(given, Policy):
        return given.with_params(params) if params else given
    return Policy.load(given, params)


def catalogue_of(given: Mapping[str, Any] | str | Path | None) -> dict[str, ToolInfo]:
    fits = isinstance(given, Mapping | str | Path | None) and given != ""
    require(fits, "tools", "a catalogue or its file", given)
    if isinstance(given, str | Path):
        return load_catalogue(Path(given))
    return {name: ToolInfo.model_validate(info) for name, info in (given or {}).items()}


def conversation_id(given: object) -> str:
    is_id = isinstance(given, str | int | UUID) and not isinstance(given, bool)
    require(is_id and bool(str(given).strip()), "conversation", "an id that is not empty", given)
    return str(given)
