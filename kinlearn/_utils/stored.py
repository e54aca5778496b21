"""What an estimator puts into a model file."""

import os
from collections.abc import Collection
from typing import Any, Self

from .parameters import parameters_of

# It stands in for a path, so that fitting a loaded model again fails, and uses no other weights.
NOT_STORED = "(not stored in the model file)"


class Stored:
    """An estimator that states what a model file holds of it.

    That is its parameters, and the fitted attributes that it declares. Values may be numbers,
    text, arrays, lists, tuples, dicts, other estimators, a ``NetworkFile`` or a torch module.
    An estimator that needs more overrides ``_stored_state`` and ``_from_stored``. Adding or
    renaming a parameter, or renaming an attribute, needs an entry in ``_models/migrations.py``.
    """

    # The fitted attributes, besides those that base classes declare. Absent ones are left out.
    _stored: tuple[str, ...] = ("n_features_in_",)
    # Parameters that belong to one machine or one set of photos, and what is stored in their place.
    _local: tuple[tuple[str, Any], ...] = ()
    # Parameters that may be a path, and the texts that are not one. No path is stored.
    _paths: tuple[tuple[str, Collection[str]], ...] = ()

    @classmethod
    def _portable(cls, name: str, value: Any) -> Any:
        """Return what a file holds for this value of a parameter."""
        paths = dict(cls._paths)
        if name in paths and isinstance(value, str | os.PathLike) and value not in paths[name]:
            return NOT_STORED
        return dict(cls._local).get(name, value)

    def _stored_attributes(self) -> dict[str, Any]:
        """Return the declared attributes that this estimator has."""
        names = (name for base in type(self).__mro__ for name in vars(base).get("_stored", ()))
        return {name: vars(self)[name] for name in names if name in vars(self)}

    def _stored_state(self) -> dict[str, Any]:
        """Return what to store, by name."""
        names = parameters_of(type(self))
        parameters = {name: self._portable(name, getattr(self, name)) for name in names}
        return parameters | self._stored_attributes()

    @classmethod
    def _from_stored(cls, state: dict[str, Any]) -> Self:
        """Rebuild an estimator. No parameter falls back on its default, which may have changed."""
        names = parameters_of(cls)
        if missing := [name for name in names if name not in state]:
            raise ValueError(f"its {cls.__name__} lacks {', '.join(missing)}")
        estimator = cls(**{name: state[name] for name in names})
        vars(estimator).update(state)
        return estimator
