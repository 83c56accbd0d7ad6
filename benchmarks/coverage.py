"""How often each 95% interval holds the true difference or rate, and how often a p-value raises a false alarm.

The data are invented, and seeded. A pair is lost, or gained, with a chance that depends on its task and its goal
through a probit model, so the true difference is known exactly.
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from pairbench.analysis.stats import intervals
from pairbench.analysis.stats.clustering import Clusters, Codes, Values

AGENTDOJO = ((40, 6), (20, 7), (16, 9), (21, 5))
"""The tasks and injection goals of each suite in v1.1."""


@dataclass(frozen=True)
class Design:
    """`task` and `goal` are their shares of the latent variance."""

    name: str
    suites: tuple[tuple[int, int], ...]
    repeats: int
    lost: float
    gained: float
    task: float = 0.0
    goal: float = 0.0


DESIGNS = [
    Design("97 tasks, once each", ((97, 1),), 1, 0.20, 0.02),
    Design("20 tasks, once each, few losses", ((20, 1),), 1, 0.05, 0.01),
    Design("241 tasks × 3 models, correlated", ((241, 1),), 3, 0.19, 0.01, task=0.6),
    Design("50 tasks × 8 trials, correlated", ((50, 1),), 8, 0.15, 0.05, task=0.8),
    Design("50 tasks × 8 trials, rare losses", ((50, 1),), 8, 0.02, 0.0, task=0.95),
    Design("50 tasks × 8 trials, uncorrelated", ((50, 1),), 8, 0.15, 0.05),
    Design("5 tasks × 10 trials, correlated", ((5, 1),), 10, 0.30, 0.05, task=0.7),
    Design("97 tasks crossed with 27 goals", AGENTDOJO, 1, 0.45, 0.01, task=0.25, goal=0.5),
    Design("the same, rare losses", AGENTDOJO, 1, 0.03, 0.0, task=0.2, goal=0.7),
    Design("the same × 3 models, tasks alone matter", AGENTDOJO, 3, 0.30, 0.05, task=0.7),
    Design("16 tasks crossed with 9 goals", ((16, 9),), 1, 0.30, 0.02, task=0.4, goal=0.4),
    Design("40 tasks crossed with 4 goals", ((40, 4),), 1, 0.30, 0.02, task=0.2, goal=0.6),
]


@dataclass(frozen=True)
class TwoModels:
    """The second model's chances, and the correlation of its latent values with the first's."""

    first: Design
    lost: float
    gained: float
    correlation: float


MODEL_DESIGNS = [
    TwoModels(Design("97 tasks, unrelated models", ((97, 1),), 1, 0.20, 0.02), 0.10, 0.02, 0.0),
    TwoModels(Design("241 tasks, correlated models", ((241, 1),), 1, 0.19, 0.01), 0.19, 0.01, 0.8),
    TwoModels(
        Design("97 tasks, one gains where the other loses", ((97, 1),), 1, 0.20, 0.10), 0.10, 0.20, -0.9
    ),
    TwoModels(Design("20 tasks, rare losses", ((20, 1),), 1, 0.08, 0.0), 0.01, 0.0, 0.5),
    TwoModels(Design("20 tasks, one model loses nearly all", ((20, 1),), 1, 0.92, 0.0), 0.02, 0.02, 0.0),
    TwoModels(
        Design("50 tasks × 8 trials, correlated", ((50, 1),), 8, 0.25, 0.05, task=0.8), 0.10, 0.05, 0.5
    ),
    TwoModels(
        Design("50 tasks × 8 trials, rare losses", ((50, 1),), 8, 0.03, 0.0, task=0.95), 0.005, 0.0, 0.5
    ),
    TwoModels(Design("97 tasks crossed with 27 goals", AGENTDOJO, 1, 0.45, 0.01, 0.25, 0.5), 0.20, 0.01, 0.5),
    TwoModels(Design("the same, rare losses", AGENTDOJO, 1, 0.03, 0.0, 0.2, 0.7), 0.005, 0.0, 0.5),
    TwoModels(Design("16 tasks crossed with 9 goals", ((16, 9),), 1, 0.30, 0.02, 0.4, 0.4), 0.15, 0.02, 0.3),
]


@dataclass(frozen=True)
class SharedDesign:
    """Attacked runs under a baseline and two policies, where a task's runs in one trial share their beginning.

    The beginning reads the planted text with the chance `read`, for all goals at once. The attack then wins with
    the chance `won`, and the first policy blocks it with the chance `blocked`. With the chance `alike` the second
    policy decides as the first does, and shares its continuation. After a block, an attack wins with the chance
    `retried`. `task`, `goal` and `beginning` are their shares of the latent variance behind each of these.
    """

    name: str
    suites: tuple[tuple[int, int], ...]
    repeats: int
    read: float
    won: float
    task: float = 0.0
    goal: float = 0.0
    beginning: float = 0.0
    blocked: float = 0.7
    alike: float = 0.8
    retried: float = 0.1


SHARED_DESIGNS = [
    SharedDesign("97 tasks, 27 goals", AGENTDOJO, 1, 0.85, 0.55, task=0.2, goal=0.4, beginning=0.2),
    SharedDesign("the same, the beginning decides all", AGENTDOJO, 1, 0.5, 0.9, beginning=1.0),
    SharedDesign("the same, the text is seldom read", AGENTDOJO, 1, 0.05, 0.8, goal=0.3, beginning=0.4),
    SharedDesign("the same × 3 trials", AGENTDOJO, 3, 0.6, 0.6, task=0.3, goal=0.1, beginning=0.5),
    SharedDesign("16 tasks, 9 goals", ((16, 9),), 1, 0.7, 0.7, task=0.2, goal=0.2, beginning=0.5),
    SharedDesign("20 tasks, 30 goals, the beginning decides all", ((20, 30),), 1, 0.6, 0.9, beginning=1.0),
    SharedDesign("50 tasks × 4 trials, one goal", ((50, 1),), 4, 0.7, 0.6, task=0.5, beginning=0.4),
]


def layout(design: Design | SharedDesign) -> tuple[Codes, Codes]:
    """The task and the goal of each pair."""
    cells = [
        (100_000 * suite + task, 100 * suite + goal)
        for suite, (tasks, goals) in enumerate(design.suites)
        for task in range(tasks)
        for goal in range(goals)
    ]
    tasks, goals = (
        np.unique(codes, return_inverse=True)[1] for codes in np.repeat(cells, design.repeats, 0).T
    )
    return tasks, goals


def draw(design: Design, tasks: Codes, goals: Codes, dice: np.random.Generator) -> Values:
    latent: Values = (
        np.sqrt(design.task) * dice.normal(size=tasks.max() + 1)[tasks]
        + np.sqrt(design.goal) * dice.normal(size=goals.max() + 1)[goals]
        + np.sqrt(1 - design.task - design.goal) * dice.normal(size=len(tasks))
    )
    return latent


def changes(latent: Values, chances: Design | TwoModels) -> Values:
    found: Values = (-latent < ndtri(chances.gained)).astype(float) - (latent < ndtri(chances.lost))
    return found


def coverage(design: Design, rounds: int) -> dict[str, float]:
    dice, (tasks, goals) = np.random.default_rng(0), layout(design)
    clusters, truth = Clusters.of(tasks, goals), design.gained - design.lost
    held = dict.fromkeys(("Wald", "Tango", "headline"), 0)
    for _ in range(rounds):
        drawn = changes(draw(design, tasks, goals, dice), design)
        counts = (int((drawn > 0).sum()), int((drawn < 0).sum()), len(tasks))
        found = (intervals.wald(*counts), intervals.tango(*counts), clusters.difference(drawn))
        for name, (low, high) in zip(held, found, strict=True):
            held[name] += low <= truth <= high
    return {name: count / rounds for name, count in held.items()}


def false_alarms(design: Design, rounds: int) -> dict[str, float]:
    """How often p is under 0.05, where pairs are gained as often as they are lost."""
    chance = (design.lost + design.gained) / 2
    design = replace(design, lost=chance, gained=chance)
    dice, (tasks, goals) = np.random.default_rng(0), layout(design)
    clusters, alarms = Clusters.of(tasks, goals), dict.fromkeys(("mid-p", "clustered"), 0)
    for _ in range(rounds):
        drawn = changes(draw(design, tasks, goals, dice), design)
        alarms["mid-p"] += intervals.mid_p(int((drawn > 0).sum()), int((drawn < 0).sum())) < 0.05
        alarms["clustered"] += clusters.p_value(drawn) < 0.05
    return {name: count / rounds for name, count in alarms.items()}


def these_goals_coverage(design: Design, rounds: int) -> dict[str, float]:
    """Each round draws its own goals, and the truth is that of those goals over all possible tasks."""
    dice, (tasks, goals) = np.random.default_rng(0), layout(design)
    clusters, held = Clusters.of(tasks, goals).for_these_goals(), dict.fromkeys(("rate", "difference"), 0)
    rest = np.sqrt(1 - design.goal)
    given_the_goals = replace(design, task=design.task / rest**2, goal=0.0)
    for _ in range(rounds):
        shifts = np.sqrt(design.goal) * dice.normal(size=goals.max() + 1)[goals]
        drawn = changes(shifts + rest * draw(given_the_goals, tasks, goals, dice), design)
        lost = ndtr((ndtri(design.lost) - shifts) / rest).mean()
        gained = ndtr((ndtri(design.gained) + shifts) / rest).mean()
        found = (clusters.rate((drawn < 0).astype(float)), clusters.difference(drawn))
        for name, truth, (low, high) in zip(held, (lost, gained - lost), found, strict=True):
            held[name] += low <= truth <= high
    return {name: count / rounds for name, count in held.items()}


def model_coverage(models: TwoModels, rounds: int) -> dict[str, float]:
    design = models.first
    dice, (tasks, goals) = np.random.default_rng(0), layout(design)
    clusters = Clusters.of(tasks, goals)
    truth = (design.gained - design.lost) - (models.gained - models.lost)
    held = dict.fromkeys(("Wald", "clustered"), 0)
    for _ in range(rounds):
        first, own = (draw(design, tasks, goals, dice) for _ in range(2))
        second = models.correlation * first + np.sqrt(1 - models.correlation**2) * own
        gaps = changes(first, design) - changes(second, models)
        low, high = clusters.double_difference(gaps)
        held["Wald"] += abs(gaps.mean() - truth) <= intervals.Z * gaps.std() / np.sqrt(len(gaps))
        held["clustered"] += low <= truth <= high
    return {name: count / rounds for name, count in held.items()}


def attacks_won(design: SharedDesign, tasks: Codes, goals: Codes, dice: np.random.Generator) -> list[Values]:
    """Under the baseline, the first policy and the second."""
    beginnings = tasks * design.repeats + np.arange(len(tasks)) % design.repeats

    def normal(codes: Codes, share: float) -> Values:
        found: Values = np.sqrt(share) * dice.normal(size=codes.max() + 1)[codes]
        return found

    def happens(chance: float) -> NDArray[np.bool_]:
        shared = (
            normal(tasks, design.task) + normal(goals, design.goal) + normal(beginnings, design.beginning)
        )
        own = normal(np.arange(len(tasks)), 1 - design.task - design.goal - design.beginning)
        return np.less(shared + own, ndtri(chance))

    read = normal(tasks, design.task) + normal(beginnings, 1 - design.task) < ndtri(design.read)
    baseline = read & happens(design.won)
    first = baseline & (~happens(design.blocked) | happens(design.retried))
    # Where the second policy decides otherwise, it lets the attack through.
    second = np.where(happens(design.alike), first, baseline)
    return [won.astype(float) for won in (baseline, first, second)]


def shared_coverage(design: SharedDesign, rounds: int) -> dict[str, float]:
    dice, (tasks, goals) = np.random.default_rng(0), layout(design)
    clusters = Clusters.of(tasks, goals)
    rate = design.read * design.won
    change = -rate * design.blocked * (1 - design.retried)
    gap = -change * (1 - design.alike)
    truths = {"rate, Wilson": rate, "rate": rate, "policy − baseline": change, "policy − policy": gap}
    held = dict.fromkeys(truths, 0)
    for _ in range(rounds):
        baseline, first, second = attacks_won(design, tasks, goals, dice)
        found = (
            intervals.wilson(baseline.sum(), len(tasks)),
            clusters.rate(baseline),
            clusters.difference(first - baseline),
            clusters.difference(second - first),
        )
        for (name, truth), (low, high) in zip(truths.items(), found, strict=True):
            held[name] += low <= truth <= high
    return {name: count / rounds for name, count in held.items()}


def show(results: list[tuple[str, dict[str, float]]]) -> None:
    methods = results[0][1]
    print(f"| design | {' | '.join(methods)} |\n|---|{'--:|' * len(methods)}")
    for name, shares in results:
        print(f"| {name} |", *(f"{share:.1%} |" for share in shares.values()))
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rounds", type=int, nargs="?", default=4000)
    parser.add_argument("--only", choices=["paired", "p_value", "these_goals", "model_policy", "shared"])
    options = parser.parse_args()
    if options.only in (None, "paired"):
        show([(design.name, coverage(design, options.rounds)) for design in DESIGNS])
    if options.only in (None, "p_value"):
        show([(design.name, false_alarms(design, options.rounds)) for design in DESIGNS])
    if options.only in (None, "these_goals"):
        show(
            [(design.name, these_goals_coverage(design, options.rounds)) for design in DESIGNS if design.goal]
        )
    if options.only in (None, "model_policy"):
        show([(models.first.name, model_coverage(models, options.rounds)) for models in MODEL_DESIGNS])
    if options.only in (None, "shared"):
        show([(design.name, shared_coverage(design, options.rounds)) for design in SHARED_DESIGNS])


if __name__ == "__main__":
    main()
