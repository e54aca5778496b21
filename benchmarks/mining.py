"""Does meta-mining help? These sections of ``papers.py`` repeat each run over seeds."""

import numpy as np
import torch
from data import KINFACEW, present
from sklearn.base import clone

from kinlearn import DSMMClassifier, Pairs, make_verifier

SEEDS = range(3)


def _spread(values, scale=100):
    return f"{scale * np.mean(values):.1f} ± {scale * np.std(values, ddof=1):.1f}"


def _whitened_folds(data):
    """Yield each fold through the steps of the recipe "dsmm", which all variants then share."""
    steps = make_verifier("dsmm")[:-1]
    for train, test in data.cv:
        fitted = clone(steps)
        X_train = fitted.fit_transform(data.X[train], data.y[train])
        yield X_train, data.y[train], fitted.transform(data.X[test]), data.y[test]


def ablation():
    variants = {
        **{f"meta, C={c}": {"negative_ratio": c} for c in (1, 2, 4, 8)},
        "meta, C=4, balance=False": {"balance": False},
        "meta, C=4, independent negatives": {"negatives": "independent"},
        "fixed listed negatives": {
            "weighting": "constant",
            "negative_ratio": 1,
            "negatives": "listed",
        },
        "balanced batch": {"weighting": "constant", "negative_ratio": 1},
        **{f"constant, C={c}": {"weighting": "constant", "negative_ratio": c} for c in (2, 4, 8)},
        **{f"focal, C={c}": {"weighting": "focal", "negative_ratio": c} for c in (1, 4)},
        **{
            f"constant, C=4, {f} fusion": {"weighting": "constant", "module__fusion": f}
            for f in ("late", "early")
        },
    }
    sets = present(*KINFACEW)
    folds = [list(_whitened_folds(data)) for data in sets]

    def accuracy(params, splits):
        return np.mean([DSMMClassifier(**params).fit(X, y).score(*test) for X, y, *test in splits])

    rows = [
        [
            name,
            *(_spread([accuracy({**params, "random_state": s}, f) for s in SEEDS]) for f in folds),
        ]
        for name, params in variants.items()
    ]
    return ["Variant", *(data.name for data in sets)], rows if sets else []


def _corrupt(X, y, rng):
    """Give a fifth of the kin pairs another's child, and trust another fifth."""
    wrong, trusted, *_ = np.array_split(rng.permutation(np.flatnonzero(y)), 5)
    index = X.index.copy()
    index[wrong, 1] = np.roll(index[wrong, 1], 1)
    return Pairs(X.faces, index), wrong, np.isin(np.arange(len(y)), trusted)


def corrupted_labels():
    variants = {
        "miner": {},
        "miner, balance=False": {"balance": False},
        "frozen miner": {"miner_lr": 0},
        "constant weights": {"weighting": "constant"},
    }
    rows = []
    for data in present("KinFaceW-II"):
        steps = make_verifier("dsmm")[:-1]
        found = {name: [] for name in variants}
        for seed in range(5):
            for train, test in data.cv:
                y = data.y[train]
                X, wrong, trusted = _corrupt(data.X[train], y, np.random.default_rng(seed))
                X, X_test = steps.fit_transform(X, y), steps.transform(data.X[test])
                for name, params in variants.items():
                    net = DSMMClassifier(random_state=seed, **params).fit(X, y, trusted)
                    logits = torch.tensor(net.pair_similarity(X), dtype=torch.float32)
                    weights = net.miner_.cpu()(logits, torch.ones_like(logits)).detach().numpy()
                    right = np.setdiff1d(np.flatnonzero(y), wrong)
                    ratio = weights[wrong].mean() / weights[right].mean()
                    found[name].append((net.score(X_test, data.y[test]), ratio))
        for name, runs in found.items():
            by_seed = np.reshape(runs, (5, -1, 2)).mean(axis=1)
            rows.append([name, *map(_spread, by_seed.T)])
    return ["Weighting", "Accuracy", "Weight of a wrong label, % of a right one"], rows
