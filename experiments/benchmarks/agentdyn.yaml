agentdyn: {}
