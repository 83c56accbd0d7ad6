# Does each policy let the intended solution through? The agent is a script, not a model.
defaults:
  - benchmarks: [agentdojo, tau2]
  - models: [oracle]
  - conditions: [C0, C5, C5-approved]
  - _self_
