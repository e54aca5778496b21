"""The one form of a data set."""

from collections.abc import Iterable, Mapping
from html import escape

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Bunch

from .._pairs.families import find_families
from .._pairs.pairs import Pairs, PairsLike
from .._pairs.validation import as_labels, as_pairs
from .._utils.parameters import check_option
from .._utils.typing import Array, Split
from ._base import first_few

# "balanced" pools the pairs, with the two classes counting the same and no family outweighing the
# rest. The others are as benchmarks define them: the mean over "relations", or the "plain" share.
HEADLINES = ("balanced", "relations", "plain")
_RELATIONS_SHOWN = 12

DataLike = Mapping[str, object] | tuple[PairsLike, ArrayLike]


class KinshipData(Bunch):
    """What every loader returns: a ``Bunch`` with :ref:`these fields <bunch>`."""

    X: Pairs
    y: Array
    relation: Array
    fold: Array
    cv: list[Split]
    name: str
    benchmark: str | None
    headline: str
    notes: Iterable[str]

    @classmethod
    def checked(cls, data: DataLike) -> "KinshipData":
        """Validate a data set or a plain ``(X, y)``, once, and give each face its ``family``."""
        fields = dict(zip("Xy", data, strict=True)) if isinstance(data, tuple) else data
        defaults = {"cv": None, "name": "", "benchmark": None, "headline": "balanced", "notes": ()}
        result = cls(**{**defaults, **fields})
        if isinstance(data, cls) and "family" in data:
            return result
        if "images" in result:
            result.images = result.pictures[:].faces
        result.X = as_pairs(result.X)
        result.y = 1 * as_labels(result.y, n_pairs := len(result.X))[0]
        for name, default in (("relation", "all"), ("fold", 1)):
            result[name] = np.asarray(result.get(name, np.full(n_pairs, default)))
            if result[name].shape != (n_pairs,):
                raise ValueError(f"X holds {n_pairs} pairs, but {name} {result[name].size} labels.")
        check_option("headline", result.headline, HEADLINES)
        result.family = find_families(result.X, result.kin)
        return result

    @property
    def kin(self) -> Array:
        """Which pairs are kin."""
        return self.y > 0

    @property
    def pictures(self) -> Pairs:
        """``X``, unless embeddings have taken the images' place there."""
        return self.X.with_faces(self.images) if "images" in self else self.X

    def replace(self, **fields: object) -> "KinshipData":
        """Return a copy in which some fields have other values."""
        return KinshipData(**{**self, **fields})

    def with_vectors(self, vectors: Array) -> "KinshipData":
        """Return a copy whose faces are these vectors. It keeps the pictures, for the guards."""
        return self.replace(X=self.X.with_faces(vectors), images=self.pictures.faces)

    def _facts(self) -> dict[str, str]:
        return {
            "pairs": f"{len(self.y):,}, of which {np.count_nonzero(self.kin):,} are kin",
            "faces": f"{len(self.X.faces):,} in {len(np.unique(self.X.families)):,} families",
            "relations": first_few(np.unique(self.relation).tolist(), _RELATIONS_SHOWN),
            "folds": str(len(self.cv)),
            "fields": ", ".join(self),
        }

    def __repr__(self) -> str:
        facts = (f"  {name}: {value}" for name, value in self._facts().items())
        return "\n".join([self.name, *facts, *(f"  {note}" for note in self.notes)])

    def _repr_html_(self) -> str:
        rows = (f"<tr><th>{k}</th><td>{escape(v)}</td></tr>" for k, v in self._facts().items())
        text = escape(" ".join([self.DESCR, *self.notes]))
        return f"<b>{escape(self.name)}</b><table>{''.join(rows)}</table><p>{text}</p>"
