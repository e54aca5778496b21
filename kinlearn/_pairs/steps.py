"""Base classes of the steps that map pairs to pairs."""

import warnings
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from .._utils.stored import Stored
from .pairs import FacesLike, Pairs, PairsLike
from .validation import as_image_pairs


class PairTransformer(Stored, TransformerMixin, BaseEstimator):
    """The base of the steps that map ``Pairs`` to ``Pairs``, each face by itself.

    A subclass supplies ``transform``, and ``fit`` if it learns. :doc:`/extending` is the guide.

    Attributes
    ----------
    role : {"learn", "extract", "crop"}
        A step that learns nothing from the data says "extract", and may then be applied once
        before cross-validation. "crop" is for :class:`~kinlearn.preprocessing.FaceCropper`.

    Examples
    --------
    >>> from kinlearn.base import PairTransformer, as_pairs
    >>> class Halve(PairTransformer):
    ...     def transform(self, X):
    ...         pairs = as_pairs(X)
    ...         return pairs.with_faces(pairs.faces / 2)
    >>> Halve().fit_transform([[[2.0], [4.0]]]).faces.ravel()
    array([1., 2.])
    """

    role = "learn"

    def fit(self, X: PairsLike, y: ArrayLike | None = None) -> Self:
        """Return the step, which learns nothing from ``X``."""
        return self

    def set_output(self, *, transform: str | None = None) -> Self:
        """Leave the output as ``Pairs``, and warn if a table is asked for.

        In a flat table, later steps could mix the two faces. It is no error, so that a pipeline
        that ends in ``FlattenPairs`` can ask all of its steps.
        """
        if transform not in (None, "default"):
            warnings.warn(
                f"{type(self).__name__} gives no {transform} table, and set_output has no effect "
                "on it. FlattenPairs turns pairs into a table.",
                stacklevel=2,
            )
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


class ImageTransformer(PairTransformer):
    """A step that treats each image by itself and learns nothing from the data.

    One that wants face crops says which by its property ``input_framing``.
    """

    role = "extract"

    def transform(self, X: PairsLike | FacesLike) -> Any:
        """Transform each distinct face once.

        Parameters
        ----------
        X : Pairs or array-like
            Pairs of faces or single faces, as paths, PIL images or arrays.

        Returns
        -------
        Pairs or ndarray
            ``Pairs`` for pairs, and an array with one row for each face for single faces.
        """
        pairs, single = as_image_pairs(X)
        result = self._transform_pairs(pairs)
        return result.faces if single else result

    def _transform_pairs(self, pairs: Pairs) -> Pairs:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.no_validation = True  # Only transform looks at the images.
        return tags
