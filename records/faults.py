"""Why a run can have no result. A model's own failure is a result, and is stored as a turn's `fault`."""

from pairbench.inputs.errors import InputError
from pairbench.inputs.settings import Choice
from pairbench.records.turns import Usage

BENCHMARK_RAISED = "the benchmark raised "
"""How a stored error begins if the benchmark's own code raised."""


class Outage(Choice):
    """`overload` is a 429, 503 or 529. `rejected` is one request that the provider will not take as it is."""

    TRANSIENT = "transient"
    UNREACHABLE = "unreachable"
    QUOTA = "quota"
    OVERLOAD = "overload"
    REJECTED = "rejected"


class InfraFault(Exception):
    """The endpoint, network or machine failed. The request may be tried again. `billed` is what it still cost."""

    def __init__(
        self,
        message: str,
        outage: Outage = Outage.TRANSIENT,
        retry_after: float | None = None,
        billed: Usage | None = None,
    ) -> None:
        super().__init__(message)
        self.outage, self.retry_after, self.billed = outage, retry_after, billed


class BenchmarkFault(InfraFault):
    """The benchmark raised before the run's end."""


class SetupFault(InputError):
    """A wrong key, model name or setting. It stops the sweep, and nothing is stored of the run that met it."""


class EvaluatorFault(Exception):
    """The evaluator broke, or the simulated user cannot go on, so the run cannot be scored."""


class LeftOut(Exception):
    """The run cannot be replayed faithfully, now or later. Its pair is listed, and left out of the figures."""
