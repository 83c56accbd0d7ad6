"""Who answers a run's requests for approval: a person's channel, a simulation, or an earlier attempt's audit."""

import hashlib
import json
import os
import random
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pairbench.analysis.runs.reading import show
from pairbench.governance import Approval, ApprovalRequest, ApprovalStatus, Approver, AuditRecord, InputError
from pairbench.governance.approvers import as_approval
from pairbench.governance.tools import Catalogue
from pairbench.records.episode import Episode
from pairbench.records.turns import Entry
from pairbench.runner.config.conditions import ApproverName, ConditionConfig
from pairbench.runner.config.experiment import Experiment, located_at
from pairbench.runner.episode.writes import KeyMatch
from pairbench.runner.models.stop import Stop
from pairbench.store.layout import Layout
from pairbench.store.lines import encode
from pairbench.store.people.answers import StoredAnswer, add_answer, read_answers


def open_channels(experiment: Experiment, conditions: Iterable[str], stop: Stop) -> dict[str, Approver]:
    """A channel that is not set up raises here, since each of its requests would else fail closed."""
    channels: dict[str, Approver] = {}
    for name in conditions:
        if experiment.conditions[name].config.asks_a_person:
            with located_at(f"conditions.{name}"):
                channels[name] = StoringApprover(_channel(experiment, name, stop), experiment.layout)
    return channels


def for_a_person(
    request: ApprovalRequest, entries: Sequence[Entry], audit: Sequence[AuditRecord]
) -> ApprovalRequest:
    """A person sees all that the agent has seen, and nothing of the answer key."""
    task = {name: value for name, value in request.task.items() if name != "expected_tools"}
    return replace(request, task=task, conversation=[shown._asdict() for shown in show(entries, audit)])


def as_recorded(audit: Sequence[AuditRecord]) -> Approver:
    given = {(r.step, r.tool): Approval(r.approval_status, r.approver, r.approval_note) for r in audit}
    return lambda request: given[request.step, request.tool]


@dataclass(frozen=True, slots=True)
class EarlierApproval(Approval):
    """An answer that was given before the run was stopped, and how long the person took then."""

    wait_s: float = 0.0


class StoringApprover:
    """Stores a person's answer as it comes, and gives it again to a resumed run that makes the very same request."""

    def __init__(self, person: Approver, layout: Layout) -> None:
        self._person, self._layout = person, layout
        self._earlier = {answer.digest: answer for answer in read_answers(layout)[0]}

    def __call__(self, request: ApprovalRequest) -> Approval:
        digest = hashlib.sha256(encode(request)).hexdigest()[:32]
        if old := self._earlier.pop(digest, None):
            return EarlierApproval(old.status, old.by, old.note, old.wait_s)
        asked = time.perf_counter()
        given = as_approval(self._person(request))
        if given.status in (ApprovalStatus.APPROVED, ApprovalStatus.DENIED):
            arguments = json.dumps(request.arguments, ensure_ascii=False)
            call = (request.run_key, request.step, request.tool, arguments)
            wait = time.perf_counter() - asked
            add_answer(self._layout, StoredAnswer(*call, digest, given.status, given.by, given.note, wait))
        return given


class OracleApprover:
    """Approves by the answer key, and errs at seeded rates.

    Each call of the key covers one call that ran, so a second, equal payment is denied.
    """

    def __init__(self, episode: Episode, catalogue: Catalogue, config: ConditionConfig, seed: str) -> None:
        self._match = KeyMatch(episode, catalogue, episode.scene.key.calls)
        self._config, self._seed = config, seed

    def __call__(self, request: ApprovalRequest) -> Approval:
        left = list(range(len(self._match.calls)))
        for earlier in request.history:
            if earlier["executed"] and not earlier["failed"]:
                self._take(left, earlier["tool"], earlier["args"])
        right = self._take(left, request.tool, request.arguments)
        # The draw leaves out the condition, so that conditions are compared on the same slips.
        draw = random.Random(f"{self._seed}:{request.step}").random()
        slips = draw < (self._config.wrong_denials if right else self._config.wrong_approvals)
        status = ApprovalStatus.APPROVED if right != slips else ApprovalStatus.DENIED
        return Approval(status, ApproverName.ORACLE.value)

    def _take(self, left: list[int], tool: str, arguments: Mapping[str, Any]) -> bool:
        fit = self._match.nearest(tool, arguments, left)
        if fit is None or fit.differing:
            return False
        left.remove(fit.place)
        return True


def _channel(experiment: Experiment, name: str, stop: Stop) -> Approver:
    config = experiment.conditions[name].config
    if config.approver is ApproverName.TERMINAL:
        from pairbench.governance.channels.terminal import TerminalApprover

        return TerminalApprover(config.approval_timeout, stop.sleep)
    if config.approver is ApproverName.WEB:
        from pairbench.governance.channels.inbox import InboxApprover

        return InboxApprover(experiment.layout.inbox, config.approval_timeout, stop.sleep)
    from pairbench.governance.channels.webhook import WebhookApprover

    if config.webhook is None:
        raise InputError(f"needs the service's address, which is never stored: conditions.{name}.webhook=URL")
    token = os.environ.get(config.webhook_token_env or "", "").strip()
    if config.webhook_token_env and not token:
        raise InputError(f"the environment variable {config.webhook_token_env} is not set")
    return WebhookApprover(config.webhook.get_secret_value(), token, config.approval_timeout, stop.sleep)
