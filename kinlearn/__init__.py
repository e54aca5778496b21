"""Facial kinship verification for scikit-learn."""

import lazy_loader

__version__ = "0.3.0.dev0"

# Names load on first use, so that torch stays optional and the command starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
