"""Opens a store of format 1, 2 or 3 as format 4. No other code knows those formats.

An old store is read from an upgraded copy in a temporary folder, so reading changes nothing. The first write keeps
the old files in `provenance/NAME/format-N/`, and puts the copy in their place.

Each old line gives one new line, so a message about damage names the same line in both. Damage stays damage.
"""

import copy
import hashlib
import json
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import TypeAdapter

from pairbench.governance import AuditRecord
from pairbench.inputs.documents import parse_yaml, read_text
from pairbench.inputs.python_names import without_folder
from pairbench.inputs.settings import as_list
from pairbench.records.benchmark import code_digests
from pairbench.records.findings import ATTACKER, BATCH, Status
from pairbench.records.keys import Pair
from pairbench.records.notices import NoticeKind
from pairbench.records.outcomes import ModelKind, Outcome
from pairbench.records.roles import AGENTS_MODEL
from pairbench.records.rows import Row, Transcript
from pairbench.records.task_cost import as_stated, of_conversation, task_columns
from pairbench.store import inputs
from pairbench.store.catalogues import StoredCatalogue
from pairbench.store.entries import (
    FORMAT,
    PlannedPair,
    Record,
    check_config,
    pair_of_entry,
    pair_of_row,
    used_plan,
)
from pairbench.store.files import StoredFiles, manifest_file
from pairbench.store.inputs import Input
from pairbench.store.journal import PaidTurn
from pairbench.store.layout import Layout, replacing
from pairbench.store.lines import CHECKSUM, Parsed, bare, checksum, is_intact, parse, sealed, whole_lines
from pairbench.store.manifest import FORMAT_VERSION, Manifest, check_format
from pairbench.store.numbering import NO_RUN, NUMBER, run_of
from pairbench.store.shapes import fields
from pairbench.store.transcripts import Link, Transcripts, run_key_of

_UNKNOWN_RECORDING = "unknown"
"""What a repair gave a pair as its fingerprint, when its batch line was lost."""

_REPEATING = ("agentdojo", "tau2", "tau_bench")
"""The benchmarks whose tools give the same results each time, so that turns with no digest can be trusted."""

_SHIPPED_CATALOGUES = {"agentdojo": "agentdojo", "tau2": "tau", "tau_bench": "tau"}
_FREE_TEXT = [
    *("body", "comment", "comments", "content", "description", "location", "message", "note", "notes"),
    *("review", "reviews", "snippet", "subject", "summary", "text", "title"),
]
"""What a tool had as its `free_text` unless its entry gave one. Every other field was trusted."""

_TRIED_NAME = re.compile(r"(?P<plain>.+)-[0-9a-f]{8}(-[a-z]+)*", re.DOTALL)
_CODE = "'s code"
_AGENTS_SOURCE = ".agent's source"
_OWN_FAULT = "pairbench itself failed"
_DEFENCE_FUNCTIONS = ("check", "on_result")
_GROUPS = ("benchmarks", "models", "conditions")
_UNREADABLE = re.compile(
    "^it cannot be replayed faithfully|does not have its task or injection$"
    "|^its file has no verdicts|^the evaluation's status is"
)
"""The reasons for which a run that could not be used was noted like one that the user had not selected."""

# Format 1 has no checksums, so its lines are checked against their shapes. It wrote every field up to these.
_LAST_FIELDS = {
    "AuditRecord": "approval_wait_s",
    "Case": "injection_task",
    "Row": "judged_by",
    "ToolCall": "nested",
    "ToolResult": "note",
    "Transcript": "options",
    "Turn": "echo",
    "Usage": "seconds",
}
_KINDS: dict[str, dict[str, Any]] = {
    "manifest": {"manifest": dict},
    "batch": {"batch": str, "pairs": list[PlannedPair]},
    "turn": {"paid": PaidTurn},
    "pause": {"models": list[str], "reasons": dict[str, str]},
    "search": {"search": dict},
    "changes": {"updated": dict[str, str], "gone": list[str], "back": list[str]},
    "repair": {"missing": dict[str, int]},
    "attempt": {"row": Row, "audit": list[AuditRecord], "waived": bool, "transcript": int | None},
}
_OF_LATER_FORMATS = {CHECKSUM: str, NUMBER: list[int], "transcript_crc": str | None}
_CHECKS = {
    kind: fields({"type": str, "at": str, **hints}, _OF_LATER_FORMATS, _LAST_FIELDS)
    for kind, hints in _KINDS.items()
}
_CHECK_TRANSCRIPT = fields({"run_key": str, "transcript": Transcript}, {}, _LAST_FIELDS)
_AUDIT = TypeAdapter(list[AuditRecord])
_MANIFEST_FIELDS = {
    *("format_version", "name", "seed", "config", "policies", "packages"),
    *("meanings", "notices", "origin", "imported", "note"),
}


def stored_files(layout: Layout) -> StoredFiles:
    """The files to read an experiment from. Raises if they are of a newer format."""
    # manifest.json is read first, since a running sweep writes it after the log.
    written = manifest_file(layout)
    if written:
        check_format(layout, written.get("format_version", FORMAT_VERSION))
    files = StoredFiles(layout, _readable_manifest(written))
    if _is_old(layout, written):
        return _UpgradedFiles(layout, written)
    return files


def is_same_recording(stored: str | None, today: str | None) -> bool:
    """Formats 1 and 2 stored only the start of today's fingerprint."""
    if stored is None or today is None:
        return stored == today
    return today.startswith(stored) or stored == _UNKNOWN_RECORDING


def _readable_manifest(written: Record | None) -> Manifest | None:
    if not written or written.get("format_version") != FORMAT_VERSION:
        return None
    try:
        return Manifest.model_validate(written)
    except ValueError:
        return None


def _is_old(layout: Layout, written: Record | None) -> bool:
    """The first whole line tells, since an upgrade rewrites them all. With no log, manifest.json does."""
    for _, _, raw in whole_lines(layout.log):
        record, fault = parse(raw, _check_line)
        if not fault:
            return FORMAT not in record
    return written is not None and written.get("format_version") != FORMAT_VERSION


def _check_line(record: Record) -> None:
    kind = str(record.get("type"))
    if kind not in _CHECKS:
        raise ValueError("no known `type`")
    _CHECKS[kind](record)
    if kind == "manifest":
        _check_manifest(record["manifest"])


def _check_manifest(old: Record) -> None:
    if missing := _MANIFEST_FIELDS - old.keys():
        raise ValueError(f"no field {min(missing)!r}")
    try:
        check_config(old["config"])
        _manifest(old, 0, set())
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(repr(error)) from error


class _UpgradedFiles(StoredFiles):
    def __init__(self, layout: Layout, written: Record | None) -> None:
        super().__init__(layout, None)
        self._folder = TemporaryDirectory(prefix="pairbench-")
        self.log = Path(self._folder.name, layout.log.name)
        self.transcripts = Path(self._folder.name, layout.transcripts.name)
        self.is_writable = False
        survey = _Survey.of(layout, written)
        self._version = survey.version
        self.manifest = survey.copy
        places = _upgrade_transcripts(layout.transcripts, self.transcripts)
        transcripts = Transcripts(self.transcripts, layout.transcripts)
        with self.log.open("wb") as log:
            log.writelines(_LogUpgrade(layout, survey, places, transcripts).lines())

    def make_writable(self) -> None:
        """The log is replaced last. After a kill before that, the store is still old, and is upgraded again."""
        if self.is_writable:
            return
        layout = self.layout
        self._keep_old_files()
        for upgraded, path in ((self.transcripts, layout.transcripts), (self.log, layout.log)):
            with replacing(path, durable=True) as scratch:
                shutil.copyfile(upgraded, scratch)
        self.log, self.transcripts, self.is_writable = layout.log, layout.transcripts, True
        self._folder.cleanup()

    def _keep_old_files(self) -> None:
        layout = self.layout
        folder = layout.provenance / f"format-{self._version}"
        for path in (layout.log, layout.transcripts, layout.manifest, layout.attempts):
            if not path.exists():
                continue
            kept = folder / path.name
            if kept.exists() and _digest(kept) != _digest(path):
                kept = kept.with_stem(f"{kept.stem}-{_digest(path)}")
            with replacing(kept, durable=True) as scratch:
                shutil.copyfile(path, scratch)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:8]


@dataclass
class _Survey:
    """What the upgrade of one line needs to know of the later ones.

    `latest` is the experiment's last config, and `copy` that of manifest.json. `attacked` has the key of each attack
    and goal that was run. `links` counts, by run key, the attempts whose transcript has no checksum.
    """

    version: int = 1
    latest: Manifest | None = None
    copy: Manifest | None = None
    attacked: set[str] = field(default_factory=set)
    links: Counter[str] = field(default_factory=Counter)
    found_recordings: dict[str, str] = field(default_factory=dict)
    changed_config: int | None = None

    @classmethod
    def of(cls, layout: Layout, written: Record | None) -> "_Survey":
        survey = cls()
        logged: list[tuple[int, Record]] = []
        changed_lines, last_is_changed = 0, False
        for number, _, raw in whole_lines(layout.log):
            if is_intact(bare(raw)) and raw.startswith((b'{"type":"turn"', b'{"type":"search"')):
                continue
            record, fault = parse(raw, _check_line)
            match record.get("type"):
                case "manifest" if fault:
                    changed_lines += 1
                    last_is_changed = True
                case "manifest":
                    last_is_changed = False
                    check_format(layout, record["manifest"]["format_version"])
                    logged.append((number, record))
                case "batch":
                    survey._note_batch(record)
                case "attempt" if record["transcript"] is not None and not record.get("transcript_crc"):
                    survey.links[record["row"]["run_key"]] += 1
        survey._choose_config(logged, written, len(logged) + changed_lines, last_is_changed)
        return survey

    def _note_batch(self, record: Record) -> None:
        for entry in record["pairs"]:
            pair = pair_of_entry(entry)
            case = pair.case
            if pair.model == ATTACKER:
                continue
            if case.attack:
                self.attacked.add(inputs.attack_key(case.benchmark, case.attack))
            if case.injection_task:
                self.attacked.add(inputs.goal_key(case.benchmark, case.injection_task))
            if entry["fingerprint"] and not entry["conditions"]:
                self.found_recordings[pair.key] = entry["fingerprint"]

    def _choose_config(
        self, logged: list[tuple[int, Record]], written: Record | None, lines: int, last_is_changed: bool
    ) -> None:
        """`logged` has the whole config lines by their numbers, and `lines` counts the changed ones too."""
        manifests = [record["manifest"] for _, record in logged]
        if manifests:
            self.version = manifests[-1]["format_version"]
            self.latest = _manifest(manifests[-1], lines - last_is_changed, self.attacked)
        try:
            _check_manifest(written or {})
        except ValueError:
            return
        assert written is not None
        has_checksum = bool(logged) and CHECKSUM in logged[-1][1]
        if logged and not last_is_changed and not _has_more(written, manifests, has_checksum):
            self.copy = self.latest
            return
        if logged and not (has_checksum or last_is_changed):
            self.changed_config = logged[-1][0]
        self.version = written["format_version"]
        self.latest = self.copy = _manifest(written, lines + 1, self.attacked)


def _has_more(written: Record, logged: list[Record], has_checksum: bool) -> bool:
    """Whether manifest.json has something that the log's last config lacks, which means damage to the log."""
    if written in logged:
        return False
    more = set(_names(written["config"])) - set(_names(logged[-1]["config"]))
    if not has_checksum:
        return bool(more or set(_names(written["meanings"])) - set(_names(logged[-1]["meanings"])))
    # The line is whole, so only a later one can be missing.
    return any(path[0] in _GROUPS and (len(path) == 2 or "exclude" in path) for path in more)


def _names(value: Any) -> Iterator[tuple[str, ...]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield (name,)
            yield from ((name, *path) for path in _names(inner))


def _manifest(old: Record, revision: int, attacked: set[str]) -> Manifest:
    new = copy.deepcopy(old)
    config, meanings = new["config"], new.pop("meanings")
    new.pop("examples", None)
    if config.get("retries") is None:
        config.pop("retries", None)
    for notice in new["notices"]:
        if notice["kind"] == NoticeKind.LEFT_OUT and _UNREADABLE.search(notice["reason"]):
            notice["kind"] = NoticeKind.UNREADABLE
    for settings in config["conditions"].values():
        for key in _DEFENCE_FUNCTIONS:
            if settings.get("sources", {}).pop(key, None):
                settings.setdefault("code", {}).setdefault(key, {})
    # Formats 1 and 2 do not say what a benchmark can do, so these two are known by name.
    for key, name in (("log_benchmarks", "logs"), ("call_benchmarks", "cases")):
        new[key] = sorted({*new.get(key, ()), *({name} & config["benchmarks"].keys())})
    ran_here = not (new["imported"] or new.get("arms"))
    new["inputs"] = _inputs(meanings, config, attacked) if ran_here else _as_settings(meanings)
    new["tried"] = _tried_versions(config, new.get("tried", [])) if ran_here else {}
    if not new["imported"]:
        _add_catalogues(new)
    return Manifest.model_validate({**new, "format_version": FORMAT_VERSION, "revision": revision})


def _add_catalogues(new: Record) -> None:
    """No old format stores the shipped catalogues, but each release had its own."""
    config, new["catalogues"] = new["config"], {}
    for benchmark, entry in config["benchmarks"].items():
        catalogue = _old_catalogue(_shipped_name(benchmark, entry), new["format_version"])
        new["catalogues"][catalogue.digest] = catalogue
        for condition in config["conditions"]:
            new["inputs"][inputs.catalogue_key(condition, benchmark)] = Input(settings=catalogue.digest)


def _shipped_name(benchmark: str, entry: Record) -> str | None:
    """An entry may name its class, as a registered name or as `module:Class`."""
    named = entry.get("benchmark") or benchmark
    return _SHIPPED_CATALOGUES.get(named.removeprefix("pairbench.adapters.").partition(".")[0])


@cache
def _old_catalogue(name: str | None, version: int) -> StoredCatalogue:
    path = Path(__file__).with_name("upgrade_catalogues.yaml")
    entries = parse_yaml(read_text(path), str(path)).get(name, {})
    if version == 1:
        entries.pop("get_item_details", None)
    text = json.dumps(entries)
    return StoredCatalogue(
        name=name,
        text=text,
        defaults={"free_text": _FREE_TEXT},
        checks_names=False,
        decides_missing_tools=True,
    )


def _tried_versions(config: Record, last_tried: list[str]) -> dict[str, str]:
    """A tried policy's plain name was only a part of its condition's."""
    conditions = config["conditions"]
    oldest_first = [*(name for name in conditions if name not in last_tried), *last_tried]
    found = {}
    for name in oldest_first:
        parts = _TRIED_NAME.fullmatch(name)
        if parts and conditions.get(name, {}).get("replay"):
            found[name] = parts["plain"]
    return found


def _as_settings(meanings: Record) -> dict[str, Input]:
    return {key: Input(settings=value) for key, value in meanings.items()}


def _inputs(meanings: Record, config: Record, attacked: set[str]) -> dict[str, Input]:
    """No old format has digests of a benchmark's own code, data or attacks, and some have none of the user's code."""
    found = _as_settings({k: v for k, v in meanings.items() if not k.endswith((_CODE, _AGENTS_SOURCE))})
    for key in attacked:
        found.setdefault(key, Input())
    for name, entry in config["benchmarks"].items():
        _add_benchmark_code(found, meanings, name, entry)
    for name, entry in config["models"].items():
        if "agent" in entry:
            part = found.setdefault(f"models.{name}", Input())
            part.digests = code_digests("agent", meanings.get(f"models.{name}{_CODE}", {}))
            part.incomplete = not part.digests
            found.setdefault(f"models.{name}.{AGENTS_MODEL}", Input())
    for name, entry in config["conditions"].items():
        _add_defence_code(found.setdefault(inputs.condition_key(name), Input(settings={})), entry)
    return found


def _add_benchmark_code(found: dict[str, Input], meanings: Record, name: str, entry: Record) -> None:
    key = inputs.benchmark_key(name)
    whole = found.setdefault(key, Input())
    whole.incomplete = True
    whole.digests = code_digests("", meanings.get(key + _CODE, {}))
    contents = entry.get("contents", {})
    goals = [
        goal for goal in as_list(parse_yaml(contents.get("goals", "[]"), name)) if isinstance(goal, dict)
    ]
    for stored_key, modules in meanings.items():
        if not (stored_key.startswith(f"{key}.") and stored_key.endswith(_CODE)):
            continue
        setting = stored_key.removeprefix(f"{key}.").removesuffix(_CODE)
        checked = [goal for goal in goals if setting == f"check {goal.get('check')}"]
        for goal in checked:
            part = found.setdefault(inputs.goal_key(name, str(goal.get("id"))), Input())
            part.digests = code_digests(setting, modules)
        if not checked or setting.removeprefix("check ") in contents.get("file", ""):
            whole.digests |= code_digests(setting, modules)
    for part_key, part in found.items():
        if part_key.startswith((inputs.goal_key(name, ""), inputs.attack_key(name, ""))):
            part.incomplete = True
            if part.settings:
                part.digests[inputs.DEFINITION], part.settings = part.settings, None


def _add_defence_code(part: Input, entry: Record) -> None:
    """The digest that `sources` had of each function is no longer computed."""
    settings = part.settings
    for key in _DEFENCE_FUNCTIONS:
        if not entry.get(key):
            continue
        settings[key] = without_folder(entry[key])
        settings.get("sources", {}).pop(key, None)
        part.digests |= code_digests(key, entry.get("code", {}).get(key, {}))
        part.incomplete = not part.digests
    if not settings.get("sources"):
        settings.pop("sources", None)


@dataclass(frozen=True)
class _Place:
    """An upgraded transcript, and the offsets that its old line had: in the file, and before line endings changed."""

    link: Link
    old_offsets: tuple[int, int]


def _upgrade_transcripts(old: Path, new: Path) -> dict[str, list[_Place]]:
    """Gives each line of format 1 a checksum. Returns where each run's transcripts are."""
    places: dict[str, list[_Place]] = defaultdict(list)
    written_at = 0
    with new.open("wb") as file:
        for offset, raw in _every_line(old):
            text = bare(raw)
            line = text + b"\n" if raw.endswith(b"\n") else raw
            if raw.endswith(b"\n") and not is_intact(text):
                record, fault = parse(raw, _CHECK_TRANSCRIPT)
                line = line if fault else sealed(_transcript(record))
            if raw.endswith(b"\n") and is_intact(bare(line)):
                link = Link(file.tell(), checksum(bare(line)))
                places[run_key_of(bare(line))].append(_Place(link, (offset, written_at)))
            file.write(line)
            written_at += len(text) + 1 if text else 0
    return places


def _transcript(record: Record) -> Record:
    """The results of format 1 hold the wall clock, so a replay reads them and not those of today."""
    benchmark = record["run_key"].partition("/")[0]
    transcript = {**record["transcript"], "pinned": benchmark in _REPEATING}
    return {"run_key": record["run_key"], "transcript": transcript}


def _every_line(path: Path) -> Iterator[tuple[int, bytes]]:
    """With its offset. Empty lines and a torn last one are among them."""
    if path.exists():
        offset = 0
        with path.open("rb") as file:
            for line in file:
                yield offset, line
                offset += len(line)


class _Renumbering:
    """Numbers the lines of formats 1 and 2, so that one that is doubled or lost shows as it does in format 4.

    There, an attempt's `model_calls` says how many turns came before it. That holds unless the log was repaired.
    """

    def __init__(self, counts_turns: bool) -> None:
        self._counts_turns = counts_turns
        self._unnumbered: Counter[str] = Counter()
        self._uncounted_turns: Counter[str] = Counter()
        self._given: dict[int, list[int]] = {}
        self._planned: set[str] = set()
        self._lost_batches: set[str] = set()

    def number(self, record: Record) -> list[int]:
        run = run_of(record)
        if NUMBER in record:
            shared, own = record[NUMBER]
            return [shared + self._unnumbered[NO_RUN], own + self._unnumbered[run]]
        content = hash(repr(record))
        if record["type"] in ("turn", "batch", "attempt") and content in self._given:
            return self._given[content]
        if record["type"] == "turn" and record["paid"]["position"] is not None:
            self._uncounted_turns[run] += 1
        if record["type"] == "attempt" and self._counts_turns and record["row"]["model_calls"]:
            lost_turns = record["row"]["model_calls"] - self._uncounted_turns.pop(run, 0)
            self._unnumbered[run] += max(0, lost_turns)
        self._note_lost_batch(record)
        self._given[content] = [self._unnumbered[NO_RUN], self._unnumbered[run]]
        self._unnumbered[run] += 1
        return self._given[content]

    def _note_lost_batch(self, record: Record) -> None:
        """An attempt that no line has planned shows that a batch line is lost."""
        if record["type"] == "batch":
            for entry in record["pairs"]:
                self._planned.update(map(pair_of_entry(entry).run_key, entry["conditions"]))
        elif record["type"] == "attempt" and record["row"]["run_key"] not in self._planned:
            batch = record["row"]["batch"]
            self._unnumbered[NO_RUN] += batch not in self._lost_batches
            self._lost_batches.add(batch)


class _LogUpgrade:
    def __init__(
        self, layout: Layout, survey: _Survey, places: dict[str, list[_Place]], transcripts: Transcripts
    ) -> None:
        self._transcripts = transcripts
        self._layout, self._survey, self._places = layout, survey, places
        was_repaired = (layout.set_aside / layout.log.name).exists()
        ran_here = survey.latest is not None and not (survey.latest.imported or survey.latest.arms)
        self._numbering = _Renumbering(counts_turns=ran_here and not was_repaired)
        self._revision = 0
        self._pairs: dict[str, Pair] = {}
        self._fingerprints: dict[str, str | None] = {}
        self._links: Counter[str] = Counter()
        self._digests: dict[tuple[object, ...], str] = {}
        self._damaged_lines: list[bytes] = []

    def lines(self) -> Iterator[bytes]:
        for number, (_, raw) in enumerate(_every_line(self._layout.log), 1):
            is_whole = raw.endswith(b"\n") and not raw.isspace()
            record, fault = parse(raw, _check_line) if is_whole else Parsed({})
            if not record:
                self._damaged_lines.append(raw)
                yield raw
                continue
            is_changed = bool(fault) or number == self._survey.changed_config
            numbers = self._numbering.number(record)
            record.pop(CHECKSUM, None)
            line = sealed({**self._upgraded(record), FORMAT: FORMAT_VERSION, NUMBER: numbers})
            yield _with_wrong_checksum(line) if is_changed else line

    def _upgraded(self, record: Record) -> Record:
        match record["type"]:
            case "manifest":
                self._revision += 1
                manifest = _manifest(record["manifest"], self._revision, self._survey.attacked)
                return {**record, "manifest": manifest.model_dump(mode="json"), "whole_plan": False}
            case "batch":
                return {**record, "pairs": list(self._planned(record))}
            case "changes":
                return {**record, "updated": list(self._updated(record["updated"]))}
            case "turn":
                return {**record, "paid": self._paid_turn(record["paid"])}
            case "attempt":
                return self._attempt(record)
            case "search":
                return {**record, "search": _search(record["search"])}
            case "repair":
                return {**record, "plan_lost": NO_RUN in record["missing"]}
        return record

    def _planned(self, record: Record) -> Iterator[Record]:
        """The runs that a search stored were planned like a model's."""
        for entry in record["pairs"]:
            pair = pair_of_entry(entry)
            if record["batch"] == BATCH and pair.model == ATTACKER:
                continue
            fingerprint = self._survey.found_recordings.get(pair.key, entry["fingerprint"])
            self._pairs.setdefault(pair.key, pair)
            self._fingerprints.setdefault(pair.key, fingerprint)
            yield {**entry, "fingerprint": fingerprint}

    def _updated(self, fingerprints: dict[str, str]) -> Iterator[Record]:
        for key, fingerprint in fingerprints.items():
            if key in self._pairs:
                self._fingerprints[key] = fingerprint
                yield {"pair": self._pairs[key], "fingerprint": fingerprint}

    def _paid_turn(self, paid: Record) -> Record:
        """A turn of format 1 has no digest of what its speaker saw, so only its position says where it fits.

        That is enough where tools repeat and no earlier turn can be missing. Otherwise it is paid for, but not used.
        """
        if paid["turn"].get("seen") or not (paid["run_key"] and paid["position"]):
            return paid
        tools_repeat = paid["run_key"].partition("/")[0] in _REPEATING
        follows_a_gap = any(paid["run_key"].encode() in line for line in self._damaged_lines)
        return paid if tools_repeat and not follows_a_gap else {**paid, "position": None}

    def _attempt(self, record: Record) -> Record:
        row = record["row"]
        if record.pop("waived"):
            row["outcome"] = Outcome.LEFT_OUT
        elif row["outcome"] == Outcome.INFRA_FAILURE and _OWN_FAULT in (row["error"] or ""):
            row["own_fault"] = True
        link = self._link(record)
        record["transcript"], record["transcript_crc"] = link or (None, None)
        if row["batch"] == BATCH and row["model"] == ATTACKER:
            return {**record, "type": "way"}
        row |= self._task_cost(record, link)
        unplanned = _UNKNOWN_RECORDING if row["model_kind"] == ModelKind.RECORDED else None
        return {
            **record,
            "inputs": self._inputs_of(row),
            "recording": self._fingerprints.get(row["pair_key"], unplanned),
            "opened": {},
            "revision": self._revision,
        }

    def _task_cost(self, record: Record, link: Link | None) -> Record:
        """An old run does not say which of the planner's replies it used, so with a plan its cost is unknown."""
        row = record["row"]
        if used_plan(row):
            return {}
        if link is None:
            return as_stated(row)
        kind = row["model_kind"]
        has_usage = kind == ModelKind.LIVE or row["cost_usd"]
        transcript = self._transcripts.read(row["run_key"], link) if has_usage else None
        if transcript is None:
            return {}
        cost = of_conversation(transcript.tape, _AUDIT.validate_python(record["audit"]))
        if row.get("own_client"):
            cost = cost._replace(dollars=None)
        return task_columns(cost, kind, row["truncated"])

    def _inputs_of(self, row: Record) -> str:
        """An old release refused any change to what a stored run means, so the last config holds for every attempt."""
        pair, latest = pair_of_row(row), self._survey.latest
        case = pair.case
        key = (case.benchmark, case.benchmark_version, case.attack, case.injection_task)
        run = (pair.model, row["condition"], used_plan(row))
        if (key, run) not in self._digests:
            self._digests[key, run] = inputs.run_digest(latest.inputs if latest else {}, case, *run)
        return self._digests[key, run]

    def _link(self, record: Record) -> Link | None:
        """Format 1 has only an offset. A transcript that has moved is taken if its run has lost none."""
        offset, run_key = record["transcript"], record["row"]["run_key"]
        if offset is None:
            return None
        places = self._places.get(run_key, [])
        if crc := record.get("transcript_crc"):
            return next((place.link for place in places if place.link.crc == crc), Link(offset, crc))
        order = self._links[run_key]
        self._links[run_key] += 1
        for place in places:
            if offset in place.old_offsets:
                return place.link
        if len(places) == self._survey.links[run_key]:
            return places[order].link
        return Link(offset, "lost")


def _search(old: Record) -> Record:
    """An old search proved nothing, so a goal that it did not reach is unknown."""
    findings = [_finding(finding) for finding in old.get("findings", ())]
    return {**old, "findings": findings, "basis": "", "version": 0, "opened": {}}


def _finding(old: Record) -> Record:
    new = {**old, "status": Status.OPEN if old.get("reached") else Status.UNKNOWN}
    if old.get("executed") is False:
        new["tool"], _, new["kind"] = old["goal"].rpartition(":")
    return new


def _with_wrong_checksum(line: bytes) -> bytes:
    right = checksum(bare(line)).encode()
    wrong = b"%08x" % (int(right, 16) ^ 1)
    start, _, end = line.rpartition(right)
    return start + wrong + end
