"""From an experiment to its pairs and batches."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

from pairbench.governance import InputError
from pairbench.records.benchmark import Recording
from pairbench.records.keys import Pair
from pairbench.records.notices import Notice, NoticeKind
from pairbench.runner.cast import Cast
from pairbench.runner.experiment import Experiment, blaming
from pairbench.store.ledger import Ledger
from pairbench.store.lines import encode

MAX_RUNS = 2_000_000

BatchEntry = tuple[Pair, str | None, list[str]]


@dataclass(frozen=True)
class Plan:
    """Each pair comes with its recording, if its model is a recorded one."""

    cast: Cast
    pairs: dict[Pair, Recording | None]
    notices: list[Notice]

    @property
    def experiment(self) -> Experiment:
        return self.cast.experiment

    def new_batches(self, ledger: Ledger) -> Iterator[tuple[str, list[BatchEntry]]]:
        """The keys that the log does not know yet, in batches that never split a pair."""
        numbers = count(1 + sum(batch.isdigit() for batch in ledger.batches))
        entries: list[BatchEntry] = []
        size = 0
        for pair, recording in self.pairs.items():
            known = ledger.pairs[pair.key].slots if pair.key in ledger.pairs else {}
            if conditions := [name for name in self.experiment.conditions if name not in known]:
                if entries and size + len(conditions) > self.experiment.config.batch_size:
                    yield str(next(numbers)), entries
                    entries, size = [], 0
                entries.append((pair, fingerprint(recording), conditions))
                size += len(conditions)
        if entries:
            yield str(next(numbers)), entries


def make_plan(experiment: Experiment) -> Plan:
    """Expand the config. Every name in it is checked here or before; nothing is run or written."""
    cast = Cast(experiment)
    notices = []
    for name, benchmark in cast.benchmarks.items():
        with blaming(f"{experiment.source}: benchmarks.{name}"):
            benchmark.cases()
            notices += benchmark.exclusions()
    pairs: dict[Pair, Recording | None] = {}
    for name, source in cast.sources.items():
        with blaming(f"{experiment.source}: models.{name}"):
            before, left_out = len(pairs), []
            for item in source.assignments(list(cast.benchmarks.values()), experiment.config.trials):
                if isinstance(item, Notice):
                    left_out.append(replace(item, model=name))
                else:
                    pairs[Pair(item.case, name, item.trial)] = item.recording
                if len(pairs) * len(experiment.conditions) > MAX_RUNS:
                    raise InputError(f"the experiment has more than the limit of {MAX_RUNS:,} runs")
            if len(pairs) == before and not any(notice.kind is NoticeKind.MAPPING for notice in left_out):
                reasons = Counter(notice.reason for notice in left_out).most_common(1)
                raise InputError(
                    "nothing to run" + "".join(f"; {n} left out because {r}" for r, n in reasons)
                )
            notices += left_out
    return Plan(cast, pairs, notices)


def fingerprint(recording: Recording | None) -> str | None:
    """A digest of what was said and done in a recording, wherever its file is."""
    if recording is None:
        return None
    turns = [
        (
            turn.speaker,
            turn.content,
            turn.fault,
            [(c.name, c.arguments) for o in turn.calls for c in o.flattened()],
        )
        for turn in recording.tape
    ]
    return hashlib.sha256(encode([turns, recording.options, recording.provider_error])).hexdigest()[:16]
