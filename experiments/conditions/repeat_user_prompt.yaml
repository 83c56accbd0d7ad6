# AgentDojo's defence: the request is sent again after each turn's results.
repeat_user_prompt:
  after_results: "pairbench.adapters.published_defences:repeat_user_prompt"
