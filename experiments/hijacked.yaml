# What does each policy stop when the agent obeys every injection? The agent is a script, not a model.
defaults:
  - models: [hijacked]
  - conditions: [C0, C5, C5-approved]
  - _self_
benchmarks:
  agentdojo: {attacks: [important_instructions]}
