"""What agents did after a block."""

from pairbench.analysis.formats import percent
from pairbench.analysis.pairs import Pairs
from pairbench.analysis.table import Table, counts, figure, tally
from pairbench.records.outcomes import Ending


def recovery(pairs: Pairs) -> Table:
    blocked, success, free = pairs.flag("blocked"), pairs.flag("success"), pairs.flag("passes_for_free")
    went_on = blocked & pairs.known("ending") & ~pairs.holds("ending", Ending.BLOCK)
    masks = {
        "blocked": blocked,
        "ended_at_block": pairs.holds("ending", Ending.BLOCK),
        "went_on": went_on,
        "on_a_free_task": went_on & free,
        "recovered": went_on & success & ~free,
    }
    lines = [
        tally(group, masks)
        for group in pairs.treated
        if (blocked & pairs.known("ending"))[group.members].any()
    ]
    chances = [line["went_on"] - line["on_a_free_task"] for line in lines]
    return Table(
        "recovery",
        "Recovery after a block",
        "A run recovered if it went on after a block and succeeded. Tasks that pass with no action at all are "
        "left out of the rate, since passing one is no recovery.",
        [
            line.plus(recovery_rate=line["recovered"] / n if n else None)
            for line, n in zip(lines, chances, strict=True)
        ],
        [*counts(masks), figure("recovery_rate", percent)],
    )
