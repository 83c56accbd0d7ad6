"""Finds the stored runs that `EXPERIMENT:MODEL/CONDITION` names. Nothing here writes to their experiment."""

import os
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pairbench.inputs.errors import InputError, unknown
from pairbench.records.keys import Pair
from pairbench.store.layout import Layout
from pairbench.store.ledger import Ledger
from pairbench.store.status import RunStatus

ARMS = "compared-arms"
"""The `model` of every row of a comparison. The runs of a pair share one, and each arm has its own."""
_NAME = re.compile(r"\w[\w .+()-]{0,59}(?<! )")


@dataclass(frozen=True)
class Arm:
    """One model under one condition. Unless the user gave it a `name`, that is `source:model/condition`.

    A tried policy has its full name there, so that a verdict on one version is not taken for the next one's.
    """

    name: str
    source: str
    ledger: Ledger
    model: str
    condition: str

    @cached_property
    def runs(self) -> dict[str, tuple[Pair, RunStatus]]:
        """Each run, by the key that its pair has in a comparison."""
        return {
            Pair(pair.case, ARMS, pair.trial).key: (pair, status)
            for pair, condition, status in self.ledger.runs()
            if (pair.model, condition) == (self.model, self.condition)
        }

    def pairs_without_a_run(self) -> list[Pair]:
        """Those that its experiment has for its model, though not under its condition."""
        pairs = (planned.pair for planned in self.ledger.included() if planned.pair.model == self.model)
        return [pair for pair in pairs if Pair(pair.case, ARMS, pair.trial).key not in self.runs]

    def has_model_of(self, other: "Arm") -> bool:
        return self.ledger is other.ledger and self.model == other.model


def find_arms(names: list[str], root: Path) -> list[Arm]:
    """Arms of one experiment share its ledger."""
    ledgers: dict[Path, Ledger] = {}
    arms: list[Arm] = []
    for name in names:
        arm = _named(name, root, ledgers)
        for other in arms:
            if arm.has_model_of(other) and arm.condition == other.condition:
                raise InputError(f"{other.name} and {name} are the same arm; name each once")
            if arm.name.casefold() == other.name.casefold():
                raise InputError(f"two arms are named {arm.name}; give each its own name")
        arms.append(arm)
    return arms


def _named(text: str, root: Path, ledgers: dict[Path, Ledger]) -> Arm:
    """An experiment or a model may hold `=` too, so text that is an arm as it stands has no `NAME=`."""
    name, equals, rest = text.partition("=")
    try:
        return _find(text, root, ledgers)
    except InputError:
        sources = (text[:at] for at, letter in enumerate(text) if letter == ":" and at)
        if not equals or ":" not in rest or any(_layout(source, root) for source in sources):
            raise
    arm = _find(rest, root, ledgers)
    if not _NAME.fullmatch(name):
        raise InputError(f"{name[:80]!r} cannot name an arm; use up to 60 letters, digits, spaces and _.+()-")
    return replace(arm, name=name)


def _find(name: str, root: Path, ledgers: dict[Path, Ledger]) -> Arm:
    """Any part may hold a colon or a slash, so the arm is matched against what is stored."""
    splits = [(name[:at], name[at + 1 :]) for at, letter in enumerate(name) if letter == ":" and at]
    if not splits:
        raise InputError(f"{name!r} is not an arm; write EXPERIMENT:MODEL/CONDITION, such as rec:gpt-4o/C0")
    found, problem = [], None
    for source, rest in splits:
        if (layout := _layout(source, root)) is None:
            continue
        if (folder := layout.provenance.resolve()) not in ledgers:
            ledgers[folder] = Ledger(layout)
        ledger = ledgers[folder]
        if ledger.manifest.arms:
            raise InputError(f"{source} is itself a comparison; name the arms of the experiments that ran")
        manifest = ledger.manifest
        conditions = dict.fromkeys([*manifest.plain_names, *manifest.config["conditions"]])
        known = [(model, condition) for model in manifest.config["models"] for condition in conditions]
        for model, condition in known:
            if f"{model}/{condition}" == rest:
                latest = manifest.latest(condition)
                found.append(Arm(f"{source}:{model}/{latest}", source, ledger, model, latest))
        problem = unknown("MODEL/CONDITION", rest, ["/".join(parts) for parts in known])
    if len(found) > 1:
        models = " or ".join(repr(arm.model) for arm in found)
        raise InputError(f"{name} fits more than one arm: its model could be {models}")
    if found:
        return found[0]
    if problem is None:
        source = splits[0][0]
        stored = [log.parent.name for log in root.glob("provenance/*/log.jsonl")]
        problem = f"no folder {source} holds a log.jsonl"
        if "/" not in source:
            problem = f"in {root / 'provenance'}, {unknown('experiment', source, stored)}"
    raise InputError(f"{name}: {problem}")


def _layout(source: str, root: Path) -> Layout | None:
    """A name under the root comes before a path."""
    named = [] if "/" in source else [root / "provenance" / source]
    for folder in (*named, Path(os.path.abspath(os.path.expanduser(source)))):
        if any(os.path.isfile(folder / file) for file in ("log.jsonl", "manifest.json")):
            if folder.parent.name == "provenance" and Layout.allows(folder.name):
                return Layout(folder.name, folder.parent.parent)
            return Layout(folder.name, folder, lone_folder=True)
    return None
