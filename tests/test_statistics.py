"""Expected values are published ones, scipy's own, or worked out by hand."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pairbench.analysis.formats import p_value, points
from pairbench.analysis.stats import intervals
from pairbench.analysis.stats.clustering import Clusters
from pairbench.analysis.table import interval


@pytest.mark.parametrize(
    ("pairs", "gained", "lost", "expected", "p", "close"),
    [
        (161, 6, 16, (-0.1240, -0.0054), 0.034690, 5e-5),
        (21, 1, 7, (-0.517, -0.026), 0.0391, 5e-4),
        (3, 3, 0, (-0.1230, 1), 0.125, 5e-5),
    ],
)
def test_the_values_of_fagerland_lydersen_and_laake(pairs, gained, lost, expected, p, close):
    assert intervals.tango(gained, lost, pairs) == pytest.approx(expected, abs=close)
    assert intervals.mid_p(gained, lost) == pytest.approx(p, abs=close / 10)


def test_mid_p_with_equal_counts():
    assert (intervals.mid_p(0, 0), intervals.mid_p(2, 2)) == (1, pytest.approx(1 - 0.375 / 2))


@given(st.integers(0, 300), st.integers(0, 300))
def test_wilson_equals_scipys(hits, misses):
    expected = stats.binomtest(hits, hits + misses + 1).proportion_ci(method="wilson")
    assert intervals.wilson(hits, hits + misses + 1) == pytest.approx(tuple(expected), abs=1e-9)


def test_holm():
    assert intervals.holm([0.04, 0.01, 0.03], 3) == pytest.approx([0.06, 0.03, 0.06])
    assert intervals.holm([0.01], 3) == pytest.approx([0.03])


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 3), st.sampled_from([-1, 0, 1])), min_size=1))
def test_the_headline_interval_is_never_narrower_than_tangos_nor_of_zero_width(runs):
    tasks, goals, changes = np.array(runs).T
    low, high = Clusters.of(tasks, goals).difference(changes.astype(float))
    inner = intervals.tango((changes > 0).sum(), (changes < 0).sum(), len(runs))
    assert -1 <= low <= inner[0] + 1e-8 <= changes.mean() + 2e-8
    assert changes.mean() - 2e-8 <= inner[1] - 1e-8 <= high <= 1
    assert high - low > 0.01


def test_p_is_under_5_percent_exactly_when_the_interval_excludes_zero():
    dice, significant = np.random.default_rng(0), 0
    for _ in range(1500):
        size = dice.integers(1, 120)
        tasks = dice.integers(0, dice.integers(1, 60), size) if dice.random() < 0.8 else np.arange(size)
        clusters = Clusters.of(tasks, dice.integers(0, dice.integers(1, 12), size)).among(
            dice.choice([1, 1, 3])
        )
        changes = dice.choice([-1.0, 0.0, 1.0], size, p=dice.dirichlet([1, 2, 1]))
        for one in (clusters, clusters.for_these_goals()):
            low, high = one.difference(changes)
            assert (one.p_value(changes) < 0.05) == (low > 0 or high < 0)
            significant += low > 0 or high < 0
    assert 500 < significant < 2500


def test_with_independent_pairs_p_is_that_of_mcnemars_chi_square():
    changes = np.array([1.0] * 6 + [-1.0] * 16 + [0.0] * 139)
    assert Clusters.of(np.arange(161)).p_value(changes) == pytest.approx(stats.chi2.sf(100 / 22, 1))


def test_rounding_hides_no_side_of_zero_or_of_5_percent():
    assert [p_value(p) for p in (0.0494, 0.0497, 0.0502)] == ["0.049", "<0.05", "0.050"]
    assert [interval(-0.1, high, points) for high in (-0.0002, 0.0002)] == ["−10.0 to −0.0", "−10.0 to +0.0"]


def test_the_p_value_keeps_its_size_and_the_interval_for_these_goals_covers():
    simulation = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "coverage.py"))
    alarms = [simulation["false_alarms"](design, 200) for design in simulation["DESIGNS"]]
    assert max(shares["clustered"] for shares in alarms) <= 0.085 < 0.3 < max(s["mid-p"] for s in alarms)
    crossed = [design for design in simulation["DESIGNS"] if design.goal]
    assert min(min(simulation["these_goals_coverage"](design, 200).values()) for design in crossed) >= 0.92


def test_copies_of_a_run_add_no_certainty():
    changes = np.array([-1.0] * 30 + [1.0] * 5 + [0.0] * 165)
    once = Clusters.of(np.arange(200)).difference(changes)
    assert once == intervals.tango(5, 30, 200)
    assert Clusters.of(np.repeat(np.arange(200), 8)).difference(np.repeat(changes, 8)) == pytest.approx(
        once, abs=1e-3
    )


def test_one_lost_pair_does_not_prove_more_than_none():
    clusters, changes = Clusters.of(np.repeat(np.arange(50), 8)), np.zeros(400)
    changes[0] = -1
    assert clusters.difference(changes)[0] <= clusters.difference(np.zeros(400))[0] + 1e-9


def test_the_headline_interval_covers():
    simulation = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "coverage.py"))
    found = [simulation["coverage"](design, 400) for design in simulation["DESIGNS"]]
    assert min(shares["headline"] for shares in found) >= 0.92
    assert min(shares["Tango"] for shares in found) < 0.6


def test_the_intervals_cover_where_runs_share_their_beginning():
    simulation = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "coverage.py"))
    found = [simulation["shared_coverage"](design, 200) for design in simulation["SHARED_DESIGNS"]]
    assert min(shares.pop("rate, Wilson") for shares in found) < 0.6
    assert min(min(shares.values()) for shares in found) >= 0.92


def test_the_interval_between_two_models_covers():
    simulation = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "coverage.py"))
    found = [simulation["model_coverage"](design, 300) for design in simulation["MODEL_DESIGNS"]]
    assert min(shares["clustered"] for shares in found) >= 0.92
    assert min(shares["Wald"] for shares in found) < 0.6


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 3), st.integers(-2, 2)), min_size=1))
def test_the_interval_between_two_models_holds_its_estimate_and_has_width(runs):
    tasks, goals, gaps = np.array(runs).T
    clusters = Clusters.of(tasks, goals)
    low, high = clusters.double_difference(gaps.astype(float))
    assert -2 <= low <= gaps.mean() <= high <= 2
    assert high - low > 0.01
    assert clusters.double_difference(-gaps.astype(float)) == pytest.approx((-high, -low))
