"""Facial kinship verification for scikit-learn."""

import lazy_loader

from ._utils.extras import has_extra

__version__ = "0.3.0.dev0"

# Names load on first use, so that torch stays optional and the command starts quickly.
_load, _, _NAMES = lazy_loader.attach_stub(__name__, __file__)


def __dir__() -> list[str]:
    """List the names that load here, which are those that ``help`` and ``import *`` ask for."""
    return [name for name in _NAMES if name != "DSMMClassifier" or has_extra("torch")]


def __getattr__(name: str) -> object:
    return __dir__() if name == "__all__" else _load(name)
