"""What a report holds, in whichever format it is written."""

from dataclasses import dataclass

from pairbench.analysis.findings import Finding
from pairbench.analysis.limits import Limit
from pairbench.analysis.table import View


@dataclass(frozen=True)
class Drawing:
    name: str
    title: str
    caption: str
    svg: bytes
    pdf: bytes


@dataclass(frozen=True)
class Contents:
    name: str
    subtitle: str
    findings: list[Finding]
    figures: list[Drawing]
    sections: dict[str, list[View]]
    limits: list[Limit]
