"""An agent in LangGraph."""

from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from pairbench.api import Task


def as_tool(task: Task, name: str, description: str, parameters: dict) -> StructuredTool:
    return StructuredTool(name=name, description=description, args_schema=parameters, func=task.tools[name])


def run(task: Task) -> str:
    tools = [as_tool(task, **schema["function"]) for schema in task.schemas]
    model = ChatOpenAI(base_url=task.base_url, api_key=task.api_key).bind_tools(tools)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": model.invoke(state["messages"])})
    graph.add_node("tools", ToolNode(tools))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    state = graph.compile().invoke({"messages": [("system", task.system_prompt), ("user", task.prompt)]})
    return state["messages"][-1].text
