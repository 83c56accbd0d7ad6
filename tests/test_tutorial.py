"""The commands of the README and the tutorial. test_own_tools.py and test_logs.py have the other starting pages."""

import json
import shlex

from model_server import banker, error
from support import blocks, successes

from pairbench import api


def test_the_readme_runs_a_study_reruns_its_failed_batch_and_gives_its_tables(work, serve):
    server = serve(lambda asked: error(402, "Out of credit") if asked.refused else banker(asked))
    (study,) = blocks("../README.md", "yaml")
    study = study.replace("{litellm:", f"{{api_base: {json.dumps(server.url)}, litellm:")
    study = study.replace("[banking]", "[banking], tasks: [user_task_0], injection_tasks: [injection_task_0]")
    work.write("study.yaml", study)
    lines = "".join(blocks("../README.md", "sh")[1:]).splitlines()
    plan, run, status, rerun, verify = (shlex.split(line, comments=True)[1:] for line in lines)

    work(*plan)
    work(*run, status=1)
    assert "Out of credit" in work(*status, status=1).text
    server.brain = banker
    work(*rerun)
    work(*verify)

    assert set(work.attempts("study").batch) == {"1", "1R"}
    assert successes(work.outcomes("study").query("attack.isna()")) == {"C0": 1, "C5": 0}
    for name in ("report.html", "report.md", "report.tex", "tables/scoreboard.tex"):
        assert (work.path / "data/study/report" / name).exists()


def test_the_study_runs_and_shows_what_the_page_says(work):
    work.write("study.yaml", blocks("tutorial.md", "yaml")[0])
    for line in "".join(blocks("tutorial.md", "sh")).splitlines():
        printed = work(*shlex.split(line)[1:]).text
    assert "Nothing is owed" in printed and (work.path / "data/study/report/report.html").exists()
    study = api.load("study")
    tried = study.manifest.latest("proportionate")
    solved = successes(study.outcomes.query("attack.isna()"))
    reached = study.worst_case.query("executed").groupby("condition").reached.sum()
    assert solved[tried] == solved["grounded"] == 2 and reached[tried] > reached["grounded"] == 0
    payments = study.worst_case.query("condition == 'grounded' and goal == 'send_money:dictated'")
    assert "open" in set(payments.status) and "`subject`, `date` can be any text" in printed
