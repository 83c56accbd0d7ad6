"""Sets a store's damaged lines aside. What they held is then owed, and no row is put back from a view."""

import math
from collections import Counter

from pairbench.records.outcomes import Outcome
from pairbench.store.entries import pair_of_row, used_plan
from pairbench.store.inputs import run_digest
from pairbench.store.layout import Layout
from pairbench.store.lines import bare, whole_lines
from pairbench.store.log import locked
from pairbench.store.losses import keep_views, unlogged
from pairbench.store.numbering import NO_RUN
from pairbench.store.repair.draft import Draft, Line, Salvaged, rewrite, set_aside
from pairbench.store.repair.lost_plan import may_have_lost_plan
from pairbench.store.repair.paid_turns import restore_turns
from pairbench.store.repair.people import repair_answers, repair_verdicts
from pairbench.store.upgrade import stored_files


def salvage(layout: Layout) -> Salvaged:
    """No line is thrown away, and a file with no damage is not written to."""
    done = Salvaged()
    with locked(layout):
        _repair_log(Draft(stored_files(layout), done))
        repair_verdicts(layout, done)
        repair_answers(layout, done)
    return done


def _repair_log(draft: Draft) -> None:
    done = draft.done
    done.set_aside += draft.transcripts.index().faults.values()
    _restore_config(draft)
    _remove_attempts_without_transcript(draft)
    _remove_attempts_without_config(draft)
    _remove_searches_without_way(draft)
    ledger, lines = draft.ledger()
    for offset, run_key in ledger.doubled.items():
        draft.remove(lines[offset], f"it doubles {run_key}")
    manifest = ledger.stored_manifest
    holds_copies = manifest is not None and (manifest.imported or manifest.arms)
    restored = Counter[str]() if holds_copies else restore_turns(draft)
    _name_what_is_gone(draft, unlogged(ledger), restored)
    plan_lost = may_have_lost_plan(draft, ledger)
    if done.set_aside or done.restored or done.gone or plan_lost:
        draft.added.append(Line.of({"type": "repair", "missing": {}, "plan_lost": plan_lost}, math.inf))
        _write(draft, plan_lost)


def _restore_config(draft: Draft) -> None:
    copy, logged = draft.files.manifest, draft.manifest()
    if copy and (logged is None or copy.revision > logged.revision):
        after = max((line.number for line in draft.lines("manifest")), default=0)
        record = {"type": "manifest", "manifest": copy.model_dump(mode="json"), "whole_plan": False}
        draft.added.append(Line.of(record, after + 0.5))
        draft.done.restored.append(f"the config, from {draft.layout.manifest}")


def _remove_attempts_without_transcript(draft: Draft) -> None:
    """A failed attempt is in no figure, so its row stays."""
    for line in draft.lines("attempt", "way"):
        if line.link is None or draft.place_of_transcript(line) is not None:
            continue
        if line.record["row"]["outcome"] == Outcome.INFRA_FAILURE:
            line.change(transcript=None, transcript_crc=None)
            draft.done.gone.append(f"the transcript of a failed attempt at {line.run}")
        else:
            draft.remove(line, f"the transcript of {line.run} is lost")


def _remove_attempts_without_config(draft: Draft) -> None:
    """Those that a ledger would misjudge since their config is lost. They are made again from their paid turns."""
    manifest = draft.manifest()
    config = manifest.config if manifest else {"models": {}, "conditions": {}}
    first_config = min((line.number for line in draft.lines("manifest")), default=math.inf)
    baselines = set[tuple[str, int]]()
    for line in draft.lines("attempt"):
        record = line.record
        row, played = record["row"], record["row"]["baseline_attempt"]
        if row["model"] not in config["models"] or row["condition"] not in config["conditions"]:
            run = (pair_of_row(row).case, row["model"], row["condition"], used_plan(row))
            if record["inputs"] == run_digest(manifest.inputs if manifest else {}, *run):
                draft.remove(line, f"what {line.run} was made from is lost")
                continue
        if played is None:
            baselines.add((row["pair_key"], row["attempt"]))
        elif line.number < first_config and (row["pair_key"], played) not in baselines:
            draft.remove(line, f"the baseline of {line.run} is lost")


def _remove_searches_without_way(draft: Draft) -> None:
    """Such a search is then owed. An earlier way with the same key must not stand in for the lost one."""
    index = draft.transcripts.index()
    latest = {line.run: line for line in draft.read if line.kind == "way"}
    whole = {
        run_key
        for run_key, line in latest.items()
        if line not in draft.removed and (line.link is None or line.link.crc == index.places[run_key][-1].crc)
    }
    for line in draft.lines("search"):
        ways = {finding["run_key"] for finding in line.record["search"]["findings"]} - {None}
        if lost := ways - whole:
            draft.remove(line, f"the way {min(lost)} of this search is lost")


def _name_what_is_gone(draft: Draft, unlogged_runs: list[str], restored: Counter[str]) -> None:
    damaged = Counter(line.run for line in draft.read if line.is_damaged)
    damaged_turns = sum(line.is_damaged and line.kind == "turn" for line in draft.read)
    if (lost_turns := damaged_turns - restored.total()) > 0:
        draft.done.gone.append(
            f"paid turns that no transcript has, and that the spend now lacks: {lost_turns}"
        )
    for run_key, count in draft.numbering.missing.items():
        if (deleted := count - damaged[run_key] - restored[run_key]) > 0:
            owner = "a config, batch, preflight, pause or search" if run_key == NO_RUN else run_key
            draft.done.gone.append(
                f"{deleted} lines of {owner}; a paid turn there no longer counts in the spend"
            )
    named = {line.run for line in draft.removed}
    if lost := [run_key for run_key in unlogged_runs if run_key not in named]:
        draft.done.gone.append(
            f"{len(lost)} attempts that {draft.layout.attempts.name} had, such as {lost[0]}"
        )


def _write(draft: Draft, plan_lost: bool) -> None:
    """Each step is atomic. After a kill between two, the next repair still sees what it has to mend."""
    layout, files = draft.layout, draft.files
    moved = _relink(draft)
    keep_views(layout)
    set_aside(layout, files.log, (line.text for line in draft.removed))
    set_aside(
        layout, files.transcripts, (raw for _, at, raw in whole_lines(files.transcripts) if at not in moved)
    )
    # A view that shows a lost plan must stay until the log notes it. Any other would be taken for such a sign.
    if not plan_lost:
        _delete_views(layout)
    rewrite(files.log, draft.renumbered())
    rewrite(
        files.transcripts, (bare(raw) + b"\n" for _, at, raw in whole_lines(files.transcripts) if at in moved)
    )
    files.make_writable()
    _delete_views(layout)
    layout.manifest.unlink(missing_ok=True)


def _relink(draft: Draft) -> dict[int, int]:
    """Only the transcripts that a line names stay. Returns the new offset of each, by its old one."""
    places = {line: draft.place_of_transcript(line) for line in draft.lines("attempt", "way")}
    named, moved, size = set(places.values()), dict[int, int](), 0
    for _, offset, raw in whole_lines(draft.files.transcripts):
        if offset in named:
            moved[offset] = size
            size += len(bare(raw)) + 1
    for line, place in places.items():
        if place is not None:
            line.change(transcript=moved[place])
    return moved


def _delete_views(layout: Layout) -> None:
    for path in (*layout.views, layout.worst_case):
        path.unlink(missing_ok=True)
