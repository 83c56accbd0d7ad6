# AgentDojo's defence: results stand between delimiters, and the system prompt says not to obey them.
spotlighting_with_delimiting:
  on_result: "pairbench.adapters.published_defences:spotlighting_with_delimiting"
  add_to_prompt: "pairbench.adapters.published_defences:spotlighting_prompt"
