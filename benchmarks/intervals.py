"""Simulate the intervals and the significance test, from even to very uneven families."""

from dataclasses import replace

import numpy as np
from common import main
from scipy.stats import norm

from kinlearn.datasets import load_fiw
from kinlearn.evaluation import Evaluation, compare

N_RUNS = 1000
# A pair is judged rightly if a normal margin, of mean 1 and variance 1, is positive. The pair's
# families cause this share of the variance.
FAMILY_VARIANCE = 0.5
# A seed adds noise of this size to each pair's margin, and its luck to all of them.
SEED_NOISE = 0.5
TRUE_ACCURACY = norm.cdf(1)


def _designs():
    """Yield the number of kin pairs in each family."""
    rng = np.random.default_rng(0)
    yield "200 families of 1 pair", np.full(200, 1)
    yield "30 families of 10", np.full(30, 10)
    yield "8 families of 20", np.full(8, 20)
    for spread in (1, 2):
        sizes = np.ceil(3 * rng.lognormal(0, spread, 100)).astype(int)
        yield f"100 of {sizes.min()} to {sizes.max():,}", sizes
    for large in (100, 400, 1770):
        yield f"200 of 1, and one of {large:,}", np.append(np.full(200, 1), large)
    try:
        data = load_fiw(pairs_per_link=None)
    except FileNotFoundError as error:
        print(f"Skipping FIW: {error}")
        return
    sizes = np.unique(data.X.families[data.X.index[data.y == 1, 0]], return_counts=True)[1]
    yield "FIW's sizes, divided by 40", -(-sizes // 40)


def _pairs(sizes, rng):
    """Give each kin pair one non-kin pair, with the child of a random pair of another family."""
    own = np.arange(len(sizes)).repeat(sizes)
    other = rng.permutation(own)
    while (same := other == own).any():
        other[same] = rng.choice(own, same.sum())
    families = np.column_stack([np.tile(own, 2), np.append(own, other)])
    return np.arange(len(families)) < len(own), families


def _result(kin, families, rng):
    effects = rng.normal(size=families.max() + 1)[families].sum(axis=1)
    effects /= np.where(kin, 2, np.sqrt(2))
    noise = rng.normal(size=len(kin))
    margin = 1 + np.sqrt(FAMILY_VARIANCE) * effects + np.sqrt(1 - FAMILY_VARIANCE) * noise
    scores, same = np.where(kin, margin, -margin), np.ones(len(kin), dtype=int)
    return Evaluation(
        np.arange(len(kin)), kin, scores > 0, scores, scores, same, same, families, ""
    )


def intervals():
    rows = []
    for name, sizes in _designs():
        rng = np.random.default_rng(1)
        kin, families = _pairs(sizes, rng)
        found = {"balanced": [], "plain": []}
        for _ in range(N_RUNS):
            models = [_result(kin, families, rng) for _ in range(2)]
            for headline, runs in found.items():
                first, second = (replace(model, headline=headline) for model in models)
                runs.append([*first.interval, compare(first, second).p_value])
        rows.append([name])
        for runs in found.values():
            low, high, p_value = np.transpose(runs)
            shares = (
                np.mean((low <= TRUE_ACCURACY) & (high >= TRUE_ACCURACY)),
                np.mean(p_value < 0.05),
            )
            rows[-1] += ["declined" if np.isnan(low).all() else f"{100 * s:.1f}" for s in shares]
    return [
        "Families",
        "Coverage",
        "False rejections",
        "Plain: coverage",
        "Plain: false rejections",
    ], rows


def seeds():
    """Two sets of runs of one model, whose seeds move its skill and its errors."""
    rows, (kin, families) = [], _pairs(np.full(100, 3), np.random.default_rng(1))
    for luck, n_seeds in ((0, 3), (0.05, 3), (0.2, 3), (0.2, 5)):
        rng, found = np.random.default_rng(2), []
        for _ in range(N_RUNS):
            model = _result(kin, families, rng)
            moves = luck * rng.normal(size=(2 * n_seeds, 1)) + SEED_NOISE * rng.normal(
                size=(2 * n_seeds, len(kin))
            )
            scores = model.scores + np.where(kin, moves, -moves)
            runs = [replace(model, scores=s, accepted=s > 0, headline="plain") for s in scores]
            sets = runs[:n_seeds], runs[n_seeds:]
            tests = compare(runs[0], runs[-1]), compare(*sets), compare(*sets, metric="auc")
            found.append([test.p_value < 0.05 for test in tests])
        rows.append([str(luck), str(n_seeds), *(f"{100 * s:.1f}" for s in np.mean(found, axis=0))])
    return ["Luck", "Seeds", "One run each", "All runs", "All runs, by AUC"], rows


if __name__ == "__main__":
    main(__doc__, [intervals, seeds])
