"""Benchmarks and model sources by name. Each is imported only when a config asks for it."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pairbench.inputs.errors import InputError, unknown
from pairbench.inputs.exiting import keep_last_collection
from pairbench.inputs.python_names import load_object, with_folder, without_folder
from pairbench.records.benchmark import Benchmark
from pairbench.records.source import ModelSource

BENCHMARKS = "pairbench.benchmarks"
MODELS = "pairbench.models"


@cache
def registered(group: str) -> dict[str, EntryPoint]:
    return {point.name: point for point in sorted(entry_points(group=group))}


def benchmark_class(name: str, reference: object = None) -> type[Benchmark]:
    """`reference` is the entry's setting `benchmark`: `module:Class`, or another registered name."""
    if isinstance(reference, str) and ":" in reference:
        found = load_object(with_folder(reference))
        if not (isinstance(found, type) and issubclass(found, Benchmark)):
            raise InputError(
                f"{without_folder(reference)} must be a subclass of pairbench.records.benchmark.Benchmark"
            )
        if missing := sorted(found.__abstractmethods__):
            raise InputError(f"{without_folder(reference)} lacks these methods: {', '.join(missing)}")
        return found
    registered_class: type[Benchmark] = _load(BENCHMARKS, "benchmark", str(reference or name))
    return registered_class


def is_built_in(name: str, reference: object = None) -> bool:
    """Whether `benchmark_class` would give one of pairbench's own. Nothing is imported."""
    point = registered(BENCHMARKS).get(str(reference or name))
    return point is not None and _is_ours(point)


def source_class(name: str) -> type[ModelSource]:
    found: type[ModelSource] = _load(MODELS, "model source", name)
    return found


def _load(group: str, kind: str, name: str) -> Any:
    if name not in registered(group):
        raise InputError(unknown(kind, name, registered(group)))
    point = registered(group)[name]
    if not _is_ours(point):
        keep_last_collection()
    return point.load()


def _is_ours(point: EntryPoint) -> bool:
    return point.module.startswith("pairbench.")
