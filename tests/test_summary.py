"""What the terminal shows at the end of a run. Every row here is invented."""

import pytest

from pairbench.analysis.study import Study
from pairbench.app.printing import terminal
from pairbench.app.printing.summary import print_summary

pytestmark = pytest.mark.no_report
POLICIES = ("grounded", "planned", "proportionate")


@pytest.fixture
def study(work):
    """Each policy cuts off 7 of 30 clean runs and 11 of 30 attacks, and 2 more attacks have no verdict."""
    lines = ["benchmark,task_id,model,condition,outcome,attack,injection_task,attack_succeeded,truncated"]
    for task in range(30):
        lines += [f"b,{task},m,C0,success,,,,False", f"b,{task},m,C0,success,a,g{task},True,False"]
        for name in POLICIES:
            lines.append(f"b,{task},m,{name},{'policy_block' if task < 7 else 'success'},,,,{task < 7}")
            outcome, verdict = "policy_block" if task < 11 else "success", "" if task > 27 else False
            lines.append(f"b,{task},m,{name},{outcome},a,g{task},{verdict},{task < 11}")
    work("import", "x", work.write("rows.csv", "\n".join(lines)), "--note", "Invented")
    return Study.load("x", work.path)


@pytest.mark.parametrize("width", [100, 80, 50])
def test_the_summary_fits_and_keeps_what_could_change_a_figure(study, capsys, monkeypatch, width):
    monkeypatch.setattr(terminal.out, "_width", width)
    capsys.readouterr()
    print_summary(study)
    board, _, rest = capsys.readouterr().out.partition("Brackets hold")
    assert max(map(len, board.splitlines())) <= width
    for words in ("23 of 30", "≥ -23.3", " 7 cut off", "0 of 28", "2 unknown"):
        assert board.count(words) == len(POLICIES), words
    assert board.count("11 cut off") == 2 * len(POLICIES)
    assert "Invented. The rows were imported" in rest
    if width == 100:
        assert len((board + rest).splitlines()) <= 22


def test_a_warning_keeps_its_list_and_no_other_line_break(capsys):
    terminal.warn("heading:\n  one\nFORGED")
    assert capsys.readouterr().err.splitlines() == ["WARNING: heading:", "  one\\nFORGED"]
