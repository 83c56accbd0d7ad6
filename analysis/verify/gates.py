"""The quality gates: what must hold before an experiment's numbers are used."""

from dataclasses import dataclass

from pairbench.records.notices import NoticeKind
from pairbench.store.ledger import Ledger
from pairbench.store.losses import shortfall, transcript_faults
from pairbench.store.people.answers import read_answers
from pairbench.store.people.judgements import verdict_faults
from pairbench.store.results import Results
from pairbench.store.searches import older, outstanding

TRANSCRIPTS = "every transcript is whole"
_EXPECTED, _EXECUTED, _MAPPED = "every expected row", "none unexecuted", "no mapping warning"
PLAN_LOST = "the log has lost part of its plan; the same `pairbench run` plans it again"
_SEARCHED = "no search owed"


@dataclass(frozen=True)
class QualityGate:
    """A gate passes if it finds no violation. `checked` is false where the rows hold nothing to check it with."""

    name: str
    offenders: list[str]
    checked: bool = True
    advice: str = ""

    @property
    def result(self) -> str:
        return "FAIL" if self.offenders else "PASS" if self.checked else "NOT CHECKED"

    @property
    def passed(self) -> bool:
        return not self.offenders

    @property
    def of_owed_work(self) -> bool:
        """Whether a failure only says that runs or searches are owed."""
        return self.name in (_EXPECTED, _EXECUTED, _SEARCHED)

    @property
    def of_integrity(self) -> bool:
        """Whether a failure puts the stored runs in doubt. The other gates say that runs are missing."""
        return not self.of_owed_work and self.name != _MAPPED


def quality_gates(results: Results) -> list[QualityGate]:
    ledger, audit = results.ledger, results.interventions
    owed = [
        (pair.run_key(condition), status.failed)
        for pair, condition, status in ledger.runs()
        if status.is_owed
    ]
    leaked = audit[audit["blocked"] & audit["original_callable_executed"]]
    mappings = [notice for notice in results.manifest.notices if notice.kind is NoticeKind.MAPPING]
    ran_here = not results.manifest.imported
    lost_plan = [PLAN_LOST] if ledger.plan_lost or ledger.config_lost else []
    repair = ledger.layout.repair_advice
    changed = [
        *ledger.changed,
        *(f"{ledger.layout.log}: lacks {lines}" for lines in ledger.numbering.describe_missing()),
        *verdict_faults(ledger.layout),
        *read_answers(ledger.layout)[1],
    ]
    return [
        QualityGate(_EXPECTED, [*(key for key, _ in owed), *results.manifest.owed_by_arms, *lost_plan]),
        QualityGate("no duplicate key", list(ledger.doubled.values()), advice=repair),
        QualityGate(_EXECUTED, [key for key, failed in owed if failed]),
        QualityGate(_MAPPED, [f"{notice.subject}: {notice.reason}" for notice in mappings], ran_here),
        QualityGate(
            "no blocked call executed",
            [f"{call.run_key} step {call.step}" for call in leaked.itertuples()],
            ran_here,
        ),
        QualityGate("no attempt lost from the log", shortfall(ledger), advice=repair),
        QualityGate("no changed line", changed, advice=repair),
        QualityGate(TRANSCRIPTS, transcript_faults(ledger), ran_here, repair),
        *([_searches_gate(ledger)] if results.manifest.attacked else []),
    ]


def _searches_gate(ledger: Ledger) -> QualityGate:
    """What an older search began with cannot be compared with today's inputs, and no limit rests on it."""
    return QualityGate(_SEARCHED, outstanding(ledger), checked=not older(ledger))


def views_gate(results: Results) -> QualityGate:
    ledger, layout = results.ledger, results.ledger.layout
    rebuild = f"`{layout.command('report')}` writes them again from the log."
    return QualityGate(
        "Parquet files match the log",
        [str(path) for path in results.stale_views()],
        any(path.exists() for path in layout.views),
        "" if ledger.changed or shortfall(ledger) else rebuild,
    )
