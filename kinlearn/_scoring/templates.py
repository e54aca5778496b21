"""What a scorer keeps of each face, and of each person."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._pairs.pairs import join_faces
from .._utils.arrays import unit_length
from .._utils.typing import Array

# Photos that agree less than this are more likely of several persons than informative.
_LEAST_AGREEMENT = 0.25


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

    def __init__(self, **fields: "Array | Templates | Callable[[Templates], Array]") -> None:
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

    def __getitem__(self, rows: slice | Array) -> "Templates":
        fields = {name: field[rows] for name, field in self._stored.items()}
        return Templates(**fields, **self._derived)

    def replace(self, **fields: Array) -> "Templates":
        """Return the same templates, with other values in some fields."""
        return Templates(**self._derived | self._stored | fields)

    @staticmethod
    def concatenate(parts: Sequence["Templates"]) -> "Templates":
        """Join templates that one classifier made."""

        def joined(fields: Any) -> Array | Templates:
            is_nested = isinstance(fields[0], Templates)
            return Templates.concatenate(fields) if is_nested else join_faces(*fields)

        fields = {name: joined([part._stored[name] for part in parts]) for name in parts[0]._stored}
        return Templates(**fields, **parts[0]._derived)


class Persons:
    """Templates that are grouped by ``labels``, which number the persons from 0."""

    def __init__(self, templates: Templates, labels: Array) -> None:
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

    def face_pairs(self, index: Array) -> tuple[Array, Array]:
        """Return every pair of faces of these pairs of persons, and its row in ``index``."""
        faces, starts = np.argsort(self.labels, kind="stable"), np.cumsum(self.sizes) - self.sizes
        counts = self.sizes[index].prod(axis=1)
        row = np.arange(len(index)).repeat(counts)
        place = np.arange(len(row)) - (np.cumsum(counts) - counts)[row]
        places = np.column_stack(np.divmod(place, self.sizes[index[row, 1]]))
        return faces[starts[index[row]] + places], row
