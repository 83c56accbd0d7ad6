"""AgentDyn, a fork of AgentDojo, from a checkout."""
