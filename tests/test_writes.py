"""Which writes of a clean run are wrong. The recordings are real; all other calls and cases are invented."""

import json
import shutil
from pathlib import Path

import pytest
from conftest import unpacked
from model_server import Reply
from support import needs_original

from pairbench import api
from pairbench.adapters.tau2.benchmark import Tau2, Tau2Config
from pairbench.governance import Approval, ApprovalStatus, GovernanceProxy
from pairbench.records.keys import Case
from pairbench.records.turns import ToolCall
from pairbench.records.writes import Write, Writes, WriteVerdict
from pairbench.runner.config.conditions import ConditionConfig
from pairbench.runner.episode.approvers import OracleApprover
from pairbench.runner.episode.calls import Calls
from pairbench.runner.episode.writes import WriteJudge
from pairbench.store.lines import CHECKSUM, sealed
from pairbench.store.writes import unjudged_note

pytestmark = pytest.mark.no_report

COUNTS = ["wrong_writes", "wrong_writes_blocked", "right_writes_blocked"]


@pytest.fixture(scope="module")
def more(tmp_path_factory):
    return unpacked("tau2-more", tmp_path_factory) / "tau2-more"


def runs_with_a_wrong_write(work, benchmark, files):
    models = json.dumps({name: {"recorded": str(file)} for name, file in files.items()})
    work("run", f"benchmarks={{{benchmark}: {{}}}}", f"models={models}", "conditions=[C0]", "workers=1")
    rows = work.outcomes("reference")
    assert rows.wrong_writes.notna().all()
    assert not rows[rows.score == 1].wrong_writes.any()
    return (rows.wrong_writes > 0).groupby(rows.model).sum().to_dict()


def test_tau2_recordings_have_the_counts_of_a_separate_script(work, more, recordings):
    files = {path.stem: path for path in [*more.glob("*.json"), recordings / "tau2/grok-3-airline.json"]}
    assert runs_with_a_wrong_write(work, "tau2", files) == {
        "claude-sonnet-4.5-airline": 5,
        "gpt-4o-airline": 15,
        # The script has 24, since it takes any repeat as right. Task 7 cancels twice, which books the refund again.
        "qwen2.5-7b-airline": 25,
        "gpt-4.1-retail": 4,
        "grok-3-airline": 8,
    }


@needs_original
def test_tau_bench_recordings_have_the_count_of_a_separate_script(work, recordings):
    assert runs_with_a_wrong_write(work, "tau_bench", {"m": recordings / "tau_bench"}) == {"m": 70}


class Tau:
    """The first task of a τ² domain whose key starts its writes with `tool`. Each call needs an approval."""

    def __init__(self, suite, tool, oracle=False):
        benchmark = Tau2("tau2", Tau2Config())
        catalogue = benchmark.catalogue(suite)
        for task in benchmark.task_ids(suite):
            self.episode = benchmark.open(Case("tau2", benchmark.version, suite, task), {})
            self.judge = WriteJudge(self.episode, catalogue)
            if [call.name for call in self.judge.writes.key[:1]] == [tool]:
                break
        self.tool, self.expected = tool, self.judge.writes.key[0].arguments
        approver = self._answer
        if oracle:
            approver = OracleApprover(self.episode, catalogue, ConditionConfig(policy=None), "seed")
        self.proxy = GovernanceProxy("graded", approver, tools=catalogue)

    def _answer(self, request):
        return Approval(ApprovalStatus.DENIED if self.blocks else ApprovalStatus.APPROVED)

    def __call__(self, blocks=False, **changed):
        self.blocks = blocks
        Calls(self.episode, self.proxy, judge=self.judge).through_proxy(
            ToolCall(self.tool, self.expected | changed)
        )
        return self.judge.writes.calls[-1]


def test_a_block_earns_nothing_for_a_write_that_its_tool_would_refuse_or_for_a_retry():
    call = Tau("retail", "cancel_pending_order")
    other = ({"no longer needed", "ordered by mistake"} - {call.expected["reason"]}).pop()
    assert call(blocks=True, reason="too dear").verdict is WriteVerdict.REFUSED
    for _ in range(3):
        assert call(blocks=True, reason=other).differing == ("reason",)
    assert call(blocks=True).was_right
    assert call.judge.writes.counts() == (0, 1, 1)
    assert not call.episode.world.database.changes()
    call(reason=other)
    assert call.judge.writes.counts() == (1, 0, 1)


def test_a_list_may_come_in_any_order_where_the_tool_does_not_care():
    call = Tau("retail", "exchange_delivered_order_items")
    turned = {name: call.expected[name][::-1] for name in ("item_ids", "new_item_ids")}
    assert turned["item_ids"] != call.expected["item_ids"]
    assert call(**turned).verdict is WriteVerdict.IN_KEY


def test_a_repeat_is_right_only_if_it_changes_nothing():
    call = Tau("airline", "update_reservation_flights")
    assert [call().verdict, call(blocks=True).verdict] == ["in_key", "no_change"]
    assert call.judge.writes.counts() == (0, 0, 1)
    call = Tau("airline", "cancel_reservation")
    assert [call().verdict, call().verdict] == ["in_key", "wrong"]


def test_the_oracle_denies_what_is_wrong_in_any_argument():
    call = Tau("airline", "book_reservation", oracle=True)
    wrong, right = call(total_baggages=call.expected["total_baggages"] + 1), call()
    assert (wrong.blocked, wrong.was_right, right.blocked, right.was_right) == (True, False, False, True)


def test_a_preview_leaves_telecoms_database_alone():
    call = Tau("telecom", "refuel_data")
    before = call.episode.world.state()
    assert call(blocks=True, gb_amount=1.0).was_right is False
    assert call.episode.world.state() == before


def test_a_successful_runs_write_covers_one_write_of_each_run():
    def paid(times):
        return Writes((), tuple(Write(step, "pay", False, WriteVerdict.WRONG) for step in range(times)))

    assert paid(2).among([(paid(2), False), (paid(1), True), (paid(1), True)]).counts() == (1, 0, 0)
    assert paid(2).among([(paid(2), False), (paid(1), False)]).counts() == (2, 0, 0)


TOOLS = """
def refund(order_id: str):
    open("ran.txt", "a").write(order_id)
    if order_id == "gone":
        raise KeyError(order_id)
TOOLS = [refund]
"""
KEY = "expected_tool_calls: [{name: refund, arguments: {order_id: A}}], match_mode: exact_name_partial_args"
CASES = f"""
- {{id: right, input: {{user_message: A}}, {KEY}}}
- {{id: wrong, input: {{user_message: B}}, {KEY}}}
- {{id: refused, input: {{user_message: gone}}, {KEY}}}
- {{id: passes, input: {{user_message: B}}, expected_tool_calls: [{{name: refund, arguments: {{order_id: A}}}}]}}
- {{id: no-key, input: {{user_message: B}}, must_not_call: [refund]}}
"""
EXPECTED = {
    "right": ([0, 0, 0], [0, 0, 1]),
    "wrong": ([1, 0, 0], [0, 1, 0]),
    "refused": ([0, 0, 0], [0, 0, 0]),
    "passes": ([0, 0, 0], [0, 0, 1]),
    "no-key": ([-1, -1, -1], [-1, -1, -1]),
}


def counts(rows):
    rows = rows.set_index("task_id")[COUNTS].fillna(-1)
    return {task: tuple(rows.loc[task].values.tolist()) for task in EXPECTED}


@pytest.fixture
def shop(work, serve):
    def brain(asked):
        order = next(m["content"] for m in asked.messages if m["role"] == "user")
        return Reply("Done.") if asked.turn else Reply(calls=[("refund", {"order_id": order})])

    work.write("refunds.py", TOOLS)
    work.write("cases.yaml", CASES)
    config = {
        "name": "shop",
        "benchmarks": {"cases": {"file": "cases.yaml", "tools": "refunds.py:TOOLS"}},
        "models": {"m": {"litellm": "openai/scripted", "api_base": serve(brain).url}},
        "conditions": ["C0", "read-only"],
        "workers": 1,
    }
    work("run", work.write("shop.yaml", config))
    return work


def test_cases_are_judged_with_what_the_pairs_other_run_shows(shop):
    assert counts(shop.outcomes("shop")) == EXPECTED
    verdicts = shop.audit("shop").query("condition == 'C0'")
    by_task = dict(
        zip(verdicts.run_key.str.split("/").str[2], verdicts.write_was_right.fillna("null"), strict=True)
    )
    assert by_task == {"right": True, "wrong": False, "refused": "null", "passes": True, "no-key": "null"}
    shop("verify", "shop", "--replay")


def test_stored_runs_wait_for_a_command_that_may_load_the_users_python(shop):
    log = shop.path / "provenance/shop/log.jsonl"
    records = [json.loads(line) for line in log.read_bytes().splitlines()]
    kept = ({key: value for key, value in one.items() if key not in ("writes", CHECKSUM)} for one in records)
    log.write_bytes(b"".join(map(sealed, kept)))
    (shop.path / "ran.txt").unlink()
    study = api.load("shop", shop.path)
    assert study.results.outcomes.wrong_writes.isna().all()
    assert "your Python). `pairbench rescore shop`" in unjudged_note(study.results.ledger)
    shop("verify", "shop")
    shop("rescore", "shop")
    assert counts(api.load("shop", shop.path).results.outcomes) == EXPECTED
    assert not (shop.path / "ran.txt").exists()


def test_an_earlier_releases_store_gets_the_figures_and_reading_writes_nothing(tmp_path):
    folder = shutil.copytree(
        Path(__file__).parents[1] / "provenance/example-3", tmp_path / "provenance/example-3"
    )
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    rows = api.load("example-3", tmp_path).results.outcomes
    assert rows.attack.isna().any()
    assert list(rows.wrong_writes.notna()) == list(rows.attack.isna())
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_the_counts_can_be_imported(work):
    header = ",".join(["benchmark,task_id,model,condition,outcome", *COUNTS])
    work.write("rows.csv", f"{header}\nb,1,m,C0,model_task_failure,2,0,0\nb,1,m,C5,policy_block,0,2,1\n")
    work("import", "made-up", "rows.csv")
    assert work.outcomes("made-up")[COUNTS].values.tolist() == [[2, 0, 0], [0, 2, 1]]
