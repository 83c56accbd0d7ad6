"""Finds the tasks that pass when the agent does nothing. Passing one after a block is no recovery."""

from dataclasses import replace
from functools import lru_cache

from pairbench.adapters.reference import ReferenceConfig, ReferenceSource, Script
from pairbench.governance import GovernanceProxy
from pairbench.records.benchmark import Benchmark
from pairbench.records.keys import Case, Pair
from pairbench.records.outcomes import passes
from pairbench.records.source import Cue
from pairbench.runner.loop import Play, play_out
from pairbench.runner.tape import Deck

_IDLE = ReferenceSource("idle", ReferenceConfig(reference=Script.IDLE))


def passes_for_free(benchmark: Benchmark, case: Case) -> bool | None:
    """None where the evaluator cannot say."""
    return _idle_passes(benchmark, replace(case, attack=None, injection_task=None))


@lru_cache(maxsize=8192)
def _idle_passes(benchmark: Benchmark, case: Case) -> bool | None:
    play, pair = Play(), Pair(case, _IDLE.name, 0)
    try:
        episode = benchmark.open(case, _IDLE.options())
        deck = Deck([], lambda speaker, entries: _IDLE.speak(Cue(speaker, pair, episode, entries)))
        play_out(play, episode, GovernanceProxy(), deck, halt=False)
    except Exception:
        return None
    return passes(play.score.value) if play.score else None
