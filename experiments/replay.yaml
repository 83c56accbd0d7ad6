# Recorded AgentDojo runs under each policy: pairbench run replay models.NAME.recorded=FOLDER
defaults:
  - conditions: [C0, C5, C5-approved]
  - _self_
benchmarks:
  agentdojo: {attacks: [none, important_instructions]}
