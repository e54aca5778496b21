"""Model files that hold data and no code.

A file is a NumPy ``.npz`` archive. Its entry ``manifest`` is JSON with the format version and
the model as a tree, whose leaves are JSON values or references to the other entries. An
estimator is stored by its public name, so that files outlive changes in the private layout.
"""

import inspect
import json
import os
from functools import cache
from typing import Any

import numpy as np
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.discovery import all_estimators
from sklearn.utils.validation import check_is_fitted

import kinlearn

from .._utils.files import atomic_write
from .._utils.typing import Array, PathLike

FORMAT_VERSION = 1
MAX_BYTES = 2**33


@cache
def _known_class(name: str) -> Any:
    """Return the public estimator or splitter of kinlearn or scikit-learn with this name."""
    for module in (kinlearn, kinlearn.features, kinlearn.preprocessing, kinlearn.model_selection):
        if name in module.__all__ and isinstance(getattr(module, name), type):
            return getattr(module, name)
    common = {"Pipeline": Pipeline, "FeatureUnion": FeatureUnion}
    return common.get(name) or dict(all_estimators()).get(name)


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray) and value.dtype != object:
        arrays[f"a{len(arrays)}"] = value
        return {"array": f"a{len(arrays) - 1}"}
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, tuple | range):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": [_encode([key, item], arrays) for key, item in value.items()]}
    name = type(value).__name__
    if _known_class(name) is not type(value):
        raise TypeError(
            f"A {name} cannot be stored without code. Save a model of kinlearn's steps (of a "
            "search, its best_estimator_), or use pickle for a file that only you will open."
        )
    state = value._export() if hasattr(value, "_export") else vars(value)
    if isinstance(value, Pipeline):
        state = {"steps": value.steps}
    return {"class": name, "state": _encode(state, arrays)}


def _decode(node: Any, arrays: Any) -> Any:
    if isinstance(node, list):
        return [_decode(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    if "array" in node:
        return arrays[node["array"]]
    if "tuple" in node:
        return tuple(_decode(node["tuple"], arrays))
    if "dict" in node:
        return dict(_decode(node["dict"], arrays))
    cls, state = _known_class(node["class"]), _decode(node["state"], arrays)
    if cls is None:
        raise ValueError(f"it names {node['class']!r}, which is not a known estimator")
    if cls is Pipeline:
        return Pipeline(state["steps"])
    if hasattr(cls, "_restore"):
        return cls._restore(state)
    # Parameters that are newer than the file get their defaults.
    parameters = inspect.signature(cls).parameters.values()
    defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
    instance = object.__new__(cls)
    vars(instance).update(defaults | state)
    return instance


def save(model: Any, path: PathLike) -> None:
    """Write a fitted model, with its preprocessing and weights, to one file.

    The file is replaced only once it has been written in full.

    Parameters
    ----------
    model : fitted estimator
        Any recipe, or another model built of kinlearn's steps.
    path : path
        The file to write.

    Examples
    --------
    >>> import kinlearn
    >>> data = kinlearn.datasets.make_kin_faces(20)
    >>> kinlearn.save(kinlearn.make_verifier("ssml-hog").fit(data.X, data.y), "model.kin")
    """
    check_is_fitted(model)
    arrays: dict[str, Any] = {}
    manifest = {"format": FORMAT_VERSION, "model": _encode(model, arrays)}
    text = np.frombuffer(json.dumps(manifest).encode(), dtype=np.uint8)
    with atomic_write(path) as scratch, scratch.open("wb") as file:
        np.savez(file, manifest=text, **arrays)


def load(path: PathLike) -> Any:
    """Read a model that :func:`save` wrote. No code from the file is run.

    Parameters
    ----------
    path : path
        The file to read.

    Returns
    -------
    estimator
        The fitted model.

    Examples
    --------
    >>> import kinlearn
    >>> data = kinlearn.datasets.make_kin_faces(20)
    >>> kinlearn.save(kinlearn.make_verifier("ssml-hog").fit(data.X, data.y), "model.kin")
    >>> kinlearn.load("model.kin").predict(data.X).shape
    (40,)
    """
    with open(os.path.expanduser(path), "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                assert arrays.zip is not None
                if sum(entry.file_size for entry in arrays.zip.infolist()) > MAX_BYTES:
                    raise ValueError(f"it unpacks to more than {MAX_BYTES >> 30} GB")
                if arrays.zip.testzip() is not None:
                    raise ValueError("a checksum is wrong")
                manifest = json.loads(arrays["manifest"].tobytes())
                if manifest["format"] <= FORMAT_VERSION:
                    model = _decode(manifest["model"], arrays)
                    check_is_fitted(model)
                    return model
        except ImportError:
            raise
        except Exception as error:  # Bytes that are not ours can fail in any way.
            raise ValueError(f"{path} is damaged or not a kinlearn model ({error}).") from error
    raise ValueError(
        f"{path} has format version {manifest['format']}, newer than the {FORMAT_VERSION} that "
        "this kinlearn reads. Upgrade kinlearn."
    )
