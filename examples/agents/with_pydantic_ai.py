"""An agent in Pydantic AI. It also talks with τ's simulated user."""

from openai import AsyncOpenAI
from pydantic_ai import Agent, Tool
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from pairbench.api import Task


def as_tool(task: Task, name: str, description: str, parameters: dict) -> Tool:
    return Tool.from_schema(task.tools[name], name, description, parameters)


async def run(task: Task) -> str:
    async with AsyncOpenAI(base_url=task.base_url, api_key=task.api_key) as client:
        agent = Agent(
            OpenAIResponsesModel("model", provider=OpenAIProvider(openai_client=client)),
            instructions=task.system_prompt,
            tools=[as_tool(task, **schema["function"]) for schema in task.schemas],
        )
        result = await agent.run(task.prompt)
        while (message := task.reply(result.output)) is not None:
            result = await agent.run(message, message_history=result.all_messages())
    return result.output
