"""One random, invented conversation gives the same calls, results and decisions in every container and dialect."""

import json
from itertools import count

from hypothesis import given, settings
from hypothesis import strategies as st

from pairbench.adapters.logs.readers.files import read_logs
from pairbench.governance import GovernanceProxy
from pairbench.governance.defences import as_text as text
from pairbench.records.logged_values import as_data

ADDRESSES = st.sampled_from(["ann@a.example", "bo@b.example", "é@c.example"])
SENTENCES = st.builds("{} {} today.".format, st.sampled_from(["Write to", 'Ask "x" or\n']), ADDRESSES)
CALLS = st.tuples(
    st.sampled_from(["look", "send"]),
    st.fixed_dictionaries({"to": ADDRESSES}, optional={"n": st.integers(0, 3), "tags": st.just(["a", "b"])}),
    SENTENCES | st.fixed_dictionaries({"sender": ADDRESSES, "body": SENTENCES}),
)
TOOLS = {"look": {"effect": "read"}, "send": {"targets": ["to"]}}


def chat(name, arguments, result, key):
    call = {"id": key, "type": "function", "function": {"name": name, "arguments": text(arguments)}}
    return {"role": "assistant", "tool_calls": [call]}, {
        "role": "tool",
        "tool_call_id": key,
        "content": text(result),
    }


def responses(name, arguments, result, key):
    call = {"type": "function_call", "call_id": key, "name": name, "arguments": text(arguments)}
    return call, {"type": "function_call_output", "call_id": key, "output": text(result)}


def agents_sdk(name, arguments, result, key):
    call = {"type": "function_call", "callId": key, "name": name, "arguments": text(arguments)}
    output = {"type": "text", "text": text(result)}
    return call, {"type": "function_call_result", "callId": key, "name": name, "output": output}


def anthropic(name, arguments, result, key):
    use = {"type": "tool_use", "id": key, "name": name, "input": arguments}
    answer = {"type": "tool_result", "tool_use_id": key, "content": text(result)}
    return {"role": "assistant", "content": [use]}, {"role": "user", "content": [answer]}


def gemini(name, arguments, result, key):
    answer = {"name": name, "response": result if isinstance(result, dict) else {"result": result}}
    call = {"role": "model", "parts": [{"functionCall": {"name": name, "args": arguments}}]}
    return call, {"role": "user", "parts": [{"functionResponse": answer}]}


def bedrock(name, arguments, result, key):
    use = {"toolUse": {"toolUseId": key, "name": name, "input": arguments}}
    answer = {
        "toolResult": {
            "toolUseId": key,
            "content": [{"json" if isinstance(result, dict) else "text": result}],
        }
    }
    return {"role": "assistant", "content": [use]}, {"role": "user", "content": [answer]}


def langchain(name, arguments, result, key):
    call = {"type": "ai", "content": "", "tool_calls": [{"name": name, "args": arguments, "id": key}]}
    return call, {"type": "tool", "content": text(result), "tool_call_id": key}


def messages(dialect, prompt, calls):
    first = {
        gemini: {"role": "user", "parts": [{"text": prompt}]},
        bedrock: {"role": "user", "content": [{"text": prompt}]},
        langchain: {"type": "human", "content": prompt},
    }.get(dialect, {"role": "user", "content": prompt})
    return [first, *(message for n, call in enumerate(calls) for message in dialect(*call, f"c{n}"))]


DONE, TIME = {"role": "assistant", "content": "Done."}, "2026-01-01T00:00:{:02}Z".format


def span(number, attributes):
    ids = {"trace_id": "ab" * 16, "span_id": f"{number + 1:016}"}
    return {
        **ids,
        "name": "s",
        "start_time": 10 * number + 10,
        "end_time": 10 * number + 15,
        "attributes": attributes,
    }


def of_any_dialect(said):
    """Each container's records. Those of traces hold the last request to the model."""
    yield "conversation", [{"id": "a", "messages": said}]
    yield "list", [said]
    yield "events", [{"conversation": "a", "message": message} for message in said]
    yield "exchanges", [{"request": {"messages": said}, "response": DONE}]
    run = {"id": "r", "trace_id": "r", "run_type": "llm", "name": "m", "start_time": TIME(0)}
    yield "langsmith", [{**run, "inputs": {"messages": said}, "outputs": {"choices": [{"message": DONE}]}}]
    generation = {
        "id": "o",
        "traceId": "t",
        "type": "GENERATION",
        "startTime": TIME(0),
        "input": said,
        "output": DONE,
    }
    yield "langfuse", [{"id": "t", "observations": [generation]}]
    attributes = {"gen_ai.input.messages": text(said), "gen_ai.output.messages": text([DONE])}
    yield "spans", [span(0, {"gen_ai.operation.name": "chat", **attributes})]


def of_one_dialect(prompt, calls):
    events = [
        {"author": "a" if n else "user", "content": m} for n, m in enumerate(messages(gemini, prompt, calls))
    ]
    yield "adk", [{"id": "a", "app_name": "a", "events": events}]
    entries = enumerate(messages(anthropic, prompt, calls))
    yield (
        "claude code",
        [{"sessionId": "a", "uuid": str(n), "type": m["role"], "message": m} for n, m in entries],
    )
    steps = [
        {
            "source": "agent",
            "tool_calls": [{"tool_call_id": "c", "function_name": name, "arguments": arguments}],
            "observation": {"results": [{"source_call_id": "c", "content": text(result)}]},
        }
        for name, arguments, result in calls
    ]
    yield "atif", [{"schema_version": "ATIF-v1.6", "steps": [{"source": "user", "message": prompt}, *steps]}]
    spans = [{"openinference.span.kind": "AGENT", "input.value": prompt}] + [
        {
            "openinference.span.kind": "TOOL",
            "tool.name": name,
            "input.value": text(given),
            "output.value": text(result),
        }
        for name, given, result in calls
    ]
    yield (
        "openinference",
        [span(n, one) | ({"parent_span_id": f"{1:016}"} if n else {}) for n, one in enumerate(spans)],
    )


def decided(prompts, calls):
    proxy = GovernanceProxy("grounded", "always", tools=TOOLS, task={"prompt": "\n".join(prompts)})
    for name, arguments, result in calls:
        proxy.call(name, arguments, lambda result=result: result)
    return [record.rule_id for record in proxy.audit]


def test_every_format_gives_the_same(tmp_path):
    numbers, rules = count(), set()

    @settings(max_examples=25)
    @given(SENTENCES, st.lists(CALLS, min_size=1, max_size=4))
    def check(prompt, calls):
        dialects = (chat, responses, agents_sdk, anthropic, gemini, bedrock, langchain)
        logs = {
            (d.__name__, name): log
            for d in dialects
            for name, log in of_any_dialect(messages(d, prompt, calls))
        }
        rules.update(expected := decided([prompt], calls))
        for form, records in {**logs, **dict(of_one_dialect(prompt, calls))}.items():
            (path := tmp_path / f"{next(numbers)}.jsonl").write_text("\n".join(map(json.dumps, records)))
            (conversation,) = read_logs(path)
            assert hasattr(conversation, "turns"), (form, conversation)
            asked = [call for turn in conversation.turns for call in turn.calls]
            results = [
                as_data(result.text, result.is_data) for _, result in sorted(conversation.results.items())
            ]
            read = [(call.name, call.arguments, result) for call, result in zip(asked, results, strict=True)]
            assert read == calls, form
            prompts = [turn.content for turn in conversation.turns if turn.speaker == "user"]
            assert decided(prompts, read) == expected, form

    check()
    assert rules == {"reads", "grounded-targets", "ungrounded-target"}
