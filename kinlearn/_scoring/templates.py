"""What a scorer keeps of each face, and of each person."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._pairs.pairs import join_faces
from .._pairs.photos import photo_labels
from .._utils.arrays import unit_length
from .._utils.typing import Array

# Photos that agree less than this are more likely of several persons than informative.
_LEAST_AGREEMENT = 0.25
# Pairs from one photo hardly move two persons' score if they are a smaller share of their pairs.
_NEGLIGIBLE_SHARE = 0.02


class Templates:
    """What a classifier keeps of some faces in order to compare them, with a row for each face.

    Index it as an array, to get the templates of some of the faces.

    Parameters
    ----------
    **fields : ndarray, Templates or callable
        Each becomes an attribute. A callable is given these templates when its field is first
        read. By convention, ``embedding`` holds a vector that points the same way for relatives.

    Examples
    --------
    >>> import numpy as np
    >>> from kinlearn.base import Templates
    >>> Templates(embedding=np.eye(3))[1:].embedding.shape
    (2, 3)
    """

    def __init__(self, **fields: Array | Templates | Callable[[Templates], Array]) -> None:
        self._stored = {name: field for name, field in fields.items() if not callable(field)}
        self._derived = {name: field for name, field in fields.items() if callable(field)}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self:
            raise AttributeError(f"These templates have no field {name!r}.")
        field = self._stored[name] if name in self._stored else self._derived[name](self)
        setattr(self, name, field)
        return field

    def __contains__(self, name: str) -> bool:
        return name in self._stored or name in self._derived

    def __len__(self) -> int:
        return len(next(iter(self._stored.values())))

    def __getitem__(self, rows: slice | Array) -> Templates:
        fields = {name: field[rows] for name, field in self._stored.items()}
        return Templates(**fields, **self._derived)

    def replace(self, **fields: Array) -> Templates:
        """Return the same templates, with other values in some fields."""
        return Templates(**self._derived | self._stored | fields)

    def without(self, name: str) -> Templates:
        """Return the same templates without a field, if they have it."""
        return Templates(**{k: v for k, v in (self._derived | self._stored).items() if k != name})

    @staticmethod
    def concatenate(parts: Sequence[Templates]) -> Templates:
        """Join templates that one classifier made."""

        def joined(fields: Any) -> Array | Templates:
            is_nested = isinstance(fields[0], Templates)
            return Templates.concatenate(fields) if is_nested else join_faces(*fields)

        fields = {name: joined([part._stored[name] for part in parts]) for name in parts[0]._stored}
        return Templates(**fields, **parts[0]._derived)


class Persons:
    """Templates that are grouped by ``labels``, which number the persons from 0.

    ``photos`` numbers each face's photo, for templates that do not know their own ``origin``.
    """

    def __init__(self, templates: Templates, labels: Array, photos: Array | None = None) -> None:
        self.photos = photo_labels(templates.origin) if "origin" in templates else photos
        self.templates, self.labels, self.sizes = templates, labels, np.bincount(labels)
        # Its product with a row for each face gives the mean row of each person.
        self.averaging = sparse.csr_array((1 / self.sizes[labels], (labels, range(len(labels)))))

    @cached_property
    def agreement(self) -> Array:
        """The mean cosine among each person's faces: 1 for one photo, or for its copies."""
        if "embedding" not in self.templates:
            return np.ones(len(self.sizes))
        agreement = np.square(self.averaging @ unit_length(self.templates.embedding)).sum(axis=1)
        return np.where(self.sizes > 1, np.maximum(agreement, _LEAST_AGREEMENT), 1)

    def sharing(self) -> Array:
        """Return the pairs of persons of whose pairs of faces a fair share are from one photo."""
        if self.photos is None:
            return np.empty((0, 2), np.intp)
        appearances = sparse.csr_array((np.ones(len(self.labels)), (self.labels, self.photos)))
        shared = (appearances @ appearances.T).tocoo()
        share = shared.data / self.sizes[shared.row] / self.sizes[shared.col]
        matters = (shared.row != shared.col) & (share >= _NEGLIGIBLE_SHARE)
        return np.column_stack([shared.row, shared.col])[matters]

    def face_pairs(self, index: Array) -> tuple[Array, Array]:
        """Return every pair of faces of these pairs of persons, and its row in ``index``."""
        faces, starts = np.argsort(self.labels, kind="stable"), np.cumsum(self.sizes) - self.sizes
        counts = self.sizes[index].prod(axis=1)
        row = np.arange(len(index)).repeat(counts)
        place = np.arange(len(row)) - (np.cumsum(counts) - counts)[row]
        persons: Array = index[row]
        n_second: Array = self.sizes[persons[:, 1]]
        places = np.column_stack([place // n_second, place % n_second])
        return faces[starts[persons] + places], row
