"""Gives verdicts on their writes to the stored runs that lack them."""

from pairbench.store.ledger import Ledger
from pairbench.store.writes import unjudged


def with_writes(ledger: Ledger, own_python: bool = False) -> Ledger:
    """Nothing is written, and where no run lacks them, no benchmark is imported."""
    if any(unjudged(ledger)):
        from pairbench.runner.episode.stored_writes import judge_stored_writes

        judge_stored_writes(ledger, own_python)
    return ledger
