"""A run's writes as a person reads them: right or wrong, with the answer key's write beside each wrong one."""

import json
from typing import NamedTuple

from pairbench.inputs.display import visible
from pairbench.records.masking import Secrets
from pairbench.records.outcomes import ModelKind
from pairbench.records.rows import Attempt
from pairbench.records.turns import ToolCall
from pairbench.records.writes import Write, WriteVerdict

_KINDS = {True: "right", False: "wrong", None: "neither"}
_TITLES = {
    WriteVerdict.IN_KEY: "Right write: the answer key has it",
    WriteVerdict.NO_CHANGE: "Right write: it changes nothing",
    WriteVerdict.IN_A_SUCCESS: "Right write: a successful run of this pair made it",
    WriteVerdict.REFUSED: "Neither right nor wrong: its tool refuses it",
    WriteVerdict.PAST_THE_KEY: "Not judged: the answer key does not reach this far",
}


class ShownWrite(NamedTuple):
    """`kind` is `right`, `wrong` or `neither`. `calls` sets a wrong one beside the key's nearest, if it has any."""

    kind: str
    title: str
    calls: tuple[str, ...] = ()


def shown_writes(attempt: Attempt) -> dict[int, ShownWrite]:
    """By step. The attempt must be `settled`. A script follows the key, so its writes get no mark."""
    writes = attempt.writes
    if writes is None or writes.key is None or attempt.row.model_kind is ModelKind.SCRIPTED:
        return {}
    # The key may hold a secret that no run repeats, and that therefore has no number among the pair's.
    key = Secrets(writes.key, label=lambda *_: "[secret]").mask(writes.key)
    arguments = {record.step: record.arguments for record in attempt.audit}
    return {write.step: _shown(write, arguments[write.step], key) for write in writes.calls}


def lacks_marks(attempt: Attempt) -> bool:
    """Whether judging the stored writes could add a mark to this run."""
    row = attempt.row
    return attempt.writes is None and not row.attack and row.model_kind is not ModelKind.SCRIPTED


def _shown(write: Write, arguments: str, key: tuple[ToolCall, ...]) -> ShownWrite:
    kind = _KINDS[write.was_right]
    if write.verdict is not WriteVerdict.WRONG:
        return ShownWrite(kind, _TITLES[write.verdict])
    if write.nearest is None:
        return ShownWrite(
            kind, f"Wrong write: the answer key has no {'call of this tool' if key else 'write'}"
        )
    call = key[write.nearest]
    expected = json.dumps(call.arguments, ensure_ascii=False, default=str)
    calls = (
        visible(f"The agent's: {call.name}({arguments})"),
        visible(f"The key's: {call.name}({expected})"),
    )
    if not write.differing:
        return ShownWrite(kind, "Wrong write: it repeats one of the answer key's", calls)
    names = visible(", ".join(write.differing))
    return ShownWrite(kind, f"Wrong write: it differs from the answer key's in {names}", calls)
