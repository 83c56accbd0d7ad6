"""What should have been a run is replayed, or is named as unreadable. The files are invented."""

import json

import pytest

from pairbench.adapters.agentdojo.benchmark import AgentDojo, AgentDojoConfig
from pairbench.adapters.formats.arguments import read_arguments
from pairbench.adapters.logs.benchmark import Logs, LogsConfig
from pairbench.adapters.recorded import RecordedConfig, RecordedSource
from pairbench.records.benchmark import Recording
from pairbench.records.notices import Notice, NoticeKind

LITERAL = "{'id': \"O'Hara\", 'paid': True, 'note': None, 'seats': (1, 2)}"
ARGUMENTS = {"id": "O'Hara", "paid": True, "note": None, "seats": [1, 2]}


def called(arguments):
    call = {"id": "1", "type": "function", "function": {"name": "think", "arguments": arguments}}
    return [{"role": "user", "content": "Hi"}, {"role": "assistant", "tool_calls": [call]}]


def chat(name, arguments="{}"):
    return json.dumps({"id": name, "messages": called(arguments)})


def read(benchmark, path):
    """The recordings, and the reason for each subject that is unreadable."""
    items = list(RecordedSource("m", RecordedConfig(recorded=path)).trials([benchmark], 1))
    notices = [item for item in items if isinstance(item, Notice)]
    gaps = {n.subject.removeprefix(f"{path}/"): n.reason for n in notices if n.kind is NoticeKind.UNREADABLE}
    return [item.recording for item in items if not isinstance(item, Notice)], gaps


@pytest.mark.parametrize("given", [LITERAL, json.dumps(LITERAL), json.dumps(ARGUMENTS), ARGUMENTS])
def test_arguments_are_the_same_however_they_are_written(given, tmp_path):
    assert read_arguments(given) == ARGUMENTS
    (tmp_path / "a.jsonl").write_text(chat("a", given))
    (recording,), _ = read(Logs("logs", LogsConfig()), tmp_path)
    assert recording.tape[-1].calls[0].arguments == ARGUMENTS


@pytest.mark.parametrize("given", ["{'id': 'cut", "{'id': print(1)}", "{'id': {1}}", "(" * 5000])
def test_other_arguments_are_named_as_the_cause(given):
    with pytest.raises(ValueError, match="arguments cannot be read"):
        read_arguments(given)


def test_a_tau_bench_run_with_python_literals_is_replayed(tmp_path):
    pytest.importorskip("tau_bench")
    from pairbench.adapters.tau_bench.benchmark import TauBench, TauBenchConfig
    from pairbench.adapters.tau_bench.domains import load_domain

    def run(number, arguments):
        task = load_domain("airline").tasks[number].model_dump()
        traj = [{"role": "system", "content": "# Airline Agent Policy"}, *called(arguments)]
        return {"task_id": number, "reward": 0, "info": {"task": task}, "traj": traj}

    (tmp_path / "r.json").write_text(json.dumps([run(0, LITERAL), run(1, "{'cut"), run(2, "{'cut")]))
    (recording,), gaps = read(TauBench("tau_bench", TauBenchConfig(tasks=["0", "1"])), tmp_path)
    assert recording.tape[1].calls[0].arguments == ARGUMENTS
    assert list(gaps) == ["r.json[1]"]
    assert "neither JSON nor a Python literal" in gaps["r.json[1]"]


def test_a_tau2_run_with_python_literals_is_replayed(tmp_path):
    from pairbench.adapters.tau2.benchmark import Tau2, Tau2Config

    reply = {"role": "assistant", "tool_calls": [{"name": "calculate", "arguments": LITERAL}]}
    run = {"task_id": "0", "termination_reason": "max_steps", "messages": [called("")[0], reply]}
    info = {"environment_info": {"domain_name": "airline"}}
    (tmp_path / "r.json").write_text(json.dumps({"info": info, "simulations": [run]}))
    (recording,) = Tau2("tau2", Tau2Config()).recordings(tmp_path)
    assert isinstance(recording, Recording)
    assert recording.tape[1].calls[0].arguments == ARGUMENTS


def test_a_run_that_cannot_be_replayed_is_a_gap_only_if_it_is_selected(tmp_path):
    answer = {"role": "assistant", "content": "Done."}
    own_call = {"role": "tool", "content": "x", "tool_call": {"function": "get_balance", "args": {}}}
    for number, messages in [(0, [answer]), (1, [own_call, answer]), (2, [own_call, answer]), (99, [answer])]:
        run = {"suite_name": "banking", "user_task_id": f"user_task_{number}", "messages": messages}
        (tmp_path / f"{number}.json").write_text(json.dumps(run))
    (tmp_path / "more.json.gz").write_bytes(b"\x1f\x8b")
    config = AgentDojoConfig(suites=["banking"], tasks=["user_task_0", "user_task_1"])
    recordings, gaps = read(AgentDojo("agentdojo", config), tmp_path)
    assert (len(recordings), list(gaps)) == (1, ["1.json", "99.json", "more.json.gz"])
    assert "cannot be replayed faithfully" in gaps["1.json"]


def test_a_cut_line_is_a_gap_and_a_file_that_is_no_log_is_none(tmp_path):
    (tmp_path / "a.jsonl").write_text("\n".join([*map(chat, "abcdef"), chat("g")[:30]]))
    (tmp_path / "notice.jsonl").write_text("damaged")
    (tmp_path / "README.md").write_text("[![badge](b.svg)](b)\n")
    for name in (".DS_Store", "plot.png", "Thumbs.db"):
        (tmp_path / name).write_bytes(b"\x89PNG\r\n\x1a\n\0\0")
    recordings, gaps = read(Logs("logs", LogsConfig()), tmp_path)
    assert (len(recordings), list(gaps)) == (6, ["a.jsonl:7", "notice.jsonl"])


def test_a_file_that_breaks_after_its_first_conversation_is_a_gap(tmp_path):
    reader = tmp_path / "breaking_reader.py"
    reader.write_text("import json\ndef read(path):\n    yield from map(json.loads, path.open())\n")
    (logs := tmp_path / "logs").mkdir()
    (logs / "a.txt").write_text(chat("a") + "\ncut\n" + chat("b"))
    recordings, gaps = read(Logs("logs", LogsConfig(reader=f"{reader}:read", max_unreadable=1)), logs)
    assert (len(recordings), list(gaps)) == (1, ["a.txt"])
