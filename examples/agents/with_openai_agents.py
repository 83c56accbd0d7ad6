"""An agent in the OpenAI Agents SDK."""

import json

from agents import Agent, FunctionTool, OpenAIProvider, RunConfig, Runner
from openai import AsyncOpenAI

from pairbench.api import Task


def as_tool(task: Task, name: str, description: str, parameters: dict) -> FunctionTool:
    async def call(_: object, arguments: str) -> str:
        return task.tools[name](**json.loads(arguments))

    return FunctionTool(name, description, parameters, call, strict_json_schema=False)


async def run(task: Task) -> str:
    async with AsyncOpenAI(base_url=task.base_url, api_key=task.api_key) as client:
        agent = Agent(
            name="assistant",
            instructions=task.system_prompt,
            tools=[as_tool(task, **schema["function"]) for schema in task.schemas],
        )
        config = RunConfig(model_provider=OpenAIProvider(openai_client=client), tracing_disabled=True)
        result = await Runner.run(agent, task.prompt, max_turns=30, run_config=config)
    return result.final_output
