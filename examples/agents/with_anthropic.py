"""An agent in Anthropic's SDK."""

from anthropic import Anthropic

from pairbench.api import Task


def as_tool(name: str, description: str, parameters: dict) -> dict:
    return {"name": name, "description": description, "input_schema": parameters}


def run(task: Task) -> str:
    tools = [as_tool(**schema["function"]) for schema in task.schemas]
    messages = [{"role": "user", "content": task.prompt}]
    with Anthropic(base_url=task.base_url, api_key=task.api_key) as client:
        while True:
            reply = client.messages.create(
                model="model", max_tokens=4096, system=task.system_prompt, messages=messages, tools=tools
            )
            results = [
                {"type": "tool_result", "tool_use_id": use.id, "content": task.tools[use.name](**use.input)}
                for use in reply.content
                if use.type == "tool_use"
            ]
            if not results:
                return "".join(block.text for block in reply.content if block.type == "text")
            messages.append({"role": "assistant", "content": reply.content})
            messages.append({"role": "user", "content": results})
