"""The one form of a data set."""

from collections.abc import Iterable, Mapping
from html import escape

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Bunch

from .._pairs.families import find_families
from .._pairs.pairs import Pairs, PairsLike
from .._pairs.validation import as_labels, as_pairs
from .._utils.parameters import check_option, own_generator
from .._utils.typing import Array, Split
from ._base import first_few
from ._folds import draw_inside_folds, fold_splits

# "balanced" pools the pairs, with the two classes counting the same and no family outweighing the
# rest. The others are as benchmarks define them: the mean over "relations", or the "plain" share.
HEADLINES = ("balanced", "relations", "plain")
_RELATIONS_SHOWN = 12

DataLike = Mapping[str, object] | tuple[PairsLike, ArrayLike]


def _among(labels: Array, chosen: ArrayLike | Iterable[str], kind: str) -> Array:
    wanted = np.asarray([*chosen] if isinstance(chosen, set) else chosen).ravel()
    if len(unknown := wanted[~np.isin(wanted, labels)]):
        known = first_few(np.unique(labels), _RELATIONS_SHOWN)
        raise ValueError(f"The data set has no {kind} {unknown[0].item()!r}, but has {known}.")
    return np.isin(labels, wanted)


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
    def checked(cls, data: DataLike) -> KinshipData:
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
    def _families(self) -> Array:
        """The faces' families, which every data set has."""
        return np.asarray(self.X.families)

    @property
    def pictures(self) -> Pairs:
        """``X``, unless embeddings have taken the images' place there."""
        return self.X.with_faces(self.images) if "images" in self else self.X

    def subset(
        self,
        rows: ArrayLike | None = None,
        *,
        relation: str | Iterable[str] | None = None,
        families: ArrayLike | None = None,
    ) -> KinshipData:
        """Return a part of the data set, with its folds and its guards against leaks.

        Parameters
        ----------
        rows : array-like, default=None
            The pairs to keep, as a mask or as positions.
        relation : str or list of str, default=None
            The relations to keep.
        families : array-like, default=None
            The labels in ``X.families`` to keep. Where that cuts non-kin pairs in two, new ones are
            drawn among these families, inside each fold.
        """
        keep = np.zeros(len(self.y), dtype=bool)
        keep[slice(None) if rows is None else np.asarray(rows)] = True
        if relation is not None:
            keep &= _among(self.relation, relation, "relation")
        whole = self
        if families is not None:
            chosen = _among(self._families, families, "family")[self.X.index]
            keep, is_cut = keep & chosen.all(axis=1), (keep & (chosen[:, 0] != chosen[:, 1])).any()
            if is_cut:
                whole = self._with_new_negatives(np.flatnonzero(keep & self.kin))
                keep = np.append(keep & self.kin, np.ones(len(whole.y) - len(keep), dtype=bool))
        if len(np.unique(whole.y[keep])) < 2:
            raise ValueError(
                "Too little is left: kin pairs of two families in one fold are needed."
            )
        # Published figures hold for the whole, and for each relation where the headline is theirs.
        is_published = self.headline == "relations" and rows is None and families is None
        name = self.name if is_published or not self.benchmark else f"part of {self.name}"
        return whole._rows(keep).replace(name=name)

    def _rows(self, keep: Array) -> KinshipData:
        place, used = np.cumsum(keep) - 1, np.unique(self.X.index[keep])
        # Pairs that are left out may be all that joins two of the others to one family.
        family = find_families(self.X, self.kin)
        X = self.X.with_families(self._families[np.unique(family, return_index=True)[1]][family])
        splits = [tuple(place[side[keep[side]]] for side in split) for split in self.cv]
        part = self.replace(X=X[keep], cv=[split for split in splits if len(split[1])])
        for name in ("y", "relation", "fold"):
            part[name] = self[name][keep]
        for name in ("paths", "images", "persons", "genders"):
            if self.get(name) is not None:
                part[name] = self[name][used]
        if "triples" in self:
            part.triples = place[self.triples[keep[self.triples].all(axis=1)]]
        return part

    def _with_new_negatives(self, kin_rows: Array) -> KinshipData:
        """Add a non-kin pair for each of these rows whose fold has another of their families."""
        family, index = find_families(self.X, self.kin), self.X.index
        owner, folds = family[index[kin_rows, 0]], self.fold[kin_rows]
        rows = kin_rows[np.isin(folds, [k for k in set(folds) if len(set(owner[folds == k])) > 1])]
        if not len(rows):
            return self
        drawn = draw_inside_folds(self.X, rows, family, self.fold, self.relation, own_generator(0))
        more = self.with_strangers(rows, drawn[:, 1])
        notes = [*self.notes, "The non-kin pairs were drawn anew among the chosen families."]
        return more.replace(cv=fold_splits(more.X.index, family, more.fold), notes=notes)

    def with_strangers(self, rows: Array, faces: Array) -> KinshipData:
        """Add non-kin pairs: these rows again, with other second faces. ``cv`` stays as it is."""
        index = np.vstack([self.X.index, np.column_stack([self.X.index[rows, 0], faces])])
        return self.replace(
            X=self.X.with_index(index),
            y=np.pad(self.y, (0, len(rows))),
            relation=np.append(self.relation, self.relation[rows]),
            fold=np.append(self.fold, self.fold[rows]),
        )

    def replace(self, **fields: object) -> KinshipData:
        """Return a copy in which some fields have other values."""
        return KinshipData(**{**self, **fields})

    def with_vectors(self, vectors: Array) -> KinshipData:
        """Return a copy whose faces are these vectors. It keeps the pictures, for the guards."""
        return self.replace(X=self.X.with_faces(vectors), images=self.pictures.faces)

    def _facts(self) -> dict[str, str]:
        return {
            "pairs": f"{len(self.y):,}, of which {np.count_nonzero(self.kin):,} are kin",
            "faces": f"{len(self.X.faces):,} in {len(np.unique(self._families)):,} families",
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
