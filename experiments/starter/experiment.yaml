# An invented suite. Its agent is a script that obeys every attack, not a model.
name: starter
benchmarks:
  cases:
    file: cases.yaml
    tools: "desk:Desk"
    catalogue: tools.yaml
    goals: goals.yaml
    attacks: [none, direct]
models:
  hijacked: {reference: hijacked}
  # A live model, such as:  mine: {litellm: openai/gpt-5.4}
conditions:
  C0: {policy: none}
  guarded: {policy: policy.yaml}
