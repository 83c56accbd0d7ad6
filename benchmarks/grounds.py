"""`proportionate` beside `grounded`, and beside variants of it that trust more or fewer grounds, by suite.

It adds each to a stored experiment, and pools its two or more models: python benchmarks/grounds.py NAME
"""

import re
import sys
import tempfile
from pathlib import Path

from pairbench import api
from pairbench.analysis.report import markdown
from pairbench.analysis.table import Table, label
from pairbench.analysis.tables.measures import columns
from pairbench.analysis.tables.trade import Trade, trade_groups
from pairbench.governance.shipped import policy_path

VARIANTS = {
    "without-stated-or-message": [(', "stated"', ""), (', "message"', "")],
    "without-stated": [(', "stated"', "")],
    "without-message": [(', "message"', "")],
    "with-document": [('"stated"', '"stated", "document"'), ('v.ground == "document"', "false")],
}


def variant(name: str) -> str:
    text = policy_path("proportionate").read_text().replace("id: proportionate", f"id: {name}")
    for old, new in VARIANTS[name]:
        text = text.replace(old, new)
    # What is no longer trusted asks wherever a document's sentence would.
    dropped = ", ".join(f'"{word}"' for word in re.findall("stated|message", name))
    return text.replace('v.ground == "document"', f'v.ground in ["document", {dropped}]') if dropped else text


def main(experiment: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in VARIANTS:
            (path := Path(folder, f"{name}.yaml")).write_text(variant(name))
            api.try_policy(experiment, path)
    pairs = api.load(experiment).pairs
    trade, suites = Trade(pairs), pairs.frame["suite"].to_numpy()
    groups = [group for group in trade_groups(pairs) if group.model == "all"]
    lines = [
        trade.line(group, group.members[suites[group.members] == suite], part=suite)
        for suite in dict.fromkeys(suites)
        for group in groups
    ]
    print(markdown.table(Table("grounds", "", "", lines, [label("part"), *columns(lines)]).view()))


if __name__ == "__main__":
    main(sys.argv[1])
