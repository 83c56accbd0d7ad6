import asyncio

import pytest
from model_server import error
from support import ONE_TASK, blocks, successes

from pairbench import api


def test_the_example_in_the_docs(work):
    exec(blocks("python.md", "python")[0], names := {})
    assert successes(names["study"].outcomes) == {"C0": 16, "C5": 4}
    assert names["tried"].condition.startswith("grounded-")
    assert set(api.load("mine").outcomes.condition) == {"C0", "C5", names["tried"].condition}


def test_it_prints_nothing_and_says_what_is_owed(work, serve, capfd):
    server, root = serve(), work.path / "elsewhere"
    server.brain, working = lambda _: error(500, "down"), server.brain
    settings = ["reference", ONE_TASK, server.models(), "retries=0", "conditions=[C0]"]
    assert (api.plan(*settings, root=root).pending, root.exists()) == (1, False)
    assert not api.run(*settings, root=root).passed
    assert not api.verify("reference", root=root)
    server.brain = working
    assert api.rerun("reference", root=root).passed
    assert (api.plan(*settings, root=root).pending, api.verify("reference", root=root).passed) == (0, True)
    with pytest.raises(api.InputError, match="trails"):
        api.run("reference", "trails=2")
    assert capfd.readouterr() == ("", "")


def test_async_tools_run_where_an_event_loop_is_already_running(work):
    work.write("clock_tools.py", 'async def now() -> str:\n    """The time."""\n    return "noon"\n')
    work.write("cases.yaml", "- {id: a, input: {user_message: Time?}, expected_tool_calls: [now]}")
    cases = {"file": "cases.yaml", "tools": "clock_tools:now"}

    async def cell():
        return api.run({"benchmarks": {"cases": cases}, "models": ["oracle"], "conditions": ["C0"]})

    audit = asyncio.run(cell()).audit
    assert (list(audit.original_callable_executed), audit.error_type.isna().all()) == ([True], True)
