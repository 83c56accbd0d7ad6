# What an experiment file gets for a group that it does not mention.
benchmarks: [agentdojo]
conditions: [C0, C5]
models: []
