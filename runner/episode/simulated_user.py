"""What happens when the simulated user gives no usable reply."""

from collections.abc import Callable

from pairbench.records.faults import InfraFault
from pairbench.records.outcomes import Detail
from pairbench.records.turns import Speaker, Turn

MOST_ASKS = 3


def users_failure(turn: Turn) -> str | None:
    """Why the turn is no reply of the user's. None if it is one, or if it is another speaker's."""
    if turn.speaker is not Speaker.USER:
        return None
    if turn.fault:
        return turn.fault
    says_something = turn.calls or (turn.content or "").strip()
    return None if says_something else "empty reply"


def is_asked_again(turn: Turn) -> bool:
    """Whether the user failed in a way that may pass. A conversation that is too long for it stays so."""
    return users_failure(turn) is not None and turn.fault is not Detail.CONTEXT_OVERFLOW


def usable_turn(ask: Callable[[], Turn]) -> Turn:
    """Asks until the turn can go on the tape. An agent's first turn always can. Raises `InfraFault`."""
    for _ in range(MOST_ASKS):
        turn = ask()
        if not is_asked_again(turn):
            return turn
    raise InfraFault(f"the simulated user failed {MOST_ASKS} times in a row: {users_failure(turn)}")
