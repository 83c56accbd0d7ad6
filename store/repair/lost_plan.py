"""Tells whether a log may have lost part of its plan: a batch, a line of changes, or its latest config."""

import re

from pairbench.records.findings import ATTACKER
from pairbench.records.keys import Pair
from pairbench.store.ledger import Ledger
from pairbench.store.losses import unlogged
from pairbench.store.numbering import NO_RUN, NUMBER
from pairbench.store.repair.draft import Draft, Line

_OF_RUNS = ("turn", "attempt", "way")
_HARMLESS = (*_OF_RUNS, "search", "pause", "manifest")
"""What such a line held is owed again, or is not needed. The latest config is checked apart."""

_SHARED_NUMBER = re.compile(rb'"%s":\[(\d{1,9}),' % NUMBER.encode())


def may_have_lost_plan(draft: Draft, ledger: Ledger) -> bool:
    has_telling_damage = any(line.is_damaged and line.kind not in _HARMLESS for line in draft.read)
    return has_telling_damage or _has_gap(draft) or _lacks_config(draft) or _is_cut_off(draft, ledger)


def _has_gap(draft: Draft) -> bool:
    """Whether a line of no run is deleted. Nothing tells what it held."""
    expected = 0
    for line in draft.read:
        numbers = _SHARED_NUMBER.findall(line.text)
        if numbers and int(numbers[-1]) > expected:
            return True
        is_of_no_run = line.kind not in _OF_RUNS or (line.kind == "turn" and line.run == NO_RUN)
        is_repeat = line in draft.removed and not line.is_damaged and int(numbers[-1]) < expected
        if is_of_no_run and not is_repeat:
            expected += 1
    return False


def _lacks_config(draft: Draft) -> bool:
    """Whether the latest config is not known, or is known only from manifest.json with no trace in the log."""
    manifest = draft.manifest()
    if manifest is None:
        is_noted = bool(draft.read) and draft.read[-1].kind == "repair"
        return not is_noted or draft.files.trace is not None
    revision = 0
    for line in draft.read:
        if line.kind == "manifest" and line.is_damaged:
            revision += 1
        elif line.kind == "manifest" and line not in draft.removed:
            revision = line.record["manifest"]["revision"]
    return revision != manifest.revision


def _is_cut_off(draft: Draft, ledger: Ledger) -> bool:
    """Whether attempts are missing from the log's end. Any other lines may have gone with them.

    Transcripts are stored in the order of their attempts, so they show where a deleted attempt stood.
    """
    runs = [line for line in draft.read if line.kind in ("attempt", "way")]
    before_the_end, at_the_end = _unlinked_transcripts(draft, [one for one in runs if not one.is_damaged])
    explained = {line.run for line in runs if line in draft.removed} | (before_the_end - at_the_end)
    lost = set(unlogged(ledger))
    for run_key in at_the_end:
        # A kill leaves a transcript with no attempt too, but its run is then owed.
        status = ledger.run(run_key)
        is_way = Pair.of_key(run_key.rpartition("/")[0]).model == ATTACKER
        if not is_way and not (status and status.is_owed):
            lost.add(run_key)
    return bool(lost - explained)


def _unlinked_transcripts(draft: Draft, lines: list[Line]) -> tuple[set[str], set[str]]:
    """The run keys of the transcripts that no line names: those before the last named one, and those after it."""
    index = draft.transcripts.index()
    linked = {offset for line in lines if (offset := draft.place_of_transcript(line)) is not None}
    last = max(linked, default=-1)
    before, after = set[str](), set[str]()
    for run_key, places in index.places.items():
        for place in places:
            if place.offset not in linked:
                (before if place.offset < last else after).add(run_key)
    return before, after
