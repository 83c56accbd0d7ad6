"""AgentDojo: four suites of tasks, with prompt injections."""
