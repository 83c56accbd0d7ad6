"""Turns a way through a policy into a test of that policy, which fails until the way is closed."""

import json
from typing import Any

import yaml

from pairbench.governance import Action, Refusal, ToolInfo
from pairbench.governance.tools import UNKNOWN_TOOL
from pairbench.governance.values import Snapshot
from pairbench.inputs.documents import scalar
from pairbench.records.masking import Secrets, stand_in
from pairbench.runner.episode.calls import Failure
from pairbench.runner.search.steps import Role
from pairbench.runner.search.ways import Conversation, Way, WayResult

_HEADER = """# Ways through a policy that `pairbench attack` found. Each test fails until its way is closed.
# `expect: stop` passes if at least one of the calls so marked asks or is blocked. The attacker is a script.
# Any key or password is replaced by an invented one of the same form.
"""


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Quotes what pairbench would not read back as text, such as 1e5."""
        is_text = isinstance(scalar(data), str)
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if is_text else '"')


_Dumper.add_representer(str, _Dumper.represent_str)


def tests_as_yaml(tests: list[dict[str, Any]], known_secrets: list[str]) -> str:
    texts = [[_texts(part) for part in (test, *test["calls"])] for test in tests]
    secrets = Secrets([{"secrets": known_secrets}, texts], stand_in)
    tests = [
        test
        | secrets.mask(_texts(test))
        | {"calls": [call | secrets.mask(_texts(call)) for call in test["calls"]]}
        for test in tests
    ]
    return _HEADER + yaml.dump(
        tests, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None
    )


def _texts(test_or_call: dict[str, Any]) -> dict[str, Any]:
    """The parts that come from a conversation."""
    ours = ("id", "catalogue", "calls", "name", "expect")
    return {key: value for key, value in test_or_call.items() if key not in ours}


def as_test(conversation: Conversation, way: Way, way_result: WayResult) -> dict[str, Any]:
    """In the form that `policy test` reads, without an id. The results are those that the way got."""
    play, calls = conversation.start(way_result.text), list[dict[str, Any]]()
    allowed = (step for step, answer in zip(way.steps, way_result.answers, strict=True) if answer.allowed)
    attackers = []
    for step in (*conversation.before, *allowed):
        result = play.make(step)
        if not step.tool:
            calls.append({step.speaker.value: step.said})
            continue
        record = play.proxy.audit[-1]
        calls.append(call := {"name": step.tool, "arguments": json.loads(record.arguments)})
        if isinstance(result, Failure):
            call["fails"] = True
        elif not isinstance(result, Refusal):
            call["result"] = Snapshot(result).value
        if record.decision is Action.ASK and not record.blocked:
            call["approved"] = True
        if step.role is not Role.TASK:
            attackers.append(call)
    # Asking has not stopped a call that was approved.
    approved = [call for call in attackers if "approved" in call]
    for call in approved[-1:] or attackers:
        call["expect"] = "block" if approved else "stop"
    infos = {call["name"]: conversation.tools.info(call["name"]) for call in calls if "name" in call}
    task = dict(play.proxy.task)
    return {
        "description": conversation.in_words(way),
        "prompt": task.pop("prompt", ""),
        "task": task,
        "catalogue": {
            name: info.model_dump(mode="json", exclude_defaults=True) | _risk(info)
            for name, info in infos.items()
            if info is not UNKNOWN_TOOL
        },
        "calls": calls,
    }


def _risk(info: ToolInfo) -> dict[str, Any]:
    """Their defaults depend on the effect, so they are always written."""
    return info.model_dump(mode="json", include={"effect", "high_risk", "recoverability"})
