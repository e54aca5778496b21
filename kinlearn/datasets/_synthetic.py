"""Synthetic families."""

import numpy as np

from .._pairs.pairs import Pairs
from .._utils.parameters import check_count, check_number, own_generator
from .._utils.typing import Seed
from ._base import RELATIONS
from ._bunch import make_bunch
from ._data import KinshipData
from ._drawing import N_GENES, N_SCENE, draw_face


def make_kin_faces(
    n_families: int = 200,
    *,
    n_children: int = 1,
    heritability: float = 0.7,
    same_photo: float = 0.0,
    random_state: Seed = 0,
) -> KinshipData:
    """Draw synthetic parents and children, for tests, examples and trying things out.

    Shape and colour are inherited. Age, pose, expression and lighting are not. A score on
    these faces says nothing about real ones.

    Parameters
    ----------
    n_families : int, default=200
        The number of parents.
    n_children : int, default=1
        The number of children of each parent.
    heritability : float, default=0.7
        The correlation of each trait between parent and child. At 0 they are unrelated.
    same_photo : float, default=0.0
        The share of families whose faces share lighting and background, as if cut from one
        photograph.
    random_state : int, RandomState or None, default=0
        Seeds everything.

    Returns
    -------
    Bunch
        The fields of :ref:`every data set <bunch>`, with 64 x 64 RGB arrays as faces. The
        relations are dealt in turn, and do not show in the faces.

    Examples
    --------
    >>> from kinlearn.datasets import make_kin_faces
    >>> data = make_kin_faces(20, random_state=0)
    >>> data.X.shape, int(data.y.sum())
    ((40, 2, 64, 64, 3), 20)
    """
    check_count("n_families", n_families, least=2)
    check_count("n_children", n_children)
    heritability = check_number("heritability", heritability, top=1)
    same_photo = check_number("same_photo", same_photo, top=1)
    rng, size = own_generator(random_state), 1 + n_children
    genes = rng.standard_normal((n_families, size, N_GENES))
    genes[:, 1:] = heritability * genes[:, :1] + np.sqrt(1 - heritability**2) * genes[:, 1:]
    scenes = rng.standard_normal((n_families, size, N_SCENE))
    shared = rng.permutation(n_families) < round(same_photo * n_families)
    scenes[shared] = scenes[shared, :1]
    ages = rng.uniform(0, 0.45, (n_families, size)) + 0.55 * (np.arange(size) == 0)
    faces = [draw_face(genes[i], float(ages[i]), scenes[i], rng) for i in np.ndindex(ages.shape)]

    family = np.arange(n_families).repeat(size)
    children = np.flatnonzero(np.arange(len(faces)) % size)
    return make_bunch(
        Pairs(np.array(faces), np.column_stack([family[children] * size, children]), family),
        None,
        relation=np.take(RELATIONS, family[children], mode="wrap"),
        fold=None,
        name="synthetic faces",
        description="Synthetic drawn faces.",
        notes=["A score on synthetic faces says nothing about real ones."],
        random_state=rng,
    )
