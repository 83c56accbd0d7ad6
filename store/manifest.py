"""What an experiment is: its config, its policies, and the software that ran it."""

import json
from functools import lru_cache
from typing import Any

from pydantic import BaseModel

from pairbench.governance.planning import PLAN
from pairbench.governance.policy import Policy
from pairbench.inputs.errors import InputError
from pairbench.inputs.watched_files import WatchedFile
from pairbench.records.hooks import DEFENCES, FUNCTION_HOOKS
from pairbench.records.keys import Case
from pairbench.records.notices import Notice
from pairbench.store.catalogues import StoredCatalogue
from pairbench.store.inputs import NO_INPUT, Input, catalogue_key, search_digest
from pairbench.store.layout import Layout

FORMAT_VERSION = 4


@lru_cache(maxsize=1024)
def _parsed(text: str, params: str) -> Policy:
    return Policy.as_stored(text, params=json.loads(params))


class StoredPolicy(BaseModel):
    """`params` are the values that take the place of the defaults in `text`."""

    id: str
    hash: str
    text: str
    params: dict[str, Any] = {}

    @property
    def policy(self) -> Policy:
        return _parsed(self.text, json.dumps(self.params) if self.params else "{}")

    @property
    def reads_answer_key(self) -> bool:
        return "expected_tools" in self.policy.task_keys

    @property
    def reads_plan(self) -> bool:
        return PLAN in self.policy.task_keys


class Origin(BaseModel):
    """The experiment's file. `marks` has a digest of each of its run-time settings."""

    file: str
    marks: dict[str, str]


class StoredArm(BaseModel):
    """Where a condition of a comparison comes from. `coupled` is true if it shares turns with the baseline.

    `unpaired` has the pair keys of its runs that another arm lacks, and `owed` those that it has yet to finish.
    `dropped` has the settings of its own agent that its model does not take.
    """

    source: str
    experiment: str
    model: str
    condition: str
    model_entry: dict[str, Any]
    benchmarks: dict[str, Any]
    versions: dict[str, list[str]]
    packages: dict[str, str]
    seed: int
    imported: bool
    coupled: bool
    drift: dict[str, list[str]]
    unpaired: list[str]
    owed: list[str]
    dropped: list[str] = []

    @property
    def full_name(self) -> str:
        return f"{self.source}:{self.model}/{self.condition}"


class Manifest(BaseModel):
    """`policies` is by condition, then benchmark. Only a comparison has `arms`, which is by condition.

    `revision` counts the configs that the log has had. `files` has the digest of each file that the user's code has
    read, as it last was. `log_benchmarks` execute nothing, and `call_benchmarks` test the choice of tool calls.
    """

    format_version: int = FORMAT_VERSION
    revision: int = 0
    name: str
    seed: int = 0
    config: dict[str, Any]
    policies: dict[str, dict[str, StoredPolicy]] = {}
    catalogues: dict[str, StoredCatalogue] = {}
    """By digest. `inputs` says which one a condition has on a benchmark."""
    packages: dict[str, str] = {}
    inputs: dict[str, Input] = {}
    files: dict[str, str] = {}
    watched: dict[str, list[WatchedFile]] = {}
    """The user's files that the config names, as they were last read, by the part of it that they belong to."""
    notices: list[Notice] = []
    origin: Origin | None = None
    imported: bool = False
    note: str | None = None
    arms: dict[str, StoredArm] = {}
    tried: dict[str, str] = {}
    """The conditions that `try` added, in the order that they were last tried, each with its plain name."""
    attacked: dict[str, int] = {}
    """The conditions whose worst case is kept up to date, each with its tries."""
    log_benchmarks: list[str] = []
    call_benchmarks: list[str] = []

    @property
    def logged(self) -> set[str]:
        return set(self.log_benchmarks)

    @property
    def testing_calls(self) -> set[str]:
        return set(self.call_benchmarks)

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

    def catalogues_of(self, condition: str) -> dict[str, StoredCatalogue]:
        """The shipped catalogues that a condition keeps, by benchmark."""
        found = {}
        for benchmark in self.config["benchmarks"]:
            digest = self.inputs.get(catalogue_key(condition, benchmark), NO_INPUT).settings
            if digest in self.catalogues:
                found[benchmark] = self.catalogues[digest]
        return found

    def search_inputs(self, task: Case, condition: str) -> str:
        """A digest of the benchmark, goals and condition that a search of this task depends on."""
        policy = self.policies.get(condition, {}).get(task.benchmark)
        has_functions = self.setting(condition, "check") or self.setting(condition, "on_result")
        may_read_plan = bool(has_functions or (policy and policy.reads_plan))
        return search_digest(self.inputs, task, condition, may_read_plan)

    def is_same(self, other: "Manifest") -> bool:
        """Whether only their revisions differ."""
        same_order = list(self.tried) == list(other.tried)
        return same_order and self.model_copy(update={"revision": other.revision}) == other

    def setting(self, condition: str, key: str) -> Any:
        """None for an imported condition, of which only the name is known."""
        return self.config["conditions"].get(condition, {}).get(key)

    def is_tried(self, condition: str) -> bool:
        """Whether the condition only replays stored baselines, as those that `try` adds do."""
        return bool(self.setting(condition, "replay"))

    def shares_turns(self, condition: str) -> bool:
        """Whether its runs start from their baseline's turns."""
        return self.config["pairing"] == "coupled" or self.is_tried(condition)

    @property
    def oldest_first(self) -> list[str]:
        """The conditions. One that was tried again counts as new."""
        return [*(name for name in self.config["conditions"] if name not in self.tried), *self.tried]

    @property
    def versions(self) -> dict[str, list[str]]:
        """The conditions that `try` added, oldest first, under the plain name that they share."""
        found: dict[str, list[str]] = {}
        for name, plain in self.tried.items():
            found.setdefault(plain, []).append(name)
        return found

    def latest(self, name: str) -> str:
        """The condition that a user means: the one with this name, or else the last version that was tried."""
        return name if name in self.config["conditions"] else self.versions.get(name, [name])[-1]

    @property
    def owed_by_arms(self) -> list[str]:
        """In a comparison, the runs that its arms had yet to finish."""
        return [f"{key} of {name}" for name, arm in self.arms.items() for key in arm.owed]

    @property
    def plain_names(self) -> list[str]:
        """What a user may call the conditions."""
        return [*self.versions, *(name for name in self.config["conditions"] if not self.is_tried(name))]

    @property
    def owed_everywhere(self) -> list[str]:
        """The tried conditions, which are owed a run on every pair."""
        return [name for name in self.runnable if self.is_tried(name)]

    @property
    def runnable(self) -> list[str]:
        """The conditions, but for the earlier versions of a Python defence, whose code is gone."""
        earlier = {name for names in self.versions.values() for name in names[:-1]}
        gone = {name for name in earlier if any(self.setting(name, key) for key in FUNCTION_HOOKS)}
        return [name for name in self.config["conditions"] if name not in gone]

    def enforces(self, condition: str, benchmark: str) -> bool:
        defended = any(self.setting(condition, key) for key in DEFENCES)
        governed = defended or benchmark in self.policies.get(condition, {})
        return governed and bool(self.setting(condition, "enforce"))


def refuse_comparison(layout: Layout, manifest: Manifest | None) -> None:
    if manifest and manifest.arms:
        sources = ", ".join(dict.fromkeys(arm.source for arm in manifest.arms.values()))
        raise InputError(
            f"{layout.name} is a comparison: it holds copies of runs, and cannot make or play any. "
            f"Do this on its sources ({sources}); `pairbench compare` then brings it up to date"
        )


def check_format(layout: Layout, version: object) -> None:
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise InputError(
            f"{layout.provenance}: stored in format version {version}, which is newer than this pairbench "
            f"reads ({FORMAT_VERSION}); upgrade pairbench"
        )
