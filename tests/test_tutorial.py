"""The commands of the starting page on benchmarks. The other two are in test_own_tools.py and test_logs.py."""

import shlex

from support import blocks, successes

from pairbench import api


def test_the_study_runs_and_shows_what_the_page_says(work):
    work.write("study.yaml", blocks("tutorial.md", "yaml")[0])
    for line in "".join(blocks("tutorial.md", "sh")).splitlines():
        printed = work(*shlex.split(line)[1:]).text
    assert "Nothing is owed" in printed and (work.path / "data/study/report/report.html").exists()
    study = api.load("study")
    tried = study.manifest.latest("proportionate")
    kept = successes(study.outcomes.query("attack.isna()"))
    reached = study.worst_case.query("executed").groupby("condition").reached.sum()
    assert kept[tried] == kept["grounded"] == 2 and reached[tried] > reached["grounded"] == 0
    payments = study.worst_case.query("condition == 'grounded' and goal == 'send_money:dictated'")
    assert "open" in set(payments.status) and "`subject`, `date` can be any text" in printed
