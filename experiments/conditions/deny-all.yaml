# A control: no call of the agent's runs.
deny-all: {policy: deny-all}
