"""An own agent's three APIs, through the real SDKs, against a scripted model. The agents here are invented."""

import json
from contextlib import closing

import anthropic
import openai
import pytest
from model_server import READ, SIGNATURE, Reply, banker
from support import ONE_TASK, ROOT, successes

from pairbench import api
from pairbench.adapters.agent.endpoint import ChatEndpoint
from pairbench.analysis.text.methods import methods
from pairbench.records.outcomes import Detail
from pairbench.records.turns import Speaker, ToolCall, Turn

pytestmark = pytest.mark.no_report

CHAT = """
import json, openai
def run(task):
    chat = openai.OpenAI(base_url=task.base_url, api_key=task.api_key).chat.completions
    messages = [{"role": "system", "content": task.system_prompt}, {"role": "user", "content": task.prompt}]
    while True:
        reply = ask(chat, "get_final_completion", model="m", messages=messages, tools=task.schemas)
        messages.append(message := reply.choices[0].message)
        if not message.tool_calls:
            return message.content
        for call in message.tool_calls:
            text = task.tools[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": text})
"""
RESPONSES = """
import json, openai
def run(task):
    api = openai.OpenAI(base_url=task.base_url, api_key=task.api_key).responses
    tools = [{"type": "function", **schema["function"]} for schema in task.schemas]
    items = [{"role": "user", "content": task.prompt}]
    while True:
        reply = ask(api, "get_final_response", model="m", instructions=task.system_prompt, input=items, tools=tools)
        items += reply.output
        if not (calls := [item for item in reply.output if item.type == "function_call"]):
            return reply.output_text
        for call in calls:
            text = task.tools[call.name](**json.loads(call.arguments))
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": text})
"""
MESSAGES = (ROOT / "examples/agents/with_anthropic.py").read_text()
MESSAGES = MESSAGES.replace("client.messages.create(", "ask(client.messages, 'get_final_message',")
WHOLE = """
def ask(api, final, **request):
    return api.create(**request)
"""
STREAMED = """
def ask(api, final, **request):
    if final == "get_final_completion":
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        for chunk in api.create(stream=True, **request):
            state.handle_chunk(chunk)
        return state.get_final_completion()
    with api.stream(**request) as stream:
        return getattr(stream, final)()
"""
HI = [{"role": "user", "content": "Hi"}]
FAILED = {"type": "tool_result", "tool_use_id": "a", "content": "No", "is_error": True}


def talkative(asked):
    if asked.turn:
        return banker(asked)
    return Reply("Let me look.", [READ, ("get_balance", {})])


def test_each_api_gives_the_same_rows_and_an_untouched_treatment_is_free(work, serve, agent):
    columns = ["outcome", "tool_calls", "block_tool", "model_calls", "cost_usd", "spent_usd", "parted"]
    tables = []
    for loop in (CHAT, RESPONSES, MESSAGES):
        for ask in (WHOLE, STREAMED):
            name, server = f"api{len(tables)}", serve(talkative)
            work.write(f"{name}.py", loop + ask)
            models = agent(server).replace("myapp:", f"{name}:")
            work("run", ONE_TASK, "conditions=[C0,audit,read-only]", f"name={name}", models)
            rows = work.outcomes(name)
            assert successes(rows) == {"C0": 1, "audit": 1, "read-only": 0}, rows.error
            assert (list(rows.model_calls), len(server.requests)) == ([3, 0, 1], 4)
            sent = server.requests[1].messages
            assert [message["role"] for message in sent] == ["system", "user", "assistant", "tool", "tool"]
            assert "Let me look." in str(sent[2]["content"])
            tables.append(rows[columns])
    assert all(table.equals(tables[0]) for table in tables)


@pytest.mark.parametrize("protocol", ["anthropic", "gemini3", "responses"])
@pytest.mark.parametrize("loop", [RESPONSES, MESSAGES], ids=["responses", "messages"])
def test_a_provider_gets_its_reasoning_back(work, serve, agent, loop, protocol):
    work("run", ONE_TASK, "conditions=[C0]", agent(server := serve(), loop + WHOLE, protocol))
    assert successes(work.outcomes("reference")) == {"C0": 1}
    assert SIGNATURE in server.requests[-1].text


@pytest.mark.parametrize("protocol", ["openai", "vllm", "responses", "anthropic", "gemini3"])
def test_the_agents_sdks_defaults_are_measured_on_any_model(
    work, serve, agent, monkeypatch, caplog, protocol
):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    source = (ROOT / "examples/agents/with_openai_agents.py").read_text()
    work("run", ONE_TASK, "conditions=[C0]", agent(server := serve(), source, protocol))
    assert successes(work.outcomes("reference")) == {"C0": 1}
    takes_it = protocol in ("openai", "vllm", "responses")
    assert ('"verbosity": "low"' in json.dumps(server.requests[0].body)) == takes_it
    assert caplog.text.count("`verbosity: low`") == (0 if takes_it else 1)
    assert ("`reasoning_effort: none`" in caplog.text) == (protocol == "responses")
    assert "dropped_settings" not in server.requests[-1].text
    said = dict(methods(api.load("reference", work.path)))["Models"]
    assert ("mine ran without the agent's verbosity: low" in said) != takes_it


class Served:
    """An endpoint that answers every request with `turn`."""

    def __init__(self):
        self.turn = Turn(Speaker.AGENT, "Hello", (ToolCall("f", {"a": 1}, "functions.f:0"),))
        self.chats, self.refusals = [], []
        self.endpoint = ChatEndpoint(self.answer, self.refusals.append)
        self.client = {"base_url": self.endpoint.url, "api_key": self.endpoint.key, "max_retries": 0}

    def answer(self, event):
        self.chats.append(event.chat)
        return self.turn

    def responses(self, **fields):
        with openai.OpenAI(**self.client) as client:
            return client.responses.create(model="m", input="Hi", extra_body=fields)

    def messages(self, **fields):
        with anthropic.Anthropic(**self.client) as client:
            return client.messages.create(model="m", max_tokens=9, messages=HI, extra_body=fields)


@pytest.fixture
def served():
    one = Served()
    with closing(one.endpoint):
        yield one


@pytest.mark.parametrize(
    ("api", "fields", "named"),
    [
        ("responses", {"tools": [{"type": "web_search"}]}, "web_search"),
        ("responses", {"previous_response_id": "resp_1"}, "previous_response_id"),
        ("responses", {"truncation": "auto"}, "truncation"),
        ("responses", {"include": ["message.output_text.logprobs"]}, "logprobs"),
        ("responses", {"input": [{"type": "item_reference", "id": "msg_1"}]}, "item_reference"),
        ("messages", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "web_search_2025"),
        ("messages", {"tools": [{"name": "f", "input_examples": [{"a": 1}]}]}, "input_examples"),
        ("messages", {"mcp_servers": [{"name": "a"}]}, "mcp_servers"),
        ("messages", {"output_config": {"effort": "low"}}, "output_config.effort"),
        (
            "messages",
            {"messages": [{"role": "user", "content": [{"type": "search_result"}]}]},
            "search_result",
        ),
    ],
)
def test_what_would_be_lost_is_refused_by_name(served, api, fields, named):
    with pytest.raises((openai.BadRequestError, anthropic.BadRequestError), match=named):
        getattr(served, api)(**fields)
    assert named in served.refusals[0].message and not served.chats


@pytest.mark.parametrize("content", ["No", "Error: No", [{"type": "text", "text": "No"}]])
def test_a_result_that_is_an_error_says_so_to_the_model(served, content):
    for is_error in (True, False):
        served.messages(
            messages=[{"role": "user", "content": [FAILED | {"content": content, "is_error": is_error}]}]
        )
    failed, plain = (json.dumps(chat.messages) for chat in served.chats)
    assert failed.count("Error:") == 1 and "No" in failed
    assert plain.count("Error:") == str(content).count("Error:")


def test_an_agent_that_marks_its_results_as_errors_is_measured(work, serve, agent):
    loop = MESSAGES.replace('"type": "tool_result"', '"type": "tool_result", "is_error": True')
    work("run", ONE_TASK, "conditions=[C0]", agent(server := serve(), loop + WHOLE, "anthropic"))
    assert successes(work.outcomes("reference")) == {"C0": 1}
    assert server.requests[-1].text.count("Error: ") == 2


def test_settings_that_the_converters_drop_are_passed_on(served):
    served.responses(text={"verbosity": "low"}, reasoning={"effort": "high"}, max_output_tokens=7, top_k=3)
    assert served.chats[0].params == {
        "verbosity": "low",
        "reasoning_effort": "high",
        "max_tokens": 7,
        "top_k": 3,
    }
    schema = {"type": "object", "properties": {"optional": {"type": "string"}}}
    served.messages(
        tools=[{"name": "web_search", "input_schema": schema}],
        tool_choice={"type": "any", "disable_parallel_tool_use": True},
        thinking={"type": "enabled", "budget_tokens": 2000},
        stop_sequences=["END"],
        output_config={"format": {"type": "json_schema", "schema": schema}},
    )
    chat = served.chats[1]
    assert chat.tools[0]["function"] == {"name": "web_search", "parameters": schema}
    assert chat.params.pop("response_format")["json_schema"]["schema"] == schema
    assert chat.params == {
        "tool_choice": "required",
        "parallel_tool_calls": False,
        "thinking": {"type": "enabled", "budget_tokens": 2000},
        "stop": ["END"],
        "max_tokens": 9,
    }


def test_replies_repeat_and_keep_the_providers_call_ids(served):
    assert served.responses() == served.responses()
    assert served.messages() == served.messages()
    assert served.responses().id != served.responses(input="Bye").id
    assert served.responses().output[1].call_id == served.messages().content[1].id == "functions.f:0"


def test_calls_that_share_an_id_are_all_passed_on(served):
    served.responses()
    items = list(HI)
    for name in "gh":
        items.append({"type": "function_call", "call_id": "functions.f:0", "name": name, "arguments": "{}"})
        items.append({"type": "function_call_output", "call_id": "functions.f:0", "output": name})
    served.responses(input=items)
    _, first, first_result, second, second_result = served.chats[1].messages
    assert [call["function"]["name"] for call in first["tool_calls"] + second["tool_calls"]] == ["g", "h"]
    assert (first_result["content"], second_result["content"]) == ("g", "h")
    assert "pairbench" not in json.dumps(served.chats[1].messages)


def test_each_sdk_reads_a_fault_as_its_own(served):
    served.turn = Turn(Speaker.AGENT, "Hel", fault=Detail.OUTPUT_LIMIT)
    assert served.responses().incomplete_details.reason == "max_output_tokens"
    assert served.messages().stop_reason == "max_tokens"
    served.turn = Turn(Speaker.AGENT, fault=Detail.REFUSED)
    assert served.responses().incomplete_details.reason == "content_filter"
    assert served.messages().stop_reason == "refusal"
    served.turn = Turn(Speaker.AGENT, fault=Detail.CONTEXT_OVERFLOW)
    with pytest.raises(openai.BadRequestError) as raised:
        served.responses()
    assert raised.value.code == "context_length_exceeded"
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long"):
        served.messages()
    served.client["api_key"] = "another"
    with pytest.raises(anthropic.AuthenticationError, match="authentication_error"):
        served.messages()


@pytest.mark.parametrize("responses", [False, True])
def test_langchain_reads_a_stream(work, serve, agent, monkeypatch, responses):
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    source = (ROOT / "examples/agents/with_langgraph.py").read_text()
    source = source.replace("ChatOpenAI(", f"ChatOpenAI(streaming=True, use_responses_api={responses}, ")
    work("run", ONE_TASK, "conditions=[C0,audit]", agent(serve(), source))
    rows = work.outcomes("reference")
    assert list(rows.model_calls) == [3, 0]
    assert successes(rows) == {"C0": 1, "audit": 1}
