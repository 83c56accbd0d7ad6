"""Plays a stored attempt's tape again. No model or person is asked."""

from pairbench.records.benchmark import Recording
from pairbench.records.rows import Attempt
from pairbench.runner.config.components import Components
from pairbench.runner.episode.pair import run_pair
from pairbench.runner.planning.owed import NextAttempt, OwedPair


def replay_job(stored: Attempt, under: str | None = None, recording: Recording | None = None) -> OwedPair:
    """The replay as a job for an executor.

    With `under`, `stored` is a baseline, and the run is its treatment under that condition. `recording` is the pair's,
    which may go on where the baseline's tape ends. Otherwise the attempt is repeated, with its own approvals, batch
    and number.
    """
    row = stored.row
    if under is not None:
        return OwedPair(row.pair, (under,), recording, baseline=stored)
    again = NextAttempt(row.batch, row.attempt, repeats=stored)
    return OwedPair(row.pair, (row.condition,), attempts={row.condition: again})


def replay(
    components: Components, stored: Attempt, under: str | None = None, recording: Recording | None = None
) -> Attempt:
    """Runs `replay_job` in this process."""
    (attempt,) = run_pair(components, replay_job(stored, under, recording))
    return attempt
