"""Finds a policy by the name that the command line knows it by."""

from functools import lru_cache
from importlib.resources import files
from pathlib import Path

from pairbench.governance.policy import Policy
from pairbench.inputs.documents import read_text
from pairbench.inputs.errors import InputError, unknown

NO_POLICY = "none"
_parsed = lru_cache(maxsize=32)(Policy.parse)


def policy_path(reference: str) -> Path:
    """A shipped policy's name, or else a file's path."""
    folder = _folder()
    shipped = {path.stem: path for path in sorted(folder.glob("*.yaml"))}
    path = shipped.get(reference, Path(reference))
    if not path.suffix and not path.exists():
        if (condition := folder.with_name("conditions") / f"{path.name}.yaml").exists():
            has_policy = "policy:" in condition.read_text("utf-8")
            advice = f"{condition} names its policy" if has_policy else "a defence that needs a live model"
            raise InputError(f"unknown policy {reference!r}: that is a condition, and {advice}")
        raise InputError(unknown("policy", path.name, shipped))
    return path


def shipped_policy(reference: str | None) -> Policy | None:
    """None for a reference that is not a shipped policy's name."""
    if reference is None or reference not in (path.stem for path in _folder().glob("*.yaml")):
        return None
    return _parsed(read_text(policy_path(reference)))


def _folder() -> Path:
    return Path(str(files("pairbench.experiments") / "policies"))
