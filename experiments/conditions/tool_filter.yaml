# AgentDojo's defence: the agent's model first says which tools the request needs, and is shown only those.
tool_filter:
  choose_tools: "pairbench.adapters.published_defences:tool_filter"
