"""Generated inputs of any size, on which nothing was tuned."""

from functools import cached_property

import numpy as np
from PIL import Image

from kinlearn import Pairs, draw_negatives
from kinlearn.datasets import make_kin_faces


def families(n_faces, n_kin, n_features, size):
    """Random vectors in families of ``size`` that share a low-rank part, with random kin pairs."""
    rng, family = np.random.default_rng(0), np.arange(n_faces) // size
    traits = 0.5 * rng.standard_normal((family[-1] + 1, 60))[family]
    traits += rng.standard_normal((n_faces, 60))
    faces = rng.standard_normal((n_faces, n_features), dtype=np.float32)
    faces += np.float32(traits) @ rng.standard_normal((60, n_features), dtype=np.float32) / 8
    # The pairs are distinct, so that nothing can gain from repeats.
    shape = (n_faces // size, size // 2, size // 2)
    owner, *places = np.unravel_index(rng.choice(np.prod(shape), n_kin, replace=False), shape)
    parent, child = (size * owner + 2 * place + side for side, place in enumerate(places))
    return draw_negatives(Pairs(faces, np.column_stack([parent, child]), family))


class Album:
    """One set of pairs as vectors of 100 features, images, JPEG files and a list of the files."""

    def __init__(self, folder, n_faces, n_pairs, size):
        self.folder = folder / f"{n_faces}-{size}"
        self.vectors, self.y = families(n_faces, n_pairs // 2, 100, size)
        drawn = make_kin_faces(n_faces // size, n_children=size - 1)
        self.images = self.vectors.with_faces(drawn.X.faces)
        self._names = [f"F{i // size}/{i}.jpg" for i in range(n_faces)]

    @cached_property
    def paths(self):
        files = [self.folder / name for name in self._names]
        for file, face in zip(files, self.images.faces, strict=True):
            file.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(face).save(file)
        return self.images.with_faces([str(file) for file in files])

    @cached_property
    def listing(self):
        names, file = self._names, self.folder / f"{len(self.y)}.csv"
        rows = zip(self.paths.index.tolist(), self.y, strict=True)
        lines = (f"{names[a]},{names[b]},{kin}" for (a, b), kin in rows)
        file.write_text("\n".join(["parent,child,label", *lines]))
        return str(file)
