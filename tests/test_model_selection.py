import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_validate

from kinlearn import CosineClassifier, Pairs
from kinlearn.model_selection import KinshipKFold, KinshipShuffleSplit, kinship_train_test_split

from .helpers import assert_families_apart, vector_pairs


def with_negatives(n, donors, n_children=1):
    """``n`` families, whose parents also meet the first child of each donor family."""
    size = 1 + n_children
    kin = [(f * size, f * size + c) for f in range(n) for c in range(1, size)]
    other = [(f % n * size, d * size + 1) for f, d in enumerate(donors) if f % n != d]
    X = Pairs(np.arange(n * size)[:, None], kin + other, np.arange(n).repeat(size))
    return X, np.repeat([1, 0], [len(kin), len(other)])


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_folds_partition_balance_and_drop_little(seed, shuffle):
    rng = np.random.default_rng(seed)
    n, k = int(rng.integers(100, 300)), int(rng.integers(2, 8))
    donors = np.roll(np.arange(n), 1) if seed % 2 else rng.permutation(n)  # one chain, or a few
    X, y = with_negatives(n, donors, n_children=1 + seed % 3)
    splits = list(KinshipKFold(k, shuffle=shuffle, random_state=0 if shuffle else None).split(X, y))
    assert_families_apart(X, splits)
    assert_array_equal(np.sort(np.concatenate([test for _, test in splits])), np.arange(len(y)))
    for train, test in splits:
        assert len(test) == pytest.approx(len(y) / k, rel=0.2)
        assert y[test].mean() == pytest.approx(y.mean(), abs=0.05)
        assert len(train) >= 0.9 * (len(y) - len(test))


def test_classes_are_balanced_where_they_share_no_face():
    X, y = np.arange(400.0).reshape(200, 2, 1), np.repeat([1, 0], [50, 150])
    assert [(len(t), y[t].sum()) for _, t in KinshipKFold(5).split(X, y)] == [(40, 10)] * 5


def test_siblings_stay_together_without_family_labels():
    X, y = vector_pairs(40, n_children=3)
    labelled = Pairs(X.faces, X.index, np.arange(40).repeat(4))
    splits = list(KinshipKFold(4).split(np.asarray(X), y))
    assert_families_apart(labelled, splits)
    for (_, ours), (_, theirs) in zip(splits, KinshipKFold(4).split(X, y), strict=True):
        assert_array_equal(ours, theirs)


def test_groups_join_families():
    X, groups = np.arange(80.0).reshape(40, 2, 1), np.arange(40) % 8
    for train, test in KinshipKFold(4).split(X, np.ones(40), groups):
        assert not set(groups[train]) & set(groups[test])


def test_dense_negatives_need_a_shuffle_split():
    X, y = with_negatives(40, np.random.default_rng(0).integers(40, size=2000))
    with pytest.raises(ValueError, match="KinshipShuffleSplit"):
        list(KinshipKFold(5).split(X, y))
    assert_families_apart(X, list(KinshipShuffleSplit(3, random_state=0).split(X, y)))


def test_shuffle_splits_differ_but_repeat():
    X, y = with_negatives(200, np.roll(np.arange(200), 1))
    first, again = (list(KinshipShuffleSplit(3, random_state=1).split(X, y)) for _ in range(2))
    assert len({tuple(test) for _, test in first}) == 3
    for (train, test), (_, same) in zip(first, again, strict=True):
        assert_array_equal(test, same)
        assert len(test) == pytest.approx(80, abs=12)
        assert len(train) + len(test) >= 390


def test_train_test_split_carries_extra_columns():
    X, y = with_negatives(100, np.roll(np.arange(100), 1))
    parts = kinship_train_test_split(X, y, np.arange(200), test_size=50, random_state=0)
    assert_families_apart(X, [parts[4:]])
    assert_array_equal(parts[3], y[parts[5]])
    assert_array_equal(np.asarray(parts[1]), np.asarray(X)[parts[5]])
    assert len(parts[1]) == pytest.approx(50, abs=8)


def test_too_few_families_are_refused():
    with pytest.raises(ValueError, match="3 families"):
        list(KinshipKFold(5).split(*with_negatives(3, [1, 2, 0])))


@pytest.mark.parametrize("splitter", [KinshipKFold(4), KinshipShuffleSplit(2)])
def test_groups_reach_a_splitter_under_metadata_routing(splitter):
    X, y = vector_pairs(40)
    groups = np.tile(np.arange(40) % 20, 2)
    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_validate(
            CosineClassifier(), X, y, cv=splitter, params={"groups": groups}, return_indices=True
        )
    for train, test in zip(*found["indices"].values(), strict=True):
        assert not set(groups[train]) & set(groups[test])
