"""The paid turns that the runs of one model, task and trial share."""

import threading
from collections.abc import Callable, Sequence
from weakref import WeakValueDictionary

from pairbench.store.journal import PaidTurn, tree_key

StoredTurns = Callable[[str, str | None], Sequence[PaidTurn]]
"""Gives the logged turns of a tree, by its key: those with a digest, or with None all of them."""


class Trees:
    """Turns are read from the log when they are needed, so that memory stays flat.

    Unless they are `shared`, a run finds only those that its own earlier tries paid for.
    """

    def __init__(self, stored: StoredTurns, shared: bool) -> None:
        self.stored, self.shared = stored, shared
        self._requests: WeakValueDictionary[tuple[str, str, int], threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()

    def samples(self, run_key: str, seen: str) -> list[PaidTurn]:
        """The replies to one request, the run's own first.

        They are in the order that they were asked for. The order that they came in would favour short ones.
        """
        found = self.stored(tree_key(run_key), seen)
        usable = [paid for paid in found if self.shared or paid.run_key == run_key]
        return sorted(usable, key=lambda paid: (paid.run_key != run_key, paid.position))

    def request_lock(self, run_key: str, seen: str, sample: int) -> threading.Lock:
        """Held while a reply is looked up and bought. If the request fails, the next run that waits sends its own."""
        scope = tree_key(run_key) if self.shared else run_key
        with self._lock:
            return self._requests.setdefault((scope, seen, sample), threading.Lock())
