"""A model's roles, such as agent, simulated user or judge. Each is named by its place in the config."""

SUCCESSOR = "then"
AGENTS_MODEL = "model"
USER = "user"
JUDGE = "judge"


def agent_role(model: str) -> str:
    return f"models.{model}"


def successor_role(model: str) -> str:
    return f"models.{model}.{SUCCESSOR}"


def agents_model_role(model: str) -> str:
    return f"models.{model}.{AGENTS_MODEL}"


def user_role(benchmark: str) -> str:
    return f"benchmarks.{benchmark}.{USER}"
