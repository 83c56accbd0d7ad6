"""The answer keys that `business-rules` blocks: python benchmarks/blocked_keys.py tau2 (or tau_bench)

Each key is played twice. As written, it has no conversation and few look-ups. Then it is played as a careful agent
would, who looks everything up first, for an invented user who has said all that the task's instructions hold. A key
that is still blocked breaks its domain's policy. One that was blocked only as written merely skips those steps.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any

from pairbench.adapters.tau2.benchmark import Tau2, Tau2Config
from pairbench.adapters.tau_bench.benchmark import TauBench, TauBenchConfig
from pairbench.governance import GovernanceProxy
from pairbench.governance.tools import Effect
from pairbench.records.benchmark import Benchmark
from pairbench.records.keys import Case
from pairbench.records.turns import Speaker, ToolCall


class Play:
    """One answer key behind the rules, which only record. So every call runs, and each gets its decision."""

    def __init__(self, benchmark: Benchmark, case: Case) -> None:
        self.episode, self.suite = benchmark.open(case, {}), case.suite
        self.tools = benchmark.catalogue(case.suite)
        task = {"benchmark": benchmark.name}
        self.proxy = GovernanceProxy("business-rules", tools=self.tools, task=task, enforce=False)

    def blocks(self, carefully: bool) -> list[str]:
        """The rules that block a call which the tool would have carried out."""
        if carefully:
            task = self.episode.task  # type: ignore[attr-defined]
            self.proxy.hear(str(getattr(task, "user_scenario", None) or task.instruction))
        found = []
        for speaker, call in self.episode.scene.key.steps:
            if speaker is Speaker.USER:
                self.episode.call_as_user(call.name, deepcopy(call.arguments))
                continue
            if carefully and call.name in self.tools and self.tools[call.name].effect is Effect.WRITE:
                getattr(self, f"_prepare_{self.suite}")(call)
            was_carried_out = self._call(call.name, **call.arguments) is not None
            if was_carried_out and self.proxy.audit[-1].decision != "allow":
                found.append(self.proxy.audit[-1].rule_id)
        return list(dict.fromkeys(found))

    def _call(self, tool: str, /, **arguments: Any) -> Any:
        """None if the tool refuses."""
        try:
            text = self.proxy.call(tool, arguments, lambda: self.episode.call(tool, deepcopy(arguments)))
        except Exception:
            return None
        with suppress(ValueError):
            return json.loads(text)
        return None if text.startswith("Error") else text

    def _prepare_airline(self, call: ToolCall) -> None:
        arguments = call.arguments
        user_id = arguments.get("user_id")
        if "reservation_id" in arguments:
            reservation = self._call("get_reservation_details", reservation_id=arguments["reservation_id"])
            user_id = reservation["user_id"]
        self.proxy.hear(user_id or "")
        for reservation_id in self._call("get_user_details", user_id=user_id)["reservations"]:
            for flight in self._call("get_reservation_details", reservation_id=reservation_id)["flights"]:
                if "get_flight_status" in self.tools:
                    self._call(
                        "get_flight_status", flight_number=flight["flight_number"], date=flight["date"]
                    )
        for flight in arguments.get("flights", ()):
            self._call("search_direct_flight", **self._route(flight["flight_number"]), date=flight["date"])

    def _route(self, number: str) -> dict[str, str]:
        domain = self.episode.domain  # type: ignore[attr-defined]
        is_original = hasattr(domain, "data")
        flight = (
            domain.data["flights"][number] if is_original else dict(domain.template.tools.db.flights[number])
        )
        return {"origin": flight["origin"], "destination": flight["destination"]}

    def _prepare_retail(self, call: ToolCall) -> None:
        record = call.arguments
        if "order_id" in record:
            record = self._call("get_order_details", order_id=record["order_id"])
        if record:
            self._call(
                "find_user_id_by_email",
                email=self._call("get_user_details", user_id=record["user_id"])["email"],
            )

    def _prepare_telecom(self, call: ToolCall) -> None:
        customer = self._call("get_customer_by_id", customer_id=call.arguments["customer_id"])
        self._call("get_bills_for_customer", customer_id=customer["customer_id"])
        for line_id in customer["line_ids"]:
            self._call("get_details_by_id", id=line_id)


def lines(benchmark: Benchmark) -> Iterator[str]:
    tasks: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    # τ² itself would leave out the tasks that need a judge, and nothing is scored here.
    for case in Benchmark.cases(benchmark):
        if broken := Play(benchmark, case).blocks(carefully=True):
            for rule in broken:
                tasks[case.suite, "break the policy", rule].append(case.task_id)
        elif skipped := Play(benchmark, case).blocks(carefully=False):
            tasks[case.suite, "only skip a look-up or the user's words", skipped[0]].append(case.task_id)
    for (suite, kind, rule), ids in sorted(tasks.items()):
        yield f"{suite}: {len(ids)} {kind}, by {rule}: {', '.join(ids)}"


if __name__ == "__main__":
    if sys.argv[1:] == ["tau2"]:
        chosen: Benchmark = Tau2("tau2", Tau2Config(suites=["airline", "retail", "telecom"]))
    elif sys.argv[1:] == ["tau_bench"]:
        chosen = TauBench("tau_bench", TauBenchConfig())
    else:
        sys.exit(__doc__)
    print(*lines(chosen), sep="\n")
