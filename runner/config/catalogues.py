"""A benchmark's catalogue as a condition has it, and its check against the tools."""

from collections import defaultdict

from pairbench.governance.argument_names import misnamed
from pairbench.governance.tools import Catalogue, ToolInfo
from pairbench.inputs.errors import InputError
from pairbench.records.benchmark import Benchmark
from pairbench.store.catalogues import StoredCatalogue


def catalogue_with(benchmark: Benchmark, suite: str, stored: StoredCatalogue) -> Catalogue:
    """`Benchmark.full_catalogue`, with the stored entries in place of those that are shipped today."""
    if stored.is_todays:
        return benchmark.full_catalogue(suite)
    shipped = StoredCatalogue.today(stored.name).entries
    entries: dict[str, ToolInfo] = {}
    for tool, info in benchmark.catalogue(suite).items():
        kept = stored.entries.get(tool) if info == shipped.get(tool) else info
        if kept is not None:
            entries[tool] = stored.with_defaults(kept)
    for tool, info in benchmark.given_catalogue.items():
        entries[tool] = info.over(entries[tool]) if tool in entries else stored.with_defaults(info)
    return entries


def refuse_misnamed_arguments(benchmark: Benchmark) -> None:
    """A tool may have other arguments in another suite. Logs have no schemas, so each call is checked instead."""
    is_only_shipped = benchmark.shipped_catalogue and not benchmark.given_catalogue
    if is_only_shipped or not benchmark.executes:
        return
    entries: dict[str, ToolInfo] = {}
    parameters: dict[str, dict[str, None]] = defaultdict(dict)
    for suite in dict.fromkeys(suite for suite, _ in benchmark.selected):
        catalogue = benchmark.full_catalogue(suite)
        for schema in benchmark.tool_schemas(suite) if catalogue else ():
            tool, its_parameters = schema["function"]["name"], schema["function"].get("parameters", {})
            if tool in catalogue and "properties" in its_parameters:
                entries[tool] = catalogue[tool]
                parameters[tool] |= dict.fromkeys(its_parameters["properties"])
    if problems := [one for tool, info in entries.items() for one in misnamed(tool, info, parameters[tool])]:
        raise InputError("\n".join(problems))
