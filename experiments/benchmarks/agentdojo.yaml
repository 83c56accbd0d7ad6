agentdojo: {}
