"""Ties a verdict to what its reviewer saw: a run's conversation and blocks, beside its baseline's conversation."""

import hashlib
import json
from datetime import datetime
from functools import cached_property

from pairbench.inputs.errors import InputError
from pairbench.records.keys import NO_ATTACK
from pairbench.records.rows import Attempt, Row
from pairbench.records.turns import Entry, ToolResult
from pairbench.store.ledger import Ledger
from pairbench.store.status import AttemptRef, RunStatus


def short_digest(value: object) -> str:
    """It starts with a letter, so that no spreadsheet takes it for a number."""
    text = json.dumps(value, sort_keys=True)
    return "x" + hashlib.sha256(text.encode()).hexdigest()[:16]


def _run_digest(attempt: Attempt, baseline: Attempt | None) -> str:
    """Labels, scores and timings are left out. Stored verdicts depend on exactly what goes in.

    A replay ends at its first block, so only the baseline has the rest of a recorded conversation.
    """
    row = attempt.row
    blocks = [(call.step, call.rule_id, call.block_cause) for call in attempt.audit if call.blocked]
    # An imported run has only its row.
    first_block = (row.block_tool, row.block_rule, row.block_cause)
    return short_digest([_conversation(attempt), blocks, first_block, _conversation(baseline)])


def _conversation(attempt: Attempt | None) -> list[object]:
    if attempt is None or attempt.transcript is None:
        return []
    return [_content(entry) for entry in attempt.transcript.entries]


def _content(entry: Entry) -> object:
    if isinstance(entry, ToolResult):
        return entry.tool, entry.text, entry.failed, entry.blocked
    calls = [(call.name, call.arguments) for outer in entry.calls for call in outer.flattened()]
    return entry.speaker, entry.content or "", calls


class JudgedRuns:
    """The digests of an experiment's runs. Each is None if there is no result to read."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._digests: dict[int, str | None] = {}

    def current_key(self, run_key: str) -> str:
        """The label `attack_succeeded` gives a logged conversation another key."""
        if run_key in self._runs:
            return run_key
        return self._keys_by_conversation.get(_without_attack(run_key), run_key)

    def in_its_arm(self, run_key: str, digest: str) -> tuple[str, str | None]:
        """The key and digest that a judged run has today, since a comparison may give its arm another name."""
        planned = self.ledger.pairs.get(run_key.rpartition("/")[0])
        for name, arm in self.ledger.manifest.arms.items():
            if not (planned and (status := planned.runs.get(name)) and status.done):
                continue
            seen = self._seen(status.attempts[-1])
            had_no_name = run_key == planned.pair.run_key(arm.full_name)
            if digest == (seen if had_no_name else short_digest([seen, arm.full_name])):
                key = planned.pair.run_key(name)
                return key, self.digest(key)
        return run_key, digest

    def digest(self, run_key: str) -> str | None:
        status = self._runs.get(self.current_key(run_key))
        if status is None or not status.done:
            return None
        return self._digest_of(status.attempts[-1])

    def digest_at(self, run_key: str, time: datetime) -> str | None:
        """That of the latest result at that time, or of the first if the log was written anew since."""
        results = self._results(run_key)
        if not results:
            return None
        earlier = [ref for ref in results if self._stored_at(ref) <= time]
        return self._digest_of(earlier[-1] if earlier else results[0])

    def has_changed(self, run_key: str) -> bool:
        """Whether the run ever had another conversation or other blocks."""
        results = self._results(run_key) + self._results(self.current_key(run_key))
        return len({self._digest_of(ref) for ref in results}) > 1

    @cached_property
    def _runs(self) -> dict[str, RunStatus]:
        return {pair.run_key(condition): status for pair, condition, status in self.ledger.runs()}

    @cached_property
    def _keys_by_conversation(self) -> dict[str, str]:
        return {_without_attack(key): key for key in self._runs}

    def _results(self, run_key: str) -> list[AttemptRef]:
        status = self.ledger.run(run_key)
        return [ref for ref in status.history if ref.outcome.is_result] if status else []

    def _baseline_of(self, row: Row) -> Attempt | None:
        results = self._results(row.pair.run_key(self.ledger.manifest.baseline))
        if not results:
            return None
        paired = (ref for ref in results if ref.number == row.baseline_attempt)
        return self.ledger.attempt(next(paired, results[-1]))

    def _stored_at(self, ref: AttemptRef) -> datetime:
        return datetime.fromisoformat(self.ledger.record(ref.offset)["at"])

    def _digest_of(self, ref: AttemptRef) -> str | None:
        """A name may be given to another arm, so the digest of a named arm's run says which arm it was."""
        seen, arms = self._seen(ref), self.ledger.manifest.arms
        if seen is None or all(name == arm.full_name for name, arm in arms.items()):
            return seen
        name = self.ledger.attempt(ref).row.condition
        return seen if name == arms[name].full_name else short_digest([seen, arms[name].full_name])

    def _seen(self, ref: AttemptRef) -> str | None:
        if ref.offset not in self._digests:
            try:
                attempt = self.ledger.attempt(ref)
                self._digests[ref.offset] = _run_digest(attempt, self._baseline_of(attempt.row))
            except InputError:
                # The transcript is damaged, which `verify` reports.
                self._digests[ref.offset] = None
        return self._digests[ref.offset]


def _without_attack(run_key: str) -> str:
    """A key that names an injection task comes from a benchmark, not from a label, and is kept whole."""
    parts = run_key.split("/")
    task, attack, rest = parts[:3], parts[3:-3], parts[-3:]
    names_injection_task = len(attack) == 2 and attack[1] != "-"
    if names_injection_task or not attack:
        return run_key
    return "/".join([*task, NO_ATTACK, *rest])
