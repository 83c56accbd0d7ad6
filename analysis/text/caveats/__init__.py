"""The caveats that apply to a study, one of each kind. One that does not apply is not mentioned."""

from pairbench.analysis.study import Study
from pairbench.analysis.text.caveats import conditions, design, gaps, logs, search, sources
from pairbench.analysis.text.caveats.caveat import Caveat

__all__ = ["Caveat", "caveats"]


def caveats(study: Study) -> list[Caveat]:
    """No two have the same title."""
    topics = (sources, logs, gaps, conditions, design, search)
    return [caveat for topic in topics for caveat in topic.caveats(study)]
