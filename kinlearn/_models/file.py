"""Model files that hold data and no code.

A file is a NumPy ``.npz`` archive. Its first entry, ``manifest``, is JSON with the format version,
the model as a tree, the hashes of its ONNX networks and the versions of the libraries that wrote
it. An estimator is stored by its public name, so that files outlive changes in the private layout.
"""

import json
import os
import re
import sys
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._networks.files import PINS, NetworkFile, pinned_network
from .._utils.archives import checked_archive, reading
from .._utils.files import atomic_write
from .._utils.typing import PathLike
from .migrations import FORMAT_VERSION, migrate
from .tree import Decoder, Encoder

_KIND = "a kinlearn model"
_LIBRARIES = ("kinlearn", "numpy", "scipy", "sklearn", "onnxruntime", "torch", "skorch")
# A zip archive's signature, its first entry's name, and the start of that entry's text.
_OPENING = re.compile(rb'PK\x03\x04.{26}manifest\.npy.*\{"format": \d+, "model": ', re.DOTALL)
_OPENING_BYTES = 512


def is_model_file(path: PathLike) -> bool:
    """Tell by its first bytes whether ``save`` wrote a file, which may since have been damaged."""
    path = os.path.expanduser(path)
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        return _OPENING.match(file.read(_OPENING_BYTES)) is not None


def _library_versions() -> dict[str, str]:
    """Return the versions of the libraries that are in use, without importing any more."""
    return {
        name: str(sys.modules[name].__version__) for name in _LIBRARIES if sys.modules.get(name)
    }


def save(model: BaseEstimator, path: PathLike, *, include_pinned: bool = True) -> None:
    """Write a fitted model, with its preprocessing and weights, to one file.

    The file is replaced only once it has been written in full. :doc:`/model_files` says what it
    holds.

    Parameters
    ----------
    model : fitted estimator
        Any recipe, or another model built of kinlearn's and scikit-learn's steps.
    path : path
        The file to write.
    include_pinned : bool, default=True
        Whether the file holds YuNet and SFace, if the model uses them. If not, it names them by
        their hashes, and :func:`load` gets them as any other pretrained file.

    Examples
    --------
    >>> import kinlearn
    >>> data = kinlearn.datasets.make_kin_faces(20)
    >>> kinlearn.save(kinlearn.make_verifier("ssml-hog").fit(data.X, data.y), "model.kin")
    """
    write(model, path, Encoder(), include_pinned=include_pinned)


def write(model: BaseEstimator, path: PathLike, encode: Encoder, *, include_pinned: bool) -> None:
    check_is_fitted(model)
    tree = encode(model)
    manifest = {
        "format": FORMAT_VERSION,
        "model": tree,
        "networks": list(encode.networks),
        "libraries": _library_versions(),
    }
    contents = {"manifest": json.dumps(manifest).encode()} | {
        sha256: network.content
        for sha256, network in encode.networks.items()
        if include_pinned or network.pinned_name is None
    }
    entries: dict[str, Any] = {name: np.frombuffer(c, np.uint8) for name, c in contents.items()}
    entries |= encode.arrays
    with atomic_write(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **entries)


def _networks(path: PathLike, archive: Any, manifest: Any) -> dict[str, NetworkFile]:
    """Return the ONNX networks by their hashes, from the file or else as pinned files."""
    pins = {pin.sha256: name for name, pin in PINS.items()}
    with reading(path, _KIND):
        hashes = manifest.get("networks", [])
        held = [NetworkFile.of(archive[key].tobytes()) for key in hashes if key in archive]
        named = [pins[key] for key in hashes if key not in archive]
    return {network.sha256: network for network in (*held, *map(pinned_network, named))}


def load(path: PathLike, *, modules: Any = ()) -> BaseEstimator:
    """Read a model that :func:`save` wrote. No code from the file is run.

    Parameters
    ----------
    path : path
        The file to read.
    modules : torch.nn.Module, class of one, or list of them, default=()
        The torch modules of your own that the model was built with. The file has their weights,
        which go into copies of these. For a ``module__head``, its class is enough.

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
    modules = modules if isinstance(modules, list | tuple) else [modules]
    with open(os.path.expanduser(path), "rb") as file:
        with reading(path, _KIND):
            archive = checked_archive(file)
            manifest = json.loads(archive["manifest"].tobytes())
            version = int(manifest["format"])
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{path} has format version {version}, newer than the {FORMAT_VERSION} that "
                "this kinlearn reads. Upgrade kinlearn."
            )
        decode = Decoder(archive, _networks(path, archive, manifest), modules)
        with reading(path, _KIND):
            model = decode(migrate(manifest))
            check_is_fitted(model)
    return model
