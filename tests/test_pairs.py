import pickle

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kinlearn import Pairs, draw_negatives
from kinlearn._pairs.validation import as_pairs


@pytest.mark.parametrize(
    "rows",
    [[2, 0], slice(1, 3), np.array([True, False, True]), (np.array([1]), ...), 1, np.s_[:, 0]],
)
def test_indexing_agrees_with_the_array(rows):
    pairs = Pairs(np.arange(10.0).reshape(5, 2), [[0, 1], [0, 2], [3, 4]])
    assert_array_equal(np.asarray(pairs[rows]), np.asarray(pairs)[rows])


def test_indexing_drops_unused_faces_with_their_families():
    pairs = Pairs(np.eye(4), [[0, 1], [2, 3]], list("aabb"))[[1]]
    assert_array_equal(pairs.faces, np.eye(4)[2:])
    assert pairs.families.tolist() == ["b", "b"]


def test_steps_never_see_faces_that_no_pair_uses():
    assert len(as_pairs(Pairs(np.eye(4), [[0, 1]])).faces) == 2


def test_identical_faces_and_paths_are_merged():
    assert len(as_pairs(np.eye(3)[[[0, 1], [0, 2]]]).faces) == 3
    assert len(as_pairs([["a.jpg", "b.jpg"], ["./a.jpg", "c.jpg"]]).faces) == 3


def test_paths_keep_three_dimensions_and_survive_an_array():
    pairs = Pairs(["a.jpg", "b.jpg"], [[0, 1]])
    assert pairs.shape == np.asarray(pairs).shape == (1, 2, 1)
    assert as_pairs(np.asarray(pairs)).faces.tolist() == ["a.jpg", "b.jpg"]


def test_the_hash_follows_the_files(tmp_path):
    file = tmp_path / "a.jpg"
    file.write_bytes(b"one")
    pairs = Pairs([file], [[0, 0]])
    before = joblib.hash(pairs)
    assert joblib.hash(pairs) == before
    file.write_bytes(b"another")
    assert joblib.hash(pairs) != before
    assert pickle.loads(pickle.dumps(pairs)).faces[0] == file


@pytest.mark.parametrize(
    ("index", "families", "message"),
    [
        ([[0, 3]], None, "numbered 0 to 2"),
        ([[0, -1]], None, "numbered 0 to 2"),
        ([0, 1], None, r"\(n_pairs, 2\)"),
        ([[0.0, 1.0]], None, "integers"),
        ([[0, 1]], [1, 2], "each of the 3 faces"),
    ],
)
def test_bad_pairs_are_refused(index, families, message):
    with pytest.raises(ValueError, match=message):
        Pairs(np.eye(3), index, families)


def kin_only(sizes):
    family = np.repeat(np.arange(len(sizes)), sizes)
    index = np.arange(2 * len(family)).reshape(-1, 2)
    return Pairs(np.arange(index.size)[:, None], index, family.repeat(2)), family


@pytest.mark.parametrize("seed", range(8))
def test_negatives_cross_families_but_not_folds(seed):
    rng = np.random.default_rng(seed)
    pairs, family = kin_only(1 + rng.geometric(0.3, 40) ** rng.integers(1, 3))
    relation = rng.integers(3, size=len(pairs))
    X, y = draw_negatives(pairs, fold=family % 4, relation=relation, random_state=seed)
    first, second = X.families[X.index[y == 0]].T
    assert (first != second).all()
    assert_array_equal(first % 4, second % 4)
    assert_array_equal(X.index[y == 0, 0], X.index[y == 1, 0])


def test_each_child_is_as_frequent_among_negatives_and_keeps_its_relation():
    pairs, _ = kin_only([2] * 50)
    relation = np.arange(100) % 2
    X, y = draw_negatives(pairs, relation=relation)
    assert sorted(X.index[y == 0, 1]) == sorted(X.index[y == 1, 1])
    assert_array_equal(relation[X.index[y == 0, 1] // 2], relation)


def test_one_family_has_no_negatives():
    with pytest.raises(ValueError, match="one family"):
        draw_negatives(kin_only([3])[0])
