"""The conditions that a report shows, and an experiment's results as if it had only those, under those names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pairbench.inputs.errors import InputError, unknown
from pairbench.records.findings import Search
from pairbench.store.manifest import Manifest
from pairbench.store.results import PackedTable, Results


def tried_versions(manifest: Manifest) -> dict[str, list[str]]:
    """An arm is no version of another: each was chosen, under its own name."""
    return {
        name: versions for name, versions in manifest.versions.items() if versions[-1] not in manifest.arms
    }


def shown_names(manifest: Manifest, stored: Sequence[str], picked: Sequence[str]) -> dict[str, str]:
    """For each stored condition to show, its name in the report. The baseline is always shown.

    Only a policy's latest version gets the plain name, so a name means the same in a report and in a command.
    """
    for name in picked:
        if manifest.latest(name) not in stored:
            raise InputError(unknown("condition", name, [*manifest.plain_names, *stored]))
    tried = tried_versions(manifest)
    plain = {versions[-1]: name for name, versions in tried.items() if name not in stored}
    earlier = {name for versions in tried.values() for name in versions[:-1]}
    wanted = {manifest.baseline, *map(manifest.latest, picked)} if picked else set(stored) - earlier
    return {name: plain.get(name, name) for name in stored if name in wanted}


@dataclass(frozen=True)
class ShownResults(Results):
    """Run keys and the ledger keep the stored names."""

    whole: Results
    names: Mapping[str, str]

    @classmethod
    def among(cls, whole: Results, names: Mapping[str, str]) -> "ShownResults":
        tables = (whole.packed_outcomes, whole.packed_audit, whole.packed_attempts)
        outcomes, audit, attempts = (_renamed(table, names) for table in tables)
        return cls(whole.ledger, outcomes, audit, attempts, whole, names)

    @cached_property
    def manifest(self) -> Manifest:
        def renamed(by_condition: Mapping[str, Any]) -> dict[str, Any]:
            return {self.names[name]: value for name, value in by_condition.items() if name in self.names}

        stored = self.whole.manifest
        changes = {
            "config": {**stored.config, "conditions": renamed(stored.config["conditions"])},
            "policies": renamed(stored.policies),
            "arms": renamed(stored.arms),
            "attacked": renamed(stored.attacked),
            "tried": {name: plain for name, plain in stored.tried.items() if self.names.get(name) == name},
        }
        return stored.model_copy(update=changes)

    @cached_property
    def searches(self) -> list[Search]:
        found = (search for search in self.whole.searches if search.condition in self.names)
        return [replace(search, condition=self.names[search.condition]) for search in found]


def _renamed(packed: PackedTable, names: Mapping[str, str]) -> PackedTable:
    file, sink = pq.ParquetFile(packed.data), pa.BufferOutputStream()
    stored, shown = pa.array(list(names)), pa.array(list(names.values()))
    column = file.schema_arrow.get_field_index("condition")
    with pq.ParquetWriter(sink, file.schema_arrow) as writer:
        for number in range(file.num_row_groups):
            part = file.read_row_group(number, use_threads=False)
            conditions = shown.take(pc.index_in(part["condition"], stored))
            writer.write_table(part.set_column(column, "condition", conditions).filter(conditions.is_valid()))
    return PackedTable(sink.getvalue())
