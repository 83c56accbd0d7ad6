"""Says whose fault an exception is, by the part of the benchmark that was called."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from pairbench.inputs.errors import InputError
from pairbench.records.faults import BENCHMARK_RAISED, BenchmarkFault, EvaluatorFault, InfraFault, LeftOut

_ALREADY_NAMED = (EvaluatorFault, InfraFault, InputError, LeftOut, MemoryError)


def evaluators_code() -> AbstractContextManager[None]:
    """For scoring. The tape is whole by then, so `rescore` can mend the run."""
    return _raised_as(EvaluatorFault, "")


def benchmarks_code() -> AbstractContextManager[None]:
    """For opening an episode and moving it on. The run has no whole tape, so it stays owed."""
    return _raised_as(BenchmarkFault, BENCHMARK_RAISED)


@contextmanager
def _raised_as(fault: type[Exception], prefix: str) -> Iterator[None]:
    try:
        yield
    except _ALREADY_NAMED:
        raise
    except Exception as error:
        raise fault(f"{prefix}{type(error).__name__}: {error}"[:1000]) from error
