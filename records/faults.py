"""What a live model source raises. A fault of the model's own is not among them: that is a turn."""

from pairbench.governance.errors import InputError
from pairbench.governance.settings import Choice


class Outage(Choice):
    TRANSIENT = "transient"
    UNREACHABLE = "unreachable"
    QUOTA = "quota"


class InfraFault(Exception):
    """The endpoint, network or machine failed. The request may be tried again."""

    def __init__(
        self, message: str, outage: Outage = Outage.TRANSIENT, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.outage, self.retry_after = outage, retry_after


class SetupFault(InputError):
    """A wrong key, model name or setting. No run can succeed until the user fixes it."""
