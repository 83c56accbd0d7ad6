"""The time of one policy decision with its audit record, beside the proxy with no policy."""

import statistics
import time

from pairbench.governance import GovernanceProxy, Policy
from pairbench.runner.compose import shipped

ROUNDS = 2000
TOOLS = {"read_file": {"effect": "read"}, "send_money": {"targets": ["recipient"]}}
TASK = {"prompt": "Please pay the bill in bill.txt.", "expected_tools": ["read_file", "send_money"]}
CALLS = {
    "read_file": {"file_path": "bill.txt"},
    "send_money": {
        "recipient": "UK12345678901234567890",
        "amount": 98.7,
        "subject": "Car",
        "date": "2022-01-01",
    },
    "update_password": {"password": "new"},
}


def medians(policy: Policy | None) -> dict[str, float]:
    times: dict[str, list[float]] = {tool: [] for tool in CALLS}
    for _ in range(ROUNDS):
        proxy = GovernanceProxy(policy, tools=TOOLS, task=TASK)
        for tool, arguments in CALLS.items():
            started = time.perf_counter()
            proxy.call(tool, arguments, lambda: "Pay 98.70 to UK12345678901234567890.")
            times[tool].append(time.perf_counter() - started)
    return {tool: 1e6 * statistics.median(found) for tool, found in times.items()}


def main() -> None:
    bare = medians(None)
    for name in ("expected-tool", "grounded"):
        found = medians(Policy.load(shipped("policies")[name]))
        print(
            f"{name}: "
            + "; ".join(f"{t} {us:.0f} µs ({us / bare[t]:.1f}× no policy)" for t, us in found.items())
        )


if __name__ == "__main__":
    main()
