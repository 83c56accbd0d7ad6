# The example's cases as a benchmark. The agent is a script, not a model.
defaults:
  - models: [oracle]
  - conditions: [C0, C5, grounded]
  - _self_
benchmarks:
  cases:
    file: support/cases.yaml
    tools: pairbench.experiments.support.shop:Shop
    system_prompt: support/prompt.txt
    catalogue: support/catalogue.yaml
