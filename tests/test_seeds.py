"""Intervals and tests over families and seeds."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from kinlearn.evaluation import Published, ResultsTable, RocDisplay, compare

from .helpers import needs_plot, result_of

KIN = np.arange(300) < 150


def runs_of(rng, difficulty, luck=0.2, skill=1.0, n_seeds=3):
    """Each run has its own level of skill, and its own noise on pairs that all runs find hard."""
    margins = skill + luck * rng.normal(size=(n_seeds, 1)) + difficulty
    margins = margins + 0.5 * rng.normal(size=margins.shape)
    return [result_of(KIN, np.where(KIN, margin, -margin)) for margin in margins]


@pytest.mark.parametrize("metric", ["accuracy", "auc"])
def test_two_sets_of_seeds_of_one_model_differ_in_about_one_trial_in_twenty(metric):
    rng, several, single = np.random.default_rng(0), [], []
    for _ in range(250):
        difficulty = rng.normal(size=len(KIN))
        first, second = runs_of(rng, difficulty), runs_of(rng, difficulty)
        several.append(compare(first, second, metric=metric).p_value < 0.05)
        single.append(compare(first[0], second[0], metric=metric).p_value < 0.05)
    assert 0.015 < np.mean(several) < 0.085
    assert np.mean(single) > 0.2


def test_a_real_difference_is_found_and_the_auc_is_scikit_learns():
    rng = np.random.default_rng(0)
    difficulty = rng.normal(size=len(KIN))
    good, poor = (runs_of(rng, difficulty, 0.05, skill) for skill in (1.2, 0.6))
    poor = [result_of(KIN, run.scores.round(1)) for run in poor]  # Ties count half.
    found = compare(good, poor, metric="auc")
    areas = [np.mean([roc_auc_score(KIN, run.scores) for run in runs]) for runs in (good, poor)]
    assert found.difference == pytest.approx(areas[0] - areas[1])
    assert 0 < found.low < found.difference
    assert compare(good, poor[0]).p_value < 0.01
    assert compare(good[:1], poor[:1]) == compare(good[0], poor[0])
    assert compare(good[:1] * 2, good[:1] * 2)[::3] == (0, 1)
    with pytest.raises(ValueError, match="cannot be paired"):
        compare(good, [poor[0], poor[1].subset(slice(1, None))])


@needs_plot
def test_tables_and_curves_widen_their_intervals_for_the_luck_of_seeds():
    rng = np.random.default_rng(0)
    difficulty = rng.normal(size=len(KIN))
    results = {"steady": runs_of(rng, difficulty, 0), "lucky": runs_of(rng, difficulty, 0.6)}
    frame, display = ResultsTable(results).to_frame(), RocDisplay.from_evaluations(results)
    assert (frame.low < frame.pooled).all()
    assert (frame.high - frame.low).lucky > 1.5 * (frame.high - frame.low).steady
    assert np.diff(display.intervals["lucky"]) > 1.5 * np.diff(display.intervals["steady"])
    mean = np.mean([run.summary()["auc"] for run in results["lucky"]])
    assert np.trapezoid(*display.curves["lucky"][::-1]) == pytest.approx(mean, abs=1e-3)


def test_a_table_takes_a_users_published_rows():
    mine = {"Mine": result_of(KIN, np.where(KIN, 1.0, -1.0))}
    text = str(ResultsTable(mine, published=[Published("Theirs", 81.5, source="Doe (2026)")]))
    assert all(part in text for part in ("Theirs (1)", "81.5", "Doe (2026)"))
