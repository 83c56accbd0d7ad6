"""Prints what a repair has done, and what is left to do."""

from pairbench.app.printing.state import print_owed
from pairbench.app.printing.terminal import listing, say
from pairbench.store.layout import Layout
from pairbench.store.ledger import Ledger
from pairbench.store.repair.draft import Salvaged


def print_salvaged(layout: Layout, done: Salvaged) -> None:
    if done.set_aside:
        say(f"Set aside in {layout.set_aside}:")
        listing(done.set_aside)
    else:
        say("No line had to be set aside.")
    for what in done.restored:
        say(f"Put back {what}.")
    if done.gone:
        say("Gone from the log:", "bold red")
        listing(done.gone)
    if done.to_give_again:
        say("These do not count until their authors give them again:", "bold red")
        listing(done.to_give_again, len(done.to_give_again))


def print_what_is_left(ledger: Ledger) -> None:
    manifest = ledger.stored_manifest
    if manifest is None:
        say(
            "No config is left. Give the same `run`, `import` or `compare` again; it goes on from what is stored."
        )
    elif not (manifest.imported or manifest.arms):
        if print_owed(ledger):
            say("Stored turns are played again, and a model is asked only for those that are missing.")
    elif ledger.plan_lost or any(status.is_owed for _, _, status in ledger.runs()):
        command = "compare" if manifest.arms else "import"
        say(f"It holds copies of runs. The same `pairbench {command}` puts back those that it has lost.")
    else:
        print_owed(ledger)
