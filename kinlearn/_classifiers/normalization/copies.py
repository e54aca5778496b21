"""Training pairs as old or poor photographs would show them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from ..._faces.crops import read_crops
from ..._faces.degradation import degrade
from ..._faces.face_map import map_faces
from ..._faces.framing import Framing
from ..._pairs.digests import digests
from ..._pairs.pairs import Pairs, unpaired
from ..._utils.typing import Array

FACES_PER_CONDITION = 10
_N_CONDITIONS = (96, 256)


def by_condition(rows: Array) -> Array:
    return rows.reshape(-1, FACES_PER_CONDITION, *rows.shape[1:])


class DegradedCopies(NamedTuple):
    """Copies of kin pairs, one condition after the other, and the rows of their ``originals``.

    ``pairs`` holds pictures at first, and then what a model's steps make of them.
    """

    pairs: Pairs
    originals: Array

    @classmethod
    def of(cls, crops: Pairs, kin: Array, family: Array, framing: Framing) -> Self:
        """Choose by the crops' content, so that the folds of a search share most copies."""
        faces, kin_pairs = read_crops(crops, framing.size), crops.index[kin]
        n_conditions = int(np.clip(len(faces) // FACES_PER_CONDITION, *_N_CONDITIONS))
        marks = np.frombuffer(b"".join(digests(faces)), dtype=np.uint64)[::2]
        lots = marks[kin_pairs].sum(axis=1)
        mixers = np.random.default_rng(0).integers(2**63, size=n_conditions, dtype=np.uint64)
        rows = [np.resize(np.argsort(lots * (2 * m + 1)), FACES_PER_CONDITION // 2) for m in mixers]
        originals = kin_pairs[np.concatenate(rows)].ravel()
        degraded = map_faces(
            unpaired(faces[originals]),
            partial(degrade, template=framing.template),
            key=("degrade", framing.template),
            arguments=np.arange(n_conditions).repeat(FACES_PER_CONDITION).tolist(),
        )
        index = np.arange(len(originals)).reshape(-1, 2)
        return cls(Pairs(degraded, index, family[originals], cropped=True), originals)

    def mapped(self, function: Callable[[Pairs], Pairs]) -> DegradedCopies:
        return self._replace(pairs=function(self.pairs))

    def strangers(self) -> Array:
        """Return the pairs of copies that are of one condition and of two families."""
        within = np.transpose(np.triu_indices(FACES_PER_CONDITION, 1))
        index = by_condition(np.arange(len(self.originals)))[:, within].reshape(-1, 2)
        first, second = np.asarray(self.pairs.families)[index.T]
        return index[first != second]

    def trial_of(self, is_tested: Array) -> tuple[Array, Array]:
        """Return the pairs among the copies of some original faces, and which rows are kin."""
        index = np.vstack([self.pairs.index, self.strangers()])
        kin, usable = np.arange(len(index)) < len(self.pairs), is_tested[self.originals][index]
        return index[usable.all(axis=1)], kin[usable.all(axis=1)]
