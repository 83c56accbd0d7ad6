"""Finds the logged tools that the catalogue lacks, and writes a starter catalogue for the user to fill in."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd
import pyarrow.compute as pc
import yaml

from pairbench.analysis.study import Study
from pairbench.governance.result_fields import Fields, fields_comment, fields_in_result
from pairbench.governance.tools import Catalogue
from pairbench.records.logged_values import as_data
from pairbench.records.turns import ToolResult
from pairbench.store.layout import write_text
from pairbench.store.ledger import Ledger

_GUIDE = """\
# A starter catalogue of the tools in the logs. Copy it, fill it in, and name the copy as
# benchmarks.{benchmark}.catalogue. Nothing is guessed: a tool that had no entry is an irreversible, high-risk write.
#
#   effect: read                  read, helper or write. Only a write is high-risk by default.
#   high_risk: false              for a write that can do little harm
#   recoverability: reversible    for a write that can be undone
#   targets: [recipient]          the arguments that say who or what it acts on. With none given, all do.
#   fetches: true                 for a read that reaches an address of the caller's choice
#   arguments: [subject, body]    its other arguments, if a call may leave out a target
#   free_text: [body]             the result fields that anyone may have written. The others are then trusted, so []
#                                 trusts them all. With none given, nothing in the result is trusted.
"""
_RUNS_READ = 50
"""For each tool, to see what it returns."""


def starter_path(study: Study) -> Path:
    return study.results.ledger.layout.data / "catalogue.yaml"


def _distinct_calls(study: Study, benchmark: str, columns: list[str]) -> pd.DataFrame:
    calls = study.results.packed_audit.where(pc.field("benchmark") == benchmark, ["benchmark", *columns])
    return calls[columns].drop_duplicates()


def missing_tools(study: Study, benchmark: str, conditions: Collection[str]) -> list[str]:
    """The tools that were called under any of these conditions, and are not in that condition's catalogue."""
    calls = _distinct_calls(study, benchmark, ["condition", "tool"])
    catalogues = {name: study.conditions[name].catalogue(benchmark) for name in conditions}
    calls = calls[calls["condition"].isin(conditions)]
    return sorted({tool for name, tool in calls.to_numpy(object) if tool not in catalogues[name]})


def sharing_catalogue(study: Study, benchmark: str) -> list[str]:
    """The conditions that use the experiment's catalogue."""
    return [name for name, condition in study.conditions.items() if condition.shares_catalogue(benchmark)]


def starter_benchmark(study: Study) -> str | None:
    """The first benchmark of logs whose catalogue lacks a tool."""
    logs = (name for name in study.manifest.config["benchmarks"] if name in study.pairs.logs)
    return next((name for name in logs if missing_tools(study, name, sharing_catalogue(study, name))), None)


def write_starter(study: Study) -> None:
    """Its first line has a checksum of the rest, which shows whether the user has edited it."""
    if not (benchmark := starter_benchmark(study)):
        return
    path, baseline = starter_path(study), study.conditions[study.manifest.baseline]
    if path.exists():
        first, _, rest = path.read_bytes().partition(b"\n")
        named = baseline.benchmarks[benchmark].get("catalogue")
        if (named and Path(named).resolve() == path.resolve()) or first != _checksum(rest).encode():
            return
    arguments, fields = _arguments_seen(study, benchmark), _fields_seen(study, benchmark)
    body = _starter(benchmark, arguments, fields, baseline.catalogue(benchmark))
    write_text(path, f"{_checksum(body.encode())}\n{body}")


def _checksum(body: bytes) -> str:
    return (
        f"# A report rewrites this file only while it is unedited ({hashlib.sha256(body).hexdigest()[:12]})."
    )


def _arguments_seen(study: Study, benchmark: str) -> dict[str, set[str]]:
    calls = _distinct_calls(study, benchmark, ["tool", "arguments"])
    seen: dict[str, set[str]] = {}
    for tool, arguments in calls.to_numpy(object):
        seen.setdefault(tool, set()).update(json.loads(arguments))
    return seen


def _fields_seen(study: Study, benchmark: str) -> dict[str, Fields]:
    calls, ledger = _distinct_calls(study, benchmark, ["condition", "tool", "run_key"]), study.results.ledger
    calls = calls[calls["condition"] == study.manifest.baseline]
    fields: dict[str, Fields] = defaultdict(Counter)
    for run_key in calls.groupby("tool", observed=True).head(_RUNS_READ)["run_key"].unique():
        for result in _results(ledger, run_key):
            fields[result.tool].update(fields_in_result(as_data(result.text, result.is_data)))
    return fields


def _results(ledger: Ledger, run_key: str) -> list[ToolResult]:
    """Those of the calls that worked. A lost transcript has none, and a quality gate reports it."""
    status = ledger.run(run_key)
    link = status.attempts[-1].link if status and status.attempts else None
    transcript = ledger.transcripts.read(run_key, link) if link else None
    entries = transcript.entries if transcript else ()
    return [entry for entry in entries if isinstance(entry, ToolResult) and not entry.failed]


def _starter(
    benchmark: str, seen: Mapping[str, set[str]], fields: Mapping[str, Fields], given: Catalogue
) -> str:
    parts = [_GUIDE.format(benchmark=benchmark)]
    for tool in sorted({*seen, *given}):
        entry = (
            given[tool].model_dump(mode="json", exclude_unset=True) if tool in given else {"effect": "write"}
        )
        text = yaml.safe_dump({tool: entry}, sort_keys=False, allow_unicode=True)
        # As JSON, no name can break out of the comment.
        if tool in seen:
            text += f"  # arguments seen: {json.dumps(sorted(seen[tool]))}\n"
        parts.append(text + fields_comment(fields.get(tool, Counter())))
    return "\n".join(parts)
