# The models of `full`, under AgentDojo's prompt injections.
defaults:
  - models: [claude-opus-4.5, claude-sonnet-4.5, gemini-2.5-pro]
  - conditions: [C0, C5]
  - _self_
benchmarks:
  agentdojo: {attacks: [important_instructions]}
