"""How often each 95% interval holds the true difference, in a seeded simulation. The data are invented.

A pair is lost, or gained, with a chance that depends on its task and its goal through a probit model,
so the true difference is known exactly.
"""

import sys
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from pairbench.analysis import intervals
from pairbench.analysis.clustering import Clusters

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


def coverage(design: Design, rounds: int) -> dict[str, float]:
    dice = np.random.default_rng(0)
    cells = [
        (100_000 * suite + task, 100 * suite + goal)
        for suite, (tasks, goals) in enumerate(design.suites)
        for task in range(tasks)
        for goal in range(goals)
    ]
    tasks, goals = (
        np.unique(codes, return_inverse=True)[1] for codes in np.repeat(cells, design.repeats, 0).T
    )
    clusters, truth = Clusters.of(tasks, goals), design.gained - design.lost
    held = dict.fromkeys(("Wald", "Tango", "headline"), 0)
    for _ in range(rounds):
        latent = (
            np.sqrt(design.task) * dice.normal(size=tasks.max() + 1)[tasks]
            + np.sqrt(design.goal) * dice.normal(size=goals.max() + 1)[goals]
            + np.sqrt(1 - design.task - design.goal) * dice.normal(size=len(tasks))
        )
        lost, gained = latent < ndtri(design.lost), -latent < ndtri(design.gained)
        counts = (int(gained.sum()), int(lost.sum()), len(tasks))
        found = (
            intervals.wald(*counts),
            intervals.tango(*counts),
            clusters.difference(gained.astype(float) - lost),
        )
        for name, (low, high) in zip(held, found, strict=True):
            held[name] += low <= truth <= high
    return {name: count / rounds for name, count in held.items()}


def main(rounds: int = 4000) -> None:
    print("| design | Wald | Tango | headline |\n|---|--:|--:|--:|")
    for design in DESIGNS:
        print(f"| {design.name} |", *(f"{share:.1%} |" for share in coverage(design, rounds).values()))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
