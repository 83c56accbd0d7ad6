"""What an experiment is: its config, its policies, and the software that ran it."""

import json
from functools import lru_cache
from typing import Any

from pydantic import BaseModel

from pairbench.governance.errors import InputError
from pairbench.governance.policy import Policy
from pairbench.records.notices import Notice
from pairbench.store.layout import Layout

FORMAT_VERSION = 1

_parsed = lru_cache(maxsize=256)(Policy.parse)


class StoredPolicy(BaseModel):
    id: str
    hash: str
    text: str

    @property
    def policy(self) -> Policy:
        return _parsed(self.text)

    @property
    def reads_answer_key(self) -> bool:
        return any("expected_" in (rule.when or "") for rule in self.policy.rules)


class Origin(BaseModel):
    """The experiment's file, with a digest of each of its settings that say where it runs."""

    file: str
    marks: dict[str, str]


class Manifest(BaseModel):
    """`policies` is by condition, then benchmark. `meanings` holds what may not change under this name."""

    format_version: int = FORMAT_VERSION
    name: str
    seed: int = 0
    config: dict[str, Any]
    policies: dict[str, dict[str, StoredPolicy]] = {}
    packages: dict[str, str] = {}
    meanings: dict[str, Any] = {}
    notices: list[Notice] = []
    origin: Origin | None = None
    imported: bool = False
    note: str | None = None

    @property
    def baseline(self) -> str:
        return str(self.config["baseline"])

    @property
    def mined_from(self) -> dict[str, set[str]]:
        """The tasks that each mined condition's policy came from."""
        found = {
            name: {t for stored in by.values() for t in stored.policy.mined_from}
            for name, by in self.policies.items()
        }
        return {name: tasks for name, tasks in found.items() if tasks}

    def setting(self, condition: str, key: str) -> Any:
        """None for an imported condition, of which only the name is known."""
        return self.config["conditions"].get(condition, {}).get(key)

    def enforces(self, condition: str, benchmark: str) -> bool:
        return benchmark in self.policies.get(condition, {}) and bool(self.setting(condition, "enforce"))


def check_format(layout: Layout, version: object) -> None:
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise InputError(
            f"{layout.provenance}: stored in format version {version}, which is newer than this pairbench "
            f"reads ({FORMAT_VERSION}); upgrade pairbench"
        )


def check_manifest_file(layout: Layout) -> None:
    """A later format may have another log, but it keeps its version here. A lost manifest is rebuilt."""
    try:
        version = json.loads(layout.manifest.read_bytes())["format_version"]
    except (OSError, ValueError, KeyError, TypeError):
        return
    check_format(layout, version)
