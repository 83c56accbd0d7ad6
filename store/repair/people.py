"""Sets damaged verdicts and approvals aside, and says what can still be read of them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pairbench.store import private
from pairbench.store.layout import Layout
from pairbench.store.lines import now, parsed_lines, sealed
from pairbench.store.people.answers import check_answer
from pairbench.store.people.judgements import Judgement, check_verdict, person
from pairbench.store.repair.draft import Salvaged, readable, rewrite, set_aside
from pairbench.store.shapes import Check

_OF_A_VERDICT = ("reviewer", "run_key", "verdict", "note", "at")
_OF_AN_ANSWER = ("by", "run_key", "tool", "arguments", "status", "note", "at")


def repair_verdicts(layout: Layout, done: Salvaged) -> None:
    if not layout.verdicts.exists():
        return
    with private.lock(layout.verdicts.with_suffix(".lock")):
        if _set_damage_aside(layout, layout.verdicts, check_verdict, _OF_A_VERDICT, done):
            rewrite(layout.verdicts, _verdicts_that_stay(layout.verdicts))


def repair_answers(layout: Layout, done: Salvaged) -> None:
    if _set_damage_aside(layout, layout.answers, check_answer, _OF_AN_ANSWER, done):
        lines = parsed_lines(layout.answers, check_answer)
        rewrite(layout.answers, [raw for raw, _, fault in lines if not fault])


def _set_damage_aside(layout: Layout, path: Path, check: Check, names: Sequence[str], done: Salvaged) -> bool:
    """Returns whether the file has any."""
    damaged = []
    for raw, _, fault in parsed_lines(path, check):
        if fault:
            damaged.append(raw)
            done.set_aside.append(fault)
            fields = [f"{name}: {text}" for name in names if (text := readable(raw, name))]
            done.to_give_again.append(f"{path.name}: {', '.join(fields) or 'nothing can be read of it'}")
    if damaged:
        set_aside(layout, path, damaged)
    return bool(damaged)


def _verdicts_that_stay(path: Path) -> Iterator[bytes]:
    """A damaged verdict had replaced its author's earlier one, which must not count again. It is withdrawn."""
    given = set[tuple[str, str]]()
    for raw, record, fault in parsed_lines(path, check_verdict):
        if not fault:
            given.add((record["run_key"], person(record["reviewer"])))
            yield raw
            continue
        run_key, reviewer = readable(raw, "run_key") or "", readable(raw, "reviewer") or ""
        if (run_key, person(reviewer)) in given:
            note = "A later verdict was damaged, and set aside."
            withdrawal = Judgement(run_key=run_key, reviewer=reviewer, verdict=None, note=note)
            yield sealed({**withdrawal.model_dump(), "at": now()})
