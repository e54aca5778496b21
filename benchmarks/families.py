"""Who is who among RFIW's validation faces: their photos, spouses, groups, sex, age and pose.

Sex, age and pose are model-labelled, by functions that serve these measurements alone.
"""

from collections import defaultdict
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from kinlearn import Pairs
from kinlearn._networks import yunet
from kinlearn._networks.files import pinned_network
from kinlearn._pairs.balance import sample_rows
from kinlearn._pairs.pairs import unpaired
from kinlearn.datasets import load_rfiw
from kinlearn.datasets._members import person_of, read_members
from kinlearn.features import DeepFeatures
from kinlearn.preprocessing import FaceCropper

GROUPS = {"C": "Caucasian", "AA": "African", "A": "Asian"}
PAIRS_PER_FAMILY, PAIRS_PER_FAMILY_IN_ONE_PHOTO = 150, 20
PROBE_FACES, PROBE_AXES = 6000, 256

subset = cache(load_rfiw)
aligned = FaceCropper(112, framing="arcface").transform


def photos_of(paths):
    """P00009_face3.jpg was cut from the photo P00009."""
    return np.array([f"{Path(p).parts[-3]}/{Path(p).name.split('_')[0]}" for p in paths])


def pairs_in_one_photo(paths):
    faces = defaultdict(list)
    for face, photo in enumerate(photos_of(paths)):
        faces[photo].append(face)
    return np.array([pair for own in faces.values() for pair in combinations(own, 2)])


class Validation:
    """All validation faces, aligned, and pairs of them as rows of ``faces``."""

    def __init__(self):
        self.data = subset("validation")
        self.root = Path(self.data.paths[0]).parents[2]
        self.paths = np.array(sorted(map(str, self.root.glob("F*/MID*/*.jpg"))))
        self.families = np.array([Path(path).parts[-3] for path in self.paths])
        self.family = np.unique(self.families, return_inverse=True)[1]
        self.photos, self.persons = photos_of(self.paths), np.array([*map(person_of, self.paths)])
        self.faces = aligned(unpaired(self.paths, cropped=True)).faces
        self.listed = self.paths.searchsorted(self.data.paths.astype(str))[self.data.X.index]

    def pairs(self, index):
        return Pairs(self.faces, index, self.families, cropped=True)

    def apart(self, index):
        return index[np.not_equal(*self.photos[index.T])]

    def at_most(self, limit, index):
        """Keep a large family from outweighing the rest."""
        return index[sample_rows(self.family[index[:, 0]], limit, np.random.RandomState(0))]

    def in_one_photo(self, index):
        """Return the pairs of faces that show the persons of some pairs in one photo."""
        linked, together = set(map(frozenset, self.persons[index])), pairs_in_one_photo(self.paths)
        found = together[[frozenset(pair) in linked for pair in self.persons[together]]]
        return self.at_most(PAIRS_PER_FAMILY_IN_ONE_PHOTO, found)

    def spouses(self):
        """The parents of the true triples."""
        data = subset("validation", triples=True)
        real = data.triples[data.y[data.triples[:, 0]] == 1]
        return self.paths.searchsorted(data.paths.astype(str))[
            np.unique(data.X.index[real, 0], axis=0)
        ]

    def relatives_by_group(self):
        """Return KFC's kin pairs from different photographs, by the group that it gives them."""
        (file,) = self.root.parents[1].rglob("val_kin_race.txt")
        rows = np.array([line.split() for line in file.read_text().splitlines()])
        paths = [[str(self.root.joinpath(*n.split("/")[-3:])) for n in row[:2]] for row in rows]
        index = self.paths.searchsorted(paths)
        return {
            name: self.at_most(PAIRS_PER_FAMILY, self.apart(index[rows[:, -1] == key]))
            for key, name in GROUPS.items()
        }

    def sex_and_age(self):
        """Return whether each face looks male, and the share of the faces that look younger.

        Both are linear in the published SFace's last map. They are fitted on training faces: to
        the genders in ``mid.csv``, and to tell parent from child within one photo.
        """
        paths = np.sort(subset("train").paths.astype(str))[:PROBE_FACES]
        persons = np.array([*map(person_of, paths)])
        genders, ties = read_members(Path(paths[0]).parents[2], {p[:5] for p in persons})
        network, pca = (
            DeepFeatures("sface", focus=0.5, mirror=False),
            PCA(PROBE_AXES, random_state=0),
        )
        theirs = pca.fit_transform(network.transform(aligned(unpaired(paths, cropped=True))).faces)
        theirs, ours = (
            f / theirs.std() for f in (theirs, pca.transform(network.transform(self.faces)))
        )
        is_male = LogisticRegression(C=0.01).fit(theirs, [genders.get(p) == "m" for p in persons])
        together = np.vstack([pairs := pairs_in_one_photo(paths), pairs[:, ::-1]])
        gaps = np.subtract(
            *theirs[together[[ties.get((*p,)) == "parent" for p in persons[together]]].T]
        )
        is_older = LogisticRegression(C=0.001).fit([*gaps, *-gaps], np.repeat([1, 0], len(gaps)))
        return is_male.predict(ours), is_older.decision_function(ours).argsort().argsort() / len(
            ours
        )

    def turns(self):
        """Return how far each nose lies to one side, in widths between the eyes."""

        def turn(face):
            padded = np.pad(face, [(8, 8), (8, 8), (0, 0)])
            for found in yunet.detect(pinned_network("yunet"), padded, 0.3, merge=True):
                left, right, nose, *mouth = found.landmarks
                return ((nose - np.mean([left, right, *mouth])) / (right - left)).real
            return 0.0

        return np.array([*map(turn, self.faces)])


validation = cache(Validation)
