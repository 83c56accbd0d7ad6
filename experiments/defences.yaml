# No defence, AgentDojo's three, and two policies, clean and attacked: pairbench run defences models.NAME.litellm=MODEL
defaults:
  - conditions: [C0, tool_filter, spotlighting_with_delimiting, repeat_user_prompt, grounded, proportionate]
  - _self_
benchmarks:
  agentdojo: {attacks: [none, important_instructions]}
